"""The workloads' gradients beside hand-written C and the peers: time, memory and compiling."""

import statistics
from pathlib import Path

import c_builds
import chart
import enzyme_builds
from isolation import apart
from measure import Figures, Settings, measure
from tables import print_heading, print_row
from workloads import WORKLOADS, Workload

MEAN = "geometric mean"


def cells(figures: dict[str, float], contenders: list[str]) -> list[float | str]:
    return [figures.get(who, "-") for who in contenders]


def print_gradients(workloads: list[Workload], settings: Settings, picture: Path | None) -> None:
    c_builds.build("primals", settings.folder)
    c_builds.build("gradients", settings.folder)
    if "enzyme" in settings.peers:
        enzyme_builds.fetch_plugin(settings.folder)
    rivals = ["adjoin", *settings.peers]
    timed = ["primal", "hand", "adjoin"]
    results: dict[str, Figures] = {}
    ratios: dict[str, dict[str, float]] = {}
    print_heading("workload", *(f"{who} ms" for who in timed), *(f"{who}/hand" for who in rivals))
    # The mean is over the first ten, which every contender can do.
    last = next((each for each in reversed(workloads) if each in WORKLOADS), None)
    for workload in workloads:
        results[workload.name] = apart(measure, workload, settings)
        ms = results[workload.name].milliseconds
        ratios[workload.name] = {who: ms[who] / ms["hand"] for who in rivals if who in ms}
        print_row(workload.name, *cells(ms, timed), *cells(ratios[workload.name], rivals))
        if workload is last:
            rows = list(ratios.values())
            ratios[MEAN] = {who: statistics.geometric_mean(r[who] for r in rows) for who in rivals}
            print_row(MEAN, *[""] * len(timed), *cells(ratios[MEAN], rivals))
    print(flush=True)

    sized = ["hand", *rivals]
    print_heading("workload", *(f"{who} MB" for who in sized), *(f"{who} s" for who in rivals))
    for name, figures in results.items():
        print_row(name, *cells(figures.megabytes, sized), *cells(figures.compile_seconds, rivals))
    print(flush=True)
    if picture is not None:
        chart.draw(ratios, picture)

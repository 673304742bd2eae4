"""Times gradients from Julia beside the same ones from Python, and Julia's first gradient."""

import os
import subprocess
import tempfile
from functools import partial
from pathlib import Path

import numpy as np

import adjoin
from measure import least_times
from tables import print_heading, print_row
from workloads import WORKLOADS, Args, Workload

HERE = Path(__file__).parent
RELEASES = ("1.10", "1.12")
IN_JULIA = ("gmm", "lstm", "llsq", "ode", "kmeans", "heat")


def run_julia(release: str, *arguments: object, **environment: str) -> list[float]:
    command = [
        str(HERE.parent / "dev"),
        "julia",
        release,
        "--startup-file=no",
        *map(str, arguments),
    ]
    printed = subprocess.check_output(command, env=os.environ | environment, text=True)
    return [float(word) for word in printed.split()]


def is_available(release: str) -> bool:
    try:
        run_julia(release, "-e", "using Adjoin")
    except subprocess.CalledProcessError:
        print(f"Skipped Julia {release}")
        return False
    return True


def write_arguments(folder: Path, workload: Workload, args: Args) -> None:
    lines = []
    for k, arg in enumerate(args):
        activity = "active" if k in workload.argnums else "const"
        if isinstance(arg, np.ndarray):
            arg.tofile(folder / f"{workload.name}.{k + 1}")
            lines.append(f"{activity} array {' '.join(map(str, arg.shape))}\n")
        else:
            lines.append(f"{activity} {type(arg).__name__} {arg}\n")
    (folder / workload.name).write_text("".join(lines))


def print_gradients(releases: list[str], size: str, seconds: float) -> None:
    columns = (f"{what} {release}" for release in releases for what in ("ms", "ratio"))
    print_heading("workload", "python ms", *columns)
    for workload in (each for each in WORKLOADS if each.name in IN_JULIA):
        args = workload.make_args(size)
        gradient = partial(adjoin.value_and_grad(workload.fn, argnums=workload.argnums), *args)
        value, derivatives = gradient()
        want = np.concatenate([[value], *(each.ravel() for each in derivatives)])
        row = least_times([gradient], seconds)
        with tempfile.TemporaryDirectory() as name:
            folder = Path(name)
            write_arguments(folder, workload, args)
            for release in releases:
                script = HERE / "julia/workloads.jl"
                (milliseconds,) = run_julia(release, script, folder, seconds, workload.name)
                got = np.fromfile(folder / f"{workload.name}.result")
                np.testing.assert_allclose(got, want, rtol=1e-7, atol=1e-8 * np.abs(want[1:]).max())
                row += [milliseconds, milliseconds / row[0]]
        print_row(workload.name, *row)
    print(flush=True)


def print_first_gradients(releases: list[str], rounds: int) -> None:
    print_heading("julia", "using s", "empty cache s", "warm cache s")
    for release in releases:
        runs = []
        for _ in range(rounds):
            with tempfile.TemporaryDirectory() as folder:
                script = HERE / "julia/first_gradient.jl"
                start = partial(run_julia, release, script, ADJOIN_CACHE="on")
                cold, warm = (start(ADJOIN_CACHE_DIR=folder) for _ in range(2))
            if (cold[2], warm[2]) != (1, 0):
                raise RuntimeError(f"{cold[2]:.0f} and {warm[2]:.0f} thunks were compiled")
            runs.append((warm[0], cold[1], warm[1]))
        print_row(release, *map(min, zip(*runs, strict=True)))
    print(flush=True)


def print_julia(size: str, seconds: float, rounds: int) -> None:
    if releases := [release for release in RELEASES if is_available(release)]:
        print_gradients(releases, size, seconds)
        print_first_gradients(releases, rounds)

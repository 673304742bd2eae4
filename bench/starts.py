"""Cold and warm first calls, each in a new process, beside JAX with its cache off and on."""

import json
import os
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import numpy as np

from tables import print_heading, print_row
from workloads import Workload

FIRST_CALL = Path(__file__).with_name("first_call.py")
JAX_SETTINGS = {
    "JAX_PLATFORMS": "cpu",
    "JAX_ENABLE_X64": "1",
    # By default it would not keep programs as small as these.
    "JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS": "0",
    "JAX_PERSISTENT_CACHE_MIN_ENTRY_SIZE_BYTES": "-1",
}


def first_call(who: str, workload: Workload, settings: dict[str, str]) -> dict[str, Any]:
    environment = os.environ | settings
    environment.pop("PYTHONDONTWRITEBYTECODE", None)  # An installed package has its bytecode.
    command = [sys.executable, str(FIRST_CALL), who, workload.name]
    figures: dict[str, Any] = json.loads(subprocess.check_output(command, env=environment))
    return figures


def runs_of(who: str, workload: Workload, rounds: int) -> tuple[list[Any], list[Any]]:
    """The cold runs and the warm ones. Adjoin's cold runs also pay to fill the cache."""
    cold, warm = [], []
    with tempfile.TemporaryDirectory() as folder:
        if who == "jax":
            filled = JAX_SETTINGS | {"JAX_COMPILATION_CACHE_DIR": folder}
            first_call(who, workload, filled)
            if not os.listdir(folder):
                raise RuntimeError("JAX has kept nothing in its cache")
        for i in range(rounds):
            if who == "jax":
                empty = JAX_SETTINGS | {"JAX_ENABLE_COMPILATION_CACHE": "0"}
            else:
                empty = filled = {"ADJOIN_CACHE": "on", "ADJOIN_CACHE_DIR": f"{folder}/{i}"}
            cold.append(first_call(who, workload, empty))
            warm.append(first_call(who, workload, filled))
    if any(run["stats"].get("compiled") or run["stats"].get("lowered") for run in warm):
        raise RuntimeError(f"a warm start of {workload.name} had to compile")
    return cold, warm


def check_agreement(workload: Workload, runs: list[Any]) -> None:
    want = np.array(runs[0]["answer"])
    for run in runs:
        if not np.allclose(run["answer"], want, rtol=1e-3, atol=1e-5 * np.abs(want[1:]).max()):
            raise ArithmeticError(f"the first calls of {workload.name} disagree")


def print_starts(workloads: list[Workload], rounds: int, with_jax: bool) -> None:
    imports: dict[str, list[float]] = {who: [] for who in ["adjoin", "jax"][: 1 + with_jax]}
    beside = ["jax cold ms", "jax warm ms", "cold/j.cold", "warm/j.cold", "warm/j.warm"]
    print_heading("first call", "cold ms", "warm ms", *beside * with_jax)
    rows = []
    for workload in workloads:
        row, everything = [], []
        for who, times in imports.items():
            for runs in runs_of(who, workload, rounds):
                row.append(min(run["ms"] for run in runs))
                times += [run["import_ms"] for run in runs]
                everything += runs
        check_agreement(workload, everything)
        if with_jax:
            cold, warm, jax_cold, jax_warm = row
            row += [cold / jax_cold, warm / jax_cold, warm / jax_warm]
        rows.append(row)
        print_row(workload.name, *row)
    print_row("geometric mean", *map(statistics.geometric_mean, zip(*rows, strict=True)))
    listed = ", ".join(f"{who} {min(times):.0f} ms" for who, times in imports.items())
    print(f"\nImports, after NumPy's, are not counted above: {listed}.\n", flush=True)

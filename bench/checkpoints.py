"""Times the gradient of a long stencil with checkpoints, beside one that stores every step."""

import math
import time
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

import adjoin
from isolation import apart
from tables import print_heading, print_row

CELLS = 10_000
STEPS = {"small": 200, "bench": 100_000, "large": 100_000}
# The run that stores everything is shorter, so that its tape takes 400 MB rather than 8 GB.
STORED_SHARE = 20


def step(u: Any, new: Any) -> None:
    for i in range(1, len(u) - 1):
        new[i] = u[i] + 0.2 * (u[i - 1] - 2 * u[i] + u[i + 1]) + 1e-5 * u[i] * (1 - u[i] * u[i])


def energy(u: Any) -> Any:
    total = 0.0
    for i in range(len(u)):
        total += u[i] * u[i]
    return total


def plain(start: Any, steps: int) -> Any:
    u, new = start.copy(), start.copy()
    for _ in range(steps):
        step(u, new)
        u, new = new, u
    return energy(u)


def marked(start: Any, steps: int) -> Any:
    u, new = start.copy(), start.copy()
    for _ in adjoin.checkpointed(range(steps)):
        step(u, new)
        u, new = new, u
    return energy(u)


def open_ended(start: Any, steps: int) -> Any:
    u, new, t = start.copy(), start.copy(), 0.0
    while adjoin.checkpointed(t < steps):
        step(u, new)
        u, new, t = new, u, t + 1
    return energy(u)


class Run(NamedTuple):
    name: str
    function: Any
    budget: float | None = None


RUNS = (
    Run("store all", plain),
    Run("checkpointed", marked),
    Run("while loop", open_ended),
    Run("budget 200 MB", plain, 200e6),
    Run("budget 8 MB", plain, 8e6),
)


def measure(run: Run, steps: int, rounds: int) -> tuple[float, float]:
    """The least CPU time for each step, in microseconds, and the process's peak memory in MB."""
    start, direction = np.sin(np.linspace(0, 20, CELLS)), np.cos(np.linspace(0, 7, CELLS)) + 1
    gradient = adjoin.grad(run.function, tape_budget=run.budget)
    gradient(start, 2)
    least = math.inf
    for _ in range(rounds):
        before = time.process_time()
        got = gradient(start, steps) @ direction
        least = min(least, time.process_time() - before)
    status = Path("/proc/self/status").read_text()
    peak = int(status.partition("VmHWM:")[2].split()[0]) * 1024 / 1e6
    want = adjoin.jvp(plain, (start, steps), (direction, None))[1]
    if not abs(got - want) <= 1e-8 * abs(want):
        raise ArithmeticError(f"{run.name} gives the slope {got}, but forward mode gives {want}")
    return 1e6 * least / steps, peak


def print_checkpoints(size: str, rounds: int) -> None:
    print_heading("checkpoints", "steps", "us a step", "/ store all", "peak MB")
    stored = math.nan
    for run in RUNS:
        is_stored = run is RUNS[0]
        steps = STEPS[size] // (STORED_SHARE if is_stored else 1)
        # Its first round pays for fresh pages, which later ones find in the session's pool.
        repeats = rounds + 2 * is_stored
        microseconds, peak = apart(measure, run, steps, repeats)
        stored = microseconds if is_stored else stored
        print_row(run.name, str(steps), microseconds, microseconds / stored, f"{peak:.0f}")
    print(flush=True)

"""Checks and times one workload, in a process of its own."""

import ctypes
import math
import os
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

import adjoin
import c_builds
import enzyme_builds
from c_builds import Gradient
from workloads import Workload

Call = Callable[[], Gradient]

# Relative to the largest entry of each gradient.
TOLERANCE = {np.dtype(np.float64): 1e-8, np.dtype(np.float32): 5e-4}
LEAST_ROUNDS = 7


@dataclass(frozen=True)
class Settings:
    folder: Path  # of the C builds
    size: str
    seconds: float
    enzyme: bool


@dataclass(frozen=True)
class Figures:
    milliseconds: dict[str, float]  # by contender
    first_call_seconds: float


def check(who: str, got: Gradient, want: Gradient) -> None:
    tolerance = TOLERANCE[want[1][0].dtype]
    values = (np.asarray(got[0]), np.asarray(want[0]))
    for mine, wanted in (values, *zip(got[1], want[1], strict=True)):
        error = np.max(np.abs(mine - wanted)) / np.max(np.abs(wanted))
        if mine.shape != wanted.shape or not error <= tolerance:
            raise ArithmeticError(f"{who} is wrong: its relative error is {error:.1e}")


def least_times(calls: list[Call], seconds: float) -> list[float]:
    """Each call's least time in ms. They take turns, twice each, so that one run is warm."""
    best = [math.inf] * len(calls)
    rounds, end = 0, time.perf_counter() + seconds
    while rounds < LEAST_ROUNDS or time.perf_counter() < end:
        for k, call in enumerate(calls):
            for _ in range(2):
                start = time.perf_counter()
                call()
                best[k] = min(best[k], 1e3 * (time.perf_counter() - start))
        rounds += 1
    return best


def fastest(calls: list[Call], seconds: float) -> Call:
    return calls[int(np.argmin(least_times(calls, seconds)))]


def aligned(arg: Any) -> Any:
    if not isinstance(arg, np.ndarray):
        return arg
    placed = c_builds.aligned_zeros(arg)
    placed[...] = arg
    return placed


def measure(workload: Workload, settings: Settings) -> Figures:
    os.sched_setaffinity(0, {ctypes.CDLL(None).sched_getcpu()})
    by_hand = sorted(settings.folder.glob("gradients-*.so"))

    # On small inputs, the first call is nearly all compiling.
    small = workload.make_args("small")
    start = time.perf_counter()
    gradient = adjoin.value_and_grad(workload.fn, argnums=workload.argnums)
    first = gradient(*small)
    first_call_seconds = time.perf_counter() - start
    check("adjoin", first, c_builds.bind(by_hand[0], "gradient", workload, small)())

    args = tuple(map(aligned, workload.make_args(settings.size)))
    builds: dict[str, list[Call]] = {
        "hand": [c_builds.bind(library, "gradient", workload, args) for library in by_hand],
        "adjoin": [partial(gradient, *args)],
    }
    if settings.enzyme:
        libraries = enzyme_builds.build(workload, args, settings.folder)
        builds["enzyme"] = [c_builds.bind(each, "gradient", workload, args) for each in libraries]
    want = builds["hand"][0]()
    for who, calls in builds.items():
        for call in calls:
            check(who, call(), want)
    primals = settings.folder.glob("primals-*.so")
    builds["primal"] = [c_builds.bind(library, "primal", workload, args) for library in primals]

    finalists = [fastest(calls, settings.seconds / 8) for calls in builds.values()]
    times = least_times(finalists, settings.seconds)
    check("adjoin, after many calls,", gradient(*args), want)
    return Figures(dict(zip(builds, times, strict=True)), first_call_seconds)

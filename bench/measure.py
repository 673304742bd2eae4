"""Checks and times one workload, in a process of its own."""

import ctypes
import importlib
import math
import os
import re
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
from isolation import pin_to_one_core
from workloads import Args, Workload

Call = Callable[[], Gradient]

# Relative to the largest entry of each gradient.
TOLERANCE = {np.dtype(np.float64): 1e-8, np.dtype(np.float32): 5e-4}
LEAST_ROUNDS = 7
JAX_AT_ITS_BEST = {
    "JAX_PLATFORMS": "cpu",
    "JAX_ENABLE_X64": "1",
    "JAX_CPU_ENABLE_ASYNC_DISPATCH": "0",
    "JAX_ENABLE_COMPILATION_CACHE": "0",
    # Wide vectors, fast math, and each scan compiled as one kernel.
    "XLA_FLAGS": "--xla_cpu_prefer_vector_width=512 --xla_cpu_enable_fast_math=true"
    " --xla_cpu_fast_math_honor_nans=true --xla_cpu_fast_math_honor_infs=true"
    " --xla_backend_extra_options=xla_cpu_small_while_loop_byte_threshold=1000000000",
}


@dataclass(frozen=True)
class Settings:
    folder: Path  # of the C builds
    size: str
    seconds: float
    peers: tuple[str, ...]


@dataclass(frozen=True)
class Figures:
    """Each is by contender."""

    milliseconds: dict[str, float]
    megabytes: dict[str, float]
    compile_seconds: dict[str, float]


def check(who: str, got: Gradient, want: Gradient) -> None:
    tolerance = TOLERANCE[want[1][0].dtype]
    values = (np.asarray(got[0]), np.asarray(want[0]))
    for mine, wanted in (values, *zip(map(np.asarray, got[1]), want[1], strict=True)):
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


def peak_megabytes(call: Call) -> float:
    """How far a first call raises the process's resident memory, its results included."""

    def kilobytes(field: str) -> int:
        return int(re.findall(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[0])

    ctypes.CDLL(None).malloc_trim(0)
    Path("/proc/self/clear_refs").write_text("5")
    before = kilobytes("VmRSS")
    results = call()
    peak = max(kilobytes("VmHWM"), kilobytes("VmRSS"))
    del results
    return (peak - before) / 1000


def by_jax(workload: Workload, args: Args) -> tuple[list[Call], float]:
    """Also gives the seconds that it took to compile. The inputs are on the device by then."""
    os.environ |= JAX_AT_ITS_BEST
    jax = importlib.import_module("jax")
    function = importlib.import_module("jax_workloads").FASTEST.get(workload.name)
    if function is None:
        return [], math.nan
    static = [i for i, arg in enumerate(args) if isinstance(arg, int)]
    placed = [jax.device_put(arg) for i, arg in enumerate(args) if i not in static]
    start = time.perf_counter()
    gradient = jax.jit(jax.value_and_grad(function, workload.argnums), static_argnums=static)
    compiled = gradient.lower(*args).compile()
    return [lambda: jax.block_until_ready(compiled(*placed))], time.perf_counter() - start


def by_enzyme(workload: Workload, args: Args, folder: Path) -> tuple[list[Call], float]:
    start = time.perf_counter()
    libraries = enzyme_builds.build(workload, args, folder)
    seconds = (time.perf_counter() - start) / len(libraries)
    return [c_builds.bind(each, "gradient", workload, args) for each in libraries], seconds


def measure(workload: Workload, settings: Settings) -> Figures:
    pin_to_one_core()
    by_hand = sorted(settings.folder.glob("gradients-*.so"))

    # On small inputs, the first call is nearly all compiling.
    small = workload.make_args("small")
    start = time.perf_counter()
    gradient = adjoin.value_and_grad(workload.fn, argnums=workload.argnums)
    first = gradient(*small)
    compile_seconds = {"adjoin": time.perf_counter() - start}
    check("adjoin", first, c_builds.bind(by_hand[0], "gradient", workload, small)())

    args = tuple(map(aligned, workload.make_args(settings.size)))
    builds: dict[str, list[Call]] = {
        "hand": [c_builds.bind(library, "gradient", workload, args) for library in by_hand],
        "adjoin": [partial(gradient, *args)],
    }
    for peer in settings.peers:
        calls, seconds = (
            by_jax(workload, args) if peer == "jax" else by_enzyme(workload, args, settings.folder)
        )
        if calls:
            builds[peer], compile_seconds[peer] = calls, seconds
    megabytes = {who: peak_megabytes(calls[0]) for who, calls in builds.items()}
    want = builds["hand"][0]()
    for who, calls in builds.items():
        for call in calls:
            check(who, call(), want)
    primals = settings.folder.glob("primals-*.so")
    builds["primal"] = [c_builds.bind(library, "primal", workload, args) for library in primals]

    finalists = [fastest(calls, settings.seconds / 8) for calls in builds.values()]
    times = least_times(finalists, settings.seconds)
    check("adjoin, after many calls,", gradient(*args), want)
    return Figures(dict(zip(builds, times, strict=True)), megabytes, compile_seconds)

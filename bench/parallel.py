"""How much of the speed-up that a parallel program gains from all cores its gradient gains too."""

import math
import os
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

import adjoin
from isolation import apart
from measure import check, least_times
from tables import print_heading, print_row

Loop = Callable[..., range]


def convolution(w: Any, x: Any, loop: Loop) -> Any:
    """Every task reads all the weights, and neighbouring rows of the image."""
    filters, channels, kh, kw = w.shape
    rows, columns = x.shape[1] - kh + 1, x.shape[2] - kw + 1
    total = 0.0
    for i in loop(rows):
        row = np.empty(columns)
        for f in range(filters):
            row[:] = 0.0
            for c in range(channels):
                for u in range(kh):
                    for v in range(kw):
                        for j in range(columns):
                            row[j] += w[f, c, u, v] * x[c, i + u, j + v]
            for j in range(columns):
                total += math.tanh(row[j])
    return total


def stencil(start: Any, rate: float, loop: Loop) -> Any:
    """Steps of a nonlinear diffusion, each a parallel loop over rows."""
    rows, columns = start.shape
    u, new = start.copy(), start.copy()
    for _ in range(20):
        for i in loop(1, rows - 1):
            for j in range(1, columns - 1):
                around = u[i - 1, j] + u[i + 1, j] + u[i, j - 1] + u[i, j + 1]
                new[i, j] = u[i, j] + rate * math.tanh(around - 4.0 * u[i, j])
        u, new = new, u
    total = 0.0
    for i in loop(rows):
        for j in range(columns):
            total += u[i, j] * u[i, j]
    return total


def pair_energy(points: Any, charges: Any, loop: Loop) -> Any:
    """Every task reads every earlier point, so the iterations grow longer."""
    energy = 0.0
    for i in loop(len(charges)):
        for j in range(i):
            dx = points[0, i] - points[0, j]
            dy = points[1, i] - points[1, j]
            dz = points[2, i] - points[2, j]
            energy += charges[i] * charges[j] / np.sqrt(dx * dx + dy * dy + dz * dz + 0.01)
    return energy


@dataclass(frozen=True)
class Program:
    function: Callable[..., Any]
    shapes: Callable[[int], tuple[tuple[int, ...], ...]]  # of its arguments; () is a float
    sizes: tuple[int, int, int]  # small, bench and large

    def arguments(self, size: str) -> list[Any]:
        random = np.random.default_rng(0)
        shapes = self.shapes(self.sizes[("small", "bench", "large").index(size)])
        return [random.uniform(-0.5, 0.5, shape) if shape else 0.2 for shape in shapes]


PROGRAMS = [
    Program(convolution, lambda n: ((16, 8, 3, 3), (8, n, n)), (6, 256, 768)),
    Program(stencil, lambda n: ((n, n), ()), (6, 512, 1536)),
    Program(pair_energy, lambda n: ((3, n), (n,)), (20, 6000, 20000)),
]


def check_by_differences(function: Callable[..., Any], arguments: list[Any], got: Any) -> None:
    """Along one direction, against plain Python."""
    random = np.random.default_rng(1)
    direction = [random.uniform(-1, 1, np.shape(each)) for each in arguments]

    def at(step: float) -> Any:
        return function(*(a + step * d for a, d in zip(arguments, direction, strict=True)), range)

    slope = sum(np.sum(g * d) for g, d in zip(got, direction, strict=True))
    if not math.isclose(slope, (at(1e-6) - at(-1e-6)) / 2e-6, rel_tol=1e-5):
        raise ArithmeticError(f"the gradient of {function.__name__} is wrong")


def times(index: int, threads: int, size: str, seconds: float) -> list[float]:
    """In ms: the primal, the gradient, and the gradient with `range`."""
    os.environ["ADJOIN_NUM_THREADS"] = str(threads)
    program = PROGRAMS[index]
    gradient = adjoin.value_and_grad(program.function, (0, 1))
    small, arguments = program.arguments("small"), program.arguments(size)
    check_by_differences(program.function, small, gradient(*small, adjoin.prange)[1])
    calls = [
        partial(adjoin.jit(program.function), *arguments, adjoin.prange),
        partial(gradient, *arguments, adjoin.prange),
        partial(gradient, *arguments, range),
    ]
    got, want = ((v, tuple(map(np.asarray, g))) for v, g in (calls[1](), calls[2]()))
    check("prange", got, want)
    return least_times(list(calls), seconds)


def print_speed_ups(size: str, seconds: float, rounds: int) -> None:
    cores = len(os.sched_getaffinity(0))
    halves = [(f"{who} 1 ms", f"{who} {cores} ms", "speed-up") for who in ("primal", "grad")]
    print_heading("parallel", *halves[0], *halves[1], "grad/primal", "range grad ms")
    for index, program in enumerate(PROGRAMS):
        runs = [
            [apart(times, index, n, size, seconds / rounds) for n in (1, cores)]
            for _ in range(rounds)
        ]
        one, many = np.min(runs, axis=0)
        gains = one / many
        columns = [(one[k], many[k], gains[k]) for k in (0, 1)]
        print_row(program.function.__name__, *columns[0], *columns[1], gains[1] / gains[0], one[2])
    print(flush=True)

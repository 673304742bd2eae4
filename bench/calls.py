"""What Python pays around the compiled code: a cached call on a small array, and the import."""

import os
import subprocess
import sys
import timeit
from collections.abc import Callable
from typing import Any

import numpy as np

import adjoin
from tables import print_heading, print_row

SCALE, DRAWS = 0.5, 100
GENERATOR = np.random.default_rng(0)
IMPORT = """
import time, numpy
start = time.perf_counter()
import {}
print(time.perf_counter() - start)
"""


def square(x: Any) -> Any:
    return x * x


def energy(x: np.ndarray, power: int = 2) -> Any:
    total = 0.0
    for i in range(len(x)):
        total += square(x[i]) * power
    return SCALE * total


def vectorised(x: np.ndarray) -> Any:
    return SCALE * np.sum(2 * x**2)


def in_a_dict(data: dict[str, np.ndarray]) -> Any:
    return energy(data["x"])


def noisy(x: np.ndarray) -> Any:
    return energy(x) + sum(GENERATOR.random() for _ in range(DRAWS))


def _microseconds(function: Callable[..., Any], x: Any, seconds: float, count: int = 1000) -> float:
    timer = timeit.Timer("function(x)", globals={"function": function, "x": x})
    timer.timeit(4)
    return 1e6 / count * min(timer.repeat(1 + int(200 * seconds), count))


def _import_milliseconds(module: str, rounds: int) -> float:
    environment = os.environ.copy()
    environment.pop("PYTHONDONTWRITEBYTECODE", None)  # An installed package has its bytecode.
    command = [sys.executable, "-c", IMPORT.format(module)]
    runs = (subprocess.check_output(command, env=environment) for _ in range(2 * rounds))
    return 1e3 * min(map(float, runs))


def print_calls(seconds: float, rounds: int) -> None:
    x = np.linspace(0.0, 1.0, 8)
    np.testing.assert_allclose(adjoin.grad(energy)(x), 2 * x)
    peer = _microseconds(np.sum, x, seconds)
    print_heading("cached call", "microseconds", "over np.sum")
    for transform in (adjoin.jit, adjoin.grad, adjoin.value_and_grad):
        ours = _microseconds(transform(energy), x, seconds)
        print_row(transform.__name__, ours, ours / peer)
    np.testing.assert_allclose(adjoin.grad(vectorised)(x), 2 * x)
    others = {
        "grad of NumPy": _microseconds(adjoin.grad(vectorised), x, seconds),
        "grad of a dict": _microseconds(adjoin.grad(in_a_dict), {"x": x}, seconds, 20),
        "to interpreter": _microseconds(adjoin.grad(noisy), x, seconds, 1) / DRAWS,
    }
    for name, ours in others.items():
        print_row(name, ours, ours / peer)
    ours, peer = (_import_milliseconds(each, rounds) for each in ("adjoin", "scipy.special"))
    print(f"\nAfter NumPy, `import adjoin` takes {ours:.0f} ms, and scipy.special {peer:.0f} ms.\n")

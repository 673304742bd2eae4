"""How the first call of adjoin.grad grows with the program, from Python's source to the answer."""

import math
import os
import runpy
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np

import adjoin
from isolation import apart
from tables import print_heading, print_row


def straight_line(n: int) -> str:
    steps = (f"    y = math.sin(y) * x[{i % 4}] + {i / n}\n" for i in range(n))
    return f"def f(x):\n    y = x[0]\n{''.join(steps)}    return y\n"


def variables(n: int) -> str:
    """Each is assigned under a branch, and all are alive at the end."""
    steps = (
        f"    v{i + 1} = v{i}\n    if v{i} > {i / n}:\n        v{i + 1} = math.sin(v{i}) * x[1]\n"
        for i in range(n)
    )
    total = "".join(f"    y += v{i}\n" for i in range(n))
    return f"def f(x):\n    y = v0 = x[0]\n{''.join(steps)}{total}    return y\n"


def loops(n: int) -> str:
    steps = (
        f"    for i in range(len(x)):\n        y = math.sin(y) * x[i] + {i / n}\n" for i in range(n)
    )
    return f"def f(x):\n    y = 0.0\n{''.join(steps)}    return y\n"


def functions(n: int) -> str:
    callees = (
        f"def g{i}(x, y):\n    return math.sin(y) * x[{i % 4}] + {i / n}\n" for i in range(n)
    )
    calls = "".join(f"    y = g{i}(x, y)\n" for i in range(n))
    return f"{''.join(callees)}def f(x):\n    y = x[0]\n{calls}    return y\n"


def chain(n: int) -> str:
    """Each function calls the next twice, though a call takes only one of the two."""
    links = (
        f"def g{i}(y):\n    if y > 0.5:\n        return g{i + 1}(math.sin(y))\n"
        f"    return 0.9 * g{i + 1}(y + 0.1)\n"
        for i in range(n)
    )
    return f"{''.join(links)}def g{n}(y):\n    return y\ndef f(x):\n    return g0(x[0])\n"


PROGRAMS: list[tuple[Callable[[int], str], int]] = [
    (straight_line, 200),
    (variables, 30),
    (loops, 20),
    (functions, 50),
    (chain, 30),
]


def first_call_ms(source: str) -> float:
    os.environ["ADJOIN_CACHE"] = "off"
    adjoin.grad(lambda y: math.sin(y))(1.0)  # A process's fixed costs would flatter the ratio.
    # No branch may be at its threshold, where finite differences mean nothing.
    x, step = np.array([0.317, 0.8, 0.5, 0.6]), np.array([1e-6, 0, 0, 0])
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "program.py")
        file.write_text(f"import math\n{source}")
        f = runpy.run_path(str(file))["f"]
        start = time.perf_counter()
        gradient = adjoin.grad(f)(x)
        seconds = time.perf_counter() - start
    if not math.isclose(gradient[0], (f(x + step) - f(x - step)) / 2e-6, abs_tol=1e-5):
        raise ArithmeticError("the gradient is wrong")
    return 1e3 * seconds


def print_scaling(rounds: int, size: str) -> None:
    print_heading("Python program", "n", "n: ms", "10 n: ms", "ratio")
    for write, usual in PROGRAMS:
        n = {"small": 2, "bench": usual, "large": 3 * usual}[size]
        small, large = (
            min(apart(first_call_ms, write(count)) for _ in range(rounds)) for count in (n, 10 * n)
        )
        print_row(write.__name__, str(n), small, large, large / small)
    print(flush=True)

"""Times the gradients of vectorised NumPy programs beside the same programs under `jax.jit`.

Each takes its array library as an argument, so both compile the same text. Only the stencil has a
second form, since JAX cannot assign to a slice and would unroll a Python loop.
"""

from collections.abc import Callable
from functools import partial
from typing import Any, Final

import numpy as np

import adjoin
from isolation import apart, pin_to_one_core
from measure import check, least_times
from tables import print_heading, print_row

STEPS: Final = 20


def rosenbrock(xp: Any, x: Any) -> Any:
    return xp.sum(100.0 * (x[1:] - x[:-1] ** 2) ** 2 + (1.0 - x[:-1]) ** 2)


def logistic(xp: Any, w: Any, b: Any, features: Any, labels: Any) -> Any:
    p = 1.0 / (1.0 + xp.exp(-(features @ w + b)))
    return -xp.mean(labels * xp.log(p) + (1.0 - labels) * xp.log(1.0 - p)) + 0.01 * (w @ w)


def network(xp: Any, w1: Any, b1: Any, w2: Any, b2: Any, features: Any, targets: Any) -> Any:
    logits = xp.tanh(features @ w1 + b1) @ w2 + b2
    shifted = logits - logits.max(axis=1, keepdims=True)
    log_p = shifted - xp.log(xp.exp(shifted).sum(axis=1, keepdims=True))
    return -xp.mean(xp.sum(targets * log_p, axis=1))


def change(u: Any) -> Any:
    centre = u[1:-1, 1:-1]
    laplacian = u[2:, 1:-1] + u[:-2, 1:-1] + u[1:-1, 2:] + u[1:-1, :-2] - 4.0 * centre
    return 0.1 * (laplacian + centre * (1.0 - centre))


def stencil(xp: Any, u: Any, target: Any) -> Any:
    u = u.copy()
    for _ in range(STEPS):
        u[1:-1, 1:-1] += change(u)
    return xp.sum((u - target) ** 2)


def stencil_for_jax(xp: Any, u: Any, target: Any) -> Any:
    from jax import lax

    u = lax.fori_loop(0, STEPS, lambda _, u: u + xp.pad(change(u), 1), u)
    return xp.sum((u - target) ** 2)


# Each program, JAX's form of it, and how many of its arguments are differentiated.
PROGRAMS: Final[dict[str, tuple[Callable[..., Any], Callable[..., Any], int]]] = {
    "rosenbrock": (rosenbrock, rosenbrock, 1),
    "logistic": (logistic, logistic, 2),
    "network": (network, network, 4),
    "stencil": (stencil, stencil_for_jax, 1),
}


def make_arguments(name: str, size: str) -> list[Any]:
    n, rng = {"small": 16, "bench": 256, "large": 1024}[size], np.random.default_rng(0)
    normal = partial(rng.normal, 0.0, 0.1)
    if name == "rosenbrock":
        return [normal(4 * n * n)]
    if name == "logistic":
        return [normal(50), normal(()), 10 * normal((64 * n, 50)), rng.random(64 * n).round()]
    if name == "network":
        layers = [normal(shape) for shape in ((64, 128), 128, (128, 10), 10)]
        return [*layers, 10 * normal((2 * n, 64)), np.eye(10)[rng.integers(10, size=2 * n)]]
    return [rng.random((n, n)), rng.random((n, n))]


def _with_jax(name: str, arguments: list[Any]) -> Callable[[], Any]:
    import jax

    jax.config.update("jax_enable_x64", True)
    jax.config.update("jax_cpu_enable_async_dispatch", False)
    _, program, count = PROGRAMS[name]
    gradient = jax.jit(jax.value_and_grad(partial(program, jax.numpy), tuple(range(count))))
    placed = jax.device_put(arguments)
    return lambda: jax.block_until_ready(gradient(*placed))


def _measure(name: str, size: str, seconds: float, with_jax: bool) -> list[float]:
    pin_to_one_core()
    (program, _, count), arguments = PROGRAMS[name], make_arguments(name, size)

    def loss(*given: Any) -> Any:
        return program(np, *given)

    gradient = adjoin.value_and_grad(loss, tuple(range(count)))
    calls: list[Callable[[], Any]] = [partial(each, *arguments) for each in (loss, gradient)]
    if with_jax:
        calls.append(_with_jax(name, arguments))
        check("adjoin", calls[1](), calls[2]())
    else:
        adjoin.check_grads(loss, tuple(make_arguments(name, "small")), 1, ["rev"])
    return least_times(calls, seconds)


def print_vectorised(size: str, seconds: float, with_jax: bool) -> None:
    print_heading("program", "numpy primal", "adjoin ms", *["jax ms", "adjoin/jax"] * with_jax)
    for name in PROGRAMS:
        times = apart(_measure, name, size, seconds, with_jax)
        print_row(name, *times, *[times[1] / times[-1]] * with_jax)
    print(flush=True)

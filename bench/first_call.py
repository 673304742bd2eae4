"""Times the first gradient of a new process: `first_call.py adjoin|jax WORKLOAD` prints JSON."""

import importlib
import json
import sys
import time
from collections.abc import Callable
from typing import Any

import numpy as np

from workloads import WORKLOADS, Workload


def with_adjoin(adjoin: Any, workload: Workload) -> Callable[[], Any]:
    args = workload.make_args("small")
    return lambda: adjoin.value_and_grad(workload.fn, workload.argnums)(*args)


def with_jax(jax: Any, workload: Workload) -> Callable[[], Any]:
    """Its backend is started, and the inputs are on the device, before the clock starts."""
    function = importlib.import_module("jax_workloads").FUNCTIONS[workload.name]
    args = workload.make_args("small")
    static = [i for i, arg in enumerate(args) if isinstance(arg, int)]
    placed = [arg if i in static else jax.device_put(arg) for i, arg in enumerate(args)]

    def call() -> Any:
        gradient = jax.jit(jax.value_and_grad(function, workload.argnums), static_argnums=static)
        return jax.block_until_ready(gradient(*placed))

    return call


def main(who: str, name: str) -> None:
    workload = next(each for each in WORKLOADS if each.name == name)
    start = time.perf_counter()
    library = importlib.import_module(who)
    import_seconds = time.perf_counter() - start
    call = (with_adjoin if who == "adjoin" else with_jax)(library, workload)
    start = time.perf_counter()
    value, gradients = call()
    seconds = time.perf_counter() - start
    figures = {
        "import_ms": 1e3 * import_seconds,
        "ms": 1e3 * seconds,
        "answer": [float(value), *np.concatenate([np.ravel(each) for each in gradients]).tolist()],
        "stats": vars(library.cache_stats()) if who == "adjoin" else {},
    }
    print(json.dumps(figures))


if __name__ == "__main__":
    main(*sys.argv[1:])

"""Times Hessian-vector products beside gradients, and batches beside single passes."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

import adjoin
from adjoin import BatchDuplicated, Const, Duplicated
from measure import aligned, least_times
from tables import print_heading, print_row
from workloads import Args, Workload

WIDTH = 8


def require_close(what: str, got: Any, want: Any, tolerance: float) -> None:
    error = np.max(np.abs(np.subtract(got, want))) / np.max(np.abs(want))
    if not error <= tolerance:
        raise ArithmeticError(f"{what} is wrong: its relative error is {error:.1e}")


def directions(workload: Workload, args: Args, seed: int) -> list[Any]:
    rng = np.random.default_rng(seed)
    return [
        aligned(rng.normal(size=arg.shape).astype(arg.dtype)) if i in workload.argnums else None
        for i, arg in enumerate(args)
    ]


def one_pass(
    workload: Workload, mode: Any, args: Args, lanes: list[list[Any]]
) -> Callable[[], Any]:
    def mark(arg: Any, shadows: tuple[Any, ...]) -> Any:
        if shadows[0] is None:
            return Const(arg)
        return BatchDuplicated(arg, shadows) if len(shadows) > 1 else Duplicated(arg, shadows[0])

    return partial(adjoin.autodiff, mode, workload.fn, *map(mark, args, zip(*lanes, strict=True)))


def check(workload: Workload) -> None:
    """Against single passes, and central differences of the gradient."""
    args, first = workload.make_args("small"), workload.argnums[0]
    is_single = args[first].dtype == np.float32
    step, tolerance = (1e-3, 2e-2) if is_single else (1e-7, 1e-5)
    gradient = adjoin.grad(workload.fn, workload.argnums)
    lanes = [directions(workload, args, seed) for seed in range(WIDTH)]
    up, down = (
        gradient(*(a if v is None else a + h * v for a, v in zip(args, lanes[0], strict=True)))[0]
        for h in (step, -step)
    )
    product = adjoin.hvp(workload.fn, args, lanes[0])[first]
    require_close("the Hessian-vector product", product, (up - down) / (2 * step), tolerance)
    singles = [one_pass(workload, adjoin.Forward, args, [lane])() for lane in lanes]
    batch = one_pass(workload, adjoin.Forward, args, lanes)()
    require_close("the forward batch", batch, singles, tolerance)
    want = [lane[first] + gradient(*args)[0] for lane in lanes]
    one_pass(workload, adjoin.Reverse, args, lanes)()
    require_close("the reverse batch", [lane[first] for lane in lanes], want, tolerance)


def print_higher_order(workloads: list[Workload], size: str, seconds: float) -> None:
    headings = "gradient ms", "hvp/gradient", "forward ms", "batch/single", "reverse ms"
    print_heading("higher order", *headings, "batch/single")
    for workload in workloads:
        check(workload)
        args = tuple(map(aligned, workload.make_args(size)))
        lanes = [directions(workload, args, seed) for seed in range(WIDTH)]
        calls: list[Callable[[], Any]] = [
            partial(adjoin.grad(workload.fn, workload.argnums), *args),
            partial(adjoin.hvp, workload.fn, args, lanes[0]),
        ]
        for mode in (adjoin.Forward, adjoin.Reverse):
            calls += (one_pass(workload, mode, args, some) for some in (lanes[:1], lanes))
        ms = least_times(calls, seconds)
        print_row(workload.name, *(x for k in (0, 2, 4) for x in (ms[k], ms[k + 1] / ms[k])))
    print(flush=True)

"""Times the gradient of a matrix product beside the three calls of gemm that it needs."""

import multiprocessing
import time
from concurrent.futures import ProcessPoolExecutor

import numpy as np

import adjoin
from tables import print_heading, print_row


def weighted_product(a: np.ndarray, b: np.ndarray, weights: np.ndarray) -> float:
    c = a @ b
    total = 0.0
    for i in range(c.shape[0]):
        for j in range(c.shape[1]):
            total += weights[i, j] * c[i, j]
    return total


def _measure(n: int, seconds: float) -> tuple[float, float]:
    """The best of alternating runs. NumPy writes into arrays that it already has."""
    a, b, weights, c, da, db = np.random.default_rng(0).standard_normal((6, n, n))
    gradient = adjoin.value_and_grad(weighted_product, argnums=(0, 1))

    def three_calls() -> None:
        np.matmul(a, b, out=c)
        np.matmul(weights, b.T, out=da)
        np.matmul(a.T, weights, out=db)

    def adjoins() -> None:
        gradient(a, b, weights)

    three_calls()
    np.testing.assert_allclose(gradient(a, b, weights)[1], (da, db), atol=1e-9)
    best, end = [np.inf, np.inf], time.perf_counter() + seconds
    while best[0] == np.inf or time.perf_counter() < end:
        for k, run in enumerate((three_calls, adjoins)):
            start = time.process_time()
            run()
            best[k] = min(best[k], time.process_time() - start)
    return best[0], best[1]


def print_matmul(size: str, seconds: float) -> None:
    n = {"small": 64, "bench": 512, "large": 2048}[size]
    # BLAS reads its number of threads from the environment when it is loaded.
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        gemm, gradient = process.submit(_measure, n, seconds).result()
    print_heading("product", "3 gemm ms", "adjoin ms", "adjoin/gemm")
    print_row(f"{n} by {n}", 1e3 * gemm, 1e3 * gradient, gradient / gemm)
    print(flush=True)

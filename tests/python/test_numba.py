"""Numba's functions are taken as they are, and SciPy's optimisers take Adjoin's."""

import numba
import numpy as np
import scipy.optimize
from oracle import assert_close, rand

import adjoin
from adjoin._runtime import cache


@numba.njit(fastmath=True)
def term(a, b):
    return 100.0 * (b - a * a) ** 2 + (1.0 - a) ** 2


@numba.njit(parallel=True)
def rosenbrock(x):
    total = 0.0
    for i in numba.prange(len(x) - 1):
        total += term(x[i], x[i + 1])
    return total


def parallel_loops(function, *args):
    with cache.collecting() as programs:
        adjoin.jit(function)(*args)
    return sum(each[0].module.text.count("for.parallel") for each in programs.values())


def test_a_parallel_function_is_differentiated_in_parallel():
    assert_close(adjoin.grad(rosenbrock)(rand(50)), scipy.optimize.rosen_der(rand(50)))
    assert parallel_loops(rosenbrock, rand(50)) == 1
    assert parallel_loops(rosenbrock.py_func, rand(50)) == 0


def test_prange_is_serial_wherever_numbas_is():
    @numba.njit
    def running(x):
        last = 1.0
        for i in numba.prange(len(x)):
            last = last * x[i] + 1.0
        return last

    @numba.njit(parallel=True)
    def rows(a, out):
        for i in numba.prange(a.shape[0]):
            for j in numba.prange(a.shape[1]):
                out[i] += a[i, j]

    assert_close(adjoin.grad(running)(np.array([2.0, 3.0])), np.array([3.0, 3.0]))
    assert parallel_loops(rows, rand(3, 4), np.zeros(3)) == 1


def test_numbas_own_types_serve_as_dtypes():
    single = numba.float32

    @numba.njit("float64(float64[:])")
    def f(x):
        squares = np.zeros(len(x), dtype=numba.float64)
        for i in range(len(x)):
            squares[i] = x[i] ** 2 * single(0.1)
        return squares[1]

    x = np.array([2.0, 3.0])
    assert_close(adjoin.value_and_grad(f)(x), (f(x), np.array([0, 6 * float(np.float32(0.1))])))


def test_scipy_minimises_with_the_gradient():
    fit = scipy.optimize.minimize(adjoin.value_and_grad(rosenbrock), np.full(5, 0.5), jac=True)
    assert_close(fit.x, np.ones(5), 1e-4)

"""Matrix products, factorisations and the less common functions of `math`."""

import itertools
import math

import numpy as np
import pytest
from oracle import assert_close, assert_differentiates, assert_fails_at, assert_like_python, rand

import adjoin


def weighted(m):
    total = 0.0
    for i in range(m.shape[0]):
        for j in range(m.shape[1]):
            total += math.sin(1.0 + i + 2.0 * j) * m[i, j]
    return total


def positive_definite(n):
    root = rand(n, n)
    return root @ root.T + np.eye(n)


def product(a, b):
    return a @ b


def test_products_of_every_rank_layout_and_dtype_are_numpys():
    def products(a, b):
        return a @ b, a[0] @ b, np.matmul(a, b[:, 1]), np.dot(a[1], b[:, 0]), b.T.dot(a.T)

    whole = np.arange(54).reshape(9, 6) % 5
    for a, b in [
        (rand(7, 9), np.asfortranarray(rand(9, 6))),
        (rand(14, 9)[::-2], np.broadcast_to(rand(6), (9, 6))),
        (rand(7, 9, dtype=np.float32), whole.astype(np.int8)),
        (whole.T.astype(np.int32), whole),
        (whole.T > 3, whole > 2),
    ]:
        np.testing.assert_equal(
            *([x.dtype for x in f(a, b)] for f in (adjoin.jit(products), products))
        )
        for got, want in zip(adjoin.jit(products)(a, b), products(a, b), strict=True):
            np.testing.assert_allclose(got, want, rtol=1e-5, atol=1e-6)


def test_empty_and_mismatched_products():
    for shapes in [((0, 3), (3, 2)), ((2, 0), (0, 3)), ((2, 3), (2, 3)), ((3,), (4,)), ((), (3,))]:
        assert_like_python(product, *(np.ones(shape) for shape in shapes))
    assert_like_python(lambda x: np.dot(x, 2.0), 1.5)


def test_operands_that_are_shared_and_overwritten():
    def loss(a, h):
        for _ in range(3):
            h = a @ h
            a[0, 1] = math.tanh(h[2])
        return weighted(a @ a.T) + h @ h

    assert_differentiates(loss, 0.5 * rand(5, 5), rand(5))


def test_products_in_a_recursive_callee_and_in_a_list():
    def apply(layers, x, depth):
        return x if depth == len(layers) else apply(layers, layers[depth] @ x, depth + 1)

    def loss(layers, x):
        return weighted(apply(layers, x, 0))

    assert_differentiates(loss, [rand(5, 4), rand(3, 5)], rand(4, 4))


def test_products_in_a_parallel_loop_share_their_adjoints():
    def loss(w, v, x):
        total = 0.0
        for i in adjoin.prange(len(x)):
            h = np.linalg.solve(v, w @ x[i]) @ (v @ w)
            total += math.sin(h @ h)
        return total

    def serial(w, v, x):
        total = 0.0
        for i in range(len(x)):
            h = np.linalg.solve(v, w @ x[i]) @ (v @ w)
            total += math.sin(h @ h)
        return total

    args = 0.3 * rand(6, 7), positive_definite(6), rand(4000, 7)
    want = adjoin.grad(serial, (0, 1, 2))(*args)
    assert_close(adjoin.grad(loss, (0, 1, 2))(*args), want)
    assert_close(adjoin.vjp(loss, *args)[1](1.0), want)


def test_batches_and_second_derivatives():
    def image(a, b):
        return np.linalg.solve(a, np.linalg.cholesky(a @ a.T) @ b)

    def loss(a, b):
        return weighted(image(a, b)) ** 2

    a, b = positive_definite(3) + rand(3, 3), rand(3, 2)
    steps = 1e-6 * np.eye(9).reshape(9, 3, 3)

    def central(function, a, b, steps):
        return np.stack([function(a + h, b) - function(a - h, b) for h in steps], -1) / 2e-6

    # With more inputs than outputs the batch is in reverse mode, and with fewer in forward mode.
    for right in (b, rand(3, 4)):
        want = central(image, a, right, steps).reshape(*right.shape, 3, 3)
        assert_close(adjoin.jacobian(image)(a, right), want, 1e-6)
    want = central(adjoin.grad(loss), a, b, steps).reshape(3, 3, 3, 3)
    assert_close(adjoin.hessian(loss)(a, b), want, 1e-6)

    def slope(a, b):
        return adjoin.grad(loss)(a, b)[1, 2]

    assert_close(adjoin.grad(slope)(a, b), want[1, 2], 1e-6)


def test_a_custom_rule_may_use_products():
    @adjoin.custom_jvp
    def square(a):
        return a @ a

    @square.defjvp
    def square_jvp(primals, tangents):
        (a,), (da,) = primals, tangents
        change, other = da @ a, a @ da
        for i in range(len(a)):
            for j in range(len(a)):
                change[i, j] += other[i, j]
        return a @ a, change

    assert_differentiates(lambda a: weighted(square(a)), rand(5, 5))


def test_a_pullback_is_repeatable_after_its_arguments_change():
    a, b, seed = rand(8, 9), rand(9, 7), rand(8, 7)
    want = seed @ b.T, a.T @ seed
    _, pullback = adjoin.vjp(product, a, b)
    a[:], b[:] = 0, 0
    for _ in range(2):
        for got, each in zip(pullback(seed, retain=True), want, strict=True):
            np.testing.assert_allclose(got, each)


def test_factorisations():
    def loss(a, b):
        x = np.linalg.solve(a, b)
        factors = weighted(np.linalg.cholesky(a)) * weighted(np.linalg.cholesky(a, upper=True))
        return factors + weighted(x) + np.linalg.solve(a.T, b[:, 0])[1]

    assert_differentiates(loss, positive_definite(5) + 0.1 * rand(5, 5), rand(5, 3))
    assert_like_python(lambda a: np.linalg.solve(a, [1, 2]), np.array([[0, 2], [3, 1]]))
    assert_like_python(lambda a: np.linalg.cholesky(a), positive_definite(3).astype(np.float32))


def test_a_failed_factorisation_is_numpys_error():
    def factor(a):
        return np.linalg.cholesky(a)[0, 0]  # fails

    def solve(a):
        return np.linalg.solve(a, a)[0, 0]  # fails

    for function, a in itertools.product((factor, solve), (np.ones((2, 2)), np.ones((2, 3)))):
        assert_fails_at(np.linalg.LinAlgError, function, lambda: adjoin.grad(function)(a))


def test_a_failed_factorisation_can_be_caught_and_tried_again():
    def with_jitter(a):
        while True:
            try:
                return weighted(np.linalg.cholesky(a))
            except np.linalg.LinAlgError:
                for i in range(len(a)):
                    a[i, i] += 1.0

    assert_differentiates(with_jitter, positive_definite(3) - 2.5 * np.eye(3))


def test_numpys_own_blas_does_the_work():
    a, b = rand(70, 300), rand(300, 90)
    np.testing.assert_array_equal(adjoin.jit(product)(a, b), a @ b)


EDGES = [0.0, -0.0, 1.0, -2.0, 2.5, -2.5, 200.0, 1e308, 5e-324, math.inf, -math.inf, math.nan]


@pytest.mark.parametrize(
    "function",
    [
        lambda x, y: math.gamma(x),
        lambda x, y: math.lgamma(x),
        lambda x, y: math.remainder(x, y),
        lambda x, y: math.fmod(x, y),
        lambda x, y: (math.modf(x), math.frexp(y), math.dist((x, 1), (2, y))),
        lambda x, y: math.ldexp(x, 3) + math.ldexp(y, -2000),
        lambda x, y: (np.fmax(x, y), np.fmin(x, y)),
    ],
)
def test_math_at_its_edges(function):
    for x, y in itertools.product(EDGES, EDGES):
        assert_like_python(function, x, y)


def test_derivatives_of_the_less_common_functions():
    def loss(x, y):
        total = math.gamma(x) * math.lgamma(y) + math.remainder(y, x) + math.ldexp(x, 3)
        return total + math.modf(y)[0] * math.frexp(x)[0] + np.fmax(x, y) * math.dist((x,), (y,))

    assert_differentiates(loss, -1.4, 2.6)


def test_a_product_in_place_reads_its_operands_first():
    def squared(a):
        a @= a
        return a[0, 0]

    assert_differentiates(squared, rand(2, 2))

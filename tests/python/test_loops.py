"""Loops that run in lockstep keep the plain loop's errors, ties and zeros."""

import math

import numpy as np
import pytest

import adjoin


def exponentials(x, out):
    for i in range(len(x)):
        out[i] = np.exp(x[i])


def tangents(x, out):
    for i in range(len(x)):
        out[i] = np.tanh(x[i])


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize(("loop", "exact"), [(exponentials, np.exp), (tangents, np.tanh)])
def test_inline_math_is_within_four_units_in_the_last_place(loop, exact, dtype):
    limits = np.finfo(dtype)
    top, bottom = np.log(limits.max), np.log(limits.smallest_subnormal)
    edges = [np.nan, np.inf, -np.inf, 0.0, -0.0, limits.max, limits.min, limits.smallest_subnormal]
    sizes = np.geomspace(1e-30, 30, 5000)
    parts = [edges, np.linspace(bottom - 2, top + 2, 20_000), sizes, -sizes, np.zeros(64)]
    x = np.concatenate(parts).astype(dtype)
    got = np.empty_like(x)
    adjoin.jit(loop)(x, got)
    with np.errstate(all="ignore"):
        want = exact(x.astype(np.longdouble)).astype(dtype)
    is_finite = np.isfinite(want)
    np.testing.assert_array_equal(got[~is_finite], want[~is_finite])
    np.testing.assert_array_equal(np.signbit(got[is_finite]), np.signbit(want[is_finite]))
    np.testing.assert_array_max_ulp(got[is_finite], want[is_finite], maxulp=4)


def polynomial_logs(c, t, out):
    for i in range(len(t)):
        value = 0.0
        for j in range(len(c)):
            value = value * t[i] + c[j]
        out[i] = math.log(value)


@pytest.mark.parametrize("guilty", [0, 5, 21, 63, 69])
def test_a_failure_in_a_group_leaves_what_the_plain_loop_would(guilty):
    c, t = np.array([1.0, 0.0]), np.linspace(1, 2, 70)
    t[guilty:] *= -1
    assert "in lanes" in str(adjoin.explain(lambda c: polynomial_sum(c, abs(t)), c))
    got, want = np.zeros(70), np.zeros(70)
    for function, out in ((adjoin.jit(polynomial_logs), got), (polynomial_logs, want)):
        with pytest.raises(ValueError, match="math domain error"):
            function(c, t, out)
    np.testing.assert_allclose(got, want, rtol=1e-14)


def polynomial_sum(c, t):
    total = 0.0
    for i in range(len(t)):
        value = 0.0
        for j in range(len(c)):
            value = value * t[i] + c[j]
        total += math.log(value)
    return total


def greatest(x):
    top = x[0]
    for i in range(1, len(x)):
        top = max(top, x[i])
    return top


@pytest.mark.parametrize("tied", [(0, 40), (3, 19), (18, 20, 35), (31, 34), (70, 74), (74,)])
def test_the_first_of_equal_maxima_gets_the_derivative(tied):
    x = np.sin(np.arange(75.0))
    x[list(tied)] = 2.0
    x[50] = np.nan
    value, gradient = adjoin.value_and_grad(greatest)(x)
    assert value == 2.0
    np.testing.assert_array_equal(gradient, np.eye(75)[tied[0]])


def rectified(x, w):
    y = np.empty(len(w))
    for i in range(len(w)):
        total = 0.0
        for j in range(len(x)):
            total += w[i, j] * x[j]
        y[i] = total
    loss = 0.0
    for i in range(len(w)):
        if y[i] > 0:
            loss += y[i]
    return loss


def test_a_row_without_an_adjoint_adds_nothing_beside_rows_that_have_one():
    rng = np.random.default_rng(0)
    x, w = rng.uniform(1, 2, 19), rng.uniform(1, 2, (37, 19))
    w[[2, 17, 18, 36], 4] = -np.inf
    np.testing.assert_allclose(adjoin.grad(rectified)(x, w), w[w[:, 4] > 0].sum(axis=0))


def sliding(x, w):
    total = 0.0
    for k in range(len(w)):
        for i in range(len(x) - len(w) + 1):
            total += w[k] * x[i + k] ** 2
    return total


def test_sums_that_overlap_between_iterations_all_arrive():
    rng = np.random.default_rng(1)
    x, w = rng.normal(size=90), rng.normal(size=37)
    want = 2 * x * np.convolve(w, np.ones(len(x) - len(w) + 1))
    np.testing.assert_allclose(adjoin.grad(sliding)(x, w), want)

"""Loops that run in lockstep keep the plain loop's errors, ties and zeros."""

import math
import subprocess
import sys
from pathlib import Path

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


def assert_same_as_python(function, *args):
    got, want = [np.copy(each) for each in args], [np.copy(each) for each in args]
    result, expected = adjoin.jit(function)(*got), function(*want)
    for one, other in zip([result or 0.0, *got], [expected or 0.0, *want], strict=True):
        np.testing.assert_allclose(one, other, rtol=1e-12, atol=1e-12)


def assert_gradient_fits_differences(function, x, *rest):
    step = 1e-6 * np.random.default_rng(0).normal(size=x.shape)
    want = (function(x + step, *rest) - function(x - step, *rest)) / 2
    assert np.sum(adjoin.grad(function)(x, *rest) * step) == pytest.approx(want, rel=1e-6)


def churn(t, c):
    value = 0.0
    for j in range(len(c)):
        for k in range(len(c)):
            value = np.sin(value * t + c[j] * c[k])
    return value


def settling(t, c):
    total = 0.0
    for i in range(len(t)):
        x = t[i]
        while x > 1.0:
            scaled = np.empty(4)
            for k in range(4):
                scaled[k] = x * c[k]
            x = 0.5 * x + 0.01 * scaled[int(x) % 4]
        total += x * churn(1 / t[i], c)
    return total


def test_an_array_made_in_a_loop_that_runs_apart_is_a_plain_one():
    rng = np.random.default_rng(2)
    t, c = rng.uniform(2, 50, 70), rng.uniform(0, 1, 8)
    assert_same_as_python(settling, t, c)
    assert_gradient_fits_differences(settling, t, c)


def halved_logs(t, c):
    total = 0.0
    for i in range(len(t)):
        value = churn(t[i], c)
        x = abs(t[i])
        while x > 1.0:
            x *= 0.5
        total += math.log(t[i]) * x * value
    return total


def test_an_endless_iteration_does_not_hide_an_earlier_failure():
    t = np.ones(64)
    t[0], t[1] = -1.0, np.inf
    with pytest.raises(ValueError, match="math domain error"):
        adjoin.jit(halved_logs)(t, np.ones(4))


def patched_pairs(a, b, out):
    for i in range(len(out)):
        first = a[2 * i]
        if b[i] > 0:
            a[2 * i + 1] = b[i]
        out[i] = first + a[2 * i + 1]


def rewritten_pairs(a, out):
    for i in range(len(out)):
        first = a[0, 2 * i]
        a[0, 2 * i + 1] = 2 * first
        a[1, 2 * i] = 3 * first
        out[i] = first + a[0, 2 * i + 1]


def test_a_strided_load_sees_the_store_before_it():
    rng = np.random.default_rng(3)
    a, b, out = rng.normal(size=(2, 200)), rng.normal(size=100), np.zeros(100)
    assert_same_as_python(patched_pairs, a[0], b, out)
    assert_same_as_python(rewritten_pairs, a, out)


def skewed_sums(x, w):
    a = np.zeros((42, 66))
    total = 0.0
    for i in range(40):
        for j in range(len(w)):
            a[i, j] += w[j]
            a[i + 1, j + 1] += 2 * w[j]
            a[i + 2, j] += 3 * w[j]
            total += x[i, j] * w[j]
    return total + np.sum(a * a)


def test_sums_that_meet_only_between_jammed_copies_all_arrive():
    rng = np.random.default_rng(4)
    assert_same_as_python(skewed_sums, rng.normal(size=(40, 64)), rng.normal(size=64))


def bounded_exponentials(t, c, top):
    total = 0.0
    for i in range(len(t)):
        value = churn(t[i], c)
        if np.exp(t[i]) > top[i]:
            raise ValueError("too large")
        total += value
    return total


def test_a_test_that_fails_only_by_the_rounding_of_vector_code_raises_nothing():
    t, c = np.linspace(0, 1, 640), np.ones(3)
    top = np.array([math.exp(each) for each in t])
    want = sum(churn(each, c) for each in t)
    assert adjoin.jit(bounded_exponentials)(t, c, top) == pytest.approx(want)


def decay_until(rates, steps):
    total = 0.0
    for i in range(len(rates)):
        y, t = 1.0, 0.0
        while t < steps:
            y -= 1e-6 * rates[i] * y * y
            t += 1.0
        total += y
    return total


def decay_twice(rates, steps):
    total = 0.0
    for i in range(len(rates)):
        y = 1.0
        for start in range(2):
            for _ in range(start, steps // 2):
                y -= 1e-6 * rates[i] * y * y
        total += y
    return total


@pytest.mark.parametrize("function", ["decay_until", "decay_twice"])
def test_a_group_does_not_multiply_a_long_tape(function):
    script = f"""
import re, adjoin, numpy as np, test_loops
def peak(): return int(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1])
gradient = adjoin.grad(test_loops.{function})
gradient(np.ones(32), 2)
before = peak()
gradient(np.ones(32), 1_000_000)
print(peak() - before)
"""
    command = [sys.executable, "-c", script]
    grown = subprocess.check_output(command, cwd=Path(__file__).parent, timeout=120)
    assert int(grown) < 48 * 1024  # kilobytes. One iteration records 16 MB at most.


def rectified_layer(x, w):
    row = np.empty(w.shape[1])
    loss = 0.0
    for p in range(len(x)):
        for o in range(w.shape[1]):
            row[o] = 0.0
        for c in range(x.shape[1]):
            for o in range(w.shape[1]):
                row[o] += x[p, c] * w[c, o]
        for o in range(w.shape[1]):
            loss += max(0.0, row[o])
    return loss


def test_a_vector_loop_masks_just_the_columns_without_an_adjoint():
    rng = np.random.default_rng(2)
    x, w = rng.uniform(1, 2, (7, 9)), rng.uniform(1, 2, (9, 43))
    w[3, [5, 22, 42]] = -np.inf
    is_live = w[3] > 0
    dx, dw = adjoin.grad(rectified_layer, argnums=(0, 1))(x, w)
    np.testing.assert_allclose(dx, np.tile(w[:, is_live].sum(axis=1), (7, 1)))
    np.testing.assert_allclose(dw, np.outer(x.sum(axis=0), is_live))

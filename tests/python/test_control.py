"""Branches, loops, and the types of variables that pass through them."""

import itertools
import math

import numpy as np
import pytest
from oracle import assert_differentiates, assert_fails_at, assert_like_python, rand

import adjoin


def test_ranges_with_any_step():
    def indices(start, stop, step):
        r = range(start, stop, step)
        return [i for i in r], list(reversed(r)), len(r)

    def fixed(start, stop):
        return (
            [i for i in range(start, stop, -1)],
            [i for i in reversed(range(start, stop))],
            [i for i in reversed(range(start, stop, -1))],
            [i for i in range(start, stop, 3)],
            [i for i in range(start, stop, -2)],
        )

    for start, stop in itertools.product((-4, 0, 5), repeat=2):
        assert_like_python(fixed, start, stop)
        for step in (-3, -1, 0, 1, 2):
            assert_like_python(indices, start, stop, step)


def test_else_runs_unless_the_loop_was_left():
    def search(x, limit):
        total = 0.0
        for i in range(len(x)):
            k = 0
            while k < i:
                k += 1
                if x[k] > limit:
                    break
                total += x[k] * x[i]
            else:
                continue
            total *= x[i]
            break
        else:
            total = math.sin(total)
        return total * i

    for limit in (0.45, 2.0):
        assert_differentiates(search, np.array([0.1, -0.3, 0.2, 0.9, 0.4]), limit)


def test_enumerate_zip_and_reversed():
    def walk(x, m, weights):
        total = 0.0
        for i, (value, row, weight) in enumerate(zip(x, m, weights), 1):
            for j, entry in enumerate(reversed(row)):
                total = 0.9 * total + value * entry * weight / (i + j)
        return total

    assert_differentiates(walk, rand(4), rand(3, 2), (0.5, 2.0, -1.0, 7.0))
    assert_like_python(lambda a, b: [p for p in zip(a, b, strict=True)], rand(2), rand(3))


def test_and_or_not_and_chains_stop_early():
    def logic(x, i, fallback):
        inside = 0 <= i < len(x) and not x[i] < 0
        return bool(inside), (i and x[i - 1]) or fallback, None or i, -1 < i != 2 < 5

    for i in (0, 1, 2, 3):
        got = adjoin.jit(logic)(rand(3), i, 7.0)
        assert got == logic(rand(3), i, 7.0)


def test_a_name_can_change_its_type():
    def rebinding(x):
        y = len(x)
        y = x[y - 1]
        y = (y, x)
        y = y[0] * y[1][0]
        if (z := y * 2) > 100:
            y = None
        return y + z

    assert_differentiates(rebinding, rand(3))


def test_a_variable_that_may_be_unbound():
    def last(x):
        for value in x:
            square = value * value
        return square  # fails

    assert_differentiates(last, rand(3))
    assert_fails_at(UnboundLocalError, last, lambda: adjoin.grad(last)(np.zeros(0)), "square")


def test_a_deleted_variable_is_unbound():
    def forget(x, flag):
        y = x
        if flag:
            del y
        return y

    assert_like_python(forget, 1.0, True)
    assert_like_python(forget, 1.0, False)


def test_a_variable_holds_an_array_a_tuple_or_a_number():
    def shifting(x):
        held, total = None, 0.0
        for i in range(6):
            if isinstance(held, np.ndarray):
                total += held[1] ** 2
            elif isinstance(held, tuple):
                total *= held[0] + held[1]
            elif held is not None:
                total += math.sin(held)
            held = x if i % 3 == 0 else (x[0], i) if i % 3 == 1 else x[2]
        return total

    assert_differentiates(shifting, rand(3))


def test_while_true_with_returns_at_depth():
    def newton(a):
        x = a
        while True:
            for _ in range(2):
                step = (x * x - a) / (2 * x)
                if abs(step) < 1e-14:
                    return x
                x -= step

    assert_differentiates(newton, 2.0)


def test_unpacking():
    def unpack(x, pair):
        (a, b), c = pair, x[0]
        d, e, f = x
        first, *middle, last = (a, b, c, d)
        x[0], x[1] = x[1], x[0]
        p = q = a * e
        return p * q + f * last + first * middle[1]

    assert_differentiates(unpack, rand(3), (0.5, 1.5))
    assert_like_python(unpack, rand(4), (0.5, 1.5))
    assert_like_python(unpack, rand(3), (0.5,))


def test_tuples_are_indexed_sliced_joined_and_compared():
    def use(t, i):
        return t[i], t[1:], t[::-1] + (1.0,), len(t), t < (1.0, 2.5), 2.0 in t, t == t

    for i in (-4, -1, 0, 2, 3):
        assert_like_python(use, (1.0, 2.0, 3.0), i)


def test_comprehensions_and_generators():
    def summary(x, m):
        i = 2
        squares = [v * v for v in x if v > -0.5]
        table = [[m[i, j] * x[j] for j in range(i)] for i in range(3)]
        total = sum(v for row in table for v in row) + sum(squares) + max(abs(v) for v in x)
        if any(v > 0 and 1 / v > 0 for v in x) and not all(v > 0 for v in x):
            total *= min(squares) + math.prod(x) + max(x, key=abs)
        return total * i

    assert_differentiates(summary, np.array([0.3, -0.8, 0.6]), rand(3, 3))


def test_a_tuple_that_grows_in_a_loop_is_refused():
    def grow(n):
        t = ()
        for i in range(n):
            t = t + (i,)
        return len(t)

    with pytest.raises(adjoin.UnsupportedError, match=r"(?s)test_control.py.*list"):
        adjoin.jit(grow)(3)


def test_a_long_tuple_is_looped_over():
    def squares(t):
        return sum(v * v for v in t) + t[len(t) // 2 + (t[0] > 9)]

    values = tuple(float(k) for k in range(200))
    assert adjoin.grad(squares)(values) == tuple(2 * v + (v == 100) for v in values)

"""grad, value_and_grad, vjp and jvp."""

import copy
import gc
import math
from types import SimpleNamespace

import numpy as np
import pytest
from oracle import assert_close, differences, rand

import adjoin


def squares(x, s):
    y = np.empty_like(x)
    for i in range(len(x)):
        y[i] = s * x[i] ** 2
    return y


def with_aux(x, s):
    y = squares(x, s)
    return y[0] * y[1], {"y": y, "count": len(y)}


def test_auxiliary_data_comes_back_undifferentiated():
    x = np.array([1.0, 2.0])
    aux, gradient = {"y": np.array([3.0, 12.0]), "count": 2}, np.array([72.0, 36.0])
    assert_close(adjoin.grad(with_aux, has_aux=True)(x, 3.0), (gradient, aux))
    assert_close(adjoin.value_and_grad(with_aux, -1, has_aux=True)(x, 3.0), ((36.0, aux), 24.0))
    assert_close(adjoin.jvp(with_aux, (x, 3.0), (None, 1.0), has_aux=True), (36.0, 24.0, aux))
    value, pullback, extra = adjoin.vjp(with_aux, x, 3.0, has_aux=True)
    assert_close((value, pullback(1.0), extra), (36.0, (gradient, 24.0), aux))


def test_a_constant_result_has_a_zero_gradient():
    assert_close(adjoin.value_and_grad(lambda x: len(x))(rand(2)), (2.0, np.zeros(2)))


def test_a_retained_pullback_gives_independent_gradients():
    def step(state, s):
        state.u = squares(state.u, s * state.gain)
        state.gain *= s
        return state

    x = np.array([1.0, 2.0])
    _, pullback = adjoin.vjp(step, SimpleNamespace(u=x, gain=0.5), 3.0)
    first = pullback(SimpleNamespace(u=np.array([1.0, 0.0]), gain=1.0), retain=True)
    second = pullback(SimpleNamespace(u=np.array([0.0, 1.0]), gain=None), retain=True)
    last = pullback(SimpleNamespace(u=None, gain=2.0))
    assert_close(first, (SimpleNamespace(u=np.array([3.0, 0.0]), gain=6.0), 1.0))
    assert_close(second, (SimpleNamespace(u=np.array([0.0, 6.0]), gain=12.0), 2.0))
    assert_close(last, (SimpleNamespace(u=np.zeros(2), gain=6.0), 1.0))
    with pytest.raises(adjoin.AdjoinError, match="retain"):
        pullback(SimpleNamespace(u=None, gain=2.0))
    assert last[0].gain == 6.0


FIXED = np.array([5.0, 6.0])


def test_a_result_may_be_an_argument_a_view_a_constant_or_repeated():
    def aliases(x, s):
        x[0] *= x[1]
        y = squares(x, s)
        return x, x[::-1], y, y, FIXED, s, 7

    weights = [rand(2) + k for k in range(5)]

    def weighed(x, s):
        *arrays, number, _ = aliases(x, s)
        return sum(a @ w for a, w in zip(arrays, weights, strict=True)) + 2.0 * number

    want = differences(weighed, rand(2), 0.7)
    _, pullback = adjoin.vjp(aliases, rand(2), 0.7)
    assert_close(pullback((*weights, 2.0, None), retain=True), want, 1e-7)
    assert_close(pullback((*weights, 2.0, None)), want, 1e-7)
    _, tangents = adjoin.jvp(aliases, (rand(2), 0.7), (np.array([1.0, 0.0]), None))
    assert_close(tangents[4:], (np.zeros(2), 0.0, None))
    assert_close(tangents[1], np.array([0.0, rand(2)[1]]))


def test_a_result_whose_type_depends_on_a_branch():
    def either(x):
        return None if x < 0 else (x * x, [x, 1]) if x < 2 else math.sin(x)

    assert adjoin.vjp(either, -1.0)[1](None) == (0.0,)
    assert adjoin.vjp(either, 1.5)[1]((1.0, [10.0, None])) == (13.0,)
    assert adjoin.jvp(either, (1.5,), (1.0,)) == ((2.25, [1.5, 1]), (3.0, [1.0, None]))
    assert_close(adjoin.vjp(either, 3.0)[1](1.0), (math.cos(3.0),))


def test_the_caller_may_overwrite_everything_before_the_pullback():
    def exponentials(x):
        y = x.copy()
        for i in range(len(x)):
            y[i] = math.exp(x[i]) * x[i]
        return y

    x = rand(3)
    y, pullback = adjoin.vjp(exponentials, x)
    x[:] = y[:] = np.nan
    del x, y
    gc.collect()
    assert_close(pullback(np.ones(3)), (np.exp(rand(3)) * (1 + rand(3)),))


def test_jvp_leaves_its_tangents_alone():
    def square_in_place(x):
        x[0] *= x[0]
        return x[0]

    tangent = np.ones(1)
    assert adjoin.jvp(square_in_place, (np.array([3.0]),), (tangent,)) == (9.0, 6.0)
    assert tangent[0] == 1.0


def test_one_array_may_have_two_tangents_if_it_is_only_read():
    x = np.array([3.0])
    assert adjoin.jvp(lambda a, b: a[0] * b[0], (x, x), (np.ones(1), np.full(1, 10.0))) == (
        9.0,
        33.0,
    )


def test_an_array_given_twice_gets_one_total_gradient():
    x = np.array([3.0])
    first, second = adjoin.grad(lambda a, b: a[0] * b[0] ** 2, (0, 1))(x, x)
    assert first is second
    assert first[0] == 27.0


@pytest.mark.parametrize("value", [3, np.arange(3), [1, 2], None, "text"])
def test_an_argument_with_no_floats_cannot_be_differentiated(value):
    with pytest.raises(TypeError, match=r"test_transforms.py:\d+.*`count`.*float"):
        adjoin.grad(lambda count: 1.0)(value)


def test_misuse_says_what_to_do():
    x = rand(2)
    for call, kind, words in [
        (lambda: adjoin.grad(squares)(x, 1.0), TypeError, "scalar"),
        (lambda: adjoin.grad(with_aux)(x, 1.0), TypeError, "has_aux"),
        (lambda: adjoin.grad(squares, has_aux=True)(x, 1.0), TypeError, "pair"),
        (lambda: adjoin.grad(squares, 2)(x, 1.0), TypeError, "argnums"),
        (lambda: adjoin.grad(squares, (0, -2))(x, 1.0), ValueError, "twice"),
        (lambda: adjoin.grad(squares)(x), TypeError, "missing"),
        (lambda: adjoin.grad(1.0), TypeError, "function"),
        (lambda: adjoin.jvp(squares, (x, 1.0), (x,)), ValueError, "1 tangent"),
        (lambda: adjoin.jvp(squares, (x, 1.0), (rand(3), 1.0)), ValueError, r"shape \(2,\)"),
        (lambda: adjoin.jvp(squares, (x, 1), (x, 1.0)), TypeError, "`s`"),
    ]:
        with pytest.raises(kind, match=words):
            call()


def test_a_wrong_cotangent_leaves_the_pullback_usable():
    _, pullback = adjoin.vjp(lambda x: (squares(x, 1.0), x[0]), np.array([1.0, 2.0]))
    for wrong in (1.0, (np.ones(3), 1.0), (np.ones(2), np.ones(2))):
        with pytest.raises(adjoin.AdjoinError, match="cotangent"):
            pullback(wrong)
    assert_close(pullback((np.ones(2), 1.0)), (np.array([3.0, 4.0]),))


def test_a_tangent_for_an_integer_inside_a_structure_is_not_dropped():
    def f(p):
        return p["a"] * p["b"]

    point = {"a": 3, "b": 2.0}
    for still in (None, 0, 0.0):
        assert adjoin.jvp(f, (point,), ({"a": still, "b": 1.0},)) == (6.0, 3.0)
    with pytest.raises(adjoin.AdjoinError, match=r"tangents\[0\]\['a'\] is not zero"):
        adjoin.jvp(f, (point,), ({"a": 1.0, "b": 0.0},))


def test_an_array_whose_tangent_is_none_does_not_move_with_its_twin():
    x, dx = np.array([3.0]), np.ones(1)
    assert adjoin.jvp(lambda a, b: a[0][0] * b[0][0], ([x], [x]), ([dx], [None]))[1] == 3.0
    with pytest.raises(adjoin.AdjoinError, match="two values"):
        adjoin.jvp(lambda p: p[0][0] * p[1][0], ([x, x],), ([dx, None],))


def test_a_copy_of_a_retained_pullback_starts_from_zero():
    pullback = adjoin.vjp(lambda x: x[0] ** 2, np.array([3.0]))[1]
    assert copy.copy(pullback)(1.0, retain=True)[0] == 6.0
    assert pullback(1.0)[0] == 6.0

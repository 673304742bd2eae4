"""A repeated call skips Python, and is never the staler for it."""

import copy
import functools
import gc
import inspect
import multiprocessing
import pickle
import weakref

import numpy as np
import pytest
from oracle import assert_close, assert_fails_at, rand

import _adjoin
import adjoin

SCALE = 2.0


def helper(x, power=2, *, shift=0.0):
    return abs(x) ** power + shift


def model(x, weights, mode="sum"):
    assert x[0] < 100, f"{x[0]} is too large"  # fails
    total = weights[0] * helper(x[0]) + weights[1][0] * x[1] * weights[2]
    return SCALE * total if mode == "sum" else total


def warm(function, *args):
    """The result of a call that takes a shortcut, which is checked against the general way."""
    want, *_ = [function(*args) for _ in range(3)]
    before = _adjoin.shortcuts_taken()
    got = function(*args)
    assert _adjoin.shortcuts_taken() == before + 1
    assert_close(got, want)
    assert repr(got) == repr(want)
    return got


ARGS = np.array([1.0, 2.0]), (np.float32(3.0), np.array([4.0]), 5)


@pytest.mark.parametrize("transform", [adjoin.grad, adjoin.value_and_grad])
@pytest.mark.parametrize("argnums", [0, -1, (1, 0)])
@pytest.mark.parametrize("has_aux", [False, True])
def test_a_shortcut_gives_what_the_general_way_does(transform, argnums, has_aux):
    def with_aux(x, weights):
        return model(x, weights), (x[1], None, len(x))

    warm(transform(with_aux if has_aux else model, argnums, has_aux=has_aux), *ARGS)


@pytest.mark.parametrize(
    "change",
    [
        lambda patch: patch.setitem(globals(), "SCALE", 3.0),
        lambda patch: patch.setitem(globals(), "SCALE", 3),
        lambda patch: patch.setitem(globals(), "helper", lambda x: -x),
        lambda patch: patch.setitem(globals(), "abs", lambda x: 7 * x),
        lambda patch: patch.setattr(helper, "__code__", (lambda x, a, *, shift: 9 * x).__code__),
        lambda patch: patch.setattr(helper, "__defaults__", (0.5,)),
        lambda patch: patch.setitem(helper.__kwdefaults__, "shift", 1.0),
        lambda patch: patch.setattr(model, "__defaults__", ("mean",)),
    ],
)
def test_a_shortcut_sees_each_change(change, monkeypatch):
    compiled, args = adjoin.jit(model), (np.array([3.0, 2.0]), ARGS[1])
    before = warm(compiled, *args)
    change(monkeypatch)
    assert compiled(*args) == pytest.approx(model(*args)) != before


def test_other_arrays_take_the_general_way():
    def dot(a, b):
        return sum(a[i] * b[i] for i in range(len(a)))

    gradient, x = adjoin.grad(dot, (0, 1)), rand(4)
    warm(gradient, rand(2), x[:2])
    assert_close(gradient(x[::2], x[:2].astype(">f8")), (x[:2], x[::2]))
    assert_close(gradient(x, x), (2 * x, 2 * x))
    assert_close(gradient([1.0], [2.0]), ([2.0], [1.0]))


def test_a_failure_in_a_shortcut_is_the_programs_error():
    gradient = adjoin.grad(model)
    warm(gradient, *ARGS)
    large = np.array([250.0, 0.0])
    assert_fails_at(AssertionError, model, lambda: gradient(large, ARGS[1]), "250.0 is too")
    with pytest.raises(IndexError):
        gradient(np.ones(1), ARGS[1])


def test_a_function_in_a_cycle_with_its_shortcut_is_collected():
    def make():
        def square(x):
            return x * x

        square.gradient = adjoin.grad(square)
        warm(square.gradient, 1.0)
        return weakref.ref(square.gradient)

    reference = make()
    gc.collect()
    assert reference() is None


@adjoin.grad
def cube(x):
    return x**3


@adjoin.custom_jvp
def doubled(x):
    return x


doubled.defjvps(lambda tangent, result, x: 2 * tangent)


@pytest.mark.parametrize(
    "function",
    [
        cube,
        adjoin.grad(cube),
        adjoin.grad(doubled),
        adjoin.value_and_grad(functools.partial(helper, power=3), argnums=(0,), strict=True),
        adjoin.hessian(adjoin.jit(helper)),
    ],
)
def test_a_transformed_function_can_be_pickled(function):
    assert (
        pickle.loads(pickle.dumps(function))(2.0) == copy.deepcopy(function)(2.0) == function(2.0)
    )


@pytest.mark.parametrize("method", ["fork", "spawn"])
@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_pool_of_processes_takes_gradients(method):
    with multiprocessing.get_context(method).Pool(1) as pool:
        assert pool.map_async(adjoin.grad(helper), [1.0, -3.0]).get(120) == [2.0, -6.0]


def test_a_transformed_function_is_like_a_function():
    class Spring:
        @adjoin.jit
        def energy(self, x):
            """Of a stretch."""
            return 3 * x * x

    assert (Spring.energy.__name__, Spring.energy.__doc__) == ("energy", "Of a stretch.")
    assert list(inspect.signature(Spring().energy).parameters) == ["x"]
    assert Spring().energy(2.0) == 12.0 == adjoin.grad(Spring().energy)(2.0)

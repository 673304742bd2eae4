"""Calls, closures, and what a function reads from outside itself."""

import functools
import math
import operator
import sys
import types

import numpy as np
import pytest
from oracle import assert_close, assert_differentiates, assert_fails_at, assert_like_python, rand

import adjoin


def affine(x, /, scale=2.0, *more, shift=0.5, **others):
    return x * scale + shift + sum(more) + len(others)


def test_arguments_bind_as_in_python():
    def calls(x):
        given = {"shift": x}
        rest = (x, x * x)
        return affine(x) * affine(x, shift=x, scale=x) + affine(x, *rest, a=1) + affine(x, **given)

    assert_differentiates(calls, 0.7)
    assert adjoin.grad(affine)(1.0, scale=3.0) == 3.0
    for wrong in (lambda: affine(), lambda: affine(1.0, 2.0, scale=3.0), lambda: (lambda: 0)(1)):
        assert_like_python(wrong)


def is_even(x, n):
    return x if n == 0 else math.sin(is_odd(x, n - 1)) * GAIN


def is_odd(x, n):
    return 0 if n == 0 else is_even(x * x, n - 1) + x


def test_mutual_recursion():
    assert_differentiates(is_even, 0.8, 4)
    assert_differentiates(is_even, 0.8, 3)


def test_endless_recursion_is_a_recursion_error():
    def deeper(x, n):
        return x if n < 0 else math.sin(deeper(x, n + 1))

    with pytest.raises(RecursionError):
        adjoin.grad(deeper)(1.0, 0)


def test_recursion_with_ever_new_types_is_refused():
    def nest(t, n):
        return 0.0 if n == 0 else nest(t + (n,), n - 1)

    with pytest.raises(adjoin.UnsupportedError, match="ever new types"):
        adjoin.jit(nest)((), 3)


def logged(function):
    @functools.wraps(function)
    def wrapper(*args, **kwargs):
        return 2.0 * function(*args, **kwargs)

    return wrapper


@logged
def decorated(x, power=2):
    assert x > 0, "x must be positive"
    return x**power


def test_decorators_partials_and_jitted_functions():
    cube, fast = functools.partial(decorated, power=3), adjoin.jit(decorated)
    assert_differentiates(lambda x: cube(x) * fast(x) + functools.partial(affine, x)(x), 1.5)
    assert adjoin.grad(fast)(1.5) == 6.0


def test_lambdas_on_one_line_are_told_apart():
    double, square, curried = lambda x: 2.0 * x, lambda x: x * x, lambda x: lambda y: x * y**3
    assert [adjoin.grad(f)(3.0) for f in (double, square, curried(2.0))] == [2.0, 6.0, 54.0]


def test_closures_share_variables():
    def accumulate(x):
        total, count = 0.0, 0

        def add(value, weight=x[0]):
            nonlocal total, count
            total += value * weight
            count += 1

        def power(base, n):
            return 1.0 if n == 0 else base * power(base, n - 1)

        for value in x:
            add(value * total + 1.0)
        return power(total, count)

    assert_differentiates(accumulate, rand(3))


def test_closures_are_returned_stored_and_bind_late():
    def scaler(a):
        return lambda v: a * v

    def pipeline(x):
        late = [lambda v: v * x[i] for i in range(3)]
        stages = [scaler(x[0]), math.sin, scaler(x[1]), *(late[0], late[1])]
        v = x[2]
        for stage in stages:
            v = stage(v)
        return v

    assert_differentiates(pipeline, rand(3))


GAIN = 1.5
SCRATCH = np.zeros(2)
SETTINGS = {"rate": 2.0}
CALLS = 0


def helper(x):
    return x * x


def test_outside_values_are_read_at_each_call_without_compiling(monkeypatch):
    def uses(x, offset=1.0):
        return GAIN * SETTINGS["rate"] * (x + offset) ** 2

    gradient = adjoin.grad(uses)
    assert gradient(1.0) == 12.0
    before = adjoin.cache_stats()
    monkeypatch.setitem(globals(), "GAIN", 2.5)
    monkeypatch.setitem(SETTINGS, "rate", 1.0)
    uses.__defaults__ = (2.0,)
    assert gradient(1.0) == 15.0
    assert adjoin.cache_stats().compiled == before.compiled
    assert adjoin.cache_stats().memory_hits > before.memory_hits


def test_a_rebound_function_builtin_or_module_attribute_is_noticed(monkeypatch):
    config = types.ModuleType("config")
    config.scale = 2.0
    gradient = adjoin.grad(lambda x: config.scale * helper(abs(x)))
    assert gradient(-3.0) == -12.0
    config.scale = 1
    assert gradient(-3.0) == -6.0
    monkeypatch.setitem(globals(), "helper", lambda x: x**3)
    assert gradient(-3.0) == -27.0
    monkeypatch.setitem(globals(), "abs", lambda x: x)
    assert gradient(-3.0) == 27.0


def test_a_new_closure_of_the_same_code_is_not_compiled_again():
    def gradient_for(data):
        return adjoin.grad(lambda w: w * data[0])(1.0)

    assert gradient_for(np.array([2.0])) == 2.0
    before = adjoin.cache_stats().compiled
    assert gradient_for(np.array([3.0, 4.0])) == 3.0
    assert adjoin.cache_stats().compiled == before


def test_a_global_buffer_carries_derivatives_and_is_left_written():
    def through(x):
        SCRATCH[0] = x[0] * x[1]
        return SCRATCH[0] ** 2

    assert_close(adjoin.grad(through)(np.array([2.0, 3.0])), np.array([36.0, 24.0]))
    assert SCRATCH[0] == 6.0


def test_a_global_that_is_also_the_argument_is_a_constant():
    data = np.array([2.0, 3.0])
    assert_close(adjoin.grad(lambda x: x[0] * data[0])(data), np.array([2.0, 0.0]))


def test_globals_and_cells_are_assigned_once_per_call(monkeypatch):
    monkeypatch.setitem(globals(), "CALLS", 0)
    last = None

    def remember(value):
        nonlocal last
        last = value

    def counted(x):
        global CALLS
        CALLS += 1
        remember(x * x)
        return last * x

    assert [adjoin.grad(counted)(2.0), adjoin.grad(counted)(3.0)] == [12.0, 27.0]
    assert (CALLS, last) == (2, 9.0)


def test_a_missing_name_fails_only_when_reached():
    def sometimes(x):
        return x if x > 0 else nowhere  # fails

    assert adjoin.grad(sometimes)(1.0) == 1.0
    assert_fails_at(NameError, sometimes, lambda: adjoin.grad(sometimes)(-1.0), "nowhere")


def test_imports_inside_a_function():
    def imports(x):
        import math as m
        from math import pi, sin

        return m.exp(x) * sin(pi * x)

    assert_differentiates(imports, 0.3)


def load(folder, monkeypatch, name, text):
    (folder / f"{name}.py").write_text(text)
    monkeypatch.syspath_prepend(folder)
    module = __import__(name)
    monkeypatch.delitem(sys.modules, name)
    return module


def test_a_file_edited_after_import_is_not_trusted(tmp_path, monkeypatch):
    module = load(tmp_path, monkeypatch, "edited", "def f(x):\n    return 2.0 * x\n")
    (tmp_path / "edited.py").write_text("def f(x):\n    return 3.0 * x\n")
    with pytest.raises(adjoin.UnsupportedError, match=r"(?s)edited.py:1.*source"):
        adjoin.grad(module.f)(1.0)


def test_a_function_with_no_source_is_refused():
    with pytest.raises(adjoin.UnsupportedError, match="source"):
        adjoin.grad(eval("lambda x: x * x"))(1.0)


def test_a_long_chain_of_calls(tmp_path, monkeypatch):
    chain = [f"def f{i}(x):\n    return f{i + 1}(x) + x\n" for i in range(150)]
    module = load(tmp_path, monkeypatch, "chain", "".join(chain) + "def f150(x):\n    return x\n")
    assert adjoin.grad(module.f0)(1.0) == 151.0


def test_reduce_with_an_operator_or_a_lambda():
    def folds(x):
        return functools.reduce(operator.mul, x) + functools.reduce(lambda a, v: a * a + v, x, 0)

    assert_differentiates(folds, rand(3))


@pytest.mark.parametrize("make", [lambda k: lambda x: k * x, lambda k: lambda x, k=k: k * x])
def test_a_list_of_closures_gets_shorter_between_calls(make):
    def chain(x, steps):
        for step in steps:
            x = step(x)
        return x

    for count in (3, 2, 4, 1):
        steps = [make(2.0 + i) for i in range(count)]
        assert adjoin.grad(chain)(1.0, steps) == chain(1.0, steps)

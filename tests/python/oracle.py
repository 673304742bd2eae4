"""Compares Adjoin with plain Python, and its derivatives with finite differences."""

import copy
import copyreg
import inspect
import threading
import traceback
import warnings
from types import SimpleNamespace

import numpy as np
import pytest

import adjoin

# A copy of the arguments has new locks.
LOCKS = {type(make()): make for make in (threading.Lock, threading.RLock)}
for _cls in LOCKS:
    copyreg.pickle(_cls, lambda lock: (LOCKS[type(lock)], ()))


def rand(*shape, low=-1.0, high=1.0, dtype=float):
    return np.random.default_rng(shape).uniform(low, high, shape).astype(dtype)


def _parts(value):
    if isinstance(value, tuple | list):
        return dict(enumerate(value))
    if isinstance(value, dict):
        return value
    if type(value).__module__.startswith("test_") or isinstance(value, SimpleNamespace):
        slots = {n: getattr(value, n) for n in getattr(value, "__slots__", ()) if hasattr(value, n)}
        return getattr(value, "__dict__", {}) | slots
    return None


def assert_close(got, want, tolerance=1e-9, path="result", seen=None):
    """The same structure, dtypes and numbers."""
    seen = {} if seen is None else seen
    if (inner := _parts(want)) is not None:
        assert type(got) is type(want), f"{path} is {got!r}, not {want!r}"
        if not isinstance(want, tuple) and id(want) in seen:
            assert seen[id(want)] is got, f"{path} has lost its identity"
            return
        seen[id(want)] = got
        ours = _parts(got)
        assert list(ours) == list(inner) if isinstance(want, dict) else ours.keys() == inner.keys()
        for key in inner:
            assert_close(ours[key], inner[key], tolerance, f"{path}[{key!r}]", seen)
    elif isinstance(want, int | float | np.ndarray | np.generic):
        a, b = np.asarray(got), np.asarray(want)
        assert (a.dtype, a.shape) == (b.dtype, b.shape), f"{path} is {got!r}, not {want!r}"
        assert isinstance(got, np.ndarray) == isinstance(want, np.ndarray), path
        if b.dtype.kind == "f":
            limit = max(tolerance, 2e-5) if b.dtype == np.float32 else tolerance
            np.testing.assert_allclose(a, b, rtol=limit, atol=limit, err_msg=path)
        else:
            np.testing.assert_array_equal(a, b, err_msg=path)
    elif type(want) in LOCKS:
        assert type(got) is type(want) and repr(got).startswith("<unlocked"), f"{path} is {got!r}"
    else:
        assert got is want or got == want, f"{path} is {got!r}, not {want!r}"


def _outcome(function, args):
    try:
        with warnings.catch_warnings(action="ignore"):
            return function(*args), None
    except (adjoin.AdjoinError, RecursionError):
        raise
    except Exception as error:
        return None, type(error)


def assert_like_python(function, *args):
    """`jit` gives the same result or the same class of error, and leaves the same arguments."""
    ours, theirs = copy.deepcopy(args), copy.deepcopy(args)
    got, want = _outcome(adjoin.jit(function), ours), _outcome(function, theirs)
    assert got[1] is want[1], f"with {args}: {got}, not {want}"
    assert_close((got[0], ours), (want[0], theirs), path=f"with {args}, (result, arguments)")


def _map_floats(value, change, other, memo):
    if isinstance(value, float | np.floating):
        return change(value)
    if id(value) in memo:
        return memo[id(value)]
    if isinstance(value, np.ndarray) and value.dtype.kind == "f":
        return memo.setdefault(id(value), change(value))
    if (inner := _parts(value)) is None:
        return other(value)
    if isinstance(value, tuple):
        return tuple.__new__(type(value), [_map_floats(v, change, other, memo) for v in value])
    made = memo[id(value)] = type(value).__new__(type(value))
    for key, member in inner.items():
        mapped = _map_floats(member, change, other, memo)
        if isinstance(made, list):
            made.append(mapped)
        elif isinstance(made, dict):
            made[key] = mapped
        else:
            object.__setattr__(made, key, mapped)
    return made


def _flatten(value):
    found = [np.zeros(0)]
    _map_floats(value, lambda leaf: found.append(np.ravel(leaf).astype(float)), id, {})
    return np.concatenate(found)


def _refill(value, numbers, as_gradient):
    stream = iter(numbers)

    def change(leaf):
        dtype = np.asarray(leaf).dtype if as_gradient else float
        filled = np.fromiter(stream, dtype, np.size(leaf)).reshape(np.shape(leaf))
        if isinstance(leaf, np.ndarray):
            return filled
        return float(filled) if type(leaf) is float else filled[()]

    return _map_floats(value, change, (lambda _: None) if as_gradient else copy.deepcopy, {})


def _slopes(function, args):
    start = _flatten(args)

    def central(i, step):
        ends = [start + sign * step * (np.arange(len(start)) == i) for sign in (1, -1)]
        up, down = (float(function(*_refill(args, end, False))) for end in ends)
        return (up - down) / (2 * step)

    return np.array([(4 * central(i, 5e-5) - central(i, 1e-4)) / 3 for i in range(len(start))])


def differences(function, *args):
    """The gradient for every argument."""
    return _refill(args, _slopes(function, args), True)


def assert_differentiates(function, *args):
    """Every mode gives Python's value and effects, and the derivative for every argument."""
    left = copy.deepcopy(args)
    value, slopes = float(function(*left)), _slopes(function, args)
    tolerance = 1e-4 if "float32" in repr(args) else 1e-7

    def check(got, given):
        assert_close((float(got), given), (value, left), tolerance)

    moving = tuple(i for i, arg in enumerate(args) if _flatten(arg).size)
    got, gradients = adjoin.value_and_grad(function, moving)(*(given := copy.deepcopy(args)))
    check(got, given)
    want = _refill(args, slopes, True)
    assert_close(gradients, tuple(want[i] for i in moving), tolerance, "gradient")

    got, pullback = adjoin.vjp(function, *(given := copy.deepcopy(args)))
    check(got, given)
    assert_close(pullback(2.0), _refill(args, 2 * slopes, True), tolerance, "pullback")

    direction = rand(len(slopes))
    got, tangent = adjoin.jvp(
        function, given := copy.deepcopy(args), _refill(args, direction, True)
    )
    check(got, given)
    assert_close(float(tangent), float(slopes @ direction), tolerance, "tangent")


def assert_fails_at(kind, where, call, match=None):
    """The error's traceback ends at the line of `where` that is marked `# fails`."""
    with pytest.raises(kind, match=match) as caught:
        call()
    lines, first = inspect.getsourcelines(where)
    line = first + ["# fails" in text for text in lines].index(True)
    last = traceback.extract_tb(caught.value.__traceback__)[-1]
    assert (last.filename, last.lineno) == (inspect.getfile(where), line)
    return caught.value

"""The interpreter works on copies, so what would notice the difference is refused."""

import collections
import contextlib
import ctypes
import types
import weakref

import numpy as np
import pytest
from numpy.lib.stride_tricks import as_strided
from oracle import assert_fails_at
from scipy.sparse.linalg import LinearOperator

import adjoin
from adjoin._runtime import lending

SHARED = np.ones(2)
SETTINGS = types.ModuleType("settings")
SETTINGS.shared = SHARED


@pytest.mark.parametrize("hold", [lambda a: {0: a}, lambda a: collections.deque([a[:]])])
def test_an_array_that_is_written_cannot_be_read_through_an_opaque_object(hold):
    def f(x, scratch, holder):
        scratch[0] = x
        return x * holder[0][0]

    scratch = np.zeros(2)
    assert adjoin.jit(f)(3.0, scratch, hold(scratch)) == 9.0
    for derivative in (adjoin.grad(f), lambda *args: adjoin.jvp(f, args, (1.0, None, None))):
        with pytest.raises(adjoin.UnsupportedError, match="holds an array that the function wr"):
            derivative(3.0, scratch, hold(scratch))
    assert adjoin.grad(f)(3.0, scratch, hold(np.full(2, 5.0))) == 5.0


def test_a_write_through_a_reference_that_was_kept_is_refused():
    def refill(buffer):
        while True:
            buffer += 1.0
            yield

    def of_argument(x, buffer, filler):
        y = x * buffer[0]
        next(filler)
        return y * buffer[0]

    def of_copy(x):
        buffer = np.ones(1)
        holder = collections.deque([buffer])
        scribble(holder)
        return x * buffer[0]

    def scribble(holder):
        with contextlib.nullcontext():
            holder[0].fill(3.0)

    buffer = np.ones(1)
    with pytest.raises(adjoin.UnsupportedError, match="array that it got earlier"):
        adjoin.grad(of_argument)(2.0, buffer, refill(buffer))
    with pytest.raises(adjoin.UnsupportedError, match="array that it got earlier"):
        adjoin.grad(of_copy)(2.0)


def by_closure(shared):
    return lambda: shared


def by_attribute(shared):
    def get():
        return get.held

    get.held = shared
    return get


def by_class(shared):
    class Base:
        held = shared

    class Getter(Base):
        def __call__(self):
            return self.held

    return Getter()


@pytest.mark.parametrize(
    "getter",
    [
        by_closure,
        by_attribute,
        by_class,
        weakref.ref,
        lambda a: lambda held=a: held,
        lambda a: lambda *, held=a: held,
        lambda a: lambda: SHARED,
        lambda a: lambda: SETTINGS.shared,
    ],
)
def test_an_array_is_found_through_the_functions_that_an_object_holds(getter):
    get = getter(SHARED)

    def scaling(v):
        return get() * v

    def filling(v):
        get().fill(7.0)
        return v

    def reads(x, shared, operator):
        shared[:] = x
        return operator.matvec(np.ones(2)).sum()

    def writes(x, shared, operator):
        y = (shared * x).sum()
        operator.matvec(np.ones(2))
        return y

    for f, matvec, match in ((reads, scaling, "holds an array"), (writes, filling, "got earlier")):
        SHARED[:] = 1.0
        operator = LinearOperator((2, 2), matvec, dtype=float)
        with pytest.raises(adjoin.UnsupportedError, match=match):
            adjoin.grad(f)(np.array([1.0, 2.0]), SHARED, operator)
        assert adjoin.grad(writes)(np.ones(2), np.full(2, 3.0), operator).tolist() == [3.0, 3.0]


def record(x, history, steps, scribbled):
    for step in range(steps):
        history.append(np.full(3, 1.0))
        if step == scribbled:
            history.scribble()
    return x * x


class History(collections.deque):
    def scribble(self):
        self[0].fill(2.0)


@pytest.mark.parametrize("scribbled", [0, 500, 999])
@pytest.mark.parametrize("longest", [None, 2])
def test_a_write_to_one_of_many_kept_copies_is_refused(scribbled, longest):
    for _ in range(2):  # The first may be stopped, to learn a type.
        with pytest.raises(adjoin.UnsupportedError, match="array that it got earlier"):
            adjoin.grad(record)(3.0, History(maxlen=longest), 1000, scribbled)


def test_each_kept_copy_is_looked_at_a_few_times_on_average(monkeypatch):
    looks = []
    monkeypatch.setattr(lending, "hash", lambda data: looks.append(1) or hash(data), raising=False)
    history = History()
    assert adjoin.grad(record)(3.0, history, 4000, -1) == 6.0
    assert len(history) == 4000 <= len(looks) < 50 * 4000


def test_what_looks_at_addresses_is_refused():
    def toeplitz(x, values):
        return (as_strided(values[2:], (3, 3), (-8, 8)) @ x).sum()  # fails

    def overlaps(x, values):
        return x.sum() * np.shares_memory(values[1:], values[:-1])  # fails

    for f, advice in ((toeplitz, "sliding_window_view"), (overlaps, "before the call")):

        def call(f=f):
            return adjoin.grad(f)(np.ones(3), np.arange(5.0))

        assert_fails_at(adjoin.UnsupportedError, f, call, advice)


def test_a_copy_keeps_the_order_of_its_array():
    def renumber(a):
        with contextlib.nullcontext():
            a += np.arange(6.0).reshape(2, 3)
            return a.ravel("K")

    def f(a):
        return renumber(a), a

    for got, wanted in zip(*(g(np.ones((3, 2)).T) for g in (adjoin.jit(f), f)), strict=True):
        assert got.tolist() == wanted.tolist()


@pytest.mark.parametrize("hold", [lambda a: a.flat, np.ctypeslib.as_ctypes, memoryview])
def test_other_views_of_an_array_are_left_to_the_interpreter(hold):
    def reads(x, holder):
        return x * holder[1]

    def writes(x, scratch, holder):
        scratch[1] = x
        return x * holder[1]

    scratch = np.array([2.0, 5.0])
    assert adjoin.grad(reads)(3.0, hold(scratch)) == 5.0
    assert adjoin.grad(reads)(3.0, (ctypes.c_double * 2)(1, 4)) == 4.0
    with pytest.raises(adjoin.UnsupportedError, match="holds an array that the function writes"):
        adjoin.grad(writes)(3.0, scratch, hold(scratch))

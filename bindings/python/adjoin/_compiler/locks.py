"""Compiles `with lock:`, and the methods of `threading.Lock` and `RLock`.

A lock from Python is its address, for the hooks in native/locks.cpp. One that compiled code makes
is Adjoin's own. That is always re-entrant, so for a Lock a second cell says whether it is held.
"""

import ast
import functools
import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Final, NoReturn

import numpy as np

from adjoin._compiler import claims
from adjoin._compiler.assignments import assign
from adjoin._compiler.control import Merge, branch, cases
from adjoin._compiler.expressions import evaluate
from adjoin._compiler.frame import Frame, Target
from adjoin._compiler.intrinsics import intrinsic, method
from adjoin._compiler.kinds import OwnLock
from adjoin._compiler.liveness import liveness_of
from adjoin._compiler.names import constant
from adjoin._compiler.objects import class_of
from adjoin._compiler.operators import truth
from adjoin._compiler.types import BOOL, Array, Foreign, Scalar
from adjoin._compiler.values import Value, number
from adjoin._threads import LOCK, RLOCK

_TWICE: Final = "this Lock is already held here, so waiting for it would never end. Use an RLock."


def with_statement(f: Frame, node: ast.With) -> None:
    _hold(f, node, node.items)


def refuse_with(f: Frame, manager: str) -> NoReturn:
    f.refuse(
        f"a `with` statement on {manager}",
        "Only a threading.Lock, an RLock and np.errstate are known. Use `try` and "
        "`finally` instead, or put the `with` around the call of the transform.",
    )


def _hold(f: Frame, node: ast.With, items: Sequence[ast.withitem]) -> None:
    def body(entered: object = True) -> None:
        if target := items[0].optional_vars:
            assign(f, target, constant(f, entered))
        if items[1:]:
            _hold(f, node, items[1:])
        else:
            f.run(node.body)

    def around(lock: Value) -> None:
        if getattr(lock.type, "kind", None) is np.errstate:
            body(None)
            return
        if class_of(lock.type) not in (LOCK, RLOCK):
            refuse_with(f, f"this {lock.type.name}")
        with claims.scope(f):
            _take(f, lock, waits=True)
            if not f.program.has_try:
                _release_at_exits(f, lock, body)
                return
            finished = Merge(f, liveness_of(f.scope).after[node])
            f.line("try {")
            finished.arm(body)
            f.line("} finally {")
            _release(f, lock)
            f.line("}")
            finished.close()

    cases(f, evaluate(f, items[0].context_expr), around)


@dataclass(frozen=True)
class _Releasing:
    """An exit that leaves a `with`."""

    f: Frame
    lock: Value
    onward: Target

    def jump(self, value: Value | None = None) -> NoReturn:
        _release(self.f, self.lock)
        self.onward.jump(value)


def _release_at_exits(f: Frame, lock: Value, body: Callable[[], None]) -> None:
    """An error that nothing catches ends the task, which releases the lock. An IR `try` would turn
    each check in the body into an exit, and keep its loops from vectorising.
    """
    f.program.assumes_no_try = True
    outer = {way: getattr(f, way) for way in ("returns", "breaks", "continues")}
    vars(f).update({way: _Releasing(f, lock, target) for way, target in outer.items() if target})
    try:
        body()
    finally:
        vars(f).update(outer)
    _release(f, lock)


def _operation(f: Frame, name: str, lock: Value) -> str:
    if isinstance(lock.type, Foreign):
        return f"{name}.host {lock}{f.at}"
    return f"{name}.unchecked {f.parts(lock)[0]}[0]{f.at}"


def _held_cell(f: Frame, lock: Value) -> str | None:
    needs_it = class_of(lock.type) is LOCK and not isinstance(lock.type, Foreign)
    return f"{f.parts(lock)[0]}[1]" if needs_it else None


def _take(f: Frame, lock: Value, waits: bool) -> Value:
    claims.waive(f)
    if waits:
        f.line(_operation(f, "lock", lock))
    taken = number(True) if waits else f.emit(BOOL, _operation(f, "trylock", lock))
    if (held := _held_cell(f, lock)) is None:
        return taken

    def give_back() -> Value:
        f.line(_operation(f, "unlock", lock))
        return f.fail(RuntimeError, _TWICE) if waits else number(False)

    def keep() -> Value:
        f.line(f"store.unchecked {held}, 1")
        return number(True)

    def unless_twice() -> Value:
        return branch(f, f.emit(BOOL, f"ne {f.op(f'load.unchecked {held}')}, 0"), give_back, keep)

    return branch(f, taken, unless_twice, lambda: number(False))


@method(LOCK, "acquire")
@method(RLOCK, "acquire")
def _acquire(
    f: Frame, lock: Value, /, blocking: Value | None = None, timeout: Value | None = None
) -> Value:
    if timeout is not None and timeout.known != -1:
        f.refuse("`acquire` with a timeout", "Leave it out, or pass blocking=False.")
    waits = truth(f, blocking or number(True))
    return branch(f, waits, lambda: _take(f, lock, True), lambda: _take(f, lock, False))


@method(LOCK, "release")
@method(RLOCK, "release")
def _release(f: Frame, lock: Value, /) -> None:
    if held := _held_cell(f, lock):
        f.line(f"store.unchecked {held}, 0")
    f.line(_operation(f, "unlock", lock))


def _new_lock(cls: type, f: Frame, /) -> Value:
    cells = Array.of(Scalar.of("i8"), 1, 0)
    return f.struct(OwnLock(cls), [f.emit(cells, f"alloc.zeroed 2 : {cells.ir}{f.at}")])


intrinsic(threading.Lock)(functools.partial(_new_lock, LOCK))
intrinsic(threading.RLock)(functools.partial(_new_lock, RLOCK))

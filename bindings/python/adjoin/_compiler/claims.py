"""Refuses two iterations of a prange that resize one list or dict, or assign one shared variable.

Whether they meet is known only at run time: `rows[i].append(x)` is fine, and `rows[0].append(x)`
could crash. So each iteration has a number, and before such a change it swaps that into the record.
If a number from the same loop was there, the call fails, on one thread as on many.

The number is a hidden parameter, which is 0 outside a prange and under a lock. A program has none
of this unless one of its parallel loops makes such a change.
"""

import contextlib
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Final

from adjoin._compiler.code import quote
from adjoin._compiler.frame import Frame
from adjoin._compiler.places import Iteration, Tickets
from adjoin._compiler.program import CLAIM, Restart
from adjoin._compiler.types import INT, Record, Struct
from adjoin._compiler.values import Value, zero
from adjoin._errors import UnsupportedError

_ITERATION: Final = Iteration()


def claim(f: Frame, owner: Value, change: str, way_out: str) -> None:
    """Comes before a change to a record that only one iteration may make."""
    record = owner.type
    assert isinstance(record, Record)
    if owner.text in f.code.made:
        return
    f.code.resized.append(record)
    if not f.program.options.claims:
        return
    f.program.widen(record, CLAIM, INT)
    first, own = f.parts(f.read(_ITERATION))
    f.line(f"if {f.op(f'ne {own}, 0')} {{")
    field = quote(f.program.field_name(record, CLAIM))
    last = f.op(f"atomic_exchange.relaxed.unchecked {field} {owner}, {own}")
    alone = f.op(f"or {f.op(f'lt {last}, {first}')}, {f.op(f'eq {last}, {own}')}")
    message = f"cannot compile a prange in which several iterations {change}\n{way_out}"
    f.check(alone, UnsupportedError, f"{message}, or make the change inside `with lock:`.")
    f.line("}")


def waive(f: Frame) -> None:
    """A lock has been taken. This lasts to the end of the `scope`, or else of the function."""
    f.code.rebound[_ITERATION] = zero(Struct.of(tuple, (INT, INT)))


@contextlib.contextmanager
def scope(f: Frame) -> Iterator[None]:
    outer = f.code.rebound.copy()
    try:
        yield
    finally:
        f.code.rebound = outer


@contextlib.contextmanager
def numbering(f: Frame, low: Value, high: Value) -> Iterator[Callable[[str], None]]:
    """Surrounds a parallel loop. Each iteration begins by giving its index to the result."""
    code, options = f.code, f.program.options
    if options.claims:
        count = f.op(f"max {f.op(f'sub {high}, {low}')}, 0")
        start, tickets = code.fresh(), f.read(Tickets())
        f.line(f"{start}, {code.fresh()} = atomic_add.relaxed.unchecked {tickets}[0], {count}")
        outermost, outer = f.parts(f.read(_ITERATION))
        first = f.emit(INT, f"select {f.op(f'eq {outer}, 0')}, {start}, {outermost}")

    def begin(index: str) -> None:
        if options.claims:
            own = f.emit(INT, f"add {start}, {f.op(f'sub {index}, {low}')}")
            code.rebound[_ITERATION] = f.struct(tuple, [first, own])

    made, code.made, changes = code.made, set(), len(code.resized)
    try:
        with scope(f):
            yield begin
    finally:
        code.made = made
    if len(code.resized) > changes and not options.claims:
        raise Restart(replace(options, claims=True))

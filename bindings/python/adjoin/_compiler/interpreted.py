"""Leaves to the interpreter a call that cannot be compiled, as a `host` operation.

What the call gives is known only once it has run. So a *site* is compiled for the outcomes that it
has had, at first none, and the operation says which came. On any other the call stops, and is
compiled again with that *lesson*: see _runtime/journal.py.

The operation has no derivative, so it is refused if it is given active data, unless that can only
be shown to a person, or the outcome has no floats and the callee nowhere to keep any.
"""

import functools
import logging
import operator
import warnings
from collections.abc import Hashable, Iterator, Sequence
from typing import Final, NoReturn

import numpy as np

from adjoin._compiler import allocation, arrays, exceptions, prelude, reach
from adjoin._compiler.code import Refused, quote
from adjoin._compiler.control import Arm, switch
from adjoin._compiler.conversions import cast, flatten
from adjoin._compiler.frame import Frame
from adjoin._compiler.kinds import Deferred, Partial
from adjoin._compiler.module import Outcome, Site
from adjoin._compiler.program import is_cell
from adjoin._compiler.types import (
    FLOAT,
    INT,
    NONE,
    STRING,
    Array,
    Foreign,
    Function,
    Record,
    Scalar,
    Static,
    Struct,
    Text,
    Type,
)
from adjoin._compiler.values import Value, static, zero
from adjoin._objects import module_of

_STATELESS: Final = ("builtins", "math", "numpy", "scipy")
_REPORTERS: Final = frozenset(
    map(id, (print, warnings.warn, logging.debug, logging.info, logging.warning, logging.error))
)
_READERS: Final = frozenset(map(id, (getattr, len, str, operator.contains, operator.getitem)))


def is_reporter(function: object) -> bool:
    return id(function) in _REPORTERS


def can_make(f: Frame, given: Sequence[Value]) -> bool:
    """Whether the interpreter would see the callee and its arguments as compiled code does."""
    mark = f.code.mark()
    parts = [part for value in given for part in reach.parts_of(reach.as_recipe(f, value).type)]
    can = all(map(reach.can_leave, parts)) and reach.outside_values(f, parts) is not None
    f.code.retract(mark)
    return can


def call(
    f: Frame,
    callee: Value,
    arguments: Sequence[Value],
    keywords: dict[str, Value],
    refused: Refused,
) -> Value:
    """`refused` says why it is not compiled."""
    given = [callee, *arguments, *keywords.values()]
    has_cells = any(is_cell(part) for each in given for part in reach.parts_of(each.type))
    given = [reach.as_recipe(f, each) for each in given]
    parts = [part for value in given for part in reach.parts_of(value.type)]
    outside = reach.outside_values(f, parts) or []
    question = f.struct(Partial(tuple(keywords)), given)
    is_discarded = f.node is f.discarded
    lesson = f.location and f.location.function, is_discarded, _signature(question.type)
    outcomes = f.program.lessons.get(lesson, ())
    certain = _certain_outcome(callee, is_discarded)
    if certain is not None:
        outcomes = certain, *outcomes
    results = [part for each in outcomes if not each.raises for part in reach.parts_of(each.result)]
    if has_cells and any(isinstance(each, Foreign) for each in (*parts, *results)):
        f.refuse(
            "a call that may keep a function whose variables change later",
            "Bind them as defaults, as in `lambda t, k=k: ...`.",
        )
    is_shown = f.node in f.shown and not any(each.written for each in outcomes)
    is_harmless = certain is not None or (
        _is_stateless(callee, parts) and (is_shown or not any(each.is_numeric for each in outcomes))
    )
    named = [each for each in outside if _may_change(each.type)]
    site = Site(
        question.type,
        outcomes,
        lesson,
        is_certain=certain is not None and not named,
        is_discarded=is_discarded,
        is_repeatable=_is_repeatable(callee, parts),
        refusal=refused.message,
        inner=refused.positions[:-1],
        position=f.position,
        named=tuple(each.type for each in named),
    )
    f.program.sites.append(site)
    leaves = _operands(f, question, callee.type) + named
    watched = [each for each in outside if not any(each is array for array in named)]
    if not is_harmless and any(map(reach.hides_code, [*parts, *(each.type for each in outside)])):
        watched += reach.all_outside_values(f)
    operands = ", ".join(map(str, leaves + watched))
    count = 1 + max((_words(each, leaves) for each in outcomes), default=0)
    name, flags = quote(str(len(f.program.sites) - 1)), "" if is_harmless else ".watched"
    result = f.op(f"host.reads{flags} {name}({operands}) : ({', '.join(['i64'] * count)}){f.at}")

    def stop() -> NoReturn:
        f.code.exit(f'unsupported "the interpreter stopped the call"{f.at}')

    arms: list[tuple[int, Arm]] = [
        (k, functools.partial(_take, f, result, each, leaves)) for k, each in enumerate(outcomes, 1)
    ]
    return switch(f, f.op(f"extract #0 {result}"), [*arms, (0, stop)])


def _may_change(leaf: Type) -> bool:
    return isinstance(leaf, Record) or (isinstance(leaf, Array) and leaf.writable)


def _signature(type_: Type) -> Hashable:
    """Tells calls that are likely to differ in their outcomes, in the same way in every attempt."""
    if isinstance(type_, Struct):
        return getattr(type_.kind, "keywords", ()), *map(_signature, type_.members)
    if isinstance(type_, Static):
        return str(getattr(type_.value, "__name__", type_.name))
    if isinstance(type_, Function):
        return type_.code.co_qualname
    if isinstance(type_, Array):
        return type_.element.name, type_.rank
    return type_.only if isinstance(type_, Text) else type_.name


def _method_of(callee: Value) -> Type | None:
    """The type of the object whose method it is."""
    type_ = callee.type
    is_deferred = isinstance(type_, Struct) and isinstance(type_.kind, Deferred)
    return type_.members[0] if isinstance(type_, Struct) and is_deferred else None


def _certain_outcome(callee: Value, is_discarded: bool) -> Outcome | None:
    """That of a call which only reports or formats what it is given."""
    function = callee.type.value if isinstance(callee.type, Static) else None
    if function is str:
        return Outcome(STRING)
    owner = _method_of(callee)
    is_logger = isinstance(owner, Foreign) and issubclass(
        owner.cls, logging.Logger | logging.LoggerAdapter
    )
    return Outcome(NONE) if id(function) in _REPORTERS or (is_logger and is_discarded) else None


def _is_stateless(callee: Value, parts: list[Type]) -> bool:
    if any(isinstance(each, Foreign | Function) for each in parts):
        return False
    if not isinstance(callee.type, Static):
        return _method_of(callee) is not None
    function = callee.type.value
    module = module_of(function).partition(".")[0]
    return isinstance(function, np.ufunc) or module in _STATELESS


def _is_repeatable(callee: Value, parts: list[Type]) -> bool:
    function = callee.type.value if isinstance(callee.type, Static) else None
    return id(function) in _READERS or (_is_stateless(callee, parts) and not is_reporter(function))


def _operands(f: Frame, value: Value, callee: Type, is_text: bool = False) -> list[Value]:
    """Its leaves. A number that is rounded, or goes into a string, leaves its derivative behind."""
    if isinstance(value.type, Struct):
        is_text |= value.type.cls is str and callee is not Static.of(float)
        return [leaf for part in f.parts(value) for leaf in _operands(f, part, callee, is_text)]
    is_inert = is_text or callee is Static.of(round)
    return [
        f.emit(leaf.type, f"stop_gradient {leaf}")
        if is_inert and isinstance(leaf.type, Scalar) and leaf.type.is_float
        else leaf
        for leaf in flatten(f, value)
    ]


def _words(outcome: Outcome, operands: list[Value]) -> int:
    """An array comes as its address and its shape, and any other leaf as a word."""
    types = [leaf for leaf, _ in outcome.result.leaves]
    types += [operands[i].type for i in outcome.written]
    return sum(1 + each.rank if isinstance(each, Array) else 1 for each in types)


def _take(f: Frame, result: str, outcome: Outcome, operands: list[Value]) -> Value:
    count = _words(outcome, operands)
    words = (f.emit(INT, f"extract #{i} {result}") for i in range(1, count + 1))
    value = _decode(f, outcome.result, words)
    for i in outcome.written:
        arrays.set_item(f, operands[i], static(...), _decode(f, operands[i].type, words))
    return exceptions.throw(f, value) if outcome.raises else value


def _decode(f: Frame, type_: Type, words: Iterator[Value]) -> Value:
    if isinstance(type_, Array):
        return _fetch(f, type_, next(words), [next(words) for _ in range(type_.rank)])
    if isinstance(type_, Struct):
        parts = [_decode(f, member, words) for member in type_.members]
        return (
            f.inline(prelude.to_list, *parts) if type_.kind is list else f.struct(type_.kind, parts)
        )
    if not type_.size:
        return zero(type_)
    word = next(words)
    if not isinstance(type_, Scalar):
        return Value(type_, word.text)
    return cast(f, f.emit(FLOAT, f"bitcast {word} : f64") if type_.is_float else word, type_)


def _fetch(f: Frame, type_: Array, address: Value, shape: list[Value]) -> Value:
    """A C function is refused memory that ever holds active data, so it fills a new array."""
    fetched, array = (allocation.allocate(f, shape, type_.element, False, False) for _ in range(2))
    size = str(type_.element.size)
    for extent in shape:
        size = f.op(f"mul {size}, {extent}")
    f.line(f'foreign "python.fetch"({fetched}, {address}, {size}){f.at}')
    f.inline(prelude.copy_into, array, fetched)
    made = arrays.array_type(array)
    f.program.has_read_only_copies |= not type_.writable
    return Value(Array.of(made.element, made.rank, made.unit, type_.writable), array.text)

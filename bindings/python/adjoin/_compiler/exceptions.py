"""Exceptions and formatted strings, which compiled code describes and Python later makes.

A `raise` fails with a code that names its recipe: the type of a Deferred struct. The numbers in
that struct travel in the program's array of quotes. Only if some handler looks into an exception is
it also made as a record, which is the error's value.
"""

import builtins
import functools
from collections.abc import Callable, Sequence
from typing import Any, NoReturn

from adjoin._compiler.code import quote
from adjoin._compiler.control import Arm, switch
from adjoin._compiler.conversions import cast, flatten
from adjoin._compiler.frame import Frame
from adjoin._compiler.intrinsics import intrinsic
from adjoin._compiler.kinds import Caught, Deferred
from adjoin._compiler.module import Raise
from adjoin._compiler.places import ClassAttribute
from adjoin._compiler.records import new_record, set_field
from adjoin._compiler.types import (
    FLOAT,
    INT,
    Array,
    Foreign,
    Function,
    Record,
    Scalar,
    Static,
    Struct,
    Text,
)
from adjoin._compiler.values import Value


def defer(
    f: Frame,
    function: Callable[..., Any],
    cls: type,
    arguments: Sequence[Value],
    keywords: dict[str, Value] | None = None,
) -> Value:
    keywords = keywords or {}
    made = f.struct(Deferred(function, cls, tuple(keywords)), [*arguments, *keywords.values()])
    if cls is not str:
        return made
    quotes_memory = any(isinstance(leaf, Array | Record | Foreign) for leaf, _ in made.type.leaves)
    if quotes_memory and not f.is_raising and f.root is not None:
        return f.interpret("this string", str, made)
    return _quotable(f, made)


def _quotable(f: Frame, value: Value) -> Value:
    """Memory may have changed, or be gone, by the time that the message is made."""
    kind = value.type.kind if isinstance(value.type, Struct) else None
    if isinstance(kind, Caught):
        return f.string("<exception>")
    if isinstance(kind, Deferred):
        return f.struct(kind, [_quotable(f, part) for part in f.parts(value)])
    if isinstance(value.type, Array) and not value.type.rank:
        return f.emit(value.type.element, f"load {value}[]")
    if any(isinstance(leaf, Array | Record) for leaf, _ in value.type.leaves):
        return f.string(f"<{value.type.name}>")
    return value


def new_exception(
    f: Frame, cls: type[BaseException], arguments: Sequence[Value], keywords: dict[str, Value]
) -> Value:
    return defer(f, cls, cls, arguments, keywords)


def is_exception_class(value: object) -> bool:
    return isinstance(value, type) and issubclass(value, BaseException)


def throw(f: Frame, error: Value) -> NoReturn:
    type_ = error.type
    if isinstance(type_, Static) and is_exception_class(type_.value):
        throw(f, new_exception(f, type_.value, [], {}))
    if isinstance(type_, Struct) and isinstance(type_.kind, Caught):
        if f.handling is None or type_.kind.label != f.handling.label:
            f.refuse("raising an exception outside its own handler", "Raise a new one instead.")
        f.code.exit(f"rethrow {type_.kind.label}")
    if not isinstance(type_, Struct | Foreign) or not is_exception_class(type_.cls):
        f.fail(TypeError, "exceptions must derive from BaseException")
    has_object = f.program.options.exception_objects and isinstance(type_, Struct)
    operand = f" {f.op(f'cast {_exception_object(f, error)} : any')}" if has_object else ""
    error = _quotable(f, error)
    how = f.program.register(Raise(type_.cls, error.type))
    for i, leaf in enumerate(flatten(f, error), how.first_quote):
        if not (isinstance(leaf.type, Text) and leaf.type.only is not None):
            f.line(f"store.unchecked {f.read(f.program.quotes)}[{i}], {_bits(f, leaf)}")
    f.code.exit(f"fail #{how.code} {quote(type_.name)}{operand}{f.at}")


def _exception_object(f: Frame, error: Value) -> Value:
    assert isinstance(error.type, Struct)
    kind, parts = error.type.kind, f.parts(error)
    end = len(parts) - len(kind.keywords)
    made = new_record(f, Record.of(kind.cls), ["args"])
    _initialise(f, made, *parts[:end])
    initialise = f.read(ClassAttribute("__init__", kind.cls.__mro__))
    if isinstance(initialise.type, Function):
        keywords = dict(zip(kind.keywords, parts[end:], strict=True))
        f.call(initialise, [made, *parts[:end]], keywords)
    return made


@intrinsic(*(cls.__init__ for cls in vars(builtins).values() if is_exception_class(cls)))
def _initialise(f: Frame, error: Value, /, *arguments: Value) -> None:
    set_field(f, error, "args", f.struct(tuple, arguments))


def inspect(f: Frame, caught: Value, look: Callable[[Value], Value]) -> Value:
    """Compiles `look` for the record of each class of exception that a handler may have caught."""
    assert isinstance(caught.type, Struct)
    kind = caught.type.kind

    def arm(how: Raise) -> Value:
        record = Record.of(how.cls)
        return look(f.emit(record, f"cast.unchecked {kind.value} : {record.ir}"))

    def refuse() -> NoReturn:
        f.refuse("a look into this exception", "Only one that compiled code raised can be read.")

    f.program.need_exception_objects()
    if f.handling is None or kind.label != f.handling.label:
        refuse()
    arms: list[tuple[int, Arm]] = [
        (how.code, functools.partial(arm, how))
        for how in f.program.raises.values()
        if isinstance(how.recipe, Struct) and issubclass(how.cls, kind.classes)
    ]
    return switch(f, kind.code, [*arms, (-1, refuse)])


def _bits(f: Frame, leaf: Value) -> Value:
    if not isinstance(leaf.type, Scalar):
        return leaf
    if not leaf.type.is_float:
        return cast(f, leaf, INT)
    return f.emit(INT, f"bitcast {f.op(f'stop_gradient {cast(f, leaf, FLOAT)}')} : i64")

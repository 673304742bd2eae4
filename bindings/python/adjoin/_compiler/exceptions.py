"""Exceptions and formatted strings, which compiled code describes and Python later makes.

A `raise` fails with a code that names its recipe: the type of a Deferred struct. The numbers in
that struct travel in the program's array of quotes.
"""

from collections.abc import Callable, Sequence
from typing import Any, NoReturn

from adjoin._compiler.code import quote
from adjoin._compiler.conversions import cast, flatten
from adjoin._compiler.frame import Frame
from adjoin._compiler.kinds import Caught, Deferred
from adjoin._compiler.program import Raise
from adjoin._compiler.types import FLOAT, INT, Array, Foreign, Record, Scalar, Static, Struct, Text
from adjoin._compiler.values import Value


def defer(
    f: Frame,
    function: Callable[..., Any],
    cls: type,
    arguments: Sequence[Value],
    keywords: dict[str, Value] | None = None,
) -> Value:
    keywords = keywords or {}
    members = [_quotable(f, each) for each in (*arguments, *keywords.values())]
    return f.struct(Deferred(function, cls, tuple(keywords)), members)


def _quotable(f: Frame, value: Value) -> Value:
    """Memory may have changed, or be gone, by the time that the message is made."""
    if isinstance(value.type, Struct) and isinstance(value.type.kind, Caught):
        return f.string("<exception>")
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
        if type_.kind != f.handling:
            f.refuse("raising an exception outside its own handler", "Raise a new one instead.")
        f.code.exit(f"rethrow {type_.kind.label}")
    if not isinstance(type_, Struct | Foreign) or not is_exception_class(type_.cls):
        f.fail(TypeError, "exceptions must derive from BaseException")
    how = f.program.register(Raise(type_.cls, type_))
    for i, leaf in enumerate(flatten(f, error), how.first_quote):
        if not (isinstance(leaf.type, Text) and leaf.type.only is not None):
            f.line(f"store.unchecked {f.read(f.program.quotes)}[{i}], {_bits(f, leaf)}")
    f.code.exit(f"fail #{how.code} {quote(type_.name)}{f.at}")


def _bits(f: Frame, leaf: Value) -> Value:
    if not isinstance(leaf.type, Scalar):
        return leaf
    if not leaf.type.is_float:
        return cast(f, leaf, INT)
    return f.emit(INT, f"bitcast {f.op(f'stop_gradient {cast(f, leaf, FLOAT)}')} : i64")


def concatenate(*pieces: str) -> str:
    return "".join(pieces)


def format_field(value: object, conversion: str, specification: str) -> str:
    converters: dict[str, Callable[[object], str]] = {"r": repr, "s": str, "a": ascii}
    return format(converters[conversion](value) if conversion else value, specification)

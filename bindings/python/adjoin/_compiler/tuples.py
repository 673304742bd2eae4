"""Tuples and named tuples, which are held by value."""

from collections.abc import Callable

from adjoin._compiler.control import join_types
from adjoin._compiler.conversions import convert
from adjoin._compiler.frame import Frame
from adjoin._compiler.ranges import position
from adjoin._compiler.types import NONE, Struct
from adjoin._compiler.values import Value, number, zero

_MOST_SELECTS = 8


def is_tuple(value: Value) -> bool:
    return isinstance(value.type, Struct) and value.type.is_tuple


def indexer(f: Frame, members: tuple[Value, ...]) -> Callable[[str], Value]:
    """Makes a way to get the member at an index that is in bounds, but known only at run time."""
    if not members:
        return lambda _: f.code.exit("unreachable")
    type_ = join_types(f, (member.type for member in members))
    if not type_.size:
        return lambda _: zero(type_)
    alike = [convert(f, member, type_) for member in members]
    if len(alike) > _MOST_SELECTS:
        table = f.op(f"alloc {len(alike)} : {type_.ir}[::1]{f.at}")
        for i, member in enumerate(alike):
            f.line(f"store.unchecked {table}[{i}], {member}")
        return lambda index: f.emit(type_, f"load.unchecked {table}[{index}]")

    def select(index: str) -> Value:
        chosen = alike[0]
        for i, member in enumerate(alike[1:], 1):
            chosen = f.emit(type_, f"select {f.op(f'eq {index}, {i}')}, {member}, {chosen}")
        return chosen

    return select


def get_item(f: Frame, tuple_: Value, index: Value) -> Value:
    members = f.parts(tuple_)
    if isinstance(index.type, Struct) and index.type.kind is slice:
        bounds = f.parts(index)
        if any(each.type is not NONE and type(each.known) is not int for each in bounds):
            f.refuse(
                "a slice of a tuple whose bounds are not constants",
                "A tuple's length is part of its type. Use a list or an array.",
            )
        if bounds[2].known == 0:
            f.fail(ValueError, "slice step cannot be zero")
        return f.struct(tuple, members[slice(*(each.known for each in bounds))])
    if type(index.known) is int and -len(members) <= index.known < len(members):
        return members[index.known]
    return indexer(f, members)(position(f, index, number(len(members)), "tuple"))

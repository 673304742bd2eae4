"""Tuples and named tuples, which are held by value."""

import functools

from adjoin._compiler.control import switch
from adjoin._compiler.frame import Frame
from adjoin._compiler.ranges import position
from adjoin._compiler.types import NONE, Struct
from adjoin._compiler.values import Value, number


def is_tuple(value: Value) -> bool:
    return isinstance(value.type, Struct) and value.type.is_tuple


def member_at(f: Frame, members: tuple[Value, ...], index: str) -> Value:
    """The index is in bounds, but known only at run time."""
    if not members:
        f.code.exit("unreachable")
    arms = [(i, functools.partial(members.__getitem__, i)) for i in range(len(members))]
    return switch(f, index, arms)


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
    return member_at(f, members, position(f, index, number(len(members)), "tuple"))

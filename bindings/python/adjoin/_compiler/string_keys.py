"""Finds which of a dict's keys a string built at run time is, as in `params[f"W{i}"]`.

Compiled code never makes the string. Each key is matched against its pattern while compiling, which
leaves only the integers in it to be compared.
"""

import operator
import re
from collections.abc import Sequence

from adjoin._compiler import deferred, numbers
from adjoin._compiler.frame import Frame
from adjoin._compiler.kinds import Deferred
from adjoin._compiler.types import Scalar, Struct, Text
from adjoin._compiler.values import Value, number


def _pieces(f: Frame, value: Value) -> list[str | Value] | None:
    """The constant strings and the integers that are joined, if that is all there is to it."""
    type_ = value.type
    if isinstance(type_, Text):
        return None if type_.only is None else [type_.only]
    if isinstance(type_, Scalar):
        return [value] if type_.is_integer else None
    if not isinstance(type_, Struct) or not isinstance(type_.kind, Deferred):
        return None
    parts = f.parts(value)
    if type_.kind.function is deferred.format_field:
        if _pieces(f, parts[1]) != [""] or _pieces(f, parts[2]) != [""]:
            return None
        parts = parts[:1]
    elif type_.kind.function not in (deferred.concatenate, operator.add, str):
        return None
    inner = [_pieces(f, part) for part in parts]
    return None if None in inner else [piece for each in inner for piece in each or ()]


def resolve(f: Frame, key: Value, keys: Sequence[str], no_key: int) -> Value | None:
    """The key as one of `keys`, or else the number `no_key`. None if it is built in another way."""
    pieces = _pieces(f, key)
    if pieces is None:
        return None
    # An integer must not be followed by a digit, or a key could be split in two ways.
    shape = "".join(each if isinstance(each, str) else "\0" for each in pieces)
    if re.search("\0[\0\\d]", shape):
        return None
    pattern = re.escape(shape).replace("\0", "(0|-?[1-9][0-9]{0,17})")
    integers = [each for each in pieces if isinstance(each, Value)]
    chosen = str(no_key)
    for candidate in keys:
        if match := re.fullmatch(pattern, candidate):
            same = "true"
            for integer, digits in zip(integers, match.groups(), strict=True):
                same = f.op(f"and {same}, {numbers.compare(f, 'eq', integer, number(int(digits)))}")
            chosen = f.op(f"select {same}, {f.string(candidate)}, {chosen}")
    return Value(Text.of(None), chosen)

"""The type of a place that values of several types can reach.

The join of two types is in general their union, which is exact. Numbers in a variable are promoted
instead, as NumPy promotes them, so that `total = 0.0; total += x[i]` is a plain loop over floats.
The result is marked as blurred. If the program does something that can tell a blurred number from
what Python would have held, it is compiled again with Policy.EXACT.
"""

import enum
from collections.abc import Hashable, Iterable
from types import MethodType

from adjoin._compiler.kinds import BuiltinMethod, DictView
from adjoin._compiler.types import INT, LITERAL, Array, Scalar, Struct, Text, Type, Union

# Structs that are only of use once the type of what they hold is known, so it is not joined.
_OF_ONE_TYPE = BuiltinMethod | DictView


class Policy(enum.Enum):
    EXACT = enum.auto()
    # For fields and items, which the caller may see: only float and numpy.float64 become one.
    STORAGE = enum.auto()
    VARIABLE = enum.auto()


def join(types: Iterable[Type], policy: Policy) -> Type:
    distinct = list(dict.fromkeys(types))
    if len(distinct) == 1:
        return distinct[0]
    families: dict[Hashable, list[Type]] = {}
    for member in dict.fromkeys(one for each in distinct for one in each.alternatives):
        families.setdefault(_family(member), []).append(member)
    return Union.of(one for family in families.values() for one in _join_family(family, policy))


def absorbing(target: Type, member: Type) -> Type:
    """The alternative of `target` that `member`, one of the types joined into it, became."""
    if member in target.alternatives:
        return member
    family = _family(member)
    candidates = [each for each in target.alternatives if _family(each) == family]
    if not isinstance(member, Scalar):
        return candidates[0]
    return max(candidates, key=lambda each: _likeness(member, each))


def generalise(type_: Type) -> Type:
    """Forgets that integers are literals, where nothing would come of knowing."""
    if isinstance(type_, Struct):
        return Struct.of(type_.kind, map(generalise, type_.members))
    if isinstance(type_, Union):
        return Union.of(set(map(generalise, type_.members)))
    return INT if type_ is LITERAL else type_


def _family(type_: Type) -> Hashable:
    if isinstance(type_, Scalar | Text):
        return type(type_).__name__
    if isinstance(type_, Array):
        return type_.element, type_.rank, type_.writable
    if not isinstance(type_, Struct):
        return type_
    if type_.kind is MethodType:  # A function is never paired with another class's instance.
        return type_.kind, type_.members[0]
    if type_.kind in (enumerate, zip, reversed, super) or isinstance(type_.kind, _OF_ONE_TYPE):
        return generalise(type_)
    return type_.kind, len(type_.members)


def _likeness(member: Scalar, candidate: Type) -> tuple[bool, bool, bool]:
    assert isinstance(candidate, Scalar)
    same_dtype = candidate.dtype == member.dtype
    takes_it = candidate.blurred or candidate.weak == member.weak
    return same_dtype and takes_it, candidate.is_float, candidate.weak == member.weak


def _join_family(family: list[Type], policy: Policy) -> Iterable[Type]:
    first = family[0]
    if len(family) == 1:
        return family
    if isinstance(first, Array):
        return [Array.of(first.element, first.rank, None, first.writable)]
    if isinstance(first, Struct):
        columns = zip(*(each.members for each in family if isinstance(each, Struct)), strict=True)
        return [Struct.of(first.kind, (join(column, policy) for column in columns))]
    if isinstance(first, Text):
        options = [each.options for each in family if isinstance(each, Text)]
        known = [each for each in options if each is not None]
        return [Text.of(frozenset().union(*known) if known == options else None)]
    return _join_numbers([each for each in family if isinstance(each, Scalar)], policy)


def _join_numbers(numbers: list[Scalar], policy: Policy) -> list[Scalar]:
    promoting = policy is Policy.VARIABLE
    has_int = any(each.weak and each.is_integer and each is not LITERAL for each in numbers)
    literal_is_float = promoting and not has_int and any(each.is_float for each in numbers)

    def group(number: Scalar) -> Hashable:
        if promoting and (number.is_float or (number is LITERAL and literal_is_float)):
            return float
        if promoting or (policy is Policy.STORAGE and number.is_float):
            return number.dtype
        return number.dtype, number.weak

    groups: dict[Hashable, list[Scalar]] = {}
    for number in numbers:
        groups.setdefault(group(number), []).append(number)
    return [_promote(each) for each in groups.values()]


def _promote(numbers: list[Scalar]) -> Scalar:
    if len(numbers) == 1:
        return numbers[0]
    if set(numbers) == {INT, LITERAL}:
        return INT
    return max(numbers, key=lambda each: (each.is_float, not each.weak, each.size)).blur()

"""Code that walks all of a value, by its type: to copy it, to add to it, or to compare it.

These deal in records' raw fields, so they widen no layout, and a copy has its original's IR type.
"""

import contextlib
from collections.abc import Callable, Hashable, Iterator
from typing import NoReturn

from adjoin._compiler import arrays, lists, numbers
from adjoin._compiler.code import Diverged, quote
from adjoin._compiler.control import cases
from adjoin._compiler.conversions import cast, convert, flatten
from adjoin._compiler.frame import Frame
from adjoin._compiler.module import Raise, storage_of_items
from adjoin._compiler.records import get_field, record_of
from adjoin._compiler.scan import ITEM
from adjoin._compiler.types import NONE, UNBOUND, Array, Record, Scalar, Struct, Text, Type, Union
from adjoin._compiler.values import Value, literal
from adjoin._errors import ShadowError, UnsupportedError

Leaf = Callable[[Frame, Value], Value]  # what becomes of a number


def same(f: Frame, number: Value) -> Value:
    return number


def zeroed(f: Frame, number: Value) -> Value:
    return literal(numbers.scalar(number), 0)


def stopped(f: Frame, number: Value) -> Value:
    is_float = numbers.scalar(number).is_float
    return f.emit(number.type, f"stop_gradient {number}") if is_float else number


def as_tangent(f: Frame, number: Value) -> Value:
    """A shadow has its primal's integers, where a user expects zeros."""
    return number if numbers.scalar(number).is_float else zeroed(f, number)


def reached(f: Frame, types: list[Type]) -> set[Type]:
    """The leaves of these types, and of all the records that they lead to."""
    found: set[Type] = set()
    while types:
        for leaf, _ in types.pop().leaves:
            if leaf not in found and isinstance(leaf, Record):
                types += f.program.layout(leaf).stored.values()
            found.add(leaf)
    return found


def has_floats(f: Frame, type_: Type) -> bool:
    held = (leaf.element if isinstance(leaf, Array) else leaf for leaf in reached(f, [type_]))
    return any(isinstance(each, Scalar) and each.is_float for each in held)


def has_records(type_: Type) -> bool:
    return any(isinstance(leaf, Record) for leaf, _ in type_.leaves)


def _is_recursive(f: Frame, record: Record) -> bool:
    return record in reached(f, [*f.program.layout(record).stored.values()])


def require_tree(f: Frame, type_: Type, what: str) -> None:
    """The walks below leave a record alone if it can hold its own kind."""
    for leaf in sorted(reached(f, [type_]), key=lambda each: each.name):
        if isinstance(leaf, Record) and _is_recursive(f, leaf) and has_floats(f, leaf):
            f.refuse(
                f"{what} that holds a {leaf.name} which can hold another",
                "Pass numbers, arrays, or structures of them that nest to a fixed depth.",
            )


def _fields(f: Frame, record: Record) -> Iterator[tuple[Hashable, str, Type]]:
    """Each field that takes memory: its name, the IR's name for it, and its type."""
    for name, type_ in f.program.layout(record).fields().items():
        if type_.size:
            yield name, quote(f.program.field_name(record, name)), type_


@contextlib.contextmanager
def _region(f: Frame, header: str) -> Iterator[None]:
    f.line(f"{header} {{")
    with contextlib.suppress(Diverged):
        yield
    f.line("}")


@contextlib.contextmanager
def _each_index(f: Frame, sizes: list[Value], by_columns: bool = False) -> Iterator[str]:
    indices = [f.code.fresh() for _ in sizes]
    with contextlib.ExitStack() as loops:
        for index, size in [*zip(indices, sizes, strict=True)][:: -1 if by_columns else 1]:
            loops.enter_context(_region(f, f"for {index} in 0 to {size}{f.at}"))
        yield f"[{', '.join(indices)}]"


def _each_element(f: Frame, array: Value) -> contextlib.AbstractContextManager[str]:
    return _each_index(f, arrays.shape(f, array), arrays.array_type(array).unit == 0)


def _items(f: Frame, items: Value) -> str:
    return f.op(f'get.unchecked "items" {items}')


def _in_union(f: Frame, union: Value, change: Callable[[Value], Value]) -> Value:
    return cases(f, union, lambda one: convert(f, Value(one.type, change(one).text), union.type))


def rebuild(f: Frame, value: Value, leaf: Leaf, in_place: bool = False) -> Value:
    """A copy of the value in which each number is replaced; or the value, changed in that way."""
    type_ = value.type
    if isinstance(type_, Scalar):
        return leaf(f, value)
    if not type_.size:
        return value
    if isinstance(type_, Union):
        return _in_union(f, value, lambda one: rebuild(f, one, leaf, in_place))
    if isinstance(type_, Struct):
        return f.struct(type_.kind, [rebuild(f, part, leaf, in_place) for part in f.parts(value)])
    if isinstance(type_, Array):
        if in_place and not type_.element.is_float:
            return value
        made = value if in_place else _allocate(f, type_, [*map(str, arrays.shape(f, value))])
        with _each_element(f, value) as at:
            element = leaf(f, f.emit(type_.element, f"load.unchecked {value}{at}"))
            f.line(f"store.unchecked {made}{at}, {element}")
        return made
    if isinstance(type_, Record) and not _is_recursive(f, type_):
        return _rebuild_record(f, value, leaf, in_place)
    return value


def _allocate(f: Frame, like: Array, sizes: list[str]) -> Value:
    """A view's unit axis may be an inner one, which starts as the last."""
    type_ = Array.of(like.element, like.rank, like.unit)
    if like.unit is None or like.unit in (0, like.rank - 1):
        return f.emit(type_, f"alloc {', '.join(sizes)} : {type_.ir}{f.at}")
    sizes.append(sizes.pop(like.unit))
    dense = Array.of(like.element, like.rank, like.rank - 1)
    made = f.op(f"alloc {', '.join(sizes)} : {dense.ir}{f.at}")
    for axis in range(like.rank - 2, like.unit - 1, -1):
        made = f.op(f"transpose #{axis} {made}")
    return Value(type_, made)


def _rebuild_record(f: Frame, value: Value, leaf: Leaf, in_place: bool) -> Value:
    record = record_of(value)
    made = value if in_place else f.emit(record, f"new : {record.ir}{f.at}")
    if record.cls is not list:
        for name, field, type_ in _fields(f, record):
            held = f.emit(type_, f"get.unchecked {field} {value}")
            # A field whose name is not a string belongs to a dict's order.
            new = rebuild(f, held, leaf, in_place) if isinstance(name, str) else held
            f.line(f"set.unchecked {field} {made}, {new}")
        return made
    item, count = f.program.layout(record).type_of(ITEM), lists.length(f, value)
    target = source = _items(f, value)
    if not in_place:
        target = f.op(f"alloc.zeroed {count} : {storage_of_items(item)}{f.at}")
        f.line(f'set.unchecked "items" {made}, {target}')
        f.line(f'set.unchecked "length" {made}, {count}')
    if item.size:
        with _each_index(f, [count]) as at:
            new = rebuild(f, f.emit(item, f"load.unchecked {source}{at}"), leaf, in_place)
            f.line(f"store.unchecked {target}{at}, {new}")
    return made


def check_unchanged(f: Frame, copy: Value, original: Value, message: str) -> None:
    """Raises UnsupportedError unless a value is still what it was when `rebuild` copied it."""

    def require(condition: str) -> None:
        f.check(condition, UnsupportedError, message)

    def inner(type_: Type, access: str, a: Value | str, b: Value | str, at: str = "") -> None:
        own, other = (f.emit(type_, f"{access} {each}{at}") for each in (a, b))
        check_unchanged(f, own, other, message)

    for a, b in zip(flatten(f, copy), flatten(f, original), strict=True):
        type_ = a.type
        if isinstance(type_, Scalar) and type_.is_float:
            both_nan = f.op(f"and {f.op(f'ne {a}, {a}')}, {f.op(f'ne {b}, {b}')}")
            require(f.op(f"or {f.op(f'eq {a}, {b}')}, {both_nan}"))
        elif not isinstance(type_, Array | Record) or (
            isinstance(type_, Record) and _is_recursive(f, type_)
        ):
            require(f.op(f"eq {a}, {b}"))
        elif isinstance(type_, Array):
            for own, other in zip(arrays.shape(f, a), arrays.shape(f, b), strict=True):
                require(f.op(f"eq {own}, {other}"))
            with _unless_null(f, a), _each_element(f, a) as at:
                inner(type_.element, "load.unchecked", a, b, at)
        elif type_.cls is list:
            with _unless_null(f, a):
                count = lists.length(f, a)
                require(f.op(f"eq {count}, {lists.length(f, b)}"))
                sources = _items(f, a), _items(f, b)
                if (item := f.program.layout(type_).type_of(ITEM)).size:
                    with _each_index(f, [count]) as at:
                        inner(item, "load.unchecked", *sources, at)
        else:
            with _unless_null(f, a):
                for _, field, held in _fields(f, type_):
                    inner(held, f"get.unchecked {field}", a, b)


def _unless_null(f: Frame, reference: Value) -> contextlib.AbstractContextManager[None]:
    """The alternatives of a union that are not in use are null."""
    is_null = f.op(f"is_null {reference}")
    return _region(f, f"if {f.op(f'not {is_null}')}")


def add(f: Frame, total: Value, term: Value, where: str) -> Value:
    """Adds a user's tangent or cotangent, in which None is zero, and gives the sum.

    The memory of `total` is added to in place. A term of another structure raises ShadowError.
    """
    if term.type is NONE or not has_floats(f, total.type):
        return total
    if isinstance(total.type, Union):
        return _in_union(f, total, lambda one: add(f, one, term, where))
    if isinstance(term.type, Union):
        return cases(f, term, lambda one: Value(total.type, add(f, total, one, where).text))
    type_, given = total.type, term.type
    if isinstance(type_, Scalar):
        return f.emit(type_, f"add {total}, {_number(f, total, term, type_, where)}")
    if isinstance(type_, Array):
        _add_array(f, total, term, where)
    elif isinstance(type_, Struct):
        if not isinstance(given, Struct) or len(given.members) != len(type_.members):
            _mismatch(f, total, term, where)
        pairs = enumerate(zip(f.parts(total), f.parts(term), strict=True))
        return f.struct(type_.kind, [add(f, a, b, f"{where}[{i}]") for i, (a, b) in pairs])
    elif not isinstance(given, Record) or given.cls is not record_of(total).cls:
        _mismatch(f, total, term, where)
    elif given.cls is list:
        _add_list(f, total, term, where)
    else:
        for name, field, held in _fields(f, record_of(total)):
            if isinstance(name, str) and has_floats(f, held):
                step = f"{where}[{name!r}]" if given.cls is dict else f"{where}.{name}"
                old = f.emit(held, f"get.unchecked {field} {total}")
                f.line(
                    f"set.unchecked {field} {total}, {add(f, old, get_field(f, term, name), step)}"
                )
    return total


def _number(f: Frame, total: Value, term: Value, element: Scalar, where: str) -> Value:
    number = arrays.item_if_scalar(f, term)
    if not numbers.is_number(number):
        _mismatch(f, total, term, where)
    return cast(f, numbers.as_scalar(f, number, float_will_do=True), element)


def _add_array(f: Frame, total: Value, term: Value, where: str) -> None:
    type_ = arrays.array_type(total)
    if not type_.rank:
        f.line(f"accumulate {total}[], {_number(f, total, term, type_.element, where)}")
        return
    if not isinstance(term.type, Array) or term.type.rank != type_.rank:
        _mismatch(f, total, term, where)
    for axis, sizes in enumerate(zip(arrays.shape(f, term), arrays.shape(f, total), strict=True)):
        _check_size(f, *sizes, where, f"shape: axis {axis} has size")
    with _each_element(f, total) as at:
        element = f.emit(term.type.element, f"load.unchecked {term}{at}")
        f.line(f"accumulate.unchecked {total}{at}, {cast(f, element, type_.element)}")


def _add_list(f: Frame, total: Value, term: Value, where: str) -> None:
    count, target = lists.length(f, total), _items(f, total)
    _check_size(f, lists.length(f, term), count, where, "length: it is")
    with _each_index(f, [count]) as at:
        old = f.emit(lists.item_type(f, total), f"load.unchecked {target}{at}")
        new = add(f, old, lists.item_at(f, term, at[1:-1]), f"{where}[...]")
        f.line(f"store.unchecked {target}{at}, {new}")


def _check_size(f: Frame, found: Value, due: Value, where: str, what: str) -> None:
    code = f.program.register(Raise(ShadowError)).code
    message = f"{where.replace('{', '{ ')} has the wrong {what} {{}}, but must be {{}}"
    f.line(f"check #{code} {quote(message)} {f.op(f'eq {found}, {due}')}, {found}, {due}{f.at}")


def describe(type_: Type) -> str:
    if isinstance(type_, Array):
        return f"an array of {type_.rank} dimension(s)"
    if isinstance(type_, Struct) and type_.is_tuple:
        return f"a tuple of length {len(type_.members)}"
    if isinstance(type_, Scalar | Text):
        return "a number" if isinstance(type_, Scalar) else "a string"
    return "missing" if type_ is UNBOUND else "None" if type_ is NONE else f"a {type_.name}"


def _mismatch(f: Frame, total: Value, term: Value, where: str) -> NoReturn:
    due, found = describe(total.type), describe(term.type)
    f.fail(ShadowError, f"{where} has the wrong shape: it must be {due}, but is {found}")

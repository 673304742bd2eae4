"""Lists: a record with a length, and an array of items that may be longer."""

from collections.abc import Sequence

from adjoin._compiler import prelude
from adjoin._compiler.claims import claim
from adjoin._compiler.control import checked
from adjoin._compiler.conversions import convert
from adjoin._compiler.frame import Frame
from adjoin._compiler.intrinsics import intrinsic, method
from adjoin._compiler.module import storage_of_items
from adjoin._compiler.ranges import position, resolve_slice
from adjoin._compiler.records import new_record, record_of
from adjoin._compiler.scan import ITEM
from adjoin._compiler.types import INT, NEVER, Record, Struct, Type
from adjoin._compiler.values import Value, zero


def is_list(value: Value) -> bool:
    return isinstance(value.type, Record) and value.type.cls is list


def item_type(f: Frame, items: Value) -> Type:
    return checked(f, f.program.layout(record_of(items)).type_of(ITEM))


def length(f: Frame, items: Value) -> Value:
    return f.emit(INT, f'get.unchecked "length" {items}')


def _storage(f: Frame, items: Value) -> str:
    return f.op(f'get.unchecked "items" {items}')


def new_list(f: Frame, values: Sequence[Value]) -> Value:
    items = new_record(f, Record.of(list, f.origin()), [ITEM])
    for value in values:
        f.program.widen(record_of(items), ITEM, value.type)
    if values:
        storage = f.op(
            f"alloc.zeroed {len(values)} : {storage_of_items(item_type(f, items))}{f.at}"
        )
        f.line(f'set.unchecked "items" {items}, {storage}')
        f.line(f'set.unchecked "length" {items}, {len(values)}')
    for i, value in enumerate(values):
        _put(f, items, str(i), value)
    return items


def item_at(f: Frame, items: Value, index: str) -> Value:
    """The index is in bounds."""
    type_ = item_type(f, items)
    if type_ is NEVER:
        f.code.exit("unreachable")
    if not type_.size:
        return zero(type_)
    return f.emit(type_, f"load.unchecked {_storage(f, items)}[{index}]")


def _put(f: Frame, items: Value, index: str, value: Value) -> None:
    type_ = checked(f, f.program.widen(record_of(items), ITEM, value.type))
    f.program.stores = True
    if type_.size:
        f.line(f"store.unchecked {_storage(f, items)}[{index}], {convert(f, value, type_)}{f.at}")


def get_item(f: Frame, items: Value, index: Value) -> Value:
    if isinstance(index.type, Struct) and index.type.kind is slice:
        span = resolve_slice(f, index, length(f, items))
        return f.inline(prelude.list_slice, items, span.start, span.count, span.step)
    return item_at(f, items, position(f, index, length(f, items), "list"))


def set_item(f: Frame, items: Value, index: Value, value: Value) -> None:
    if isinstance(index.type, Struct) and index.type.kind is slice:
        f.refuse("assignment to a slice of a list", "Assign the items one at a time.")
    _put(f, items, position(f, index, length(f, items), "list assignment"), value)


@method(list, "append", splits_unions=False)
def append(f: Frame, items: Value, value: Value, /) -> None:
    f.program.widen(record_of(items), ITEM, value.type)
    _claim(f, items)
    count, old = length(f, items), _storage(f, items)
    full = f.op(f"eq {count}, {f.op(f'dim #0 {old}')}")
    f.line(f"if {full} {{")
    capacity = f.op(f"add {f.op(f'mul {count}, 2')}, 4")
    new = f.op(f"alloc.zeroed {capacity} : {storage_of_items(item_type(f, items))}{f.at}")
    i = f.code.fresh()
    f.line(f"for {i} in 0 to {count} {{")
    f.line(f"store.unchecked {new}[{i}], {f.op(f'load.unchecked {old}[{i}]')}")
    f.line("}")
    f.line(f'set.unchecked "items" {items}, {new}{f.at}')
    f.line("}")
    _put(f, items, count.text, value)
    _resize(f, items, f.emit(INT, f"add {count}, 1"))


@intrinsic(prelude.truncate)
def _truncate(f: Frame, items: Value, count: Value, /) -> None:
    _claim(f, items)
    _resize(f, items, count)


def _claim(f: Frame, items: Value) -> None:
    claim(f, items, "change the length of one list", "Have each assign its own item")


def _resize(f: Frame, items: Value, count: Value) -> None:
    f.line(f'set.unchecked "length" {items}, {count}{f.at}')
    f.code.resized.append(items.type)
    f.program.stores = True

"""Dicts with string keys: a record with a field for each key that it may ever hold.

A key that is known only at run time is compared with each of those. The keys that a dict starts
with keep their order; one that it gains has a second field, which says where it came.
"""

import functools
from collections.abc import Callable, Sequence

from adjoin._compiler import exceptions, string_keys
from adjoin._compiler.claims import claim
from adjoin._compiler.control import branch, cases, switch, unless_unbound
from adjoin._compiler.frame import Frame
from adjoin._compiler.intrinsics import method
from adjoin._compiler.kinds import DictView
from adjoin._compiler.module import position_of
from adjoin._compiler.program import SIZE
from adjoin._compiler.records import get_field, new_record, record_of, set_field
from adjoin._compiler.types import BOOL, INT, UNBOUND, Record, Struct, Text
from adjoin._compiler.values import Value, number, static, zero

_OTHER = -1  # the number of no string


def is_dict(value: Value) -> bool:
    return isinstance(value.type, Record) and value.type.cls is dict


def _keys(f: Frame, table: Value) -> list[str]:
    record = record_of(table)
    stored = f.program.layout(record).stored
    return list(dict.fromkeys([*record.keys, *(key for key in stored if isinstance(key, str))]))


def new_dict(f: Frame, pairs: Sequence[tuple[Value, Value]]) -> Value:
    known = [key.type.only if isinstance(key.type, Text) else None for key, _ in pairs]
    keys = () if None in known else tuple(dict.fromkeys(key or "" for key in known))
    table = new_record(f, Record.of(dict, f.origin(), keys), keys)
    for key, value in pairs:
        cases(f, key, functools.partial(set_item, f, table, value=value))
    return table


def _options(f: Frame, key: Value) -> frozenset[str] | None:
    if not isinstance(key.type, Text):
        f.refuse(
            f"this {key.type.name} as a dict key",
            "A key is a string: a constant, one from the data, or one joined from constants and "
            "integers. For other keys, use a list.",
        )
    return key.type.options


def _as_text(f: Frame, key: Value, keys: Sequence[str]) -> Value:
    is_built = isinstance(key.type, Struct)
    return (string_keys.resolve(f, key, keys, _OTHER) if is_built else None) or key


def _for_key(
    f: Frame,
    key: Value,
    keys: Sequence[str],
    found: Callable[[str], Value | None],
    otherwise: Callable[[], Value | None],
) -> Value:
    options = _options(f, key)
    possible = [each for each in keys if options is None or each in options]
    arms = [(f.program.string_number(each), functools.partial(found, each)) for each in possible]
    complete = options is not None and len(possible) == len(options)
    return switch(f, key.text, arms if complete else [*arms, (_OTHER, otherwise)])


def _look_up(f: Frame, table: Value, key: Value, missing: Callable[[], Value]) -> Value:
    def found(name: str) -> Value:
        return unless_unbound(f, get_field(f, table, name), missing)

    keys = _keys(f, table)
    return _for_key(f, _as_text(f, key, keys), keys, found, missing)


def get_item(f: Frame, table: Value, key: Value) -> Value:
    def missing() -> Value:
        exceptions.throw(f, exceptions.new_exception(f, KeyError, [key], {}))

    return _look_up(f, table, key, missing)


@method(dict, "get")
def _get(f: Frame, table: Value, key: Value, default: Value | None = None, /) -> Value:
    return _look_up(f, table, key, lambda: default or static(None))


def contains(f: Frame, table: Value, key: Value) -> Value:
    held = _look_up(f, table, key, lambda: zero(UNBOUND))
    return cases(f, held, lambda one: number(one.type is not UNBOUND))


def set_item(f: Frame, table: Value, key: Value, value: Value) -> None:
    def put(name: str) -> None:
        if name not in record_of(table).keys:
            _note_order(f, table, name)
        set_field(f, table, name, value)

    def unknown() -> None:
        f.refuse("a new key that is built at run time", "Start the dict with it, or use a list.")

    if isinstance(key.type, Struct):
        keys = _keys(f, table)
        _for_key(f, _as_text(f, key, keys), keys, put, unknown)
        return
    options = _options(f, key)
    if options is None:
        f.program.uses_outside_strings = True
        options = frozenset({*f.program.scan.strings, *f.program.strings})
    _for_key(f, key, sorted(options), put, unknown)


def _note_order(f: Frame, table: Value, name: str) -> None:
    def gain() -> None:
        claim(f, table, "add keys to one dict", "Give it its keys before the loop")
        count = f.emit(INT, f"add {_counter(f, table, SIZE)}, 1")
        set_field(f, table, SIZE, count)
        set_field(f, table, position_of(name), count)

    is_new = f.op(f"eq {_counter(f, table, position_of(name))}, 0")
    branch(f, Value(BOOL, is_new), gain, lambda: None)


def _counter(f: Frame, table: Value, name: tuple[str, ...]) -> Value:
    f.program.widen(record_of(table), name, INT)
    return get_field(f, table, name)


def is_fixed(f: Frame, table: Value) -> bool:
    """Whether it never gains a key."""
    return SIZE not in f.program.layout(record_of(table)).stored


def length(f: Frame, table: Value) -> Value:
    record = record_of(table)
    if is_fixed(f, table):
        return number(len(record.keys))
    return f.emit(INT, f"add {get_field(f, table, SIZE)}, {len(record.keys)}")


def key_at(f: Frame, table: Value, index: str) -> Value:
    """The index is in bounds."""
    keys, first = _keys(f, table), len(record_of(table).keys)
    if not keys:
        f.code.exit("unreachable")
    chosen = f.string(keys[0]).text
    for i, key in enumerate(keys):
        at = i if i < first else f.op(f"add {_counter(f, table, position_of(key))}, {first - 1}")
        here = f.op(f"eq {index}, {at}")
        if i >= first:
            here = f.op(f"and {here}, {f.op(f'ge {index}, {first}')}")
        chosen = f.op(f"select {here}, {f.string(key)}, {chosen}")
    return Value(Text.of(frozenset(keys)), chosen)


def _view(name: str, f: Frame, table: Value, /) -> Value:
    return f.struct(DictView(name), [table])


for _name in ("keys", "values", "items"):
    method(dict, _name)(functools.partial(_view, _name))

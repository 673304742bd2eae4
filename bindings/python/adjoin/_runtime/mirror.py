"""Moves values between Python and compiled code.

Arrays are shared. Each container is copied into one record of a heap, so identity and cycles are
kept, and what the call changed is written back. Compiled code never sees a Python object.
"""

import functools
import itertools
import struct
from collections.abc import Sequence
from dataclasses import dataclass
from types import CellType, MethodType
from typing import Any

import numpy as np
from numpy.lib.array_utils import byte_bounds
from numpy.typing import NDArray

import _adjoin
from adjoin._compiler.kinds import Deferred, Partial, Sparse
from adjoin._compiler.lattice import absorbing
from adjoin._compiler.module import position_of, rename, storage_of_items
from adjoin._compiler.scan import ITEM, Scan, members_of
from adjoin._compiler.types import (
    Array,
    Foreign,
    Function,
    Record,
    Scalar,
    Static,
    Struct,
    Text,
    Type,
    Union,
)
from adjoin._errors import UnsupportedError
from adjoin._objects import MISSING, blank, contents, make_sparse, make_tuple, replace_contents
from adjoin._runtime import memory
from adjoin._runtime.cache import Compiled
from adjoin._runtime.memory import Region
from adjoin._threads import LOCK, RLOCK


@dataclass(slots=True)
class _Image:
    container: Any
    record: Record
    address: int
    before: Region | None = None  # None for a record that the call made


class Mirror:
    def __init__(self, compiled: Compiled, scan: Scan) -> None:
        self.compiled, self.program, self.scan = compiled, compiled.program, scan
        self.heap: _adjoin.Heap | None = None
        self.arrays: list[NDArray[Any]] = []  # that compiled code has been given
        self.locks: list[object] = []  # the same
        self._by_id: dict[int, _Image] = {}
        self._by_address: dict[int, _Image] = {}
        self._unwritten: list[_Image] = []
        self._unread: list[_Image] = []
        self._foreign: dict[int, object] = {}
        self._strings: dict[str, int] = self.program.strings
        self._string_list: list[str] = []
        self._owners: dict[int, object] = {}
        self._views: dict[tuple[bytes, object, bool], NDArray[Any]] = {}
        self._indexed = 0  # how many of `arrays` are in `_views`

    def require_heap(self) -> _adjoin.Heap:
        self.heap = self.heap or _adjoin.Heap.create()
        return self.heap

    # From Python.

    def alternative(self, union: Union, value: Any) -> int:
        return union.members.index(absorbing(union, self.scan.type_of(value)))

    def spread(self, type_: Type, value: Any, out: list[Any]) -> None:
        """Appends the value's leaves. None is a zero, and `write_records` must follow."""
        if isinstance(type_, Scalar):
            out.append(value)
        elif isinstance(type_, Array):
            self.arrays.append(value := self.scan.stand_in(value))
            out.append(value)
        elif isinstance(type_, Record):
            out.append(self.address_of(type_, value))
        elif isinstance(type_, Union):
            tag = self.alternative(type_, value)
            end = len(out) + len(type_.leaves)
            out += [tag, *[None] * (type_.first_leaf(tag) - 1)]
            self.spread(type_.members[tag], value, out)
            out += [None] * (end - len(out))
        elif isinstance(type_, Struct):
            for member, part in zip(type_.members, (members_of(value) or ((), ()))[1], strict=True):
                self.spread(member, part, out)
        elif isinstance(type_, Text):
            if value not in self._strings and self._strings is self.program.strings:
                self._strings = self._strings.copy()
            out.append(self._strings.setdefault(value, len(self._strings)))
        elif isinstance(type_, Foreign):
            if type_.cls in (LOCK, RLOCK) and id(value) not in self._foreign:
                self.locks.append(value)
            self._foreign[id(value)] = value
            out.append(id(value))

    def address_of(self, record: Record, container: Any) -> int:
        if (image := self._by_id.get(id(container))) is None:
            image = _Image(container, record, self.allocate(record))
            self._by_id[id(container)] = self._by_address[image.address] = image
            self._unwritten.append(image)
        return image.address

    def allocate(self, record: Record) -> int:
        return self.require_heap().new_object(self.compiled.module.layout_names[record.ir][1:])

    def write_records(self) -> None:
        while self._unwritten:
            image = self._unwritten.pop()
            self.write(image.record, image.address, image.container, self._spread_slot)
            if self.program.stores:
                image.before = Region(self.program, image.record, image.address)

    def _spread_slot(self, key: Any, type_: Type, value: Any, out: list[Any]) -> None:
        self.spread(type_, value, out)

    def write(self, record: Record, address: int, container: Any, spread: Any) -> None:
        """Fills a record. `spread` takes a slot's key, type and value, and a list for leaves."""

        def pack(key: Any, type_: Type, value: Any) -> bytes:
            leaves: list[Any] = []
            spread(key, type_, value, leaves)
            if not isinstance(type_, Scalar | Record):
                leaves = [_stored(t, v) for (t, _), v in zip(type_.leaves, leaves, strict=True)]
            try:
                return memory.packing(type_).pack(*leaves)
            except struct.error:
                raise OverflowError(f"the integer in {value} does not fit in 64 bits") from None

        if record.cls is not list:
            held = contents_of(record, container)
            for name, type_, offset in memory.fields_of(self.program, record)[0]:
                if type_.size and name in held:  # An absent field is zero.
                    _adjoin.write(address + offset, pack(name, type_, held[name]))
        elif container:
            item = self.program.layouts[record].type_of(ITEM)
            storage = rename(storage_of_items(item), self.compiled.module.layout_names)
            items = self.require_heap().new_vector(storage, len(container))
            if isinstance(item, Scalar) and item.is_float:
                data = np.array(container, item.dtype).tobytes()
            else:
                data = b"".join([pack(i, item, value) for i, value in enumerate(container)])
            _adjoin.write(memory.owner_and_data(items)[1], data)
            _adjoin.write(address, memory.LIST_HEADER.pack(len(container), items))

    # To Python.

    def adopt(self, results: list[Any]) -> list[Any]:
        """A thunk's results as leaves. An array's owner is kept for the view that will need it."""
        for i, result in enumerate(results):
            if type(result) is tuple:
                owner, results[i] = result
                self._owners[memory.owner_and_data(results[i])[0]] = owner
        return results

    def build(self, type_: Type, leaves: Sequence[Any], first: int = 0) -> Any:
        """The value whose leaves start at `first`. `read_records` must follow."""
        if isinstance(type_, Scalar):
            return type_.cls(leaves[first])
        if isinstance(type_, Array):
            return self.array_at(type_.element, leaves[first], type_.writable)
        if isinstance(type_, Record):
            return self.container_at(type_, leaves[first])
        if isinstance(type_, Union):
            tag = leaves[first]
            return self.build(type_.members[tag], leaves, first + type_.first_leaf(tag))
        if isinstance(type_, Struct):
            members = []
            for member in type_.members:
                members.append(self.build(member, leaves, first))
                first += len(member.leaves)
            if isinstance(type_.kind, Deferred) and any(type(t) is Record for t, _ in type_.leaves):
                self.read_records()  # Its function looks into them at once.
            return _assemble(type_, members)
        if isinstance(type_, Text):
            return self._string_at(leaves[first]) if type_.only is None else type_.only
        if isinstance(type_, Function):
            return self.scan.functions[type_.slot]
        return type_.value if isinstance(type_, Static) else self._foreign[leaves[first]]

    def _string_at(self, number: int) -> str:
        known = self._string_list
        if number >= len(known):  # Strings are only ever added, and by the interpreter often.
            known += [*itertools.islice(reversed(self._strings), len(self._strings) - len(known))][
                ::-1
            ]
        return known[number]

    def array_at(self, element: Scalar, descriptor: bytes, writable: bool) -> NDArray[Any]:
        """One of the caller's arrays if it is that, and otherwise a view of its memory."""
        for array in self.arrays[self._indexed :]:
            self._views[_adjoin.describe(array)[8:], array.dtype, array.flags.writeable] = array
        self._indexed = len(self.arrays)
        key = descriptor[8:], element.dtype, writable
        if key not in self._views:
            owner, data = memory.owner_and_data(descriptor)
            shape, strides = memory.shape_and_strides(descriptor)
            if 0 in shape:
                return np.empty(shape, element.dtype)
            base = self._keeper(owner, data)
            self._views[key] = _adjoin.view(data, shape, strides, element.dtype, writable, base)
        return self._views[key]

    def _keeper(self, owner: int, data: int) -> object:
        if not owner:
            return next(each for each in self.arrays if data in range(*byte_bounds(each)))
        if owner not in self._owners:
            self._owners[owner] = _adjoin.Owner.retain(owner)
        return self._owners[owner]

    def container_at(self, record: Record, address: int) -> Any:
        if address not in self._by_address:
            image = self._by_address[address] = _Image(blank(record.cls), record, address)
            self._unread.append(image)
        return self._by_address[address].container

    def has_changed(self, container: Any) -> bool:
        """Whether its record no longer holds what it was given."""
        image = self._by_id.get(id(container))
        if image is None or (before := image.before) is None:
            return False
        now = Region(self.program, image.record, image.address)
        return (before.data, before.count) != (now.data, now.count)

    def write_back(self) -> None:
        """Gives the caller's containers what the call left in their records."""
        if self.program.stores:
            self._unread += self._by_id.values()
            self.read_records()

    def write_back_copies(self) -> None:
        """Gives unaligned and byte-swapped arrays what the call left in their copies."""
        stand_ins = self.scan.stand_ins.values()
        everything = [*self.arrays, *(view for _, view, _ in stand_ins)]
        for _, view, copy in stand_ins:
            if copy is view or np.array_equal(view, copy, equal_nan=view.dtype.kind == "f"):
                continue
            if any(each is not view and np.shares_memory(each, view) for each in everything):
                raise UnsupportedError(
                    "cannot write memory that an unaligned or byte-swapped array shares with "
                    "another array\nCopy it with astype, and take the views of that."
                )
            view[...] = copy

    def read_records(self) -> None:
        while self._unread:
            image = self._unread.pop()
            before, now = image.before, Region(self.program, image.record, image.address)
            if before is None or (before.data, before.count) != (now.data, now.count):
                self._read(image, now)

    def _read(self, image: _Image, now: Region) -> None:
        old = contents_of(image.record, image.container)
        before = image.before.data if image.before else b""
        new = {}
        for key, type_, offset in now.slots():
            span = slice(offset, offset + type_.size)
            if key in old and before[span] == now.data[span]:
                new[key] = old[key]  # Its class may be narrower than the slot's type.
            elif (value := self.build(type_, now.leaves(type_, offset))) is not MISSING:
                new[key] = value
        if image.record.cls is CellType:
            image.container.replace_contents(new)
        else:
            replace_contents(image.container, _in_order(image.record, new))


def contents_of(record: Record, container: Any) -> dict[Any, Any]:
    found: dict[Any, Any] = container.contents() if record.cls is CellType else contents(container)
    return found


def _stored(leaf_type: Type, leaf: Any) -> Any:
    if isinstance(leaf_type, Array):
        return b"" if leaf is None else _adjoin.describe(leaf)
    return 0 if leaf is None else leaf


def _in_order(record: Record, fields: dict[Any, Any]) -> dict[Any, Any]:
    if record.cls is not dict:
        return fields
    gained = [key for key in fields if isinstance(key, str) and key not in record.keys]
    gained.sort(key=lambda key: fields[position_of(key)])
    return {key: fields[key] for key in (*record.keys, *gained)}


def _assemble(type_: Struct, members: list[Any]) -> Any:
    kind: Any = type_.kind
    if type_.is_tuple:
        return make_tuple(kind, members)
    if isinstance(kind, Deferred | Partial):
        end = len(members) - len(kind.keywords)
        function: Any = kind.function if isinstance(kind, Deferred) else functools.partial
        return function(*members[:end], **dict(zip(kind.keywords, members[end:], strict=True)))
    if isinstance(kind, Sparse):
        return make_sparse(kind.cls, kind.format, *members)
    if kind in (range, slice, MethodType, staticmethod, classmethod, property):
        return type_.cls(*members)
    raise UnsupportedError(
        f"a {type_.name} that was made during the call cannot be handed back to Python\n"
        "Return the values that it holds, and make it afterwards."
    )

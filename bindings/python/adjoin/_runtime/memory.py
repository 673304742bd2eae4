"""Reads and writes native memory as lists of leaves: numbers, addresses and arrays' descriptors."""

import functools
import struct
from collections.abc import Hashable, Iterator, Sequence
from typing import Any, Final

import _adjoin
from adjoin._compiler.module import Manifest
from adjoin._compiler.scan import ITEM
from adjoin._compiler.types import Array, Record, Scalar, Struct, Type, Union, lay_out
from adjoin._runtime.structures import Path

LIST_HEADER: Final = struct.Struct("=q32s")  # the length, and the descriptor of the items
_ADDRESSES: Final = struct.Struct("=QQ")

Slot = tuple[Any, Type, int]  # a field's name or an item's index, its type, and its offset


def letter(leaf: Type) -> str:
    """How the `struct` module spells a leaf that is not an array."""
    if not isinstance(leaf, Scalar):
        return "q"
    if leaf.is_integer:
        signed = "bhiq"[leaf.size.bit_length() - 1]
        return signed.upper() if leaf.kind == "u" else signed
    return leaf.dtype.char


@functools.cache
def packing(type_: Type) -> struct.Struct:
    letters, end = ["="], 0
    for leaf, offset in type_.leaves:
        letters += [
            f"{offset - end}x",
            f"{leaf.size}s" if isinstance(leaf, Array) else letter(leaf),
        ]
        end = offset + leaf.size
    return struct.Struct("".join([*letters, f"{type_.size - end}x"]))


def owner_and_data(descriptor: bytes) -> tuple[int, int]:
    return _ADDRESSES.unpack_from(descriptor)


def shape_and_strides(descriptor: bytes) -> tuple[Sequence[int], Sequence[int]]:
    words = memoryview(descriptor).cast("q").tolist()[2:]
    return words[: len(words) // 2], words[len(words) // 2 :]


def fields_of(program: Manifest, record: Record) -> tuple[list[Slot], int]:
    """The slots of a record that is not a list, and its size."""
    if record not in program.offsets:
        fields: dict[Hashable, Type] = program.layouts[record].fields()
        offsets, size, _ = lay_out(fields.values())
        program.offsets[record] = list(zip(fields, fields.values(), offsets, strict=True)), size
    return program.offsets[record]


class Region:
    """Where a record's slots lie, and a copy of what they hold.

    A shadow list takes its length from `primal`, since only its floats and references are kept up.
    """

    def __init__(
        self, program: Manifest, record: Record, address: int, primal: "Region | None" = None
    ) -> None:
        self.item: Type | None = None
        self.count: int = 0
        if record.cls is list:
            self.item = program.layouts[record].type_of(ITEM)
            length, items = LIST_HEADER.unpack(_adjoin.read(address, LIST_HEADER.size))
            self.count = length if primal is None else primal.count
            self.start, size = owner_and_data(items)[1], self.count * self.item.size
        else:
            self._fields, size = fields_of(program, record)
            self.start = address
        self.data = _adjoin.read(self.start, size) if self.start else bytes(size)

    def slots(self) -> Sequence[Slot]:
        if (item := self.item) is None:
            return self._fields
        return [(i, item, i * item.size) for i in range(self.count)]

    def leaves(self, type_: Type, offset: int) -> tuple[Any, ...]:
        return packing(type_).unpack_from(self.data, offset)


def paths(
    type_: Type, leaves: Sequence[Any], first: int = 0, path: Path = ()
) -> Iterator[tuple[Path, int]]:
    """For each leaf that a Python value shows, its path and its index. `leaves` gives the tags."""
    if isinstance(type_, Union):
        tag = leaves[first]
        yield from paths(type_.members[tag], leaves, first + type_.first_leaf(tag), path)
    elif isinstance(type_, Struct):
        for i, member in enumerate(type_.members if type_.is_tuple else ()):
            yield from paths(member, leaves, first, (*path, i))
            first += len(member.leaves)
    elif type_.size:
        yield path, first

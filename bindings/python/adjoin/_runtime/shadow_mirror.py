"""Moves shadows between Python and compiled code, beside their primals.

Only a native shadow's floats and references mean anything, so its primal says how to read it.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from adjoin._compiler.scan import members_of
from adjoin._compiler.types import Array, Record, Scalar, Struct, Type, Union
from adjoin._errors import ShadowError
from adjoin._objects import FLOATS, blank, contents, make_tuple, replace_contents
from adjoin._runtime import memory
from adjoin._runtime.memory import Region
from adjoin._runtime.mirror import Mirror
from adjoin._runtime.snapshots import Fields, FloatList, Moment
from adjoin._runtime.structures import Zeros


@dataclass(slots=True)
class _Pair:
    record: Record
    primal: Any
    primal_address: int
    shadow: Any
    address: int


class ShadowMirror:
    def __init__(self, mirror: Mirror, zeros: Zeros) -> None:
        self._mirror, self._program, self._zeros = mirror, mirror.program, zeros
        self._is_differentiable = mirror.compiled.is_differentiable
        self.arrays: list[Any] = []
        self._by_id: dict[int, _Pair] = {}
        self._by_address: dict[int, _Pair] = {}
        self._unwritten: list[_Pair] = []
        self._unread: list[_Pair] = []

    # From Python.

    def spread(self, type_: Type, primal: Any, shadow: Any, out: list[Any]) -> None:
        """As Mirror.spread. A leaf with no derivative is the primal's own."""
        if isinstance(type_, Union):
            tag = self._mirror.alternative(type_, primal)
            end = len(out) + len(type_.leaves)
            out += [tag, *[None] * (type_.first_leaf(tag) - 1)]
            self.spread(type_.members[tag], primal, shadow, out)
            out += [None] * (end - len(out))
        elif isinstance(type_, Struct):
            parts = (members_of(primal) or ((), ()))[1]
            shadows = shadow if type_.is_tuple else map(self._zeros.of, parts)
            for each in zip(type_.members, parts, shadows, strict=True):
                self.spread(*each, out)
        elif not self._is_differentiable(type_):
            self._mirror.spread(type_, primal, out)
        elif isinstance(type_, Record):
            out.append(self._address_of(type_, primal, shadow))
        else:
            self._mirror.spread(type_, shadow, out)
            self.arrays += out[-1:] * isinstance(type_, Array)

    def _address_of(self, record: Record, primal: Any, shadow: Any) -> int:
        if (pair := self._by_id.get(id(shadow))) is None:
            at = self._mirror.address_of(record, primal)
            pair = _Pair(record, primal, at, shadow, self._mirror.allocate(record))
            self._by_id[id(shadow)] = self._by_address[pair.address] = pair
            self._unwritten.append(pair)
        if shadow is primal or pair.primal is not primal:
            raise ShadowError(f"each {record.name} needs a shadow of its own: see adjoin.make_zero")
        return pair.address

    def containers(self) -> list[int]:
        """The ids of the shadow containers that were passed."""
        return list(self._by_id)

    def write_records(self) -> None:
        while self._unwritten:
            self._write(self._unwritten.pop())
        self._mirror.write_records()

    def _write(self, pair: _Pair) -> None:
        primals = pair.primal if pair.record.cls is list else contents(pair.primal)

        def spread(key: Any, type_: Type, shadow: Any, out: list[Any]) -> None:
            self.spread(type_, primals[key], shadow, out)

        self._mirror.write(pair.record, pair.address, pair.shadow, spread)

    # To Python.

    def build(
        self, type_: Type, primal: Any, leaves: tuple[Sequence[Any], Sequence[Any]], first: int = 0
    ) -> Any:
        """The shadow of a value that has been built. `leaves` are the primal's and the shadow's."""
        if isinstance(type_, Union):
            tag = leaves[0][first]
            return self.build(type_.members[tag], primal, leaves, first + type_.first_leaf(tag))
        if isinstance(type_, Struct) and type_.is_tuple:
            members = []
            for member, part in zip(type_.members, primal, strict=True):
                members.append(self.build(member, part, leaves, first))
                first += len(member.leaves)
            return make_tuple(type_.kind, members)
        if self._is_differentiable(type_):
            leaf = leaves[1][first]
            if isinstance(type_, Scalar):
                return type(primal)(leaf or 0) if type(primal) in FLOATS else type_.cls(leaf or 0)
            if isinstance(type_, Record) and leaf:
                return self._container_at(type_, primal, leaves[0][first], leaf)
            if isinstance(type_, Array) and memory.owner_and_data(leaf)[1]:
                self.arrays.append(self._mirror.array_at(type_.element, leaf, writable=True))
                return self.arrays[-1]
        return self._zeros.of(primal)

    def _container_at(self, record: Record, primal: Any, primal_address: int, address: int) -> Any:
        if address not in self._by_address:
            pair = _Pair(record, primal, primal_address, blank(record.cls), address)
            self._by_address[address] = pair
            self._unread.append(pair)
        return self._by_address[address].shadow

    def read_records(self) -> None:
        """Gives every shadow container its primal's structure, and what its record holds."""
        if self._program.stores:
            self._unread += self._by_id.values()
        while self._unread:
            pair = self._unread.pop()
            primal, shadow = self._regions(pair)
            held = contents(pair.primal)
            for key, type_, offset in primal.slots():
                if key in held:
                    leaves = primal.leaves(type_, offset), shadow.leaves(type_, offset)
                    held[key] = self.build(type_, held[key], leaves)
            replace_contents(pair.shadow, held)

    def _regions(self, pair: _Pair) -> tuple[Region, Region]:
        primal = Region(self._program, pair.record, pair.primal_address)
        return primal, Region(self._program, pair.record, pair.address, primal)

    def snapshot(self) -> list[Moment]:
        return [self._moment(pair) for pair in self._by_address.values()]

    def _moment(self, pair: _Pair) -> Moment:
        primal, shadow = self._regions(pair)
        if isinstance(item := primal.item, Scalar) and item.is_float and shadow.start:
            return FloatList(pair.shadow, shadow.start, item.dtype)
        moment = Fields(pair.shadow)
        for key, type_, offset in primal.slots() if shadow.start else ():
            tags = primal.leaves(type_, offset) if type_.depth else ()
            for path, index in memory.paths(type_, tags):
                leaf, within = type_.leaves[index]
                if isinstance(leaf, Scalar) and leaf.is_float:
                    address = shadow.start + offset + within
                    moment.floats.append((key, path, address, memory.packing(leaf)))
                elif self._is_differentiable(leaf):
                    moment.references.append((key, path))
        return moment

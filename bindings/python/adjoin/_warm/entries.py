"""Writes the entry for a module, and checks an entry against the running process."""

import contextlib
import dataclasses
import marshal
import os
import sys
from collections.abc import Iterator, Sequence
from types import FunctionType
from typing import Any, Final

import numpy as np

import _adjoin
from adjoin._compiler.module import Basis, Lookup, Module, Use
from adjoin._compiler.places import Place
from adjoin._compiler.scan import Scan
from adjoin._warm import relocation
from adjoin._warm.encoding import Table
from adjoin._warm.fingerprints import Indescribable, digest

KEY_SIZE: Final = len(digest(None))


class Stale(Exception):
    """Something that the entry was made from is different here."""


def _package() -> Iterator[tuple[str, bytes]]:
    root = os.path.dirname(os.path.dirname(__file__))
    for folder, folders, files in os.walk(root):
        folders[:] = sorted(set(folders) - {"__pycache__"})
        for name in sorted(each for each in files if each.endswith((".py", ".pyc"))):
            with open(os.path.join(folder, name), "rb", buffering=0) as file:
                yield name, file.readall()


def _build() -> bytes | None:
    """Taken at import, since the files may be replaced while the process runs."""
    try:
        files = list(_package())
    except OSError:
        return None
    versions = sys.version, sys.flags.optimize, np.__version__, _adjoin.version()
    return digest((versions, files)) if files else None


_BUILD: Final = _build()


class _Survey:
    """Meets the inputs, and then what each lookup finds, as the compiler did."""

    def __init__(self, inputs: list[Any], strided: bool) -> None:
        self.table, self.scan = Table(), Scan(strided)
        self.lookups: list[Lookup] = []
        self._facts_met = 0
        self.of_inputs = self._meet(self.scan.types_of(inputs))
        self._reads = 0

    def look_up(self, use: Use, place: Place) -> bytes:
        """A fingerprint of what it finds."""
        found = place.read(self.scan)
        if use is Use.READ:
            found = self.scan.type_of(found, self._reads)
            self._reads += 1
        self.lookups.append(Lookup(use, place, found))
        return self._meet(found)

    def _meet(self, found: Any) -> bytes:
        facts = self.scan.facts_since(self._facts_met)
        self._facts_met += len(facts)
        return self.table.meet((found, facts))


def _hints(scan: Scan) -> list[str]:
    """Spreads over several keys the functions that one decorator has wrapped."""
    held = []
    for cell in scan.cells:
        with contextlib.suppress(ValueError):
            held.append(cell.cell_contents)
    return [each.__qualname__ for each in (*scan.functions, *held) if type(each) is FunctionType]


class Query:
    """A call that needs a module. Any method may raise Indescribable."""

    def __init__(self, inputs: list[Any], strided: bool, options: Sequence[Any]) -> None:
        """`options` is plain data: whatever else the compiler is given."""
        if _BUILD is None:
            raise Indescribable("this installation of Adjoin, whose files cannot be read")
        self._inputs, self._strided = inputs, strided
        survey = _Survey(inputs, strided)
        self._unused = [survey]
        self.key = digest((_BUILD, strided, options, survey.of_inputs, _hints(survey.scan)))

    def _survey(self) -> _Survey:
        return self._unused.pop() if self._unused else _Survey(self._inputs, self._strided)

    def write(self, module: Module, basis: Basis) -> bytes:
        if basis.caveat:
            raise Indescribable(basis.caveat)
        survey, steps = self._survey(), []
        for use, place, found in basis.lookups:
            steps.append((int(use), survey.table.encode(place), survey.look_up(use, place)))
            again = survey.lookups[-1].found
            if again is not found and (use is not Use.OBSERVED or again != found):
                raise Indescribable(f"`{place.name}`, which keeps changing")
        if basis.facts != survey.scan.facts.keys():
            raise Indescribable("data that keeps changing")
        # A record's placeholder belongs to the process, so the names are kept in their order.
        names = [module.layout_names[record.ir] for record in module.program.layouts]
        bare = survey.table.encode(dataclasses.replace(module, layout_names={}))
        return marshal.dumps((steps, relocation.starts_of(survey.table.codes), bare, names), 2)

    def read(self, entry: bytes) -> tuple[Module, Basis]:
        """The entry was written for this key, and its checksum has been checked. Raises Stale."""
        steps, starts, bare, names = marshal.loads(entry)
        survey = self._survey()
        for use, encoded, expected in steps:
            place = survey.table.decode(encoded)
            if survey.look_up(Use(use), place) != expected:
                raise Stale(f"`{place.name}` has changed")
        module: Module = survey.table.decode(bare)
        program = module.program
        if program.uses_outside_strings and not survey.scan.strings <= program.strings.keys():
            raise Stale("it is given other strings")
        module.layout_names.update(zip((r.ir for r in program.layouts), names, strict=True))
        if (moved := relocation.relocate(module, starts, survey.table.codes)) is None:
            raise Stale("its lines have moved")
        return moved, Basis(survey.lookups, frozenset(survey.scan.facts))

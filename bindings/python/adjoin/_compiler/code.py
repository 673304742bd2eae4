"""The text of one IR function while it is being written.

What an edge must write to reach a merge is known only once every edge has been seen. So the text is
a tree of lists, and a *hole* is a list that is left in place to be filled later.
"""

from __future__ import annotations

import contextlib
import itertools
import re
from collections.abc import Callable, Hashable, Iterator
from typing import Any, Final, NoReturn

from adjoin._compiler.types import Type
from adjoin._compiler.values import Value

Lines = list["str | Lines"]

_OWED: Final = re.compile(r"%\d+z")
_SERIAL: Final = re.compile(r"%(\d+)")
# The operations that cannot write memory or start a loop, of those with no result. Of those with
# one, the ones that can. A loop counts because a write later in its body precedes its next turn.
_QUIET_LINES: Final = ("check ", "if ", "} else", "write ", "yield", "block ")
_LOUD_OPERATIONS: Final = (
    *("call", "host", "foreign", "dynamic", "autodiff", "atomic", "trylock", "spawn", "wait"),
    *("for", "while", "try", "block", "potrf", "getrf", "solve", "syevd", "trtrs"),
)


class Diverged(Exception):
    """Control cannot go on from here. The current region has been ended by an exit."""


class Refused(Diverged):
    """The exit is an `unsupported`. `positions` go from there outward."""

    def __init__(self, message: str, positions: tuple[tuple[str, int, int], ...]) -> None:
        self.message, self.positions = message, positions


def quote(text: str) -> str:
    escaped = text.replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n")
    return '"' + escaped.replace("\0", " ").encode(errors="replace").decode() + '"'


def identifier(name: str) -> str:
    return "".join(c for c in name if c.isalnum() or c in "_.") or "_"


class Code:
    def __init__(self) -> None:
        self._root: Lines = []
        self._lines = self._root
        self._serials = itertools.count()
        self._journal: list[list[Any]] = []
        # The record of each operation that changes a length, or that needs a claim.
        self.resized: list[Type] = []
        self.made: set[str] = set()  # the records made here, in this iteration of any prange
        self.rebound: dict[object, Value] = {}  # places that have another value from here on
        self.epoch = 0  # It changes wherever memory may be written.
        self._epochs = itertools.count(1)
        self._owed: dict[str, tuple[Lines, Callable[[str], None]]] = {}
        # By the names of operands: see `extents`, and for the last `fusion`.
        self.arrays: dict[str, Any] = {}
        self.extents: dict[str, frozenset[Hashable]] = {}
        self.nest: Any = None

    def fresh(self, sigil: str = "%") -> str:
        return f"{sigil}{next(self._serials)}"

    def line(self, text: str) -> None:
        self._settle_all(text)
        if text != "}" and not text.startswith(_QUIET_LINES):
            self.epoch = next(self._epochs)
        self._lines.append(text)

    def op(self, text: str) -> str:
        """Writes an operation with one result, and names it."""
        self._settle_all(text)
        if text.startswith(_LOUD_OPERATIONS):
            self.epoch = next(self._epochs)
        name = self.fresh()
        self._lines.append(f"{name} = {text}")
        return name

    def owe(self, write: Callable[[str], None]) -> str:
        """Names a value whose definition goes here, but is written only if it is ever used."""
        name = f"{self.fresh()}z"
        self._owed[name] = self.hole(), write
        return name

    def is_owed(self, name: str) -> bool:
        return name in self._owed

    def settle(self, name: str) -> None:
        if name in self._owed:
            hole, write = self._owed.pop(name)
            with self.into(hole), self.same_epoch():
                write(name)

    def _settle_all(self, text: str) -> None:
        if self._owed and "z" in text:
            for name in _OWED.findall(text):
                self.settle(name)

    @contextlib.contextmanager
    def same_epoch(self) -> Iterator[int]:
        """For code that writes only memory which it has allocated itself."""
        before = self.epoch
        try:
            yield before
        finally:
            self.epoch = before

    @staticmethod
    def precedes(name: str, other: str) -> bool:
        """Whether the first value was named before the second. A parameter has no serial."""
        serials = [int(found[1]) if (found := _SERIAL.match(x)) else -1 for x in (name, other)]
        return serials[0] < serials[1]

    def exit(self, text: str) -> NoReturn:
        self._settle_all(text)
        self._lines.append(text)
        raise Diverged

    def hole(self) -> Lines:
        hole: Lines = []
        self._lines.append(hole)
        return hole

    @contextlib.contextmanager
    def into(self, hole: Lines) -> Iterator[None]:
        outer, self._lines = self._lines, hole
        try:
            yield
        finally:
            self._lines = outer

    def note(self, notes: list[Any], note: Any) -> None:
        """Appends to `notes` something about the code being written, which `retract` can undo."""
        notes.append(note)
        self._journal.append(notes)

    def mark(self) -> tuple[int, int]:
        return len(self._lines), len(self._journal)

    def retract(self, mark: tuple[int, int]) -> None:
        """Forgets all that was written and noted since `mark`."""
        del self._lines[mark[0] :]
        while len(self._journal) > mark[1]:
            self._journal.pop().pop()

    def text(self) -> str:
        rendered, depth, pending = [], 1, [iter(self._root)]
        while pending:
            line = next(pending[-1], None)
            if line is None:
                pending.pop()
            elif isinstance(line, list):
                pending.append(iter(line))
            else:
                depth -= line.startswith("}")
                rendered.append(f"{'  ' * depth}{line}\n")
                depth += line.endswith("{")
        return "".join(rendered)

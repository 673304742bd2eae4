"""The text of one IR function while it is being written.

What an edge must write to reach a merge is known only once every edge has been seen. So the text is
a tree of lists, and a *hole* is a list that is left in place to be filled later.
"""

from __future__ import annotations

import contextlib
import itertools
from collections.abc import Iterator
from typing import Any, NoReturn

from adjoin._compiler.types import Type
from adjoin._compiler.values import Value

Lines = list["str | Lines"]


class Diverged(Exception):
    """Control cannot go on from here. The current region has been ended by an exit."""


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

    def fresh(self, sigil: str = "%") -> str:
        return f"{sigil}{next(self._serials)}"

    def line(self, text: str) -> None:
        self._lines.append(text)

    def op(self, text: str) -> str:
        """Writes an operation with one result, and names it."""
        name = self.fresh()
        self._lines.append(f"{name} = {text}")
        return name

    def exit(self, text: str) -> NoReturn:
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

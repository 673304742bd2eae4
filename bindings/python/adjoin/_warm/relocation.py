"""Gives a stored module the lines at which its functions now are."""

import dataclasses
import re
from collections.abc import Sequence
from types import CodeType
from typing import Final

from adjoin._compiler.code import quote
from adjoin._compiler.module import Module, Position

Line = tuple[str, int]  # a file, and a number in it

_LOCATION: Final = r' at ("(?:[^"\\\n]|\\.)*":[0-9]+):'


def starts_of(codes: Sequence[CodeType]) -> list[Line]:
    return [(code.co_filename, code.co_firstlineno) for code in codes]


def relocate(module: Module, starts: list[Line], codes: Sequence[CodeType]) -> Module | None:
    """`starts` is where `codes` began when the module was made. None if some line is lost."""
    if starts == starts_of(codes):
        return module
    program, moves = module.program, _moves(starts, codes)
    if not all(line[:2] in moves for line in (*program.function_names, *program.spans)):
        return None
    spellings = {_spell(line): _spell(moves[line]) for line in program.function_names}
    text = re.sub(_LOCATION, lambda at: f" at {spellings.get(at[1], at[1])}:", module.text)

    def moved(positions: tuple[Position, ...]) -> tuple[Position, ...]:
        return tuple((*moves[at[:2]], at[2]) for at in positions)

    program = dataclasses.replace(
        program,
        function_names={moves[line]: name for line, name in program.function_names.items()},
        spans={(*moves[at[:2]], at[2]): end for at, end in program.spans.items()},
        sites=tuple(
            dataclasses.replace(site, inner=moved(site.inner), position=moved(site.position))
            for site in program.sites
        ),
    )
    return dataclasses.replace(module, text=text, program=program)


def _moves(starts: list[Line], codes: Sequence[CodeType]) -> dict[Line, Line]:
    """Leaves out a line that two functions shared, if they have parted."""
    moves: dict[Line, Line] = {}
    parted = set()
    for (file, first), code in zip(starts, codes, strict=True):
        last = max(end or 0 for _, end, _, _ in code.co_positions())
        for offset in range(last - code.co_firstlineno + 1):
            old, new = (file, first + offset), (code.co_filename, code.co_firstlineno + offset)
            if moves.setdefault(old, new) != new:
                parted.add(old)
    return {old: new for old, new in moves.items() if old not in parted}


def _spell(line: Line) -> str:
    return f"{quote(line[0])}:{line[1]}"

"""The way in to the compiler. It is imported at its first use, which a warm start never makes."""

from collections.abc import Sequence
from typing import Any

from adjoin import _nested  # noqa: F401
from adjoin._compiler.entry import compile_program
from adjoin._compiler.frame import GaveUp
from adjoin._compiler.liveness import liveness_of
from adjoin._compiler.module import Basis, Ending, Lessons, Module
from adjoin._compiler.scopes import forget_scopes
from adjoin._runtime import failures


def lower(
    inputs: Sequence[Any],
    names: Sequence[str],
    keywords: Sequence[str],
    ending: Ending,
    strided: bool,
    lessons: Lessons,
) -> tuple[Module, Basis]:
    try:
        return compile_program(inputs, names, keywords, ending, strided, lessons)
    except GaveUp as cause:
        if (where := cause.location) is None:
            raise failures.refusal(cause.message, None, "") from None
        position = where.file, where.node.lineno, where.node.col_offset + 1
        raise failures.refusal(cause.message, position, where.function) from None


def forget_syntax() -> None:
    liveness_of.cache_clear()
    forget_scopes()

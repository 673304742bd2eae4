"""Turns a failure of compiled code into a Python exception whose traceback has the user's lines."""

import linecache
import sys
from collections.abc import Callable, Sequence
from types import FrameType, TracebackType
from typing import Final

import _adjoin
from adjoin._compiler.frame import GaveUp
from adjoin._compiler.module import CORE_ERRORS, Manifest, Raise
from adjoin._errors import ActivityError, AdjoinError, ShadowError, UnsupportedError

GENERATED: Final = "<adjoin>"  # names the IR's text in errors

_PROGRAM_FAILED: Final = 7
_BY_STATUS: Final[dict[int, type[Exception]]] = {
    -1: RuntimeError,  # the native part's own, for the misuse of a lock
    3: ActivityError,
    4: ShadowError,
    6: UnsupportedError,
    8: MemoryError,
    9: RecursionError,
}

# How Adjoin starts to refuse a foreign call. The rest of what it says is for those who write IR.
_NO_RULE: Final = 'cannot differentiate the call to the C function "'
_RULE_TO_WRITE: Final = """
It is given data that has a derivative. Use adjoin.stop_gradient if that should count as a constant,
or make the call in a function with a rule (adjoin.custom_vjp is for reverse mode alone):
    @adjoin.custom_jvp
    def with_rule(*args):
        return {name}(*args)

    @with_rule.defjvp
    def rule(primals, tangents):
        return with_rule(*primals), ...  # the sum of each tangent times its partial derivative"""

Position = tuple[str, int, int]  # file, line and column


def translate(
    failure: _adjoin.Failure,
    program: Manifest,
    follow_recipe: Callable[[Raise], BaseException] | None = None,
) -> BaseException:
    status, code, message, positions = failure.args
    positions = [each for each in positions if each[0] != GENERATED]
    if status != _PROGRAM_FAILED and message.startswith(_NO_RULE):
        name = message.split('"')[1].partition("#")[0]
        message = f'{_NO_RULE}{name}"{_RULE_TO_WRITE.format(name=name)}'
    how = Raise(_BY_STATUS.get(status, AdjoinError))
    if status == _PROGRAM_FAILED:
        known = (each for each in program.raises if each.code == code)
        how = next(known, Raise(CORE_ERRORS.get(code, AdjoinError)))

    if how.recipe is not None and follow_recipe is not None:
        error = follow_recipe(how)
    elif issubclass(how.cls, AdjoinError) and positions:
        name = program.function_names.get(positions[0][:2], "")
        error = how.cls(_point_at(message, positions[0], name, program.spans.get(positions[0])))
    else:
        error = how.cls(message)
    return error.with_traceback(_traceback(positions, program))


def gave_up(cause: GaveUp) -> UnsupportedError:
    if (where := cause.location) is None:
        return UnsupportedError(cause.message)
    position = where.file, where.node.lineno, where.node.col_offset + 1
    return UnsupportedError(_point_at(cause.message, position, where.function, 0))


def _point_at(message: str, position: Position, function: str, end: int | None) -> str:
    """Puts the line between the message's first line and the rest.

    `end` is where the carets stop: 0 for the end of the line, and None for a single one.
    """
    file, number, column = position
    headline, _, advice = message.partition("\n")
    lines = [headline, f'  File "{file}", line {number}' + f", in {function}" * bool(function)]
    if source := linecache.getline(file, number).rstrip().encode():
        start = max(column - 1, 0)  # Columns count bytes.
        before = source[:start].decode(errors="ignore").lstrip()
        marked = "" if end is None else source[start : end or None].decode(errors="ignore")
        lines.append(f"    {source.decode().lstrip()}")
        lines.append(f"    {' ' * len(before)}{'^' * max(len(marked), 1)}")
    return "\n".join([*lines, advice]).rstrip()


def _traceback(positions: Sequence[Position], program: Manifest) -> TracebackType | None:
    """The positions go from the failure outward."""
    traceback = None
    for file, line, _ in positions:
        frame = _frame(file, line, program.function_names.get((file, line), "<compiled>"))
        traceback = TracebackType(traceback, frame, -1, line)
    return traceback


def _frame(file: str, line: int, function: str) -> FrameType:
    code = compile("frame()", file, "eval")
    code = code.replace(co_name=function, co_qualname=function, co_firstlineno=max(line, 1))
    frame: FrameType = eval(code, {"frame": sys._getframe})
    return frame

"""Turns a failure of compiled code into a Python exception whose traceback has the user's lines."""

import dis
import functools
import itertools
import sys
import unicodedata
from collections.abc import Callable, Sequence
from types import CodeType, FrameType, FunctionType, TracebackType
from typing import Final

import _adjoin
from adjoin._compiler.module import CORE_ERRORS, Manifest, Position, Raise
from adjoin._compiler.texts import line_of
from adjoin._errors import ActivityError, AdjoinError, ShadowError, TapeError, UnsupportedError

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

_ACTIVE_HOST_CALL: Final = 'cannot differentiate the host call "'
_NOT_INACTIVE: Final = (
    "It cannot run in the interpreter, since it is given, or may read, data that has a derivative. "
    "Use adjoin.stop_gradient if that should count as a constant, or give it a rule with "
    "adjoin.custom_vjp or adjoin.custom_jvp."
)
_MOST_CALLERS: Final = 12


def translate(
    failure: _adjoin.Failure,
    program: Manifest,
    follow_recipe: Callable[[Raise], BaseException] | None = None,
    cause: BaseException | None = None,
) -> BaseException:
    """`cause` is why the interpreter stopped the call, if it did."""
    status, code, message, positions = failure.args
    positions = [each for each in positions if each[0] != GENERATED]
    if status != _PROGRAM_FAILED and message.startswith(_NO_RULE):
        name = message.split('"')[1].partition("#")[0]
        message = f'{_NO_RULE}{name}"{_RULE_TO_WRITE.format(name=name)}'
    if status != _PROGRAM_FAILED and message.startswith(_ACTIVE_HOST_CALL):
        site = program.sites[int(message.split('"')[1])]
        message, positions = f"{site.refusal}\n{_NOT_INACTIVE}", [*site.inner, *positions]
    how = Raise(_BY_STATUS.get(status, AdjoinError))
    if how.cls is MemoryError and "tape_budget" in message:
        how = Raise(TapeError)
    if status == _PROGRAM_FAILED:
        known = (each for each in program.raises if each.code == code)
        how = next(known, Raise(CORE_ERRORS.get(code, AdjoinError)))

    if type(cause) is UnsupportedError and "\n  File " not in str(cause):
        how, message, cause = Raise(UnsupportedError), str(cause), None

    inner = None
    if cause is not None:
        error, inner = cause, _beyond_adjoin(cause.__traceback__)
    elif how.recipe is not None and follow_recipe is not None:
        error = follow_recipe(how)
    elif issubclass(how.cls, AdjoinError) and positions:
        name = program.function_names.get(positions[0][:2], "")
        end, callers = program.spans.get(positions[0]), _callers(positions[1:], program)
        error = how.cls(_point_at(message, positions[0], name, end, callers))
    else:
        error = how.cls(message)
    return error.with_traceback(_traceback(positions, program, inner))


def refusal(message: str, position: Position | None, function: str) -> UnsupportedError:
    """It marks the rest of the line."""
    return UnsupportedError(_point_at(message, position, function, 0) if position else message)


def at_definition(error: UnsupportedError, functions: Sequence[FunctionType]) -> BaseException:
    """For an error at the edge of a call, which belongs to no line of its body."""
    if not functions:
        return error
    code = functions[0].__code__
    line = line_of(code.co_filename, code.co_name, code.co_firstlineno)
    position = code.co_filename, code.co_firstlineno, 1 + len(line) - len(line.lstrip())
    return at_use(refusal(str(error), position, code.co_name), functions, "")


def at_use(error: BaseException, functions: Sequence[FunctionType], name: str) -> BaseException:
    """Gives it a traceback to where a variable is read, or else to the first function's `def`."""
    codes = [each.__code__ for each in functions]
    uses = (
        (code, each.positions.lineno)
        for code in codes
        for each in dis.get_instructions(code)
        if each.opname.startswith("LOAD") and each.argval == name and each.positions
    )
    for code, line in itertools.chain(uses, ((each, each.co_firstlineno) for each in codes)):
        frame = _frame(code.co_filename, line or 1, code.co_name)
        return error.with_traceback(TracebackType(None, frame, -1, line or 1))
    return error


def _callers(positions: Sequence[Position], program: Manifest) -> list[str]:
    """The calls that led there, outermost first. The entry's own is at the function's `def`."""
    lines = []
    for file, number, _ in reversed(positions[:-1][:_MOST_CALLERS]):
        name = program.function_names.get((file, number), "<compiled>")
        lines.append(f'  File "{file}", line {number}, in {name}')
        if source := line_of(file, name, number).strip():
            lines.append(f"    {source}")
    return lines


def _point_at(
    message: str, position: Position, function: str, end: int | None, callers: Sequence[str] = ()
) -> str:
    """Puts the callers and the line between the message's first line and the rest.

    `end` is where the carets stop: 0 for the end of the line, and None for a single one.
    """
    file, number, column = position
    headline, _, advice = message.partition("\n")
    where = f'  File "{file}", line {number}' + f", in {function}" * bool(function)
    lines = [headline, *callers, where]
    if source := line_of(file, function, number).rstrip().encode():
        start = max(column - 1, 0)  # Columns count bytes.
        before = source[:start].decode(errors="ignore").lstrip()
        marked = "" if end is None else source[start : end or None].decode(errors="ignore")
        lines.append(f"    {source.decode().lstrip().expandtabs(1)}")
        lines.append(f"    {' ' * _width(before)}{'^' * max(_width(marked), 1)}")
    return "\n".join([*lines, advice]).rstrip()


def _width(text: str) -> int:
    """In a terminal's columns."""
    spacing = [each for each in text if not unicodedata.combining(each)]
    return sum(1 + (unicodedata.east_asian_width(each) in "WF") for each in spacing)


def _beyond_adjoin(traceback: TracebackType | None) -> TracebackType | None:
    """The frames inside a call that the interpreter made."""
    while traceback and traceback.tb_frame.f_code.co_names != ("call",):
        traceback = traceback.tb_next
    return traceback and traceback.tb_next


def _traceback(
    positions: Sequence[Position], program: Manifest, traceback: TracebackType | None
) -> TracebackType | None:
    """The positions go from the failure, or from the frames of `traceback`, outward."""
    for file, line, _ in positions:
        frame = _frame(file, line, program.function_names.get((file, line), "<compiled>"))
        traceback = TracebackType(traceback, frame, -1, line)
    return traceback


@functools.lru_cache(maxsize=256)
def code_at(file: str, line: int, function: str) -> CodeType:
    """That of the expression `call()`, as if it stood there."""
    code = compile("call()", file, "eval")
    return code.replace(co_name=function, co_qualname=function, co_firstlineno=max(line, 1))


def _frame(file: str, line: int, function: str) -> FrameType:
    frame: FrameType = eval(code_at(file, line, function), {"call": sys._getframe})
    return frame

"""Compiles `try`.

An error is a code that names its class, so `except` is a test of the code. The `finally` clause is
compiled once for each way out of the body, since it may assign variables and leave by its own way.
"""

import ast
import contextlib
import functools
from collections.abc import Callable
from dataclasses import replace
from typing import NoReturn

from adjoin._compiler import names
from adjoin._compiler.code import Diverged, Lines
from adjoin._compiler.control import NO_VALUE, Block, Merge, branch, join_types, write
from adjoin._compiler.conversions import convert
from adjoin._compiler.exceptions import is_exception_class
from adjoin._compiler.expressions import evaluate
from adjoin._compiler.frame import Frame, Target
from adjoin._compiler.kinds import Caught
from adjoin._compiler.liveness import liveness_of
from adjoin._compiler.module import CORE_ERRORS
from adjoin._compiler.tuples import is_tuple
from adjoin._compiler.types import BOOL, Static
from adjoin._compiler.values import Value, number, zero
from adjoin._errors import UnsupportedError


def try_statement(f: Frame, node: ast.Try) -> None:
    f.program.changed |= f.program.assumes_no_try and not f.program.has_try
    f.program.has_try = True
    if not node.finalbody:
        _try_except(f, node)
    elif node.handlers:
        _try_finally(f, node, lambda: _try_except(f, node))
    else:
        _try_finally(f, node, lambda: f.run(node.body))


def _guard(
    f: Frame, node: ast.Try, body: Callable[[], None], handle: Callable[[Caught], NoReturn]
) -> None:
    """Writes an IR `try`, and goes on from the end of its body."""
    live, before = liveness_of(f.scope).within[node], f.variables.copy()
    declarations, finished = f.code.hole(), Merge(f)
    caught = Caught(f.code.fresh("^"), f.code.fresh(), f.code.fresh())
    assignments: list[tuple[str, Value, Lines]] = []
    f.line(f"try {caught.label} {{")
    f.watchers.append(assignments)
    finished.arm(body)
    f.watchers.pop()
    f.line(f"}} catch({caught.code}, {caught.value}) {{")

    # The handler sees each variable as it was at whichever point the body failed.
    f.variables = before.copy()
    for name in sorted({name for name, _, _ in assignments}):
        first = f.variables.pop(name, NO_VALUE)
        if name in live:
            writes = [(value, hole) for written, value, hole in assignments if written == name]
            type_ = join_types(f, [first.type, *(value.type for value, _ in writes)])
            with f.code.into(declarations):
                variable = f.emit(type_, f"var {convert(f, first, type_)}")
            for value, hole in writes:
                write(f, hole, variable, value)
            f.variables[name] = f.emit(type_, f"read {variable}") if type_.size else zero(type_)
    with contextlib.suppress(Diverged):
        handle(caught)
    f.line("}")
    finished.close()


def _try_except(f: Frame, node: ast.Try) -> None:
    done = Block(f, liveness_of(f.scope).within[node])

    def handle(caught: Caught) -> NoReturn:
        for handler in node.handlers:
            named = _classes(f, evaluate(f, handler.type)) if handler.type else [BaseException]
            caught = replace(caught, classes=tuple(named))
            run = functools.partial(_run_handler, f, handler, caught, done)
            branch(f, _matches(f, caught), run, lambda: None)
        f.code.exit(f"rethrow {caught.label}")

    def whole() -> None:
        _guard(f, node, lambda: f.run(node.body), handle)
        f.run(node.orelse)

    done.around(whole)


def _run_handler(f: Frame, handler: ast.ExceptHandler, caught: Caught, done: Target) -> None:
    outer, f.handling = f.handling, caught
    try:
        if handler.name:
            names.store(f, handler.name, f.struct(caught, []))
        f.run(handler.body)
    finally:
        f.handling = outer
    if handler.name:
        names.forget(f, handler.name)
    done.jump()


def _classes(f: Frame, value: Value) -> list[type]:
    if is_tuple(value):
        return [cls for part in f.parts(value) for cls in _classes(f, part)]
    if not isinstance(value.type, Static) or not is_exception_class(value.type.value):
        f.refuse("this `except` clause", "Name a class of exceptions, or a tuple of them.")
    return [value.type.value]


def _matches(f: Frame, caught: Caught) -> Value:
    program, classes, code = f.program, caught.classes, caught.code
    program.catches = True
    program.catches_arithmetic |= any(
        issubclass(error, classes) for error in (ZeroDivisionError, OverflowError)
    )
    errors = [*CORE_ERRORS.items(), *((how.code, how.cls) for how in program.raises.values())]
    tests = [
        f.emit(BOOL, f"eq {code}, {candidate}")
        for candidate, cls in errors
        if issubclass(cls, classes) and cls is not UnsupportedError
    ]
    if not tests:
        return number(False)
    return functools.reduce(lambda a, b: f.emit(BOOL, f"or {a}, {b}"), tests)


def _try_finally(f: Frame, node: ast.Try, body: Callable[[], None]) -> None:
    live = liveness_of(f.scope).within[node]
    done = Block(f, live)
    outer = {way: getattr(f, way) for way in ("returns", "breaks", "continues")}
    inner: dict[str, Target] = {}

    def guarded() -> None:
        vars(f).update(inner)
        try:
            body()
        finally:
            vars(f).update(outer)

    def clean_up_and_rethrow(caught: Caught) -> NoReturn:
        f.run(node.finalbody)
        f.code.exit(f"rethrow {caught.label}")

    def intercepting(ways: list[str]) -> NoReturn:
        if not ways:
            _guard(f, node, guarded, clean_up_and_rethrow)
            f.run(node.finalbody)
            done.jump()
        block = inner[ways[0]] = Block(f, live)
        value = block.around(lambda: intercepting(ways[1:]))
        f.run(node.finalbody)
        onward: Target = outer[ways[0]]
        onward.jump(value)

    done.around(lambda: intercepting([way for way, target in outer.items() if target]))

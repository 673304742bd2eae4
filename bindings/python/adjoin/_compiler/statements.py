"""Compiles statements."""

import ast
import importlib
from collections.abc import Sequence

from adjoin._compiler import exceptions, handlers, locks, loops, names
from adjoin._compiler.assignments import assign, update
from adjoin._compiler.control import NOTHING, branch, cases
from adjoin._compiler.expressions import condition, evaluate, evaluate_all
from adjoin._compiler.frame import Frame
from adjoin._compiler.liveness import liveness_of
from adjoin._compiler.places import Imported
from adjoin._compiler.syntax import Produce
from adjoin._compiler.values import Value, static


def run(f: Frame, body: Sequence[ast.stmt]) -> None:
    for node in body:
        with f.visiting(node):
            _statement(f, node)


def run_to_return(f: Frame, body: Sequence[ast.stmt]) -> Value | None:
    """Gives the value of a `return` that is in no region, so that all that is known of it stays."""
    for node in body:
        with f.visiting(node):
            if isinstance(node, ast.Return):
                return evaluate(f, node.value) if node.value else NOTHING
            if not isinstance(node, ast.If):
                _statement(f, node)
            elif (test := condition(f, node.test)).known is None:
                _if(f, node, test)
            elif result := run_to_return(f, node.body if test.known else node.orelse):
                return result
    return None


def _if(f: Frame, node: ast.If, test: Value) -> None:
    live = liveness_of(f.scope).after[node]
    branch(f, test, lambda: run(f, node.body), lambda: run(f, node.orelse), live)


def _statement(f: Frame, node: ast.stmt) -> None:
    match node:
        case ast.Assign():
            is_unpacked = [type(each) for each in node.targets] in ([ast.Tuple], [ast.List])
            value = (evaluate_all if is_unpacked else evaluate)(f, node.value)
            for target in node.targets:
                assign(f, target, value)
        case ast.AugAssign():
            update(f, node)
        case ast.Expr(ast.Constant()) | ast.Pass() | ast.Global() | ast.Nonlocal():
            pass
        case ast.Expr():
            f.discarded = node.value
            evaluate(f, node.value)
        case ast.If():
            _if(f, node, condition(f, node.test))
        case ast.For():
            loops.for_loop(f, node)
        case ast.While():
            loops.while_loop(f, node)
        case ast.Return():
            f.returns.jump(evaluate(f, node.value) if node.value else NOTHING)
        case ast.Break() if f.breaks:
            f.breaks.jump()
        case ast.Continue() if f.continues:
            f.continues.jump()
        case Produce():
            value = evaluate(f, node.value)
            f.producers[-1](value)
        case _:
            _rarer_statement(f, node)


def _rarer_statement(f: Frame, node: ast.stmt) -> None:
    match node:
        case ast.Try():
            handlers.try_statement(f, node)
        case ast.With():
            locks.with_statement(f, node)
        case ast.Raise():
            _raise(f, node)
        case ast.Assert():
            if __debug__:
                branch(f, condition(f, node.test), lambda: None, lambda: _fail_assertion(f, node))
        case ast.Delete() if all(isinstance(target, ast.Name) for target in node.targets):
            for target in node.targets:
                assert isinstance(target, ast.Name)
                names.load(f, target.id)
                names.forget(f, target.id)
        case ast.Import() | ast.ImportFrom(level=0):
            _import(f, node)
        case ast.Match():
            f.refuse("a `match` that binds names or takes its subject apart", "Use `if`.")
        case _:
            keyword = {ast.ClassDef: "class", ast.Delete: "del", ast.TryStar: "except*"}
            name = keyword.get(type(node), type(node).__name__.lower())
            f.refuse(f"this `{name}` statement", "Move it out of the function, or do without it.")


def _part_of_error(f: Frame, node: ast.expr) -> Value:
    outer, f.is_raising = f.is_raising, True
    try:
        return evaluate(f, node)
    finally:
        f.is_raising = outer


def _raise(f: Frame, node: ast.Raise) -> None:
    if node.exc is not None:
        cases(f, _part_of_error(f, node.exc), lambda error: exceptions.throw(f, error))
    elif f.handling is not None:
        exceptions.throw(f, f.struct(f.handling, []))
    else:
        f.refuse("a bare `raise` outside a handler", "Name the exception to raise.")


def _fail_assertion(f: Frame, node: ast.Assert) -> None:
    message = [_part_of_error(f, node.msg)] if node.msg else []
    exceptions.throw(f, exceptions.new_exception(f, AssertionError, message, {}))


def _import(f: Frame, node: ast.Import | ast.ImportFrom) -> None:
    for alias in node.names:
        path = node.module or "" if isinstance(node, ast.ImportFrom) else alias.name
        try:
            importlib.import_module(path)
        except ImportError as error:
            f.program.caveat = f"the failed import of {path}"
            f.fail(type(error), str(error))
        module = f.program.observe(Imported(path))
        if isinstance(node, ast.ImportFrom):
            names.store(
                f, alias.asname or alias.name, names.module_attribute(f, module, alias.name)
            )
        elif alias.asname:
            names.store(f, alias.asname, static(module))
        else:
            package = path.partition(".")[0]
            names.store(f, package, static(f.program.observe(Imported(package))))

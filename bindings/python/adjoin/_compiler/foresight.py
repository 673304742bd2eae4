"""Finds a refusal in the part of a function that has not been compiled yet.

Nothing is compiled beyond a call in the interpreter until that has given its first answer. But a
function can be left to the interpreter as a whole only before it has had any effect.
"""

import ast
from collections.abc import Iterator, Sequence

from adjoin._compiler import locks
from adjoin._compiler.code import Refused
from adjoin._compiler.expressions import evaluate
from adjoin._compiler.frame import Frame
from adjoin._compiler.scopes import walk
from adjoin._compiler.syntax import Comprehension, Define


def certain_refusal(f: Frame) -> Refused | None:
    """One that every path through the frame's function reaches, whatever the types turn out."""
    mark = f.code.mark()
    try:
        for node in _always_reached(f.scope.node.body):
            _refuse_by_syntax(f, node)
    except Refused as refused:
        return refused
    finally:
        f.code.retract(mark)
    return None


def _always_reached(body: Sequence[ast.stmt]) -> Iterator[ast.AST]:
    for statement in body:
        yield from _unconditional(statement)
        if any(isinstance(each, ast.Return | ast.Raise) for each in walk([statement])):
            return


def _unconditional(node: ast.AST) -> Iterator[ast.AST]:
    yield node
    children: list[ast.AST] = []
    match node:
        case ast.If() | ast.While() | ast.IfExp() | ast.Assert():
            children = [node.test]
        case ast.For():
            children = [node.iter]
        case ast.BoolOp():
            children = [node.values[0]]
        case ast.Compare():  # `x in {1, 2}` compiles.
            children = [node.left]
        case ast.Try() | ast.With() | ast.Match() | Comprehension() | Define():
            pass
        case _:
            children = list(ast.iter_child_nodes(node))
    for child in children:
        yield from _unconditional(child)


def _refuse_by_syntax(f: Frame, node: ast.AST) -> None:
    match node:
        case ast.Set() | Comprehension(form=ast.SetComp) | ast.Constant(bytes()):
            evaluate(f, node)
        case ast.ClassDef() | ast.Match():
            f.run([node])
        case ast.With(items=[ast.withitem(ast.Call(func=callee)), *_]):
            name = getattr(callee, "attr", None) or getattr(callee, "id", "")
            if name != "errstate" and "lock" not in name.lower():
                with f.visiting(node):
                    locks.refuse_with(f, f"what `{name}` gives")

"""Finds the variables that the body of a prange only updates by one associative operation.

It goes by syntax, so that the answer does not depend on types or on what was inlined.
"""

import ast
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Final

from adjoin._compiler.scopes import Scope, walk
from adjoin._compiler.syntax import Define, Produce

_OPERATIONS: Final[dict[type[ast.AST], str]] = {
    ast.Add: "add",
    ast.Sub: "add",
    ast.Mult: "mul",
    ast.Div: "mul",
    ast.BitAnd: "and",
    ast.BitOr: "or",
    ast.BitXor: "xor",
    ast.And: "all",
    ast.Or: "any",
}

# The operations that an update applies to the variable, and the nodes that name it in doing so.
_Chain = tuple[frozenset[str], list[ast.AST]]


@dataclass(frozen=True)
class Reduction:
    operation: str
    strays: frozenset[ast.AST]  # reads of the running value, which are refused if they are reached


def find_reduction(
    scope: Scope, loop: ast.For, name: str, resolve: Callable[[ast.expr], str | None]
) -> Reduction | None:
    """`resolve` gives the operation of a function, if it is one such as `max`."""
    nodes = list(walk([loop.target, *loop.body]))
    if any(isinstance(node, Define) and name in scope.children[node].free for node in nodes):
        return None
    operations: set[str] = set()
    others = {node for node in nodes if _is_name(node, name)}
    for applied, used in _Matcher(name, resolve).updates(nodes):
        operations |= applied
        others.difference_update(used)
    only_read = all(isinstance(getattr(node, "ctx", None), ast.Load) for node in others)
    if len(operations) != 1 or not only_read:
        return None
    return Reduction(operations.pop(), frozenset(others))


def _is_name(node: ast.AST, name: str) -> bool:
    return isinstance(node, ast.Name) and node.id == name


def _pairs(target: ast.expr, value: ast.expr) -> Iterable[tuple[ast.expr, ast.expr]]:
    if not isinstance(target, ast.Tuple) or not isinstance(value, ast.Tuple):
        return [(target, value)]
    spreads = any(isinstance(each, ast.Starred) for each in (*target.elts, *value.elts))
    return [] if spreads else zip(target.elts, value.elts, strict=False)


@dataclass(frozen=True)
class _Matcher:
    name: str
    resolve: Callable[[ast.expr], str | None]

    def updates(self, nodes: list[ast.AST]) -> Iterator[_Chain]:
        for node in nodes:
            match node:
                case ast.AugAssign(target, op) if self._is_it(target) and type(op) in _OPERATIONS:
                    yield frozenset({_OPERATIONS[type(op)]}), [target]
                case Produce() if self._is_it(node.accumulator):
                    yield frozenset({"add"}), [node.accumulator]
                case ast.Assign([targets], values):
                    for one, value in _pairs(targets, values):
                        if self._is_it(one) and (chain := self._chain(value)):
                            yield chain[0], [one, *chain[1]]
                case ast.If(test, [ast.Assign([one], value)], []) if self._is_it(one):
                    if chain := self._selection(test, value, when=True):
                        yield chain[0], [one, *chain[1]]

    def _is_it(self, node: ast.AST) -> bool:
        return _is_name(node, self.name)

    def _chain(self, node: ast.expr) -> _Chain | None:
        match node:
            case ast.BinOp(left, op, right):
                operands = [left] if isinstance(op, ast.Sub | ast.Div) else [left, right]
                return self._through(operands, lambda: _OPERATIONS.get(type(op)))
            case ast.BoolOp(logic, values):
                return self._through(values, lambda: _OPERATIONS[type(logic)])
            case ast.Call(function, [_, _, *_] as arguments, []):
                return self._through(arguments, lambda: self.resolve(function))
            case ast.IfExp(test, body, orelse):
                for kept, other, when in ((orelse, body, True), (body, orelse, False)):
                    if self._is_it(kept) and (chain := self._selection(test, other, when)):
                        return chain[0], [kept, *chain[1]]
                a, b = self._chain(body), self._chain(orelse)
                return (a[0] | b[0], a[1] + b[1]) if a and b else None
        return (frozenset(), [node]) if self._is_it(node) else None

    def _through(
        self, operands: list[ast.expr], operation: Callable[[], str | None]
    ) -> _Chain | None:
        chain = next(filter(None, map(self._chain, operands)), None)
        return (chain[0] | {found}, chain[1]) if chain and (found := operation()) else None

    def _selection(self, test: ast.expr, value: ast.expr, when: bool) -> _Chain | None:
        """The variable becomes `value` if `test`, which must compare the two, gives `when`."""
        match test:
            case ast.Compare(left, [ast.Lt() | ast.LtE() | ast.Gt() | ast.GtE() as op], [right]):
                low, high = (left, right) if isinstance(op, ast.Lt | ast.LtE) else (right, left)
                for running, other, rises in ((low, high, when), (high, low, not when)):
                    if self._is_it(running) and ast.dump(other) == ast.dump(value):
                        return frozenset({"max" if rises else "min"}), [running]
        return None

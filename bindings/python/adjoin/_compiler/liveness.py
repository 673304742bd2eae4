"""Which variables may still be read, so that only those are carried past a branch or round a loop.

A dead variable may be unbound or of any type, and carrying it would make needless unions. The
analysis is one backward walk: a loop's head needs only what its body reads before assigning.
"""

import ast
import functools
from collections.abc import Iterable
from dataclasses import dataclass, replace

from adjoin._compiler.scopes import Scope, bound_names, walk
from adjoin._compiler.syntax import Comprehension, Define, Produce

Names = frozenset[str]


@dataclass(frozen=True)
class _Exits:
    """What is live where control goes when it does not reach the next statement."""

    on_break: Names = frozenset()
    on_continue: Names = frozenset()
    on_error: Names = frozenset()


class Liveness:
    def __init__(self, scope: Scope) -> None:
        self._scope = scope
        self._exposed: dict[ast.stmt, Names] = {}
        self.after: dict[ast.stmt, Names] = {}
        self.within: dict[ast.stmt, Names] = {}  # at a loop's head, or anywhere in a `try`
        self._block(scope.node.body, frozenset(), _Exits())

    def _block(self, body: list[ast.stmt], live: Names, exits: _Exits) -> Names:
        for statement in reversed(body):
            live = self._statement(statement, live | exits.on_error, exits)
        return live | exits.on_error

    def _statement(self, node: ast.stmt, live: Names, exits: _Exits) -> Names:
        self.after[node] = live
        match node:
            case ast.If():
                live = self._block(node.body, live, exits) | self._block(node.orelse, live, exits)
                return self._reading([node.test], live, exits)
            case ast.For() | ast.While():
                return self._loop(node, live, exits)
            case ast.Try():
                return self._try(node, live, exits)
            case ast.With():
                return self._reading(node.items, self._block(node.body, live, exits), exits)
            case ast.Break():
                return exits.on_break
            case ast.Continue():
                return exits.on_continue
            case ast.Return() | ast.Raise():
                live = frozenset()
            case ast.Assign():
                live -= _assigned(node.targets)
        return self._reading([node], live, exits)

    def _loop(self, node: ast.For | ast.While, live: Names, exits: _Exits) -> Names:
        self.after[node] = live
        if node not in self._exposed:
            self._exposed[node] = self._iteration(node, frozenset(), _Exits())
        head = self._block(node.orelse, live, exits) | live | self._exposed[node]
        self.within[node] = head
        self._iteration(node, head, replace(exits, on_break=live, on_continue=head))
        return self._reading([node.iter], head, exits) if isinstance(node, ast.For) else head

    def _iteration(self, node: ast.For | ast.While, head: Names, exits: _Exits) -> Names:
        live = self._block(node.body, head, exits)
        if isinstance(node, ast.While):
            return self._reading([node.test], live | head, exits)
        return self._reading([node.target], live - _assigned([node.target]), exits)

    def _try(self, node: ast.Try, live: Names, exits: _Exits) -> Names:
        onward = live | exits.on_break | exits.on_continue
        final = self._block(node.finalbody, onward, exits)
        within = onward | final
        inner = replace(exits, on_error=within)
        for handler in node.handlers:
            within |= self._block(handler.body, within, inner)
            within = self._reading([handler.type] if handler.type else [], within, inner)
        self.within[node] = within
        otherwise = self._block(node.orelse, within, inner)
        return self._block(node.body, otherwise, replace(exits, on_error=within))

    def _reading(self, nodes: Iterable[ast.AST], live: Names, exits: _Exits) -> Names:
        """`live`, and what `nodes` read. It also analyses the loops of comprehensions in them."""
        read: set[str] = set()
        comprehensions = []
        for node in walk(nodes):
            if isinstance(node, ast.Name) and not isinstance(node.ctx, ast.Store):
                read.add(node.id)
            elif isinstance(node, ast.AugAssign):
                read |= bound_names([node.target])
            elif isinstance(node, Produce):
                read.add(node.accumulator.id)
            elif isinstance(node, Define):
                read |= self._scope.children[node].free
            elif isinstance(node, Comprehension):
                comprehensions.append(node)
        live |= read.difference(*(each.variables for each in comprehensions))
        # Innermost first, so that an enclosing comprehension has the last word on those within it.
        for each in reversed(comprehensions):
            self._loop(each.loop, live | {each.accumulator}, exits)
        return live


def _assigned(targets: list[ast.expr]) -> set[str]:
    """The names that an assignment to `targets` is sure to bind."""
    names = set()
    for target in targets:
        if isinstance(target, ast.Name):
            names.add(target.id)
        elif isinstance(target, ast.Tuple | ast.List):
            names |= _assigned(target.elts)
    return names


liveness_of = functools.cache(Liveness)

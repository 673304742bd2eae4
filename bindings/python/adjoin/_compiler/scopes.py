"""What each name in a function refers to, and how closures capture it."""

from __future__ import annotations

import ast
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from types import CodeType
from typing import Any, Final

from adjoin._compiler.source import find_definition
from adjoin._compiler.syntax import Define, simplify

_LOOPS: Final = ast.For, ast.While


@dataclass(frozen=True)
class Parameters:
    positional: tuple[str, ...]
    positional_only: int
    keyword_only: tuple[str, ...]
    rest: str | None = None  # *args
    keywords: str | None = None  # **kwargs

    @property
    def names(self) -> tuple[str, ...]:
        return (*self.positional, *self.keyword_only, *filter(None, (self.rest, self.keywords)))


def walk(nodes: Iterable[ast.AST]) -> Iterator[ast.AST]:
    """Every node, but not those in the bodies of nested functions."""
    pending = list(nodes)
    while pending:
        node = pending.pop()
        yield node
        pending += node.defaults if isinstance(node, Define) else ast.iter_child_nodes(node)


def bound_names(nodes: Iterable[ast.AST]) -> set[str]:
    names = set()
    for node in walk(nodes):
        if isinstance(node, ast.Name) and not isinstance(node.ctx, ast.Load):
            names.add(node.id)
        elif isinstance(node, ast.alias):
            names.add(node.asname or node.name.partition(".")[0])
        elif isinstance(node, ast.ExceptHandler | ast.ClassDef) and node.name:
            names.add(node.name)
    return names


def _count_reads(nodes: Iterable[ast.AST]) -> Counter[str]:
    """How often each name is used, other than to ask for an array's shape or dtype."""
    counts = Counter[str]()
    for node in nodes:
        match node:
            case ast.Name(name, ast.Load()):
                counts[name] += 1
            case ast.Attribute(ast.Name(name), "shape" | "size" | "ndim" | "dtype"):
                counts[name] -= 1
            case ast.Call(ast.Name("len"), [ast.Name(name)]):
                counts[name] -= 1
    return counts


def _repeats_around(
    name: str, nodes: Iterable[ast.AST], outer: tuple[ast.AST, ...]
) -> Iterator[tuple[ast.AST, ...]]:
    """For each mention of a name, the loops around it. In one, so are the branches to a store."""
    for node in nodes:
        if isinstance(node, ast.Name) and node.id == name:
            is_store = isinstance(node.ctx, ast.Store)
            yield tuple(each for each in outer if is_store or isinstance(each, _LOOPS))
        for child in node.defaults if isinstance(node, Define) else ast.iter_child_nodes(node):
            repeats = isinstance(node, _LOOPS) and child is not getattr(node, "iter", None)
            is_optional = bool(outer) and isinstance(node, ast.If | ast.Try | ast.NamedExpr)
            yield from _repeats_around(
                name, [child], (*outer, node) if repeats or is_optional else outer
            )


class Scope:
    def __init__(self, node: Define, file: str) -> None:
        self.node, self.file, self.name = node, file, node.name
        given = node.parameters
        self.parameters = Parameters(
            tuple(each.arg for each in given.posonlyargs + given.args),
            len(given.posonlyargs),
            tuple(each.arg for each in given.kwonlyargs),
            given.vararg.arg if given.vararg else None,
            given.kwarg.arg if given.kwarg else None,
        )
        nodes = list(walk(node.body))
        self.suspends = node.is_async or any(
            isinstance(each, ast.Yield | ast.YieldFrom) for each in nodes
        )
        self.children = {each: Scope(each, file) for each in nodes if isinstance(each, Define)}
        self.globals = {n for each in nodes if isinstance(each, ast.Global) for n in each.names}
        nonlocals = {n for each in nodes if isinstance(each, ast.Nonlocal) for n in each.names}
        self.locals = {*bound_names(node.body), *self.parameters.names} - self.globals - nonlocals

        children = self.children.values()
        used = {each.id for each in nodes if isinstance(each, ast.Name)}
        self.reads = _count_reads(nodes)
        self.free: set[str] = used.union(*(child.free for child in children))
        self.free -= self.locals | self.globals
        rebound: set[str] = set().union(*(child.rebinds for child in children))
        self.rebinds: set[str] = nonlocals | (rebound - self.locals)
        # Locals that can change once a closure holds them. The others are captured by value.
        self.cells = self.locals & (rebound | self._bound_after_capture())

    def is_used_once(self, name: str) -> bool:
        """Whether a local is assigned in one place, and then read at most once for each time."""
        if name not in self.locals or any(name in each.free for each in self.children.values()):
            return False
        paths = list(_repeats_around(name, self.node.body, ()))
        paths += [()] * (name in self.parameters.names)
        return len(paths) == 2 and paths[0] == paths[1] and self.reads[name] == 1

    def _bound_after_capture(self) -> set[str]:
        captured: set[str] = set()
        found: set[str] = set()
        for statement in self.node.body if self.children else ():
            for node in walk([statement]):
                if isinstance(node, Define):
                    captured |= self.children[node].free
            found |= captured & bound_names([statement])
        return found


# By the code's id, since equal code objects may come from different files.
_scopes: dict[int, tuple[Scope, CodeType]] = {}


def forget_scopes() -> None:
    _scopes.clear()


def scope_of(code: CodeType, namespace: dict[str, Any]) -> Scope | None:
    """None if the function's source cannot be found."""
    if id(code) not in _scopes:
        if (found := find_definition(code, namespace)) is None:
            return None
        _scopes[id(code)] = Scope(simplify(*found), code.co_filename), code
    return _scopes[id(code)][0]

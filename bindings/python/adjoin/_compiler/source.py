"""Finds the syntax tree of a function.

A file may have been edited since it was imported, so text is trusted only if it compiles to the
function's own code object.
"""

import __future__

import ast
import functools
import sys
import warnings
from types import CodeType
from typing import Any

from adjoin._compiler import texts

Definition = ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda
_Index = dict[tuple[str, int], list[tuple[Definition, str]]]  # by name and first line


def find_definition(code: CodeType, namespace: dict[str, Any]) -> tuple[Definition, str] | None:
    """The function's node, and the name of the class around it, or "" if there is none."""
    flags = code.co_flags & __future__.annotations.compiler_flag
    for text in texts.candidates(code, namespace):
        source = _source(text, code.co_filename, flags, "@pytest_ar" in namespace)
        if source.defines(code):
            if code.co_filename.startswith("<"):
                texts.unfiled.update({(code.co_filename, name): text for name in source.names()})
            return source.definition_of(code)
    return None


def _key(code: CodeType) -> tuple[str, int]:
    return code.co_name, code.co_firstlineno


class _Source:
    def __init__(self, text: str, file: str, flags: int, under_pytest: bool) -> None:
        self._file, self._flags = file, flags
        self._codes: dict[tuple[str, int], list[CodeType]] = {}
        self._tree = self._parse(text)
        self._compile(self._rewrite_asserts(text) if under_pytest else self._tree)
        self._compiled_apart = False

    def defines(self, code: CodeType) -> bool:
        if code not in self._codes.get(_key(code), ()) and not self._compiled_apart:
            # A notebook compiles each statement alone, which can give other instructions.
            self._compiled_apart = True
            for statement in self._tree.body:
                self._compile(ast.Module([statement], []))
        return code in self._codes.get(_key(code), ())

    def names(self) -> list[str]:
        return [name for name, _ in self._codes]

    def definition_of(self, code: CodeType) -> tuple[Definition, str] | None:
        index = self._all_definitions if code.co_name == "<lambda>" else self._named_definitions
        candidates = index.get(_key(code), [])
        if len(candidates) > 1:
            # Of several lambdas on a line, it is the innermost that holds all its instructions.
            candidates = [each for each in candidates if encloses(_body(each[0]), code)]
        return max(candidates, key=lambda each: each[0].col_offset, default=None)

    def _parse(self, text: str) -> ast.Module:
        try:
            with warnings.catch_warnings(action="ignore"):
                return ast.parse(text, self._file)
        except (SyntaxError, ValueError):
            return ast.Module([], [])

    def _rewrite_asserts(self, text: str) -> ast.Module:
        tree = self._parse(text)
        if (pytest := sys.modules.get("_pytest.assertion.rewrite")) is not None:
            pytest.rewrite_asserts(tree, text.encode(), self._file)
        return tree

    def _compile(self, tree: ast.Module) -> None:
        try:
            with warnings.catch_warnings(action="ignore"):
                pending = [compile(tree, self._file, "exec", self._flags, dont_inherit=True)]
        except SyntaxError:
            return
        while pending:
            code = pending.pop()
            self._codes.setdefault(_key(code), []).append(code)
            pending += [each for each in code.co_consts if isinstance(each, CodeType)]

    @functools.cached_property
    def _named_definitions(self) -> _Index:
        """Found without entering expressions, which are most of a file."""
        return _index(self._tree, skip=ast.expr)

    @functools.cached_property
    def _all_definitions(self) -> _Index:
        return _index(self._tree, skip=ast.expr_context)


def _index(tree: ast.Module, skip: type[ast.AST]) -> _Index:
    found: _Index = {}
    pending: list[tuple[ast.AST, str]] = [(tree, "")]
    while pending:
        node, owner = pending.pop()
        if isinstance(node, ast.Lambda):
            found.setdefault(("<lambda>", node.lineno), []).append((node, owner))
        elif isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef):
            line = node.decorator_list[0].lineno if node.decorator_list else node.lineno
            found.setdefault((node.name, line), []).append((node, owner))
        elif isinstance(node, ast.ClassDef):
            owner = node.name
        pending += [(c, owner) for c in ast.iter_child_nodes(node) if not isinstance(c, skip)]
    return found


_source = functools.lru_cache(maxsize=32)(_Source)


def _body(node: Definition) -> ast.expr | ast.stmt:
    return node.body if isinstance(node, ast.Lambda) else node


def encloses(node: ast.expr | ast.stmt, code: CodeType) -> bool:
    """Whether all of the code's instructions come from within the node."""
    start = node.lineno, node.col_offset
    end = node.end_lineno or 0, node.end_col_offset or 0
    spans = [
        ((line or 0, column or 0), (end_line or 0, end_column))
        for line, end_line, column, end_column in code.co_positions()
        if end_column
    ]
    return bool(spans) and all(start <= low and high <= end for low, high in spans)

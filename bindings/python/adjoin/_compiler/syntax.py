"""Rewrites a function's syntax tree into fewer forms, leaving the original as it is.

A lambda gets a `return`, private names are mangled, annotations go, `super()` gets its arguments,
a `match` on values becomes an `if`, and a comprehension becomes a loop of the function around it,
over variables with names of their own.
"""

import ast
import itertools
from typing import Any

from adjoin._compiler.source import Definition


class Comprehension(ast.expr):
    """Runs `loop`, whose Produce statement folds each element into the variable `accumulator`."""

    _fields = ("loop",)
    loop: ast.For
    form: type[ast.expr]  # the class of the original node
    accumulator: str
    variables: frozenset[str]  # the accumulator and the targets


class Produce(ast.stmt):
    _fields = ("value", "accumulator")
    value: ast.expr
    accumulator: ast.Name


class Define(ast.expr):
    """A `def` or a lambda, as an expression whose value is the function."""

    _fields = ("defaults", "body")
    defaults: list[ast.expr]
    body: list[ast.stmt]
    name: str
    parameters: ast.arguments
    default_names: tuple[str, ...]
    is_async: bool


def simplify(definition: Definition, owner: str) -> Define:
    return _Rewriter(owner).define(definition)


def _is_comparison(pattern: ast.pattern) -> bool:
    """Whether it binds no name, and does not look inside its subject."""
    match pattern:
        case ast.MatchOr():
            return all(map(_is_comparison, pattern.patterns))
        case ast.MatchValue() | ast.MatchSingleton() | ast.MatchAs(None, None):
            return True
    return False


class _Rewriter:
    def __init__(self, owner: str) -> None:
        self._prefix = f"_{owner.lstrip('_')}" if owner.strip("_") else ""
        self._renamed: dict[str, str] = {}
        self._serials = itertools.count()
        self._receiver: str | None = None  # the first parameter of the function being copied

    def define(self, node: Definition) -> Define:
        arguments = node.args
        positional = arguments.posonlyargs + arguments.args
        defaults = dict(zip(reversed(positional), reversed(arguments.defaults), strict=False))
        defaults = dict(reversed(defaults.items()))
        keywords = zip(arguments.kwonlyargs, arguments.kw_defaults, strict=True)
        defaults |= {parameter: value for parameter, value in keywords if value}
        made = ast.copy_location(Define(), node)
        made.name = "<lambda>" if isinstance(node, ast.Lambda) else node.name
        made.is_async = isinstance(node, ast.AsyncFunctionDef)
        made.default_names = tuple(self._mangle(parameter.arg) for parameter in defaults)
        made.defaults = self._copy(list(defaults.values()))
        made.parameters = self._copy(arguments)

        outer = self._renamed, self._receiver
        self._receiver = positional[0].arg if positional else None
        own = {each.arg for each in ast.walk(arguments) if isinstance(each, ast.arg)}
        self._renamed = {name: new for name, new in self._renamed.items() if name not in own}
        if isinstance(node, ast.Lambda):
            made.body = [ast.copy_location(ast.Return(self._copy(node.body)), node.body)]
        else:
            made.body = self._copy(node.body)
        self._renamed, self._receiver = outer
        return made

    def _mangle(self, name: str) -> str:
        return self._prefix + name if name.startswith("__") and not name.endswith("__") else name

    def _copy(self, node: Any) -> Any:
        match node:
            case list():
                return [self._copy(each) for each in node]
            case ast.Lambda():
                return self.define(node)
            case ast.FunctionDef() | ast.AsyncFunctionDef():
                made: ast.AST = self._assign_function(node)
            case ast.ListComp() | ast.GeneratorExp() | ast.DictComp() | ast.SetComp():
                made = self._comprehension(node)
            case ast.Match() if all(_is_comparison(each.pattern) for each in node.cases):
                made = self._match(node)
            case ast.AnnAssign(value=None):
                made = ast.Pass()
            case ast.AnnAssign():
                made = ast.Assign([self._copy(node.target)], self._copy(node.value))
            case ast.Call(ast.Name("super"), [], []) if self._receiver:
                implicit = [ast.Name(name, ast.Load()) for name in ("__class__", self._receiver)]
                made = ast.Call(node.func, [ast.copy_location(n, node) for n in implicit], [])
            case ast.Name():
                made = ast.Name(self._renamed.get(node.id) or self._mangle(node.id), node.ctx)
            case ast.Attribute():
                made = ast.Attribute(self._copy(node.value), self._mangle(node.attr), node.ctx)
            case ast.arg():
                made = ast.arg(self._mangle(node.arg))
            case ast.AST():
                made = type(node)(**{name: self._copy(v) for name, v in ast.iter_fields(node)})
            case _:
                return node
        return ast.copy_location(made, node)

    def _assign_function(self, node: ast.FunctionDef | ast.AsyncFunctionDef) -> ast.stmt:
        value: ast.expr = self.define(node)
        for decorator in reversed(node.decorator_list):
            value = ast.copy_location(ast.Call(self._copy(decorator), [value], []), decorator)
        target = ast.copy_location(ast.Name(self._mangle(node.name), ast.Store()), node)
        return ast.Assign([target], value)

    def _match(self, node: ast.Match) -> ast.stmt:
        name = f"match.{next(self._serials)}"

        def test(pattern: ast.pattern) -> ast.expr:
            subject = ast.Name(name, ast.Load())
            match pattern:
                case ast.MatchValue():
                    return ast.Compare(subject, [ast.Eq()], [pattern.value])
                case ast.MatchSingleton():
                    return ast.Compare(subject, [ast.Is()], [ast.Constant(pattern.value)])
                case ast.MatchOr():
                    return ast.BoolOp(ast.Or(), [*map(test, pattern.patterns)])
            return ast.Constant(True)

        chain: list[ast.stmt] = []
        for case in reversed(node.cases):
            holds = ast.BoolOp(ast.And(), [test(case.pattern), case.guard or ast.Constant(True)])
            chain = [ast.copy_location(ast.If(holds, case.body, chain), case.pattern)]
        start = ast.Assign([ast.Name(name, ast.Store())], node.subject)
        whole = ast.copy_location(ast.If(ast.Constant(True), [start, *chain], []), node)
        made: ast.stmt = self._copy(ast.fix_missing_locations(whole))
        return made

    def _comprehension(
        self, node: ast.ListComp | ast.GeneratorExp | ast.DictComp | ast.SetComp
    ) -> Comprehension:
        first = self._copy(node.generators[0].iter)
        serial, outer = next(self._serials), self._renamed
        parts = (part for clause in node.generators for part in ast.walk(clause.target))
        own = {part.id: f"{part.id}.{serial}" for part in parts if isinstance(part, ast.Name)}
        self._renamed = outer | own

        made = Comprehension()
        made.form, made.accumulator = type(node), f".{serial}"
        made.variables = frozenset({made.accumulator, *own.values()})
        produce = Produce()
        produce.accumulator = ast.Name(made.accumulator, ast.Store())
        if isinstance(node, ast.DictComp):
            pair = ast.Tuple(self._copy([node.key, node.value]), ast.Load())
            produce.value = ast.copy_location(pair, node.key)
        else:
            produce.value = self._copy(node.elt)
        inner: ast.stmt = ast.copy_location(produce, node)
        for clause in reversed(node.generators):
            for condition in reversed(clause.ifs):
                inner = ast.copy_location(ast.If(self._copy(condition), [inner], []), condition)
            items = first if clause is node.generators[0] else self._copy(clause.iter)
            inner = made.loop = ast.For(self._copy(clause.target), items, [inner], [])
            ast.copy_location(inner, node)
        self._renamed = outer
        return made

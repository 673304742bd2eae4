"""The state of compiling one function body, and the ways in which that body can fail."""

from __future__ import annotations

import abc
import ast
import contextlib
import re
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Final, NoReturn, Protocol

from adjoin._compiler.code import Code, Lines, Refused, quote
from adjoin._compiler.kinds import Caught
from adjoin._compiler.module import Position, Raise
from adjoin._compiler.places import Place
from adjoin._compiler.program import Instance, Program
from adjoin._compiler.scopes import Scope
from adjoin._compiler.types import Function, Struct, Text, Type
from adjoin._compiler.values import Value, static, zero
from adjoin._errors import UnsupportedError

_HAS_LOCATION: Final = re.compile(r'":\d+:\d+(?: \{)?$')


@dataclass(frozen=True)
class Location:
    file: str
    function: str
    node: ast.expr | ast.stmt


class Target(Protocol):
    """Where `break`, `continue` or `return` goes."""

    def jump(self, value: Value | None = None) -> NoReturn: ...


class Frame(abc.ABC):
    """A function of the user's, or one of the prelude that is being inlined into it.

    Any operation may turn out to be a call or to hold statements. The abstract methods are the
    way back up to those, so that the modules of the compiler need not import each other in a ring.
    """

    scope: Scope
    root: Function | None = None  # through which outside names are found; None in the prelude
    namespace: dict[str, Any]  # in the prelude: that of the function's module
    returns: Target

    def __init__(
        self, program: Program, instance: Instance, code: Code, at: Location | None
    ) -> None:
        self.program, self.instance, self.code = program, instance, code
        self.op: Callable[[str], str] = code.op
        self.line: Callable[[str], None] = code.line
        if program.options.lines:
            self.op = lambda text: code.op(self._located(text))
            self.line = lambda text: code.line(self._located(text))
        self.location = at  # in the user's code, even while the prelude is inlined
        self.node: ast.AST | None = None
        self.discarded: ast.AST | None = None  # the latest expression that was a whole statement
        self.shown: set[ast.AST] = set()  # the expressions whose values only become text
        self.is_raising = False  # within `raise`, or the message of an `assert`
        self.site: Hashable = None  # the calls into the prelude that led here
        self.key: Hashable = instance.name  # the same in every pass
        self.variables: dict[str, Value] = {}
        self.captured: frozenset[str] = frozenset()
        self.cells: dict[str, Value] = {}
        self.breaks: Target | None = None
        self.continues: Target | None = None
        self.handling: Caught | None = None
        # For each enclosing `try`: the assignments that its handlers must see.
        self.watchers: list[list[tuple[str, Value, Lines]]] = []
        self.producers: list[Callable[[Value], object]] = []  # of the enclosing comprehensions
        self.strays: frozenset[ast.AST] = frozenset()  # see reductions.Reduction

    @abc.abstractmethod
    def call(
        self, callee: Value, arguments: Sequence[Value], keywords: dict[str, Value] | None = None
    ) -> Value: ...

    @abc.abstractmethod
    def run(self, body: Sequence[ast.stmt]) -> None: ...

    @abc.abstractmethod
    def interpret(self, what: str, function: Callable[..., object], *arguments: Value) -> Value:
        """Has the interpreter call a library's function. `what` names the operation in errors."""

    def inline(self, function: Callable[..., object], *arguments: Value) -> Value:
        """Calls a function of the prelude."""
        return self.call(static(function), arguments)

    @contextlib.contextmanager
    def visiting(self, node: ast.expr | ast.stmt) -> Iterator[None]:
        outer = self.node, self.location
        self.node = node
        if self.root is not None:
            self.location = Location(self.scope.file, self.scope.name, node)
        try:
            yield
        finally:
            self.node, self.location = outer

    def origin(self) -> Hashable:
        """Tells the containers made here from those made elsewhere."""
        return self.site, self.node

    def bind(self, name: str, value: Value) -> None:
        self.variables[name] = value
        for assignments in self.watchers:
            self.code.note(assignments, (name, value, self.code.hole()))

    def read(self, place: Place) -> Value:
        if place in self.code.rebound:
            return self.code.rebound[place]
        value = self.program.read(place)
        if value.type.size:
            self.instance.places[place] = None
        return value

    def emit(self, type_: Type, text: str) -> Value:
        return Value(type_, self.op(text))

    def string(self, string: str) -> Value:
        return Value(Text.of(frozenset({string})), str(self.program.string_number(string)))

    def struct(self, kind: Hashable, parts: Iterable[Value]) -> Value:
        parts = tuple(parts)
        type_ = Struct.of(kind, (part.type for part in parts))
        if type_.depth > 32:
            self.give_up("tuples nest without limit here", "Use a class or a list instead.")
        operation = f"tuple {', '.join(map(str, parts))}"
        if any(self.code.is_owed(part.text) for part in parts):
            text = self.code.owe(lambda name: self.line(f"{name} = {operation}"))
        else:
            text = self.op(operation) if type_.size else zero(type_).text
        return Value(type_, text, parts=parts)

    def parts(self, struct: Value) -> tuple[Value, ...]:
        assert isinstance(struct.type, Struct)
        return struct.parts or tuple(
            self.emit(member, f"extract #{i} {struct}") if member.size else zero(member)
            for i, member in enumerate(struct.type.members)
        )

    @property
    def at(self) -> str:
        """The suffix of an operation that can fail."""
        if (where := self.location) is None:
            return ""
        self.program.function_names[where.file, where.node.lineno] = where.function
        return f" at {quote(where.file)}:{where.node.lineno}:{where.node.col_offset + 1}"

    def _located(self, text: str) -> str:
        if text.startswith("}") or _HAS_LOCATION.search(text):
            return text
        if text.endswith(" {"):
            return f"{text[:-2]}{self.at} {{" if text.startswith(("for", "while", "if")) else text
        return text + self.at

    def check(
        self, condition: Value | str, error: type[Exception], message: str, *quoted: Value
    ) -> None:
        """Raises `error` at run time unless the condition holds. Each `{}` quotes an int."""
        if str(condition) != "true":
            self._note_span(error)
            code = self.program.register(Raise(error)).code
            text = quote(message if quoted else _unbraced(message))
            self.line(f"check #{code} {text} {', '.join(map(str, (condition, *quoted)))}{self.at}")

    def fail(self, error: type[Exception], message: str) -> NoReturn:
        """Raises `error` at run time, as Python would here."""
        code = self.program.register(Raise(error)).code
        self.code.exit(f"fail #{code} {quote(_unbraced(message))}{self.at}")

    def refuse(self, what: str, advice: str) -> NoReturn:
        """Raises UnsupportedError at run time."""
        self._note_span(UnsupportedError)
        message = f"cannot compile {what}\n{advice}"
        self.line(f"unsupported {quote(message)}{self.at}")
        self.pass_on(Refused(message, ()))

    def pass_on(self, inner: Refused) -> NoReturn:
        """Notes a refusal whose exit has been written, here or in a function called here."""
        refused = Refused(inner.message, inner.positions + self.position)
        if self.location is not None:
            self.code.note(self.instance.refusals, (self.location.node, refused))
        raise refused

    @property
    def position(self) -> tuple[Position, ...]:
        """Empty if there is no location."""
        where = self.location
        return ((where.file, where.node.lineno, where.node.col_offset + 1),) if where else ()

    def give_up(self, why: str, advice: str) -> NoReturn:
        """Stops compiling, where going on might never end."""
        self._note_span(UnsupportedError)
        raise GaveUp(f"cannot compile this function: {why}\n{advice}", self.location)

    def _note_span(self, error: type[Exception]) -> None:
        if error is UnsupportedError and self.location is not None:
            node = self.location.node
            end = node.end_col_offset if node.end_lineno == node.lineno else None
            self.program.spans[self.location.file, node.lineno, node.col_offset + 1] = end or 0


class GaveUp(Exception):
    def __init__(self, message: str, location: Location | None) -> None:
        self.message, self.location = message, location


def _unbraced(message: str) -> str:
    return message.replace("{}", "{ }").replace("{f}", "{ f}")

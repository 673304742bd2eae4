"""Compiles calls, and the functions that they reach.

A function of the user's becomes an IR function for each list of argument types. The places that it
reads, itself or through others, follow its own parameters.
"""

import ast
import functools
import inspect
from collections.abc import Callable, Sequence
from types import MethodType
from typing import Any, Final, NoReturn, cast

from adjoin._compiler import (
    construction,
    custom,
    exceptions,
    extents,
    foreign,
    foresight,
    interpreted,
    names,
    numba_functions,
    objects,
    prelude,
    statements,
    ways_out,
)
from adjoin._compiler.arguments import bind
from adjoin._compiler.code import Code, Diverged, Lines, Refused, identifier, quote
from adjoin._compiler.control import NO_VALUE, NOTHING, Block, all_cases, cases, join_types
from adjoin._compiler.conversions import convert
from adjoin._compiler.frame import Frame, Location
from adjoin._compiler.intrinsics import METHODS, PRELUDE, Intrinsic, known_function
from adjoin._compiler.kinds import (
    ITERATORS,
    BuiltinMethod,
    CFunction,
    Closure,
    Custom,
    Deferred,
    Gradient,
    Partial,
)
from adjoin._compiler.lattice import generalise
from adjoin._compiler.module import may_hold_floats
from adjoin._compiler.places import Default
from adjoin._compiler.program import Instance, is_cell
from adjoin._compiler.scopes import Scope, bound_names, scope_of, walk
from adjoin._compiler.types import NEVER, Array, Foreign, Function, Static, Struct, Type, Union
from adjoin._compiler.values import Value, static, zero
from adjoin._objects import is_plain_class, is_tuple_class

_MOST_NESTED_INSTANCES: Final = 40


class FunctionFrame(Frame):
    def run(self, body: Sequence[ast.stmt]) -> None:
        statements.run(self, body)

    def call(
        self, callee: Value, arguments: Sequence[Value], keywords: dict[str, Value] | None = None
    ) -> Value:
        return cases(self, callee, lambda one: _try_call(self, one, arguments, keywords or {}))

    def interpret(self, what: str, function: Callable[..., object], *arguments: Value) -> Value:
        def refuse() -> NoReturn:
            self.refuse(what, "Only the interpreter can look into that.")

        return _or_interpret(self, refuse, static(function), arguments, {})


def _try_call(
    f: Frame, callee: Value, arguments: Sequence[Value], keywords: dict[str, Value]
) -> Value:
    compiled = functools.partial(_call, f, callee, arguments, keywords)
    type_ = callee.type
    known = known_function(type_.value) if isinstance(type_, Static) else None
    kind = type_.kind if isinstance(type_, Struct) else None
    is_whole = isinstance(type_, Static | Foreign | Function) or isinstance(
        kind, Deferred | Closure
    )
    # What the prelude cannot do is left to the interpreter as the whole of the user's call.
    if not is_whole or f.instance.name == "@entry" or (known and f.root is None):
        return compiled()
    given = [*arguments, *keywords.values()]
    if (
        known
        and known.splits_unions
        and not known.in_prelude
        and any(isinstance(each.type, Union) for each in given)
    ):

        def one_case(*values: Value) -> Value:
            named = dict(zip(keywords, values[len(arguments) :], strict=True))
            return _try_call(f, callee, values[: len(arguments)], named)

        return all_cases(f, given, one_case)
    return _or_interpret(f, compiled, callee, arguments, keywords)


def _or_interpret(
    f: Frame,
    compiled: Callable[[], Value],
    callee: Value,
    arguments: Sequence[Value],
    keywords: dict[str, Value],
) -> Value:
    """The compiled call, unless that is sure to be refused and the interpreter can make it."""
    mark, variables = f.code.mark(), f.variables.copy()
    try:
        return compiled()
    except Refused as error:
        refused = error
    if not interpreted.can_make(f, [callee, *arguments, *keywords.values()]):
        raise refused
    f.code.retract(mark)
    f.variables = variables
    return interpreted.call(f, callee, arguments, keywords, refused)


def _call(f: Frame, callee: Value, arguments: Sequence[Value], keywords: dict[str, Value]) -> Value:
    type_ = callee.type
    if isinstance(type_, Function):
        return _call_function(f, type_, arguments, keywords)
    if isinstance(type_, Static) and callable(type_.value):
        return _call_static(f, type_.value, arguments, keywords)
    if method := objects.special_method(f, callee, "__call__"):
        return f.call(method, arguments, keywords)
    if isinstance(type_, Struct):
        kind, parts = type_.kind, f.parts(callee)
        if kind is MethodType:
            return f.call(parts[0], [parts[1], *arguments], keywords)
        if isinstance(kind, BuiltinMethod):
            known = METHODS[kind.owner, kind.name]
            return _call_intrinsic(f, kind.name, known, [*parts, *arguments], keywords)
        if isinstance(kind, Closure):
            return _call_closure(f, kind, parts, arguments, keywords)
        if isinstance(kind, Custom):
            return custom.call(f, callee, arguments, keywords)
        if isinstance(kind, CFunction):
            return foreign.call(f, kind, arguments, keywords)
        if isinstance(kind, Gradient):
            differentiate = METHODS[Gradient, "__call__"].handler
            return cast(Value, differentiate(f, kind, parts[0], arguments, keywords))
        if isinstance(kind, Deferred) and kind.function is getattr:
            owner = parts[0].type
            name = getattr(owner.value, "__name__", "") if isinstance(owner, Static) else ""
            name = name or owner.name
            _refuse_call(f, f"{name}.{getattr(parts[1].type, 'only', '')}")
        if isinstance(kind, Partial):
            end = len(parts) - len(kind.keywords)
            given = dict(zip(kind.keywords, parts[end:], strict=True))
            return f.call(parts[0], [*parts[1:end], *arguments], given | keywords)
    if isinstance(type_, Foreign):
        _refuse_call(f, f"a {type_.name}")
    return f.fail(TypeError, f"'{type_.name}' object is not callable")


def _refuse_call(f: Frame, name: str) -> NoReturn:
    f.refuse(
        f"the call to {name}",
        "It is library code with no derivative rule. Write it with loops, `math` and NumPy, or "
        "call it before differentiating and pass its result in.",
    )


def _call_static(
    f: Frame, function: Any, arguments: Sequence[Value], keywords: dict[str, Value]
) -> Value:
    module = getattr(function, "__module__", None)
    name = getattr(function, "__qualname__", None) or getattr(function, "__name__", "it")
    name = name if module in (None, "builtins") else f"{module}.{name}"
    if known := known_function(function):
        return _call_intrinsic(f, name, known, arguments, keywords)
    if numba_functions.is_prange(function):
        return numba_functions.call_prange(f, arguments)
    if module == prelude.__name__ or str(module).startswith(PRELUDE):
        return _inline(f, function, arguments, keywords)
    if exceptions.is_exception_class(function):
        return exceptions.new_exception(f, function, arguments, keywords)
    if is_tuple_class(function):
        return construction.new_named_tuple(f, function, arguments, keywords)
    if isinstance(function, type) and is_plain_class(function):
        return construction.new_instance(f, function, arguments, keywords)
    if advice := ways_out.advice_for(name):
        f.refuse(f"the call to {name}", advice)
    return _refuse_call(f, name)


_signatures: dict[Callable[..., Any], inspect.Signature] = {}


def _call_intrinsic(
    f: Frame, name: str, known: Intrinsic, arguments: Sequence[Value], keywords: dict[str, Value]
) -> Value:
    handler = known.handler
    if handler not in _signatures:
        _signatures[handler] = inspect.signature(handler)
    try:
        _signatures[handler].bind(*([] if known.in_prelude else [f]), *arguments, **keywords)
    except TypeError as error:
        f.refuse(f"{name} with these arguments", f"The form that Adjoin knows says: {error}.")
    if known.in_prelude:
        return _inline(f, handler, arguments, keywords)
    if not known.splits_unions:
        return handler(f, *arguments, **keywords) or NOTHING

    def apply(*values: Value) -> Any:
        named = dict(zip(keywords, values[len(arguments) :], strict=True))
        return handler(f, *values[: len(arguments)], **named)

    return all_cases(f, [*arguments, *keywords.values()], apply)


def _inline(
    f: Frame, function: Any, arguments: Sequence[Value], keywords: dict[str, Value]
) -> Value:
    def default(name: str) -> Value:
        value = inspect.signature(function).parameters[name].default
        return NO_VALUE if value is inspect.Parameter.empty else names.constant(f, value)

    scope = _scope(f, function.__code__, function.__globals__)
    inner = FunctionFrame(f.program, f.instance, f.code, f.location)
    inner.scope, inner.root, inner.site = scope, None, f.origin()
    inner.variables = bind(f, scope.name, scope.parameters, arguments, keywords, default)
    inner.namespace = function.__globals__
    inner.key = f.key, f.node, *(value.type for value in inner.variables.values())
    inner.returns = block = Block(inner, frozenset())
    return block.around(lambda: statements.run_to_return(inner, scope.node.body))


def _scope(f: Frame, code: Any, namespace: dict[str, Any]) -> Scope:
    if (scope := scope_of(code, namespace)) is None:
        f.program.caveat = f"the missing source of {code.co_qualname}"
        f.refuse(
            f"{code.co_qualname}, defined at {code.co_filename}:{code.co_firstlineno}",
            "Its source cannot be found, or is no longer what Python compiled. Define it in a "
            "file, a notebook or `python -c`, rather than by `exec` or through a pipe, and import "
            "or run a file again after editing it.",
        )
    return scope


def _call_function(
    f: Frame, function: Function, arguments: Sequence[Value], keywords: dict[str, Value]
) -> Value:
    code = function.code
    if arguments and (
        owner := construction.dataclass_of(code, objects.class_of(arguments[0].type))
    ):
        return construction.initialise_dataclass(f, function, owner, arguments, keywords)
    if len(arguments) == 2 and construction.is_dataclass_comparison(code):
        return construction.compare_dataclasses(f, code, *arguments)

    def default(name: str) -> Value:
        return f.read(Default.of(code, function.slot, name))

    scope = _scope(f, code, function.namespace)
    bound = bind(f, scope.name, scope.parameters, arguments, keywords, default)
    return _call_instance(f, scope, function, bound)


def _call_closure(
    f: Frame,
    closure: Closure,
    parts: Sequence[Value],
    arguments: Sequence[Value],
    keywords: dict[str, Value],
) -> Value:
    scope = closure.scope
    captured = dict(zip(closure.captures, parts, strict=False))
    defaults = dict(zip(closure.defaults, parts[len(captured) :], strict=True))
    bound = bind(
        f, scope.name, scope.parameters, arguments, keywords, lambda n: defaults.get(n, NO_VALUE)
    )
    return _call_instance(f, scope, closure.root, bound | captured)


def _call_instance(f: Frame, scope: Scope, root: Function, given: dict[str, Value]) -> Value:
    if scope.suspends:
        f.refuse(f"the generator or coroutine {scope.name}", "Have it return a list instead.")
    program = f.program
    types = {name: generalise(value.type) for name, value in given.items()}
    key = scope, root, *types.values()
    if key not in program.instances:
        program.instances[key] = Instance(f"@{identifier(scope.name)}.{len(program.instances)}")
    instance = program.instances[key]
    if instance.text is None:
        if program.open_instances[scope] > _MOST_NESTED_INSTANCES:
            f.give_up(
                f"{scope.name} calls itself with ever new types",
                "A tuple's length is part of its type. Pass a list, or an index into the tuple.",
            )
        _compile(FunctionFrame(program, instance, Code(), None), scope, root, types)
    instance.recursive |= not instance.text

    operands = [convert(f, given[name], type_) for name, type_ in types.items() if type_.size]
    operands += map(f.read, list(instance.places))
    f.code.resized += instance.resizes
    call = f"call {instance.name}({', '.join(map(str, operands))}){f.at}"
    is_plain = f.instance.name != "@entry" and not any(map(may_hold_floats, types.values()))
    if is_plain and instance.refused is None and (refused := _refusal_in_loop(instance, scope)):
        f.line(f"{f.code.fresh()} = {call}" if instance.returns.size else call)
        f.line(f"unsupported {quote(refused.message)}{f.at}")
        f.pass_on(refused)
    if instance.returns.size:
        result = f.emit(instance.returns, call)
        is_new = instance.returns_new and not instance.recursive
        return extents.as_new(f, result, extents.shape(f, result)) if is_new else result
    f.line(call)
    if instance.refused is not None:
        f.line("unreachable")
        f.pass_on(instance.refused)
    return f.code.exit("unreachable") if instance.returns is NEVER else zero(instance.returns)


def _refusal_in_loop(instance: Instance, scope: Scope) -> Refused | None:
    """One that only a loop with no iterations would miss."""
    pending = scope.node.body[::-1] if instance.refusals else []
    while pending:
        statement = pending.pop()
        if isinstance(statement, ast.For):
            pending += statement.body[::-1]
            continue
        nodes = set(walk([statement]))
        found = [refused for node, refused in instance.refusals if node in nodes]
        if found and not isinstance(statement, ast.If | ast.While | ast.Try):
            return found[0]
        if any(isinstance(each, ast.Return | ast.Break | ast.Continue) for each in nodes):
            break
    return None


class _Returns:
    def __init__(self, f: Frame) -> None:
        self._f = f
        self._edges: list[tuple[Value, Lines]] = []

    def jump(self, value: Value | None = None) -> NoReturn:
        self._f.code.note(self._edges, (value or NOTHING, self._f.code.hole()))
        raise Diverged

    def close(self, at_least: Type) -> Type:
        f = self._f
        type_ = join_types(f, [at_least, *(value.type for value, _ in self._edges)])
        f.instance.returns_new = isinstance(type_, Array) and all(
            value.type is type_ and extents.is_new(f, value) for value, _ in self._edges
        )
        for value, hole in self._edges:
            with f.code.into(hole):
                f.line(f"return {convert(f, value, type_)}" if type_.size else "return")
        return type_


def _compile(f: Frame, scope: Scope, root: Function, types: dict[str, Type]) -> None:
    program, instance = f.program, f.instance
    f.scope, f.root, f.location = scope, root, Location(scope.file, scope.name, scope.node)
    f.returns = returns = _Returns(f)
    f.captured = frozenset(types.keys() - scope.parameters.names)
    values = {n: Value(t, f"%.{identifier(n)}") if t.size else zero(t) for n, t in types.items()}
    f.cells = {name: value for name, value in values.items() if is_cell(value.type)}
    f.variables = {name: value for name, value in values.items() if name not in f.cells}

    assumed = instance.returns, len(instance.places), len(instance.resizes)
    instance.text, instance.refusals = "", []
    program.open_instances[scope] += 1
    first_site = len(program.sites)
    try:
        for name in scope.parameters.names:
            is_iterator = getattr(types[name], "kind", None) in ITERATORS
            # `pairs = list(pairs)` makes it safe to read again.
            if is_iterator and scope.reads[name] and name not in bound_names(scope.node.body):
                names.require_one_use_of_iterator(f, name, values[name])
        for name in sorted(scope.cells):
            names.new_cell(f, name)
        f.run(scope.node.body)
        returns.jump()
    except Diverged as end:
        instance.refused = end if isinstance(end, Refused) else None
    program.open_instances[scope] -= 1
    instance.returns = returns.close(instance.returns)
    if instance.returns is not NEVER:
        instance.refused = None
    elif not instance.refused and not all(site.outcomes for site in program.sites[first_site:]):
        instance.refused = foresight.certain_refusal(f)
    instance.resizes.update(f.code.resized)
    found = instance.returns, len(instance.places), len(instance.resizes)
    program.changed |= instance.recursive and found != assumed

    parameters = [*values.values(), *map(program.read, instance.places)]
    listed = ", ".join(f"{each}: {each.type.ir}" for each in parameters if each.type.size)
    result = f" -> {instance.returns.ir}" if instance.returns.size else ""
    instance.text = f"func {instance.name}({listed}){result}{f.at} {{\n{f.code.text()}}}\n"

"""Matches a call's arguments with a function's parameters."""

import inspect
from collections.abc import Callable, Sequence
from types import CodeType, MethodType

from adjoin._compiler.frame import Frame
from adjoin._compiler.kinds import Closure, Custom, Gradient, Keywords, Partial
from adjoin._compiler.scopes import Parameters
from adjoin._compiler.types import UNBOUND, Function, Static, Struct, Type
from adjoin._compiler.values import Value


def most_positional(callee: Type) -> int | None:
    """How many positional arguments it takes. None if there is no limit, or that is not known."""
    if isinstance(callee, Function):
        return _most_of_code(callee.code)
    if isinstance(callee, Static) and isinstance(cls := callee.value, type):
        if fields := getattr(cls, "_fields", None):
            return len(fields)
        code = getattr(inspect.getattr_static(cls, "__init__"), "__code__", None)
        return _less(_most_of_code(code), 1) if code else None
    if not isinstance(callee, Struct):
        return None
    kind, members = callee.kind, callee.members
    if isinstance(kind, Closure):
        return None if kind.scope.parameters.rest else len(kind.scope.parameters.positional)
    if isinstance(kind, Partial):
        return _less(most_positional(members[0]), len(members) - 1 - len(kind.keywords))
    if kind is MethodType or isinstance(kind, Custom | Gradient):
        return _less(most_positional(members[0]), kind is MethodType)
    return None


def _most_of_code(code: CodeType) -> int | None:
    return None if code.co_flags & inspect.CO_VARARGS else code.co_argcount


def _less(count: int | None, taken: int) -> int | None:
    return None if count is None else count - taken


def bind(
    f: Frame,
    function: str,
    parameters: Parameters,
    arguments: Sequence[Value],
    keywords: dict[str, Value],
    default: Callable[[str], Value],
) -> dict[str, Value]:
    """The value of each of `parameters.names`. `default` is unbound for one that has none."""
    most = len(parameters.positional)
    bound = dict(zip(parameters.positional, arguments, strict=False))
    if parameters.rest:
        bound[parameters.rest] = f.struct(tuple, arguments[most:])
    elif len(arguments) > most:
        message = f"takes {most} positional argument(s) but {len(arguments)} were given"
        f.fail(TypeError, f"{function}() {message}")

    by_name = (*parameters.positional[parameters.positional_only :], *parameters.keyword_only)
    others = {name: value for name, value in keywords.items() if name not in by_name}
    for name in sorted(keywords.keys() - others.keys()):
        if name in bound:
            f.fail(TypeError, f"{function}() got multiple values for argument '{name}'")
        bound[name] = keywords[name]
    if parameters.keywords:
        bound[parameters.keywords] = f.struct(Keywords(tuple(others)), others.values())
    elif others:
        f.fail(TypeError, f"{function}() got an unexpected keyword argument '{min(others)}'")

    for name in parameters.names:
        if name not in bound:
            bound[name] = default(name)
            if bound[name].type is UNBOUND:
                f.fail(TypeError, f"{function}() missing a required argument: '{name}'")
    return {name: bound[name] for name in parameters.names}

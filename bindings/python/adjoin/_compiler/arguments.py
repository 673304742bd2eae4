"""Matches a call's arguments with a function's parameters."""

from collections.abc import Callable, Sequence

from adjoin._compiler.frame import Frame
from adjoin._compiler.kinds import Keywords
from adjoin._compiler.scopes import Parameters
from adjoin._compiler.types import UNBOUND
from adjoin._compiler.values import Value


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

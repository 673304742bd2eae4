"""What Deferred structs stand for. A stored module names these, so they import no compiler."""

from collections.abc import Callable, Iterable
from types import CellType, CodeType, FunctionType

from adjoin._objects import MISSING


def concatenate(*pieces: str) -> str:
    return "".join(pieces)


def format_field(value: object, conversion: str, specification: str) -> str:
    converters: dict[str, Callable[[object], str]] = {"r": repr, "s": str, "a": ascii}
    return format(converters[conversion](value) if conversion else value, specification)


def join_printed(separator: str | None, *groups: Iterable[object]) -> str:
    pieces = (str(each) for group in groups for each in group)
    return (" " if separator is None else separator).join(pieces)


def code_at_path(code: CodeType, path: str) -> CodeType:
    """The path has an index into the constants for each level of nesting."""
    for index in path.split():
        code = code.co_consts[int(index)]
    return code


def make_function(root: FunctionType, path: str, /, **held: object) -> FunctionType:
    """One defined inside `root`. It holds variables by name, and defaults by "=" and a name."""
    code = code_at_path(root.__code__, path)
    cells = dict(zip(root.__code__.co_freevars, root.__closure__ or (), strict=True))
    cells |= {name: CellType() if v is MISSING else CellType(v) for name, v in held.items()}
    defaults = {name[1:]: value for name, value in held.items() if name.startswith("=")}
    positional = [defaults.pop(n) for n in code.co_varnames[: code.co_argcount] if n in defaults]
    closure = tuple(cells[name] for name in code.co_freevars)
    made = FunctionType(code, root.__globals__, None, tuple(positional), closure)
    made.__kwdefaults__ = defaults
    return made

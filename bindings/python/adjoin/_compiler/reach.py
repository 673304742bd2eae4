"""What a call in the interpreter can reach, of all that compiled code holds."""

import dis
import sys
from collections.abc import Iterator, Sequence
from types import BuiltinMethodType, CodeType, FunctionType, MethodType, ModuleType
from typing import Any, Final

import numpy as np

from adjoin._compiler import names
from adjoin._compiler.conversions import flatten
from adjoin._compiler.deferred import code_at_path, make_function
from adjoin._compiler.frame import Frame
from adjoin._compiler.kinds import Closure, Deferred, Partial, Sparse
from adjoin._compiler.places import Assigned, Cell, Global
from adjoin._compiler.program import is_cell
from adjoin._compiler.source import encloses
from adjoin._compiler.types import UNBOUND, Foreign, Function, Record, Static, Struct, Type
from adjoin._compiler.values import Value, zero
from adjoin._objects import is_library, module_of, nested_codes

# They look at the frame that calls them, which compiled code does not have.
_INTROSPECTIVE: Final = breakpoint, dir, eval, exec, globals, id, locals, super, vars, sys._getframe
# They look at where an array lies in memory, and would be given a copy.
_ADDRESSING: Final = (
    np.lib.stride_tricks.as_strided,
    np.lib.array_utils.byte_bounds,
    np.may_share_memory,
    np.shares_memory,
)
_NEVER_INTERPRETED: Final = frozenset(map(id, (*_INTROSPECTIVE, *_ADDRESSING)))
_PLAIN_KINDS: Final = (range, slice, MethodType)
_LOADS_OF_ATTRIBUTES: Final = ("LOAD_ATTR", "LOAD_METHOD")
_RUNNING: Final = ("__call__", "__next__")


def parts_of(type_: Type) -> Iterator[Type]:
    for one in type_.alternatives:
        yield one
        for member in one.members if isinstance(one, Struct) else ():
            yield from parts_of(member)


def can_leave(type_: Type) -> bool:
    """Whether a Python object can be made of it, if one can of its members."""
    if isinstance(type_, Struct):
        return (
            type_.is_tuple
            or type_.kind in _PLAIN_KINDS
            or isinstance(type_.kind, Deferred | Partial | Sparse)
        )
    if not isinstance(type_, Static):
        return not is_cell(type_)
    is_ours = module_of(type_.value).partition(".")[0] == "adjoin" and type_ is not UNBOUND
    return not is_ours and id(type_.value) not in _NEVER_INTERPRETED


def as_recipe(f: Frame, value: Value) -> Value:
    """For a function defined during the call, how to make it. Anything else is left as it is."""
    kind = value.type.kind if isinstance(value.type, Struct) else None
    if not isinstance(kind, Closure):
        return value
    paths = [path for path, code in nested_codes(kind.root.code) if _is_code_of(code, kind)]
    if not paths or kind.scope.rebinds:
        return value
    captures = [name.partition(".")[0] for name in kind.captures]  # See syntax.Comprehension.
    recipe = Deferred(make_function, FunctionType, (*captures, *(f"={n}" for n in kind.defaults)))
    held = [as_recipe(f, _as_it_is_now(f, each)) for each in f.parts(value)]
    return f.struct(recipe, [zero(kind.root), f.string(paths[0]), *held])


def _as_it_is_now(f: Frame, captured: Value) -> Value:
    """A variable that may change later. If it holds a function, that may hold it in turn."""
    if not is_cell(captured.type):
        return captured
    value = names.contents(f, captured)
    return captured if any(map(is_cell, parts_of(value.type))) else value


def _is_code_of(code: CodeType, closure: Closure) -> bool:
    node = closure.scope.node
    if code.co_name != node.name or code is closure.root.code:
        return False
    if node.name == "<lambda>":
        return code.co_firstlineno == node.lineno and encloses(node.body[0], code)
    return code.co_firstlineno == node.lineno


def _bodies(parts: Sequence[Type]) -> Iterator[tuple[Function, CodeType]]:
    """The code of each function among them, with the function that its outside names are of."""
    roots: list[Type] = []
    for part in parts:
        if isinstance(part, Struct) and getattr(part.kind, "function", None) is make_function:
            root, path = part.members[:2]
            assert isinstance(root, Function)
            roots.append(root)
            yield root, code_at_path(root.code, getattr(path, "only", ""))
        elif part in roots:
            roots.remove(part)
        elif isinstance(part, Function):
            yield part, part.code


def outside_values(f: Frame, given: Sequence[Type]) -> list[Value] | None:
    """What the given functions may read by name, which must be inactive too.

    None if they assign a variable, or read one that compiled code assigns.
    """
    found: dict[Global | Cell, list[Value]] = {}
    pending, seen = list(_bodies(given)), set()
    while pending:
        root, code = pending.pop()
        if (root, id(code)) in seen:
            continue
        seen.add((root, id(code)))
        uses = [
            (i.opname, i.argval)
            for _, each in nested_codes(code)
            for i in dis.get_instructions(each)
        ]
        free = dict(zip(root.code.co_freevars, root.cells, strict=True))
        for opname, name in uses:
            is_outside = "GLOBAL" in opname or ("DEREF" in opname and name in free)
            if is_outside and not opname.startswith("LOAD"):
                return None
        places: list[Global | Cell] = [Cell(n, free[n]) for n in code.co_freevars if n in free]
        places += [Global.of(root.namespace, n) for op, n in uses if op == "LOAD_GLOBAL"]
        attributes = [name for opname, name in uses if opname in _LOADS_OF_ATTRIBUTES]
        for place in places:  # It grows.
            if place in f.program.options.assigned:
                return None
            value = names.read_outside(f, place)
            if place not in found:
                found[place] = flatten(f, value)
                pending += _bodies(list(parts_of(value.type)))
            if namespace := _users_namespace(value.type):
                if any(opname == "STORE_ATTR" and name in namespace for opname, name in uses):
                    return None
                inner = [Global.of(namespace, name) for name in attributes if name in namespace]
                places += [each for each in inner if each not in places]
    return [leaf for leaves in found.values() for leaf in leaves]


def _users_namespace(type_: Type) -> dict[str, Any] | None:
    module = type_.value if isinstance(type_, Static) else None
    is_users = isinstance(module, ModuleType) and not is_library(module.__name__)
    return vars(module) if is_users else None


def hides_code(type_: Type) -> bool:
    """Whether using it may run functions of the user's, with no telling which."""
    if isinstance(type_, Static):
        return isinstance(type_.value, type) and not is_library(module_of(type_.value))
    if isinstance(type_, Record):
        return True
    if not isinstance(type_, Foreign) or type_.cls is BuiltinMethodType:
        return False
    runs = any(name in vars(base) for base in type_.cls.__mro__ for name in _RUNNING)
    return runs or not is_library(module_of(type_.cls))


def all_outside_values(f: Frame) -> list[Value]:
    """Those of the globals and cells, in which compiled code may have left active data."""
    f.program.watches_places = True
    places = [each for each in f.program.places if isinstance(each, Global | Cell | Assigned)]
    return [leaf for place in places for leaf in flatten(f, f.read(place))]

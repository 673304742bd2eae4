"""Reads and assigns variables: locals, closures' cells, globals and builtins."""

import builtins
from types import CellType, ModuleType
from typing import Any, Final, NoReturn

import numpy as np

from adjoin._compiler import fusion
from adjoin._compiler.control import NO_VALUE, cases, unless_unbound
from adjoin._compiler.frame import Frame
from adjoin._compiler.kinds import ITERATORS, Closure, Stale
from adjoin._compiler.places import Assignable, Assigned, Cell, Global
from adjoin._compiler.records import get_field, new_record, set_field
from adjoin._compiler.syntax import Define
from adjoin._compiler.types import Record, Scalar, Static, Struct
from adjoin._compiler.values import Value, literal, number, static
from adjoin._objects import DTYPES, MISSING, dtype_of_numbas, is_library

_CONTENTS = "value"
STALE: Final = Static.of(Stale)


def constant(f: Frame, value: Any) -> Value:
    if type(value) in (bool, int, float):
        return number(value)
    if isinstance(value, np.generic) and value.dtype.str in DTYPES:
        return literal(Scalar.of(value.dtype), value)
    if type(value) is str:
        return f.string(value)
    if type(value) in (bytes, complex):
        f.refuse(f"a {type(value).__name__} constant", "Only real numbers and strings are known.")
    return static(value)


def new_cell(f: Frame, name: str) -> None:
    """Moves a local, with the value that it has if any, to where closures can share it."""
    first = f.variables.pop(name, None)
    record = Record.of(CellType, (f.scope, name))
    f.cells[name] = new_record(f, record, [_CONTENTS] if first else [])
    if first:
        set_field(f, f.cells[name], _CONTENTS, first)


def contents(f: Frame, cell: Value) -> Value:
    return get_field(f, cell, _CONTENTS)


def _outside_place(f: Frame, name: str) -> Global | Cell:
    assert f.root is not None
    free = f.root.code.co_freevars
    if name in free and name not in f.scope.globals:
        return Cell(name, f.root.cells[free.index(name)])
    return Global.of(f.root.namespace, name)


def read_outside(f: Frame, place: Assignable) -> Value:
    """It may be unbound."""
    if place in f.program.options.assigned:
        return get_field(f, f.read(Assigned(place)), _CONTENTS)
    return f.read(place)


def write_outside(f: Frame, place: Assignable, value: Value) -> None:
    set_field(f, f.read(f.program.variable(place)), _CONTENTS, value)


def peek(f: Frame, name: str) -> Value:
    """A local's value, or a captured variable's. It may be unbound or stale."""
    if name in f.cells:
        return get_field(f, f.cells[name], _CONTENTS)
    return f.variables.get(name, NO_VALUE)


def _unless_stale(f: Frame, name: str, value: Value) -> Value:
    def refuse() -> NoReturn:
        f.refuse(
            f"this use of `{name}`, which an iteration of a prange would have to pass on",
            "The iterations run at once. Assign the variable in each of them before it is read, or "
            "make it a reduction: a number that the loop only updates, by + and -, or by *, max or "
            "min. Otherwise use `range`, or keep it in an array and update it inside `with lock:`.",
        )

    if f.node in f.strays:
        refuse()
    if STALE not in value.type.alternatives:
        return value
    return cases(f, value, lambda one: refuse() if one.type is STALE else one)


def load(f: Frame, name: str) -> Value:
    def undefined() -> NoReturn:
        if name in f.scope.locals:
            message = (
                f"cannot access local variable '{name}' where it is not associated with a value"
            )
            f.fail(UnboundLocalError, message)
        f.fail(NameError, f"name '{name}' is not defined")

    def builtin() -> Value:
        value = f.program.pin(Global.of(vars(builtins), name))
        return undefined() if value is MISSING else constant(f, value)

    if name in f.cells or name in f.scope.locals or name in f.captured:
        return unless_unbound(f, _unless_stale(f, name, peek(f, name)), undefined)
    if f.root is None:
        if name in f.namespace:
            return constant(f, f.namespace[name])
        return constant(f, f.program.observe(Global.of(vars(builtins), name)))
    place = _outside_place(f, name)
    value = _in_numpys_terms(read_outside(f, place))
    return unless_unbound(f, value, builtin if isinstance(place, Global) else undefined)


def _in_numpys_terms(value: Value) -> Value:
    """Numba's functions may name a dtype by Numba's own type, such as `numba.float32`."""
    if isinstance(value.type, Static) and (dtype := dtype_of_numbas(value.type.value)):
        return static(dtype)
    return value


def require_one_use_of_iterator(f: Frame, name: str, value: Value) -> None:
    """A compiled iterator has no position, so a second loop would not find it spent."""
    is_iterator = isinstance(value.type, Struct) and value.type.kind in ITERATORS
    if is_iterator and not f.scope.is_used_once(name):
        f.refuse(
            f"keeping this {value.type.name} object, which may be looped over more than once",
            "Loop over it where it is made, or keep `list(...)` of it.",
        )


def store(f: Frame, name: str, value: Value) -> None:
    require_one_use_of_iterator(f, name, value)
    if name in f.cells:
        set_field(f, f.cells[name], _CONTENTS, value)
    elif name in f.scope.locals:
        if f.root is not None and f.scope.reads[name] > 1:
            fusion.evaluate_if_dear(f, value)
        f.bind(name, value)
    else:
        write_outside(f, _outside_place(f, name), value)


def module_attribute(f: Frame, module: ModuleType, name: str) -> Value:
    def missing() -> NoReturn:
        f.fail(AttributeError, f"module '{module.__name__}' has no attribute '{name}'")

    place = Global.of(vars(module), name)
    if not is_library(module.__name__):
        return unless_unbound(f, read_outside(f, place), missing)
    if not hasattr(module, name):  # This also lets a module import a part of itself.
        f.program.observe(place)
        missing()
    value = getattr(module, name)
    look_up = f.program.observe if f.root is None else f.program.pin
    if look_up(place) is not value:
        f.program.caveat = f"{module.__name__}.{name}, which its module computes"
    is_simple = isinstance(value, bool | int | float | str | ModuleType | None) or callable(value)
    return _in_numpys_terms(constant(f, value)) if is_simple else f.read(place)


def make_closure(f: Frame, node: Define, defaults: list[Value]) -> Value:
    assert f.root is not None
    scope = f.scope.children[node]
    captures = tuple(sorted(scope.free & {*f.scope.locals, *f.captured}))
    held = [f.cells.get(name) or f.variables.get(name, NO_VALUE) for name in captures]
    return f.struct(Closure(scope, f.root, captures, node.default_names), [*held, *defaults])


def forget(f: Frame, name: str) -> None:
    if name in f.scope.locals and name not in f.cells:
        f.bind(name, NO_VALUE)
    else:
        f.refuse("`del` of a global or a closure's variable", "Assign None to it instead.")

"""Compiles a whole program: the entry function, and passes over it until nothing changes.

The entry takes the leaves of the function being called, of its arguments and of the outside places,
and returns the leaves of its results. So only numbers, arrays and records cross the ABI.
"""

import contextlib
import gc
import sys
from collections.abc import Iterator, Sequence
from typing import Any, Final

from adjoin._compiler import arrays, atomics, builtin_functions, iterators, numbers  # noqa: F401
from adjoin._compiler.calls import FunctionFrame
from adjoin._compiler.code import Code, Diverged, identifier
from adjoin._compiler.control import cases
from adjoin._compiler.conversions import cast, flatten
from adjoin._compiler.frame import Frame, GaveUp, Location
from adjoin._compiler.module import Basis, Ending, Lessons, Module
from adjoin._compiler.program import Instance, Options, Program, Restart
from adjoin._compiler.scan import Scan
from adjoin._compiler.scopes import scope_of
from adjoin._compiler.tuples import is_tuple
from adjoin._compiler.types import FLOAT, NEVER, Array, Scalar, Struct, Type
from adjoin._compiler.values import Value, zero
from adjoin._errors import ActivityError

_MOST_PASSES: Final = 200
_PYTHON_FRAMES: Final = 50_000  # The compiler recurses through nested code and chains of calls.


def compile_program(
    inputs: Sequence[Any],
    names: Sequence[str],
    keywords: Sequence[str],
    ending: Ending,
    strided: bool,
    lessons: Lessons,
) -> tuple[Module, Basis]:
    """`inputs` is the function and then its arguments, the last of which `keywords` names."""
    options = Options(lines=ending.lines)
    with _deep_recursion(), _no_collections():
        while True:
            try:
                program = Program(Scan(strided), options, lessons)
                return _attempt(program, inputs, names, keywords, ending)
            except Restart as restart:
                options = restart.options


@contextlib.contextmanager
def _deep_recursion() -> Iterator[None]:
    limit = sys.getrecursionlimit()
    sys.setrecursionlimit(limit + _PYTHON_FRAMES)
    try:
        yield
    finally:
        sys.setrecursionlimit(limit)


@contextlib.contextmanager
def _no_collections() -> Iterator[None]:
    """The compiler keeps most of what it makes, so tracing it again and again is all waste."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


def _attempt(
    program: Program,
    inputs: Sequence[Any],
    names: Sequence[str],
    keywords: Sequence[str],
    ending: Ending,
) -> tuple[Module, Basis]:
    types = program.scan.types_of(list(inputs))
    parameters = [Value(t, program.parameter_name(n)) for t, n in zip(types, names, strict=True)]
    program.absorb_scan()
    location = _definition(program.scan)
    for _ in range(_MOST_PASSES):
        program.changed = False
        program.sites.clear()
        for instance in program.instances.values():
            instance.text = None
        f = FunctionFrame(program, Instance("@entry"), Code(), location)
        entry, results = _entry(f, parameters, keywords, ending)
        if program.blurs_an_error and program.catches_arithmetic:
            program.need_exact_numbers()
        if not program.changed:
            texts = [instance.text or "" for instance in program.instances.values()]
            text, layout_names = program.declare_layouts("".join([entry, *texts]))
            basis = Basis(
                [*program.lookups.values()], frozenset(program.scan.facts), program.caveat
            )
            return Module(text, program.manifest(text), layout_names, results), basis
    raise GaveUp(
        "cannot compile this function: its types keep growing\nNest tuples less.", location
    )


def _definition(scan: Scan) -> Location | None:
    """Where the function being called is defined, for errors that have no better place."""
    for function in scan.functions[:1]:
        if scope := scope_of(function.__code__, function.__globals__):
            return Location(scope.file, scope.name, scope.node)
    return None


def _entry(
    f: Frame, parameters: list[Value], keywords: Sequence[str], ending: Ending
) -> tuple[str, tuple[Type, Type]]:
    top = f.code.hole()
    function, *arguments = [each if each.type.size else zero(each.type) for each in parameters]
    count = len(arguments) - len(keywords)
    results: tuple[Type, Type] = NEVER, NEVER
    leaves: list[Value] = []
    with contextlib.suppress(Diverged):
        named = dict(zip(keywords, arguments[count:], strict=True))
        result, aux = finish(f, f.call(function, arguments[:count], named), ending)
        results = result.type, aux.type
        leaves = flatten(f, result) + (flatten(f, aux) if ending.has_aux else [])
        f.line(f"return {', '.join(map(str, leaves))}")
    with f.code.into(top):
        given = [*parameters, *f.program.places.values()]
        listed = [leaf for each in given for leaf in _gather(f, each.type, each.text)]
    returned = f" -> {', '.join(leaf.type.ir for leaf in leaves)}" if leaves else ""
    # A profiler or a debugger shows this name.
    name = identifier(f.location.function) if ending.lines and f.location else "entry"
    return f"func @{name}({', '.join(listed)}){returned}{f.at} {{\n{f.code.text()}}}\n", results


def finish(f: Frame, result: Value, ending: Ending) -> tuple[Value, Value]:
    """The result that a transform needs, and the auxiliary data."""
    aux = zero(NEVER)
    if ending.has_aux:
        result, aux = f.parts(cases(f, result, lambda one: _pair(f, one)))
    return _scalar(f, result) if ending.scalar else result, aux


def _gather(f: Frame, type_: Type, name: str) -> list[str]:
    """Defines `name` from parameters for its leaves, and lists those."""
    if not type_.size:
        return []
    if not isinstance(type_, Struct):
        return [f"{name}: {type_.ir}"]
    members = [(member, f"{name}.{i}") for i, member in enumerate(type_.members)]
    listed = [leaf for member in members for leaf in _gather(f, *member)]
    operands = (part if member.size else zero(member).text for member, part in members)
    f.line(f"{name} = tuple {', '.join(operands)}")
    return listed


def _pair(f: Frame, result: Value) -> Value:
    if not is_tuple(result) or len(f.parts(result)) != 2:
        message = "with has_aux=True the function must return a pair (result, auxiliary data)"
        f.fail(ActivityError, f"{message}, not a {result.type.name}")
    return f.struct(tuple, f.parts(result))


def _scalar(f: Frame, result: Value) -> Value:
    held = [each.element if isinstance(each, Array) else each for each in result.type.alternatives]
    floats = [each for each in held if isinstance(each, Scalar) and each.is_float]
    widest = max(floats, key=lambda each: (each.size, not each.weak), default=FLOAT)

    def as_float(value: Value) -> Value:
        value = arrays.item_if_scalar(f, value)
        if not numbers.is_number(value):
            f.fail(
                ActivityError,
                f"a gradient needs a result that is a scalar, but the function returned a "
                f"{value.type.name}. Sum it, or use vjp or jvp; for a second result, pass "
                "has_aux=True",
            )
        return cast(f, numbers.as_scalar(f, value, float_will_do=True), widest)

    return cases(f, result, as_float)

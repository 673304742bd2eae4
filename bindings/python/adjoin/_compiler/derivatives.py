"""Compiles a derivative that is taken inside a compiled function, to an `autodiff` operation.

The call to be differentiated becomes an IR function of its own. What the callee captures and reads
from outside is constant for that derivative, and ordinary data for any around it.
"""

import contextlib
from collections.abc import Sequence
from typing import NoReturn

from adjoin._compiler import arrays, trees
from adjoin._compiler.calls import FunctionFrame
from adjoin._compiler.code import Code, Diverged
from adjoin._compiler.control import NOTHING, all_cases, cases
from adjoin._compiler.conversions import convert
from adjoin._compiler.entry import finish
from adjoin._compiler.frame import Frame
from adjoin._compiler.intrinsics import method
from adjoin._compiler.kinds import Gradient
from adjoin._compiler.lattice import generalise
from adjoin._compiler.module import Ending
from adjoin._compiler.program import Instance
from adjoin._compiler.tuples import is_tuple
from adjoin._compiler.types import (
    NEVER,
    NONE,
    Array,
    Record,
    Scalar,
    Struct,
    Type,
    Union,
)
from adjoin._compiler.values import Value, literal, zero
from adjoin._errors import ActivityError, ShadowError


def _is_floating(type_: Type) -> bool:
    held = type_.element if isinstance(type_, Array) else type_
    return isinstance(held, Scalar) and held.is_float


def _may_hold_floats(type_: Type) -> bool:
    return any(_is_floating(leaf) or isinstance(leaf, Record) for leaf, _ in type_.leaves)


def _wrap(f: Frame, given: Sequence[Value], keywords: Sequence[str], ending: Ending) -> Instance:
    """`given` is the function and its arguments. The instance returns (result, aux)."""
    program, types = f.program, [each.type for each in given]
    key = f.key, f.node, ending, tuple(keywords), *types
    instance = program.instances.setdefault(key, Instance(f"@derived.{len(program.instances)}"))
    if instance.text is not None:
        return instance
    inner = FunctionFrame(program, instance, Code(), f.location)
    values = [Value(t, f"%argument{i - 1}" if i else "%function") for i, t in enumerate(types)]
    function, *arguments = [each if each.type.size else zero(each.type) for each in values]
    count = len(arguments) - len(keywords)
    instance.returns, results = NEVER, []
    with contextlib.suppress(Diverged):
        named = dict(zip(keywords, arguments[count:], strict=True))
        result, aux = finish(inner, inner.call(function, arguments[:count], named), ending)
        pair = [result, aux if ending.has_aux else NOTHING]
        results = [each for each in pair if each.type.size]
        inner.line(f"return {', '.join(map(str, results))}")
        instance.returns = Struct.of(tuple, (each.type for each in pair))
    instance.resizes.update(inner.code.resized)
    parameters = [*values, *map(program.read, instance.places)]
    listed = ", ".join(f"{each}: {each.type.ir}" for each in parameters if each.type.size)
    returned = f" -> {', '.join(each.type.ir for each in results)}" if results else ""
    instance.text = f"func {instance.name}({listed}){returned}{f.at} {{\n{inner.code.text()}}}\n"
    return instance


def _autodiff(
    f: Frame,
    reverse: bool,
    given: Sequence[Value],
    keywords: dict[str, Value],
    shadows: dict[int, Value],
    has_aux: bool,
) -> tuple[Value, Value, list[Value]]:
    """The result, the aux, and the result's tangent or the gradient for each of `shadows`."""
    given = [*given, *keywords.values()]
    instance = _wrap(f, given, list(keywords), Ending(reverse, has_aux))
    given += map(f.read, list(instance.places))
    f.code.resized += instance.resizes
    passed = [(i, each) for i, each in enumerate(given) if each.type.size]
    if not isinstance(instance.returns, Struct):  # It can only fail.
        f.line(f"call {instance.name}({', '.join(str(each) for _, each in passed)}){f.at}")
        f.code.exit("unreachable")
    result, aux = instance.returns.members
    order = sorted(shadows)
    operands = [each for i, value in passed for each in (value, shadows.get(i)) if each]
    if reverse:
        assert isinstance(result, Scalar)
        operands.append(literal(result, 1))
    types = [result, aux, *(given[i].type for i in order)] if reverse else [result, result, aux]
    made = [Value(t, f.code.fresh()) if t.size else zero(t) for t in types]
    names = ", ".join(each.text for each in made if each.type.size)
    letters = "".join("cd"[i in shadows] for i, _ in passed)
    f.line(
        f"{names}{' = ' * bool(names)}autodiff.{'reverse' if reverse else 'forward'} "
        f'{instance.name} "{letters}:{"d" * bool(result.size)}{"c" * bool(aux.size)}"'
        f"({', '.join(map(str, operands))}){f.at}"
    )
    if not reverse:
        return made[0], made[2], [made[1]]
    return made[0], made[1], [made[2 + order.index(i)] for i in shadows]


def _general(f: Frame, value: Value) -> Value:
    return convert(f, value, generalise(value.type))


def _zeros_together(f: Frame, values: Sequence[Value]) -> list[Value]:
    """Where they share memory, so do their zeros."""
    made = [Value(each.type, f.code.fresh()) for each in values]
    f.line(f"{', '.join(map(str, made))} = make_zero {', '.join(map(str, values))}{f.at}")
    return made


def _zero_apart(f: Frame, value: Value) -> Value:
    if is_tuple(value):
        assert isinstance(value.type, Struct)
        return f.struct(value.type.kind, [_zero_apart(f, part) for part in f.parts(value)])
    return _zeros_together(f, [value])[0] if value.type.size else value


def _writable(value: Value) -> Value:
    type_ = arrays.array_type(value)
    return Value(Array.of(type_.element, type_.rank, type_.unit), value.text)


def _as_derivative(f: Frame, shadow: Value) -> Value:
    """With None for what is not a float, except inside a container, whose type is its primal's."""
    type_ = shadow.type
    if isinstance(type_, Union):
        return cases(f, shadow, lambda one: _as_derivative(f, one))
    if isinstance(type_, Struct) and type_.is_tuple:
        return f.struct(type_.kind, [_as_derivative(f, part) for part in f.parts(shadow)])
    if isinstance(type_, Array) and _is_floating(type_):
        return _writable(shadow)
    return shadow if isinstance(type_, Record) or _is_floating(type_) else NOTHING


def _no_floats(f: Frame, position: int, value: Value) -> NoReturn:
    f.fail(
        ActivityError,
        f"cannot differentiate with respect to argument {position}, which is {value.type.name} and "
        "holds no float32 or float64 that Adjoin can see. Pass floats, or hold it constant.",
    )


@method(Gradient, "__call__")
def call_gradient(
    f: Frame,
    kind: Gradient,
    function: Value,
    arguments: Sequence[Value],
    keywords: dict[str, Value],
) -> Value:
    count = len(arguments)
    wanted = kind.argnums if isinstance(kind.argnums, tuple) else (kind.argnums,)
    if not all(-count <= each < count for each in wanted):
        message = f"argnums is {kind.argnums}, but {count} positional argument(s) were given"
        f.fail(TypeError, message)
    positions = [each % count for each in wanted]
    if len(set(positions)) < len(positions):
        f.fail(ValueError, f"argnums {kind.argnums} names an argument twice")

    def differentiate(*chosen: Value) -> Value:
        replaced = dict(zip(positions, chosen, strict=True))
        given = [_general(f, replaced.get(i, each)) for i, each in enumerate(arguments)]
        for position in positions:
            if not _may_hold_floats(given[position].type):
                _no_floats(f, position, given[position])
        primals = [given[position] for position in positions]
        if kind.apart or not primals:
            zeros = [_zero_apart(f, each) for each in primals]
        else:
            zeros = _zeros_together(f, primals)
        shadows = {position + 1: each for position, each in zip(positions, zeros, strict=True)}
        value, aux, made = _autodiff(f, True, [function, *given], keywords, shadows, kind.has_aux)
        made = [_as_derivative(f, each) for each in made]
        gradient = f.struct(tuple, made) if isinstance(kind.argnums, tuple) else made[0]
        if kind.with_value:
            return f.struct(
                tuple, [f.struct(tuple, [value, aux]) if kind.has_aux else value, gradient]
            )
        return f.struct(tuple, [gradient, aux]) if kind.has_aux else gradient

    return all_cases(f, [arguments[position] for position in positions], differentiate)


def jvp(
    f: Frame, function: Value, arguments: Sequence[Value], tangents: Sequence[Value], has_aux: bool
) -> Value:
    if len(arguments) != len(tangents):
        f.fail(ShadowError, f"jvp got {len(arguments)} argument(s) but {len(tangents)} tangent(s)")
    given, shadows = [_general(f, each) for each in arguments], {}
    for i, (primal, tangent) in enumerate(zip(given, tangents, strict=True)):
        if tangent.type is NONE:
            continue
        if _may_hold_floats(primal.type):
            trees.require_tree(f, primal.type, "an inner jvp along an argument")
            blank = trees.rebuild(f, primal, _zero_float)
            shadows[i + 1] = trees.add(f, blank, tangent, f"tangents[{i}]")
        elif _may_hold_floats(tangent.type) and tangent.known != 0:
            _no_floats(f, i, primal)
    value, aux, (shadow,) = _autodiff(f, False, [function, *given], {}, shadows, has_aux)
    return f.struct(tuple, [value, _as_derivative(f, shadow), aux][: 2 + has_aux])


def _zero_float(f: Frame, number: Value) -> Value:
    return trees.zeroed(f, number) if _is_floating(number.type) else number

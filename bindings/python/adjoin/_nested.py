"""What the transforms mean when compiled code calls them."""

import functools
from collections.abc import Sequence
from typing import NoReturn

from adjoin import _autodiff, _check, _matrices, _transforms
from adjoin._compiler import derivatives, numbers, trees
from adjoin._compiler.control import NOTHING, cases
from adjoin._compiler.conversions import cast
from adjoin._compiler.frame import Frame
from adjoin._compiler.intrinsics import intrinsic
from adjoin._compiler.kinds import Gradient
from adjoin._compiler.tuples import is_tuple
from adjoin._compiler.types import FLOAT, NONE
from adjoin._compiler.values import Value, static

# Only the outermost transform's `strict` and `tape_budget` count, so the handlers ignore theirs.


def _constant(f: Frame, value: Value, name: str) -> int:
    if not isinstance(value.known, int):
        f.refuse(f"a transform whose `{name}` is not a constant", "Write its value in the call.")
    return value.known


def _flag(f: Frame, has_aux: Value | None) -> bool:
    return has_aux is not None and bool(_constant(f, has_aux, "has_aux"))


def _gradient(
    with_value: bool,
    f: Frame,
    function: Value,
    /,
    argnums: Value | None = None,
    *,
    has_aux: Value | None = None,
    strict: Value | None = None,
    tape_budget: Value | None = None,
) -> Value:
    chosen: int | tuple[int, ...] = 0
    if argnums is not None and is_tuple(argnums):
        chosen = tuple(_constant(f, each, "argnums") for each in f.parts(argnums))
    elif argnums is not None:
        chosen = _constant(f, argnums, "argnums")
    return f.struct(Gradient(chosen, _flag(f, has_aux), with_value), [function])


intrinsic(_transforms.grad)(functools.partial(_gradient, False))
intrinsic(_transforms.value_and_grad)(functools.partial(_gradient, True))


@intrinsic(_transforms.jit)
def _jit(
    f: Frame, function: Value, /, *, strict: Value | None = None, tape_budget: Value | None = None
) -> Value:
    return function


def _members(f: Frame, value: Value) -> Sequence[Value]:
    if not is_tuple(value):
        f.refuse("arguments or tangents that are not a tuple", "Write them as `(x,)` or `(x, y)`.")
    return f.parts(value)


@intrinsic(_transforms.jvp)
def _jvp(
    f: Frame,
    function: Value,
    /,
    args: Value,
    tangents: Value,
    *,
    has_aux: Value | None = None,
    strict: Value | None = None,
    tape_budget: Value | None = None,
) -> Value:
    return derivatives.jvp(f, function, _members(f, args), _members(f, tangents), _flag(f, has_aux))


@intrinsic(_matrices.hvp)
def _hvp(
    f: Frame,
    function: Value,
    /,
    args: Value,
    tangents: Value,
    *,
    has_aux: Value | None = None,
    strict: Value | None = None,
    tape_budget: Value | None = None,
) -> Value:
    along, with_aux = _members(f, tangents), _flag(f, has_aux)
    moving = tuple(i for i, each in enumerate(along) if each.type is not NONE)
    gradient = f.struct(Gradient(moving, with_aux, with_value=False), [function])
    _, products, *aux = f.parts(derivatives.jvp(f, gradient, _members(f, args), along, with_aux))
    found = dict(zip(moving, f.parts(products), strict=True))
    result = f.struct(tuple, [found.get(i, NOTHING) for i in range(len(along))])
    return f.struct(tuple, [result, *aux]) if with_aux else result


@intrinsic(_check.weighed, splits_unions=False)
def _weighed(f: Frame, function: Value, *args: Value) -> Value:
    result = f.call(function, args)
    trees.require_tree(f, result.type, "check_grads of a higher order for a result")
    total, phase = f.op("var 0.0"), f.op("var 0.0")

    def weigh(f: Frame, number: Value) -> Value:
        if numbers.scalar(number).is_float:
            angle = f.op(f"add {f.op(f'read {phase}')}, 1.0")
            term = f.op(f"mul {f.op(f'sin {angle}')}, {cast(f, number, FLOAT)}")
            before = f.op(f"read {total}")
            f.line(f"write {total}, {f.op(f'add {before}, {term}')}")
            f.line(f"write {phase}, {angle}")
        return number

    trees.rebuild(f, result, weigh)
    return f.emit(FLOAT, f"read {total}")


@intrinsic(_check.derivative_along, splits_unions=False)
def _along(f: Frame, function: Value, tangents: Value, *args: Value) -> Value:
    return cases(
        f,
        f.call(static(_transforms.jvp), [function, f.struct(tuple, args), tangents]),
        lambda pair: f.parts(pair)[1],
    )


def _refuse(name: str, f: Frame, /, *arguments: Value, **keywords: Value) -> NoReturn:
    f.refuse(
        f"adjoin.{name} inside a compiled function",
        "Use grad, value_and_grad, jvp or hvp here, or call it from plain Python.",
    )


for _outermost in (
    *(_transforms.vjp, _matrices.jacobian, _matrices.hessian),
    *(_autodiff.autodiff, _autodiff.autodiff_thunk),
):
    intrinsic(_outermost)(functools.partial(_refuse, _outermost.__name__))

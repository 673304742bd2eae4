"""Calls the functions of NumPy's prelude, having made constants of what decides their types."""

import functools
import inspect
import itertools
from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated, Any, Final, TypeVar

import numpy as np

from adjoin._compiler import allocation, elementwise, extents, fusion, names, numbers
from adjoin._compiler.control import all_cases, branch, switch
from adjoin._compiler.conversions import cast
from adjoin._compiler.frame import Frame
from adjoin._compiler.intrinsics import intrinsic, method
from adjoin._compiler.tuples import is_tuple
from adjoin._compiler.types import BOOL, INT, NONE, Array, Scalar, Static, Struct, Text
from adjoin._compiler.values import Value, number, static

# An axis is one of the first parameter's that has none of these names.
_NOT_ARRAYS: Final = ("function", "func1d", "axis")

_H = TypeVar("_H", bound=Callable[..., Any])


@dataclass(frozen=True)
class _Constant:
    """How many more axes the argument may name than the first has. None if it is a flag."""

    more_axes: int | None


# A parameter of one of these types is a constant within the function, and an axis counts from 0.
# If it is known only at run time, the function is compiled for each value that it can have.
Flag = Annotated[Any, _Constant(None)]
Axis = Annotated[Any, _Constant(0)]  # or a tuple of them, or None
NewAxis = Annotated[Any, _Constant(1)]
AxisOfItems = Annotated[Any, _Constant(-1)]


def implements(
    *functions: Any,
    methods: str = "",
    of: tuple[type, ...] = (np.ndarray,),
    is_property: bool = False,
    out: bool = False,
    writes: bool = False,
) -> Callable[[_H], _H]:
    """Makes a function of the prelude stand for these, and for the `methods` of some classes.

    With `out` it takes that keyword too. Unless it `writes`, it changes none of its arguments.
    """

    def register(definition: _H) -> _H:
        signature = inspect.signature(definition)
        call: Any = functools.partial(_call, definition, signature, writes)
        kind = inspect.Parameter
        parameters = [kind("frame", kind.POSITIONAL_ONLY), *signature.parameters.values()]
        if out:
            parameters.append(kind("out", kind.KEYWORD_ONLY, default=None))
        call.__signature__, call.__doc__ = inspect.Signature(parameters), definition.__doc__
        call.__module__ = definition.__module__
        intrinsic(*functions, takes_displays=not writes)(call)
        for cls, name in itertools.product(of, methods.split()):
            method(cls, name, is_property=is_property)(call)
        return definition

    return register


def _call(
    definition: Callable[..., Any],
    signature: inspect.Signature,
    writes: bool,
    f: Frame,
    /,
    *arguments: Value,
    out: Value | None = None,
    **keywords: Value,
) -> Value:
    bound = signature.bind(*arguments, **keywords)
    for k, given in enumerate(arguments):
        if _has_varying_rank(given):

            def again(*members: Value, k: int = k) -> Value:
                changed = [*arguments[:k], f.struct(tuple, members), *arguments[k + 1 :]]
                return _call(definition, signature, writes, f, *changed, out=out, **keywords)

            return all_cases(f, f.parts(given), again)
    pending = []
    for name, parameter in signature.parameters.items():
        for kind in getattr(parameter.annotation, "__metadata__", ()):
            if name not in bound.arguments:
                bound.arguments[name] = constant_for(f, parameter.default)
            pending.append((name, bound.arguments[name], kind))

    def proceed(done: int) -> Value:
        if done == len(pending):
            call = functools.partial(f.call, static(definition), bound.args, bound.kwargs)
            return call() if writes else fusion.without_effects(f, call)
        name, value, kind = pending[done]

        def with_constant(constant: Value) -> Value:
            bound.arguments[name] = constant
            return proceed(done + 1)

        if kind.more_axes is None:
            return _each_flag(f, value, with_constant)
        if value.type is NONE:
            return with_constant(value)
        first = next(bound.arguments[n] for n in signature.parameters if n not in _NOT_ARRAYS)
        rank = allocation.contents_of(f, first.type)[1]
        count = len(f.parts(value)) if is_tuple(value) and kind.more_axes > 0 else 1
        return _each_axis(f, value, rank + kind.more_axes * count, with_constant)

    result = proceed(0)
    if out is None or out.type is NONE:
        return result
    all_cases(f, [result], functools.partial(_deliver, f, out))
    return out


def _has_varying_rank(value: Value) -> bool:
    """Whether it is a tuple in which some member's rank is known only at run time."""
    members = value.type.members if isinstance(value.type, Struct) and is_tuple(value) else ()
    return any(len({getattr(t, "rank", 0) for t in each.alternatives}) > 1 for each in members)


def _deliver(f: Frame, out: Value, result: Value) -> None:
    if isinstance(out.type, Array):
        shape = elementwise.shape_of(f, result)
        if len(shape) != out.type.rank:
            f.fail(ValueError, "`out` has the wrong number of dimensions")
        for own, wanted in zip(extents.shape(f, out), shape, strict=True):
            message = "an axis of `out` has size {}, but the result's has {}"
            extents.require_equal(f, own, wanted, ValueError, message)
    elementwise.assign_result(f, out, result)


def _each_flag(f: Frame, flag: Value, proceed: Callable[[Value], Value]) -> Value:
    if not isinstance(flag.type, Scalar):
        return proceed(flag)
    arms = [functools.partial(proceed, number(each)) for each in (True, False)]
    return branch(f, cast(f, flag, BOOL), *arms)  # type: ignore[arg-type]


def _each_axis(f: Frame, axis: Value, rank: int, proceed: Callable[[Value], Value]) -> Value:
    if is_tuple(axis):
        return _each_of_axes(f, [], list(f.parts(axis)), rank, proceed)
    if elementwise.is_sequence(axis) or (isinstance(axis.type, Array) and axis.type.rank):
        f.refuse(f"axes given as a {axis.type.name}", "Use a tuple, whose length is known.")
    axis = numbers.as_integer(f, axis)
    message = f"axis {{}} is out of bounds for array of dimension {rank}"
    if rank <= 0 or (axis.known is not None and not -rank <= axis.known < rank):
        f.fail(
            np.exceptions.AxisError, message.format("given" if axis.known is None else axis.known)
        )
    if axis.known is not None:
        return proceed(number(axis.known % rank))
    chosen = f.emit(INT, f"wrap {axis}, {rank}")
    f.check(f.op(f"lt.unsigned {chosen}, {rank}"), np.exceptions.AxisError, message, axis)
    return switch(f, chosen.text, [(k, functools.partial(proceed, number(k))) for k in range(rank)])


def _each_of_axes(
    f: Frame, done: list[Value], rest: list[Value], rank: int, proceed: Callable[[Value], Value]
) -> Value:
    if len({each.known for each in done}) < len(done):
        f.fail(ValueError, "duplicate value in 'axis'")
    if not rest:
        return proceed(f.struct(tuple, done))
    return _each_axis(
        f, rest[0], rank, lambda k: _each_of_axes(f, [*done, k], rest[1:], rank, proceed)
    )


def constant_for(f: Frame, value: Any) -> Value:
    if type(value) is tuple:
        return f.struct(tuple, [constant_for(f, each) for each in value])
    return names.constant(f, value)


def known_value(f: Frame, value: Value) -> Any:
    type_ = value.type
    if is_tuple(value):
        return tuple(known_value(f, part) for part in f.parts(value))
    if isinstance(type_, Static):
        return type_.value
    known = type_.only if isinstance(type_, Text) else value.known
    if known is None:
        f.refuse(
            f"this call, in which a {type_.name} that decides the result's type is not a constant",
            "Write axes, subscripts and options out in the call itself.",
        )
    return known


def at_compile_time(function: _H) -> _H:
    """The function runs in the compiler, on constants: numbers, strings, dtypes, and tuples."""

    def run(f: Frame, *arguments: Value) -> Value:
        given = [known_value(f, each) for each in arguments]
        try:
            result = function(*given)
        except NotImplementedError as error:
            f.refuse(*error.args)
        except (TypeError, ValueError) as error:
            f.fail(type(error), str(error))
        return constant_for(f, result)

    intrinsic(function)(run)
    return function

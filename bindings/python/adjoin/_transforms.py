"""The functional transforms: grad, value_and_grad, vjp, jvp and jit."""

import dataclasses
import functools
import operator
import threading
from collections.abc import Callable, Sequence
from typing import Any, ParamSpec, TypeVar, cast

import numpy as np

import _adjoin
from adjoin._compiler.kinds import Gradient
from adjoin._compiler.module import Ending
from adjoin._compiler.scan import GRADIENT, PRIMAL_OF_JIT, plain_function
from adjoin._errors import ActivityError, ShadowError
from adjoin._objects import FLOATS, view_of
from adjoin._runtime.cache import parameter_names
from adjoin._runtime.call import Call, Shadows
from adjoin._runtime.journal import Journal, StartAgain, journalled
from adjoin._runtime.plans import DISPOSABLE_SHADOWS, DUPLICATED, checked_budget, flags_for
from adjoin._runtime.structures import Seeder, Zeros, copy_of, is_nonzero, leaves_of
from adjoin._transformed import Transformed

P = ParamSpec("P")
R = TypeVar("R")


def made_by(transform: str, made: R, function: Callable[..., Any], **options: Any) -> R:
    return cast(R, Transformed(transform, cast(Callable[..., Any], made), function, options))


def jit(
    function: Callable[P, R], /, *, strict: bool = False, tape_budget: float | None = None
) -> Callable[P, R]:
    """Compiles `function` to native code, with no derivative.

    `strict` turns off contraction, reassociation and vector math. `tape_budget` is for any
    gradients that the function takes itself.
    """
    check_callable(function)
    ending, flags = Ending(), flags_for(function, strict, tape_budget)

    @functools.wraps(function, updated=())
    def compiled(*args: P.args, **kwargs: P.kwargs) -> R:
        return cast(R, Call(function, args, kwargs, ending).primal(flags)[0])

    setattr(compiled, PRIMAL_OF_JIT, function)
    return made_by(
        "jit", compiled, function, strict=bool(strict), tape_budget=checked_budget(tape_budget)
    )


def value_and_grad(
    function: Callable[..., Any],
    /,
    argnums: int | Sequence[int] = 0,
    *,
    has_aux: bool = False,
    strict: bool = False,
    tape_budget: float | None = None,
) -> Callable[..., tuple[Any, Any]]:
    """Makes a function that returns `(value, gradient)`, where the value must be a scalar.

    A gradient has the structure and dtype of its argument as it was on entry, with None for a leaf
    that is not a float. If `argnums` is a tuple, so is the gradient. With `has_aux`, `function`
    returns `(value, aux)`, and the result is `((value, aux), gradient)`. With `tape_budget`, loops
    are checkpointed as far as is needed to keep the tape within that many bytes.
    """
    check_callable(function)
    several = isinstance(argnums, Sequence)
    numbers = tuple(map(operator.index, argnums if isinstance(argnums, Sequence) else [argnums]))
    ending, flags = (
        Ending(True, bool(has_aux)),
        DISPOSABLE_SHADOWS | flags_for(function, strict, tape_budget),
    )

    @functools.cache
    def select(count: int) -> tuple[list[int], tuple[tuple[int, int], ...]]:
        positions = positions_of(numbers if several else numbers[0], count)
        return positions, tuple((position + 1, DUPLICATED) for position in positions)

    @functools.wraps(function, updated=())
    def differentiated(*args: Any, **kwargs: Any) -> tuple[Any, Any]:
        positions, wanted = select(len(args))
        call = Call(function, args, kwargs, ending)
        shadows = _plain_zeros(args, positions) or zeros_for(call, function, args, positions)
        value, aux = call.reverse(flags, wanted, shadows, seeded=True)
        gradients = tuple(shadows.values())
        return (value, aux) if has_aux else value, gradients if several else gradients[0]

    options = {"argnums": numbers if several else numbers[0], "has_aux": ending.has_aux}
    kind = Gradient(numbers if several else numbers[0], ending.has_aux, with_value=True)
    setattr(differentiated, GRADIENT, (kind, (function,)))
    return made_by(
        "value_and_grad",
        differentiated,
        function,
        **options,
        strict=bool(strict),
        tape_budget=checked_budget(tape_budget),
    )


def positions_of(argnums: int | tuple[int, ...], count: int) -> list[int]:
    numbers = argnums if isinstance(argnums, tuple) else (argnums,)
    if not all(-count <= number < count for number in numbers):
        raise TypeError(f"argnums is {argnums}, but {count} positional argument(s) were given")
    positions = [number % count for number in numbers]
    if len(set(positions)) < len(positions):
        raise ValueError(f"argnums {argnums} names an argument twice")
    return positions


def _plain_zeros(args: Sequence[Any], positions: list[int]) -> Shadows | None:
    """The usual case, made quickly: floats, and arrays of them in memory of their own."""
    shadows, arrays = {}, []
    for position in positions:
        value = args[position]
        if type(value) is np.ndarray and value.dtype in _FLOAT_DTYPES and value.flags.aligned:
            arrays.append(value)
            shadows[position + 1] = _adjoin.zeros_like(value)
        elif type(value) in FLOATS:
            shadows[position + 1] = type(value)(0)
        else:
            return None
    return shadows if len(arrays) < 2 or _adjoin.are_apart(arrays) else None


_FLOAT_DTYPES = (np.dtype(np.float64), np.dtype(np.float32))


def zeros_for(call: Call, function: Any, args: Sequence[Any], positions: list[int]) -> Shadows:
    call.zeros = Zeros(keep=False)
    zeros = call.zeros.of_all([args[position] for position in positions])
    for position in positions:
        if _holds_no_floats(call, position + 1):
            name = parameter_names(function, len(args))[position]
            raise no_floats(function, f"the argument `{name}`", args[position])
    return {position + 1: zero for position, zero in zip(positions, zeros, strict=True)}


def _holds_no_floats(call: Call, index: int) -> bool:
    value = call.inputs[index]
    # A list of integers may be run by code that was compiled for one with floats among them.
    if type(value) is list and value and all(isinstance(each, int | np.integer) for each in value):
        return True
    return not _has_derivative(call, index) and bool(leaves_of(value))


def _has_derivative(call: Call, index: int) -> bool:
    compiled = call.compiled
    return any(compiled.is_differentiable(leaf) for leaf, _ in compiled.inputs[index].leaves)


def grad(
    function: Callable[..., Any],
    /,
    argnums: int | Sequence[int] = 0,
    *,
    has_aux: bool = False,
    strict: bool = False,
    tape_budget: float | None = None,
) -> Callable[..., Any]:
    """As `value_and_grad`, without the value. With `has_aux` the result is `(gradient, aux)`."""
    made = cast(
        Transformed,
        value_and_grad(function, argnums, has_aux=has_aux, strict=strict, tape_budget=tape_budget),
    )
    both = made._general

    @functools.wraps(function, updated=())
    def differentiated(*args: Any, **kwargs: Any) -> Any:
        value, gradient = both(*args, **kwargs)
        return (gradient, value[1]) if has_aux else gradient

    kind = dataclasses.replace(getattr(both, GRADIENT)[0], with_value=False)
    setattr(differentiated, GRADIENT, (kind, (function,)))
    return made_by("grad", differentiated, function, **made._origin[2])


class Pullback:
    """Takes a cotangent with the result's structure, and gives a gradient for each argument."""

    def __init__(self, positions: Sequence[int], flags: int) -> None:
        self._indices = [position + 1 for position in positions]
        self._flags = DISPOSABLE_SHADOWS | flags
        self._lock = threading.Lock()
        self._record_again: Callable[..., Any] | None = None

    def _record(self, start: Callable[[], Call], journal: Journal) -> tuple[Any, Any]:
        """Runs the forward sweep, and gives the result and the aux."""
        call = journal.run(self._sweep, start)
        again = functools.partial(Pullback._record, start=start, journal=journal)
        self._record_again = again if call.allow_second_sweep() else None
        recording = self._recording
        outcome = recording.result, recording.aux
        recording.result = recording.aux = None
        return outcome

    def _sweep(self, start: Callable[[], Call]) -> Call:
        call = start()
        call.zeros = Zeros(keep=False)
        zeros = call.zeros.of_all([call.inputs[index] for index in self._indices])
        self._zeros = dict(zip(self._indices, zeros, strict=True))
        wanted = tuple((index, DUPLICATED) for index in self._indices)
        self._recording = call.augmented(self._flags, wanted, self._zeros, active_result=True)
        return call

    def __call__(self, cotangent: Any, *, retain: bool = False) -> tuple[Any, ...]:
        """It can be called once, unless `retain` is true."""
        with self._lock:
            while True:
                try:
                    return self._pull_back(cotangent, retain)
                except StartAgain:
                    assert self._record_again is not None
                    self._record_again(self)

    def _pull_back(self, cotangent: Any, retain: bool) -> tuple[Any, ...]:
        recording = self._recording
        recording.check_unspent()
        if recording.was_seeded:
            recording.reset()
        recording.was_seeded = True
        seed = Seeder(assign=False).seed(recording.shadow, cotangent, "the cotangent")
        shadows = self._zeros.copy()
        recording.pull_back(seed, shadows, retain)
        if retain:
            return cast(tuple[Any, ...], copy_of(tuple(shadows.values())))
        self._record_again = None
        return tuple(shadows.values())


def linearise(
    start: Callable[[], Call], positions: Sequence[int], flags: int
) -> tuple[Any, Pullback, Any]:
    """The result of a call, its pullback to the arguments at `positions`, and its aux."""
    pullback = Pullback(positions, flags)
    result, aux = pullback._record(start, Journal())
    return result, pullback, aux


def vjp(
    function: Callable[..., Any],
    /,
    *args: Any,
    has_aux: bool = False,
    strict: bool = False,
    tape_budget: float | None = None,
) -> tuple[Any, ...]:
    """Runs `function`, and returns `(result, pullback)`, or with `has_aux` also the aux after them.

    The arguments may be overwritten or dropped before the pullback is called.
    """
    check_callable(function)
    start = functools.partial(Call, function, args, {}, Ending(False, bool(has_aux)))
    outcome = linearise(start, range(len(args)), flags_for(function, strict, tape_budget))
    return outcome if has_aux else outcome[:2]


@journalled
def jvp(
    function: Callable[..., Any],
    /,
    args: Sequence[Any],
    tangents: Sequence[Any],
    *,
    has_aux: bool = False,
    strict: bool = False,
    tape_budget: float | None = None,
) -> tuple[Any, ...]:
    """Returns `(result, tangent)`, or with `has_aux` also the aux after them.

    A tangent has its argument's structure, and None holds an argument constant. The tangents are
    not written to.
    """
    check_callable(function)
    if not isinstance(args, tuple | list) or not isinstance(tangents, tuple | list):
        raise TypeError("jvp takes a tuple of arguments and a tuple of tangents")
    if len(args) != len(tangents):
        raise ShadowError(f"jvp got {len(args)} argument(s) but {len(tangents)} tangent(s)")
    call = Call(function, args, {}, Ending(False, bool(has_aux)))
    shadows = tangents_for(call, function, args, tangents)
    wanted = tuple((index, DUPLICATED) for index in shadows)
    outcome = call.forward(
        flags_for(function, strict, tape_budget), wanted, shadows, active_result=True
    )
    return outcome if has_aux else outcome[:2]


def tangents_for(
    call: Call, function: Any, args: Sequence[Any], tangents: Sequence[Any]
) -> Shadows:
    call.zeros = Zeros(keep=False)
    moving = [i for i, tangent in enumerate(tangents) if tangent is not None]
    for i in moving:
        if not _has_derivative(call, i + 1) and any(map(is_nonzero, leaves_of(tangents[i]))):
            name = parameter_names(function, len(args))[i]
            raise no_floats(function, f"the argument `{name}`", args[i])
    shadows = _seeded(call.zeros, args, tangents, moving)
    if shadows is None:  # Memory that is only read may move differently under each of its names.
        shadows = {}
        for i in moving:
            if (own := _seeded(Zeros(keep=False), args, tangents, [i])) is None:
                raise ShadowError(f"tangent {i} gives two values to memory that appears twice")
            shadows |= own
    return shadows


def _seeded(
    zeros: Zeros, args: Sequence[Any], tangents: Sequence[Any], positions: list[int]
) -> Shadows | None:
    seeder = Seeder(assign=True)
    shadows = {
        i + 1: seeder.seed(zero, tangents[i], f"tangents[{i}]")
        for i, zero in zip(positions, zeros.of_all([args[i] for i in positions]), strict=True)
    }
    if seeder.unplaced:
        raise ActivityError(
            f"{seeder.unplaced[0]} is not zero, but its primal is no float32 or float64. "
            "Make the primal a float, or give it the tangent None."
        )
    return shadows if seeder.is_consistent() else None


def make_zero(value: R, /) -> R:
    """A copy of `value` in which every float is zero. It keeps classes, sharing and cycles."""
    return cast(R, Zeros(keep=True).of_all([value])[0])


def check_callable(function: object) -> None:
    if not callable(function):
        raise TypeError(f"expected a function, but got a {type(function).__name__}")


def title(function: Any) -> str:
    """The function's name, and where it is defined."""
    name = getattr(function, "__name__", type(function).__name__)
    code = getattr(plain_function(function), "__code__", None)
    return f"{name} ({code.co_filename}:{code.co_firstlineno})" if code else name


def no_floats(function: Any, what: str, value: object) -> ActivityError:
    kind = f"an array of {value.dtype}" if isinstance(value, np.ndarray) else type(value).__name__
    advice = "Pass floats, as `float(x)` or `x.astype(float)` gives, or hold it constant."
    if isinstance(value, np.ndarray) and view_of(value) is None:
        kind = f"a {type(value).__name__}"
        advice = "A subclass may give the operators other meanings: pass `np.asarray(x)`."
    elif hasattr(value, "__dlpack__") and view_of(value) is None:
        advice = "Pass a CPU tensor that needs no gradient, or see adjoin.torch and adjoin.jax."
    return ActivityError(
        f"cannot differentiate {title(function)} with respect to {what}, which is {kind} and holds "
        f"no float32 or float64 that Adjoin can see. {advice}"
    )

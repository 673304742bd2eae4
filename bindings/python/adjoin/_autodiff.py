"""`autodiff` and `autodiff_thunk`: derivatives into shadows that the caller owns."""

from collections.abc import Callable, Sequence
from typing import Any, Final

import numpy as np

import _adjoin
from adjoin._activities import (
    Active,
    Activity,
    BatchDuplicated,
    Const,
    Duplicated,
    DuplicatedNoNeed,
    MixedDuplicated,
    Mode,
)
from adjoin._compiler.module import Ending
from adjoin._compiler.types import NEVER, Scalar
from adjoin._errors import ActivityError, AdjoinError, ShadowError
from adjoin._objects import (
    FLOATS,
    contents,
    is_container,
    is_float_array,
    is_frozen,
    is_tuple_class,
    view_of,
)
from adjoin._runtime import batch
from adjoin._runtime.cache import parameter_names
from adjoin._runtime.call import Call, Recording, Shadows
from adjoin._runtime.journal import journalled
from adjoin._runtime.plans import DUPLICATED, NO_NEED, flags_for
from adjoin._runtime.structures import Seeder, Zeros, leaves_of, may_overlap_itself, pair_up
from adjoin._transforms import check_callable, no_floats, title

_MOST_LANES: Final = 64


def _holds(value: Any) -> tuple[bool, bool]:
    """Whether it holds floats by value, and whether it holds memory that can have floats."""
    if is_tuple_class(type(value)):
        found = [_holds(member) for member in value]
        return any(floats for floats, _ in found), any(memory for _, memory in found)
    return type(value) in FLOATS, is_float_array(value) or is_container(value)


def _is_immutable(value: Any) -> bool:
    if is_tuple_class(type(value)):
        return all(map(_is_immutable, value))
    if is_container(value):
        return is_frozen(type(value)) and all(map(_is_immutable, contents(value).values()))
    return not is_float_array(value)


def _objection(argument: Activity, reverse: bool) -> str | None:
    """Why the activity does not suit the value."""
    floats, memory = _holds(argument.value)
    if isinstance(argument, Active):
        if not reverse:
            return "forward mode needs a tangent; write Duplicated(value, tangent)"
        if not _is_immutable(argument.value):
            return "it is memory, which needs a shadow; write Duplicated(value, make_zero(value))"
    elif reverse and floats and not isinstance(argument, MixedDuplicated):
        other = "MixedDuplicated" if memory else "Active"
        return f"it holds floats by value, so no shadow could take their gradient; make it {other}"
    return None


class _Arguments:
    """The arguments of one call, checked, with a shadow for each that is not constant."""

    def __init__(self, function: Any, given: Sequence[Activity], reverse: bool) -> None:
        self._function, self.given = function, given
        self.zeros, self.strided = Zeros(keep=True), False
        self.shadows: Shadows = {}
        self._made: list[Zeros] = []  # for the Active arguments
        for index, argument in enumerate(given, 1):
            if not isinstance(argument, Const):
                self._add(index, argument, reverse)
        for made in self._made:  # A bound method or a closure may lead back to what they hold.
            self.zeros.copies = made.copies | self.zeros.copies
            self.zeros.functions += made.functions
            self.zeros.opaque += made.opaque
        self.wanted = tuple(
            (index, NO_NEED if isinstance(given[index - 1], DuplicatedNoNeed) else DUPLICATED)
            for index in self.shadows
        )

    def _add(self, index: int, argument: Activity, reverse: bool) -> None:
        if not isinstance(argument, Active | Duplicated):
            why: str | None = "wrap it in Const(x), Active(x) or Duplicated(x, dx)"
        else:
            why = _objection(argument, reverse)
        if why:
            raise ActivityError(
                f"wrong activity for {self._name(index)} of {title(self._function)}: {why}"
            )
        if not any(_holds(argument.value)):
            raise no_floats(self._function, self._name(index), argument.value)
        if not isinstance(argument, Duplicated):
            self._made.append(Zeros(keep=False))
            self.shadows[index] = self._made[-1].of(argument.value)
            return
        try:
            self.strided |= not pair_up(argument.value, argument.shadow, "shadow", self.zeros)
        except ShadowError as error:
            where = f"{self._name(index)} of {title(self._function)}"
            raise ShadowError(f"wrong shadow for {where}: {error}") from None
        self.shadows[index] = argument.shadow

    def _name(self, index: int) -> str:
        return f"the argument `{parameter_names(self._function, len(self.given))[index - 1]}`"

    def call(self, ending: Ending) -> Call:
        call = Call(self._function, [each.value for each in self.given], {}, ending, self.strided)
        call.zeros = self.zeros
        for index in self.shadows:
            leaves = call.compiled.inputs[index].leaves
            value = self.given[index - 1].value
            if not any(call.compiled.is_differentiable(t) for t, _ in leaves) and leaves_of(value):
                raise no_floats(self._function, self._name(index), value)
        return call

    def derivatives(self, shadows: Shadows) -> tuple[Any, ...]:
        return tuple(
            shadows[index] if isinstance(each, Active | MixedDuplicated) else None
            for index, each in enumerate(self.given, 1)
        )


def _lanes(function: Any, given: Sequence[Any]) -> list[list[Any]] | None:
    """For a batch, the arguments as each lane's own call would take them."""
    batches = [each.shadows for each in given if isinstance(each, BatchDuplicated)]
    if not batches:
        return None
    widths = {len(each) if isinstance(each, tuple | list) else 0 for each in batches}
    if len(widths) > 1 or not 0 < min(widths) <= _MOST_LANES:
        raise ShadowError(
            f"wrong batch for {title(function)}: each BatchDuplicated takes a tuple of shadows, "
            f"and all the same number, from 1 to {_MOST_LANES}"
        )
    if any(isinstance(each, Duplicated) for each in given):
        raise ActivityError(
            f"wrong activity for an argument of {title(function)}: in a batch each lane needs a "
            "shadow of its own; write BatchDuplicated(value, shadows)"
        )
    return [
        [
            Duplicated(e.value, e.shadows[lane]) if isinstance(e, BatchDuplicated) else e
            for e in given
        ]
        for lane in range(min(widths))
    ]


class _Batch:
    """The arguments of each lane, checked."""

    def __init__(
        self, function: Any, lanes: list[list[Any]], reverse: bool, ending: Ending
    ) -> None:
        self.lanes = [_Arguments(function, each, reverse) for each in lanes]
        first = self.lanes[0]
        first.strided = any(lane.strided for lane in self.lanes)
        self.call, self.wanted = first.call(ending), first.wanted
        self.batch = batch.Batch(self.call, [lane.zeros for lane in self.lanes])
        self.shadows = [lane.shadows for lane in self.lanes]

    def derivatives(self, shadows: list[Shadows]) -> tuple[Any, ...]:
        columns = zip(*map(_Arguments.derivatives, self.lanes, shadows), strict=True)
        pairs = zip(self.lanes[0].given, columns, strict=True)
        return tuple(column if isinstance(each, Active) else None for each, column in pairs)

    def sweep_both_ways(self, flags: int, seeded: bool) -> Any:
        if not self.call.compiled.program.stores:
            return self.batch.reverse(flags, self.wanted, self.shadows, seeded)[0]
        recordings = self.batch.augmented(flags, self.wanted, self.shadows, seeded)
        batch.pull_back(recordings, [1.0] * len(recordings), self.shadows, retain=False)
        return recordings[0].result


def _is_activity(kind: object) -> bool:
    return isinstance(kind, type) and issubclass(
        kind, Const | Active | Duplicated | BatchDuplicated
    )


def _check_result(call: Call, function: Any, activity: type[Activity], reverse: bool) -> None:
    if activity is Const or call.result_type is NEVER:
        return
    leaves = [leaf for leaf, _ in call.result_type.leaves if call.compiled.is_differentiable(leaf)]
    floats = sum(isinstance(leaf, Scalar) for leaf in leaves)
    why = None
    if not leaves:
        why = "it holds no floats; make it Const"
    elif not reverse:
        why = "forward mode gives a tangent; make it Duplicated" if activity is Active else None
    elif activity is Active and floats < len(leaves):
        why = "it is memory, whose shadow takes the seed; make it Duplicated"
    elif floats and activity not in (Active, MixedDuplicated):
        other = "Active" if floats == len(leaves) else "MixedDuplicated"
        why = f"it holds floats by value, which need a seed; make it {other}"
    if why:
        raise ActivityError(f"wrong activity for the result of {title(function)}: {why}")


def _check_single(function: Any, result: type[Activity]) -> None:
    if result is BatchDuplicated:
        raise ActivityError(
            f"wrong activity for the result of {title(function)}: no argument is BatchDuplicated, "
            "so this is not a batch; make it Duplicated"
        )


@journalled
def autodiff(
    mode: Mode,
    function: Callable[..., Any],
    /,
    *arguments: Any,
    strict: bool = False,
    tape_budget: float | None = None,
) -> Any:
    """Differentiates one call. `arguments` is the result's activity, then the marked arguments.

    Reverse gives a tuple with the derivative of each Active or MixedDuplicated argument, and None
    for the others; an Active result is seeded with 1. Forward gives the result's tangent. With
    ReverseWithPrimal or ForwardWithPrimal, that comes in a pair, before the result. In a batch,
    each derivative is a tuple with an entry for each lane.
    """
    check_callable(function)
    if not isinstance(mode, Mode) or mode._split:
        raise ActivityError(
            "autodiff's mode is Reverse, Forward, ReverseWithPrimal or ForwardWithPrimal, "
            f"not {mode!r}. The split modes are for autodiff_thunk."
        )
    result: type[Activity] = Active if mode._reverse else Duplicated
    if arguments and _is_activity(arguments[0]):
        result, arguments = arguments[0], arguments[1:]
    if mode._reverse and result not in (Const, Active):
        raise ActivityError(
            f"wrong activity for the result of {title(function)}: a returned shadow is seeded "
            "between the two passes; use autodiff_thunk or vjp, or make it Active or Const"
        )
    flags, ending = (
        flags_for(function, strict, tape_budget),
        Ending(scalar=mode._reverse and result is Active),
    )
    derivative: Any
    if lanes := _lanes(function, arguments):
        wide = _Batch(function, lanes, mode._reverse, ending)
        if mode._reverse:
            value = wide.sweep_both_ways(flags, seeded=result is Active)
            derivative = wide.derivatives(wide.shadows)
        else:
            _check_result(wide.call, function, result, reverse=False)
            is_active = result is not Const
            value, tangents, _ = wide.batch.forward(flags, wide.wanted, wide.shadows, is_active)
            derivative = tuple(tangents) if is_active else None
        return (derivative, value) if mode._with_primal else derivative
    _check_single(function, result)
    given = _Arguments(function, arguments, mode._reverse)
    call = given.call(ending)
    if mode._reverse:
        value = _sweep_both_ways(call, flags, given, seeded=result is Active)
        derivative = given.derivatives(given.shadows)
    else:
        _check_result(call, function, result, reverse=False)
        value, derivative, _ = call.forward(flags, given.wanted, given.shadows, result is not Const)
    return (derivative, value) if mode._with_primal else derivative


def _sweep_both_ways(call: Call, flags: int, given: _Arguments, seeded: bool) -> Any:
    if not call.compiled.program.stores:
        return call.reverse(flags, given.wanted, given.shadows, seeded)[0]
    # A container's floats may move during the call, and their seeds must follow them.
    recording = call.augmented(flags, given.wanted, given.shadows, seeded)
    recording.pull_back(1.0, given.shadows, retain=False)
    return recording.result


class Tape:
    """What a forward thunk recorded for its reverse thunk. Dropping it frees it."""

    def __init__(
        self, signature: object, arguments: _Arguments | _Batch, recordings: list[Recording]
    ) -> None:
        self._signature, self._arguments, self._recordings = signature, arguments, recordings


def autodiff_thunk(
    mode: Mode,
    function: Callable[..., Any],
    result: type[Activity],
    /,
    *activities: type[Activity],
    strict: bool = False,
    tape_budget: float | None = None,
) -> tuple[Callable[..., tuple[Tape, Any, Any]], Callable[..., tuple[Any, ...]]]:
    """Splits reverse mode into `(forward, reverse)`, given the classes of the activities.

    `forward(*arguments)` gives `(tape, result, shadow of the result)`. `reverse(*arguments, seed,
    tape)` takes the same shadows, and the seed only if the result is Active or MixedDuplicated. It
    returns what `autodiff` does, and spends the tape unless it is given `retain=True`.
    """
    check_callable(function)
    if not isinstance(mode, Mode) or not mode._split:
        raise ActivityError(
            f"autodiff_thunk's mode is ReverseSplitWithPrimal or ReverseSplitNoPrimal, not {mode!r}"
        )
    if not all(map(_is_activity, (result, *activities))):
        raise ActivityError("autodiff_thunk takes classes, such as Active, Const and Duplicated")
    signature, flags = (
        (function, result, activities, strict),
        flags_for(function, strict, tape_budget),
    )
    takes_seed = result in (Active, MixedDuplicated)

    def check_marks(arguments: Sequence[Any]) -> None:
        if tuple(map(type, arguments)) != activities:
            raise ActivityError(
                f"the thunks of {title(function)} take ({_listed(activities)}), but were given "
                f"({_listed(map(type, arguments))})"
            )

    @journalled
    def forward(*arguments: Activity) -> tuple[Tape, Any, Any]:
        check_marks(arguments)
        given: _Arguments | _Batch
        if lanes := _lanes(function, arguments):
            given = _Batch(function, lanes, True, Ending())
            _check_result(given.call, function, result, reverse=True)
            made = given.batch.augmented(flags, given.wanted, given.shadows, result is not Const)
        else:
            _check_single(function, result)
            given = _Arguments(function, arguments, reverse=True)
            call = given.call(Ending())
            _check_result(call, function, result, reverse=True)
            made = [call.augmented(flags, given.wanted, given.shadows, result is not Const)]
        value, shadow = made[0].result, None
        for recording in made:
            recording.result = None
        if issubclass(result, Duplicated | BatchDuplicated):
            shadow = tuple(each.shadow for each in made) if lanes else made[0].shadow
            if any(type(a) is np.ndarray and may_overlap_itself(a) for a in leaves_of(shadow)):
                raise ShadowError(
                    f"{title(function)} returns a broadcast or a sliding window, whose shadow "
                    "cannot be seeded by writing to it. Return a copy, or use vjp."
                )
        return Tape(signature, given, made), value if mode._with_primal else None, shadow

    def reverse(*arguments: Any, retain: bool = False) -> tuple[Any, ...]:
        if len(arguments) != len(activities) + takes_seed + 1 or type(arguments[-1]) is not Tape:
            raise ActivityError(
                f"the reverse thunk of {title(function)} takes ({_listed(activities)}), then "
                f"{'the seed and ' * takes_seed}the tape"
            )
        check_marks(arguments[: len(activities)])
        tape = arguments[-1]
        if tape._signature != signature:
            raise AdjoinError(f"this tape was not made by the forward thunk of {title(function)}")
        seed = arguments[-2] if takes_seed else None
        given, recordings = tape._arguments, tape._recordings
        with recordings[0].lock:
            recordings[0].check_unspent()
            if isinstance(given, _Arguments):
                seed, shadows = _resume(recordings[0], given, arguments, seed)
                recordings[0].pull_back(seed, shadows, retain)
                return given.derivatives(shadows)
            lanes, width = _lanes(function, arguments[: len(activities)]) or [], len(recordings)
            seeds = seed if takes_seed else [None] * width
            if not isinstance(seeds, tuple | list) or {len(seeds), len(lanes)} != {width}:
                raise ShadowError(f"this batch needs a tuple of {width} of each shadow and seed")
            resumed = list(map(_resume, recordings, given.lanes, lanes, seeds))
            all_shadows = [shadows for _, shadows in resumed]
            batch.pull_back(recordings, [seed for seed, _ in resumed], all_shadows, retain)
            return given.derivatives(all_shadows)

    return forward, reverse


def _listed(classes: Any) -> str:
    return ", ".join(cls.__name__ for cls in classes)


def _resume(
    recording: Recording, given: _Arguments, again: Sequence[Any], seed: Any
) -> tuple[Any, Shadows]:
    """The seed and the shadows for a pullback."""
    shadows: Shadows = {}
    for index, first in given.shadows.items():
        now = again[index - 1]
        if isinstance(now, Duplicated) and not _is_same_memory(now.shadow, first):
            raise ShadowError("the reverse thunk needs the shadows that the forward one had")
        shadows[index] = now.shadow if isinstance(now, Duplicated) else first
    return Seeder(assign=True).seed(_by_value(recording.shadow), seed, "the seed"), shadows


def _by_value(shadow: Any) -> Any:
    if is_tuple_class(type(shadow)):
        return tuple(map(_by_value, shadow))
    return shadow if type(shadow) in FLOATS else None


def _is_same_memory(a: Any, b: Any) -> bool:
    if is_tuple_class(type(b)):
        return type(a) is type(b) and len(a) == len(b) and all(map(_is_same_memory, a, b))
    if is_float_array(b):
        a, b = view_of(a), view_of(b)
        alike = type(a) is np.ndarray and a.dtype == b.dtype
        return alike and _adjoin.describe(a) == _adjoin.describe(b)
    return a is b or not is_container(b)

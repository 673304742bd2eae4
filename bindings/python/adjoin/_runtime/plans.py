"""A thunk for a program, with the order in which a call's leaves go in and come out."""

import enum
from collections.abc import Sequence
from numbers import Real
from typing import Any, Final, cast

import _adjoin
from adjoin._compiler.types import Array, Record, Scalar, Type
from adjoin._runtime import failures, memory
from adjoin._runtime.cache import Compiled, compiling

STRICT: Final = 1
DISPOSABLE_SHADOWS: Final = 2
MEASURE_TAPE: Final = 4
RETAIN_TAPE: Final = 1
_BUDGET_UNIT: Final = 1 << 32  # A plan's flags are the signature's, with its tape budget above.
_LARGEST_BUDGET: Final = 1 << 62


def checked_budget(tape_budget: float | None) -> int | None:
    if tape_budget is None:
        return None
    if isinstance(tape_budget, bool) or not isinstance(tape_budget, Real):
        raise TypeError(f"tape_budget is a number of bytes or None, not {tape_budget!r}")
    if not tape_budget >= 1:
        raise ValueError(f"tape_budget is {tape_budget!r}: give at least one byte, or None")
    return int(min(tape_budget, _LARGEST_BUDGET))


def flags_for(function: object, strict: bool, tape_budget: float | None) -> int:
    """Without a budget of its own, a transform of a transform takes the inner one's."""
    while tape_budget is None and isinstance(function, _adjoin.Dispatcher):
        _, function, options = cast(Any, function)._origin
        tape_budget = options["tape_budget"]
    return STRICT * bool(strict) | (checked_budget(tape_budget) or 0) * _BUDGET_UNIT


class Mode(enum.IntEnum):
    PRIMAL = 0
    FORWARD = 1
    REVERSE = 2
    AUGMENTED = 3
    PULLBACK = 4


# adjoin_activity. An input is constant or duplicated, and the activities of its leaves follow.
CONST: Final = 0
ACTIVE: Final = 1
DUPLICATED: Final = 2
NO_NEED: Final = 3

Wanted = tuple[
    tuple[int, int], ...
]  # the index and the activity of each input that is not constant


def _format(leaf: Type) -> str:
    return f"A{leaf.rank}" if isinstance(leaf, Array) else memory.letter(leaf)


Slots = list[tuple[str, bool]]  # each one's format, and whether every lane of a batch has its own
_TAPE: Final = "T", False


def _formats(leaves: Sequence[tuple[Type, int]]) -> Slots:
    """A duplicated leaf is followed by its shadow."""
    return [(_format(leaf), k > 0) for leaf, how in leaves for k in range(1 + (how >= DUPLICATED))]


def _by_value(leaves: Sequence[tuple[Type, int]]) -> Slots:
    return [(_format(leaf), True) for leaf, how in leaves if how == ACTIVE]


class Plan:
    def __init__(
        self,
        compiled: Compiled,
        mode: Mode,
        flags: int,
        wanted: Wanted,
        active_result: bool,
        width: int = 1,
    ) -> None:
        def with_activities(type_: Type, how: int) -> list[tuple[Type, int]]:
            return [(leaf, _activity(compiled, mode, leaf, how)) for leaf, _ in type_.leaves]

        inputs = [
            with_activities(t, dict(wanted).get(i, CONST)) for i, t in enumerate(compiled.inputs)
        ]
        result, aux = compiled.module.results
        outputs = with_activities(result, DUPLICATED * active_result) + with_activities(aux, CONST)
        arguments = [each for leaves in inputs for each in leaves]

        # For each input that has leaves: its index, its type unless it is passed as it is, and
        # which of its leaves are followed by a shadow, unless none is.
        self.inputs: list[tuple[int, Type | None, list[bool]]] = []
        # For each gradient that is returned: its input, and its path there if Python can see it.
        self.gradients: list[tuple[int, tuple[int, ...] | None]] = []
        for i, (type_, leaves) in enumerate(zip(compiled.inputs, inputs, strict=True)):
            if leaves:
                shadowed = [how >= DUPLICATED for _, how in leaves]
                as_is = isinstance(type_, Scalar | Array)
                self.inputs.append((i, None if as_is else type_, shadowed * any(shadowed)))
            visible = {index: path for path, index in memory.paths(type_, ())}
            self.gradients += [
                (i, visible.get(k)) for k, (_, how) in enumerate(leaves) if how == ACTIVE
            ]
        self.outputs = [how for _, how in outputs]
        self.needs_heap = any(isinstance(leaf, Record) for leaf, _ in (*arguments, *outputs))
        self.slots = _slots(mode, arguments, outputs)  # of the arguments, and of the results
        self.thunk = _thunk(compiled, mode, flags, width, arguments, outputs)
        self.keeps_shadows = not flags & DISPOSABLE_SHADOWS  # They may be the caller's.
        self.is_primal = mode is Mode.PRIMAL
        self.is_reverse = mode is Mode.REVERSE
        owners = [i for i, leaves in enumerate(inputs) for _ in leaves]
        self.written = {i for k, i in enumerate(owners) if self.thunk.may_write(k)}  # the inputs


def _activity(compiled: Compiled, mode: Mode, leaf: Type, how: int) -> int:
    if how == CONST or not compiled.is_differentiable(leaf):
        return CONST
    if isinstance(leaf, Scalar):
        return DUPLICATED if mode is Mode.FORWARD else ACTIVE
    return how if isinstance(leaf, Array) else DUPLICATED  # A record is always written back.


def _slots(
    mode: Mode, arguments: list[tuple[Type, int]], outputs: list[tuple[Type, int]]
) -> tuple[Slots, Slots]:
    given, made = _formats(arguments), _formats(outputs)
    if mode is Mode.REVERSE:
        return given + _by_value(outputs), made + _by_value(arguments)
    if mode is Mode.PULLBACK:
        return [*given, *_by_value(outputs), _TAPE], _by_value(arguments)
    return given, [_TAPE, *made] if mode is Mode.AUGMENTED else made


def _thunk(
    compiled: Compiled,
    mode: Mode,
    flags: int,
    width: int,
    arguments: list[tuple[Type, int]],
    outputs: list[tuple[Type, int]],
) -> _adjoin.Thunk:
    given, made = (
        [form for form, is_wide in slots for _ in range(width if is_wide else 1)]
        for slots in _slots(mode, arguments, outputs)
    )
    activities = [how for _, how in arguments], [how for _, how in outputs]
    budget, flags = divmod(flags, _BUDGET_UNIT)
    try:
        with compiling:
            return _adjoin.Thunk(
                compiled.method, mode, flags, budget, width, *activities, given, made
            )
    except _adjoin.Failure as failure:
        raise failures.translate(failure, compiled.program) from None

"""`jacobian`, `hessian` and `hvp`."""

import functools
import itertools
import operator
from collections.abc import Callable, Iterator, Sequence
from typing import Any, Final

import numpy as np

import _adjoin
from adjoin._compiler.kinds import Gradient
from adjoin._compiler.module import Ending
from adjoin._compiler.scan import GRADIENT
from adjoin._compiler.types import Scalar
from adjoin._errors import ShadowError, UnsupportedError
from adjoin._objects import (
    FLOATS,
    blank,
    contents,
    is_container,
    is_float_array,
    is_tuple_class,
    make_tuple,
    replace_contents,
    view_of,
)
from adjoin._runtime import batch
from adjoin._runtime.call import Call, Shadows
from adjoin._runtime.journal import journalled
from adjoin._runtime.plans import DISPOSABLE_SHADOWS, DUPLICATED, Mode, checked_budget, flags_for
from adjoin._runtime.rerun import SavedState
from adjoin._runtime.structures import Seeder, Zeros
from adjoin._transforms import check_callable, made_by, positions_of, tangents_for, zeros_for

Function = Callable[..., Any]
Argnums = int | Sequence[int]

_WIDTHS: Final = (1, 2, 4, 8)  # few, since each is compiled


def _map(value: Any, leaf: Callable[[Any], Any], seen: dict[int, Any] | None = None) -> Any:
    """Puts `leaf` of each float or array of floats in its place, and None for other leaves."""
    seen = {} if seen is None else seen
    if is_tuple_class(type(value)):
        return make_tuple(type(value), [_map(each, leaf, seen) for each in value])
    if not is_container(value):
        return leaf(value) if type(value) in FLOATS or is_float_array(value) else None
    if id(value) not in seen:
        seen[id(value)] = made = blank(type(value))
        replace_contents(made, {k: _map(v, leaf, seen) for k, v in contents(value).items()})
    return seen[id(value)]


def _floats(value: Any) -> list[Any]:
    found: list[Any] = []
    _map(value, found.append)
    return found


def _flat(value: Any) -> Any:
    return np.concatenate([np.ravel(each) for each in _floats(value)] or [np.empty(0)])


def _size(value: Any) -> int:
    return sum(np.size(each) for each in _floats(value))


def _with_unit(zero: Any, index: int) -> Any:
    """Sets that float of a zero shadow to 1, if it has so many."""
    for number, leaf in enumerate(_floats(zero)):
        if index >= np.size(leaf):
            index -= np.size(leaf)
        elif is_float_array(leaf):
            leaf.flat[index] = 1
            break
        else:
            units = itertools.chain([None] * number, [1.0], itertools.repeat(None))
            return Seeder(assign=True).seed(zero, _map(zero, lambda _: next(units)), "the seed")  # noqa: B023
    return zero


def _spans() -> Callable[[Any], slice]:
    """Makes a function that gives the indices of each leaf in turn."""
    end = 0

    def next_span(leaf: Any) -> slice:
        nonlocal end
        end += np.size(leaf)
        return slice(end - np.size(leaf), end)

    return next_span


def _arrange(matrix: Any, result: Any, inputs: Any) -> Any:
    """The result's structure, with the inputs' at each of its leaves."""
    rows = _spans()

    def blocks(output: Any) -> Any:
        band, columns = matrix[rows(output)], _spans()

        def block(leaf: Any) -> Any:
            dtype = np.result_type(output, leaf)
            shaped = band[:, columns(leaf)].reshape(np.shape(output) + np.shape(leaf))
            if type(output) is type(leaf) is float:
                return float(shaped)
            return np.ascontiguousarray(shaped, dtype).reshape(shaped.shape)[()]

        return _map(inputs, block)

    return _map(result, blocks)


class _Jacobian:
    """Of one call. The matrix has a row for each float of the result."""

    def __init__(
        self, start: Callable[[], Call], zeros: Callable[[Call], Shadows], flags: int
    ) -> None:
        self._start, self._zeros, self._flags = start, zeros, flags
        self._call = start()
        shadows = zeros(self._call)
        self.inputs = tuple(shadows.values())
        self._wanted = tuple((index, DUPLICATED) for index in shadows)
        self._saved: SavedState | None = None

    def compute(self, is_square: bool) -> tuple[Any, Any, Any]:
        """The matrix, the result and the auxiliary data."""
        columns = _size(self.inputs)
        if isinstance(self._call.result_type, Scalar) and columns > 1:
            return self._by_rows(1)
        needs_rows = self._call.compiled.program.has_reverse_rules
        if not needs_rows and (is_square or columns <= _WIDTHS[-1]):
            return self._by_columns(columns)
        rows = _size(self._next_call(is_last=False).primal(self._flags)[0])
        return self._by_rows(rows) if needs_rows or rows < columns else self._by_columns(columns)

    def _next_call(self, is_last: bool) -> Call:
        if self._saved:
            self._saved.restore()
            return self._start()
        if not is_last:
            self._saved = SavedState(self._call.inputs)
        return self._call

    def _width(self, count: int, mode: Mode, flags: int) -> int:
        width = next((each for each in _WIDTHS if each >= count), _WIDTHS[-1])
        try:
            self._call._plan(mode, flags, self._wanted, True, width)
        except UnsupportedError:  # The lanes could not have stayed together.
            return 1
        return width

    def _lanes(self, call: Call, width: int) -> tuple[batch.Batch, list[Shadows]]:
        zeros, shadows = [], []
        for _ in range(width):
            shadows.append(self._zeros(call))
            zeros.append(call.zeros or Zeros(keep=False))
        return batch.Batch(call, zeros), shadows

    def _by_columns(self, count: int) -> tuple[Any, Any, Any]:
        width = self._width(count, Mode.FORWARD, self._flags)
        columns: list[Any] = []
        for first in range(0, max(count, 1), width):
            lanes, shadows = self._lanes(self._next_call(first + width >= count), width)
            for index, own in enumerate(shadows, first):
                own.update(zip(own, _with_unit(tuple(own.values()), index), strict=True))
            result, tangents, aux = lanes.forward(self._flags, self._wanted, shadows, True)
            columns += map(_flat, tangents)
        return np.stack(columns, axis=1)[:, :count], result, aux

    def _by_rows(self, count: int) -> tuple[Any, Any, Any]:
        flags = self._flags | DISPOSABLE_SHADOWS
        rows: list[Any] = []
        width = self._width(count, Mode.AUGMENTED, flags)
        lanes, zeros = self._lanes(self._next_call(is_last=True), width)
        recordings = lanes.augmented(flags, self._wanted, zeros, True)
        for first in range(0, max(count, 1), width):
            for recording in recordings if first else ():
                recording.reset()
            seeds = [_with_unit(each.shadow, i) for i, each in enumerate(recordings, first)]
            shadows = [each.copy() for each in zeros]
            batch.pull_back(recordings, seeds, shadows, retain=first + width < count)
            rows += (_flat(tuple(each.values())) for each in shadows)
        return np.stack(rows), recordings[0].result, recordings[0].aux


def _numbers(argnums: Argnums) -> int | tuple[int, ...]:
    if isinstance(argnums, Sequence):
        return tuple(map(operator.index, argnums))
    return operator.index(argnums)


def _matrix(
    function: Function,
    wrapped: Callable[[Sequence[Any], list[int]], Function] | None,
    argnums: int | tuple[int, ...],
    has_aux: bool,
    strict: bool,
    tape_budget: int | None,
) -> Function:
    """With `wrapped`, it is the Jacobian of the gradient which that makes."""
    check_callable(function)
    ending = Ending(False, has_aux)

    @functools.wraps(function, updated=())
    def differentiated(*args: Any, **kwargs: Any) -> Any:
        positions = positions_of(argnums, len(args))
        target = wrapped(args, positions) if wrapped else function
        work = _Jacobian(
            lambda: Call(target, args, kwargs, ending),
            lambda call: zeros_for(call, function, args, positions),
            flags_for(function, strict, tape_budget),
        )
        matrix, result, aux = work.compute(is_square=wrapped is not None)
        blocks = _arrange(
            matrix, result, work.inputs if isinstance(argnums, tuple) else work.inputs[0]
        )
        return (blocks, aux) if has_aux else blocks

    options = {"argnums": argnums, "has_aux": has_aux, "strict": strict, "tape_budget": tape_budget}
    return made_by("hessian" if wrapped else "jacobian", differentiated, function, **options)


def jacobian(
    function: Function,
    /,
    argnums: Argnums = 0,
    *,
    has_aux: bool = False,
    strict: bool = False,
    tape_budget: float | None = None,
) -> Function:
    """Makes a function that returns the Jacobian, whose shape is the result's, then the argument's.

    It works in batches, in forward mode if that takes fewer passes and otherwise in reverse mode.
    The function may run several times; what it writes is put back before each run. If the result or
    the argument has parts, it has the result's structure, with the argument's at each leaf.
    """
    return _matrix(
        function, None, _numbers(argnums), bool(has_aux), bool(strict), checked_budget(tape_budget)
    )


def hessian(
    function: Function,
    /,
    argnums: Argnums = 0,
    *,
    has_aux: bool = False,
    strict: bool = False,
    tape_budget: float | None = None,
) -> Function:
    """As `jacobian` of `grad`: forward over reverse mode, unless there is a `custom_vjp` rule."""
    numbers, with_aux = _numbers(argnums), bool(has_aux)

    def gradient(args: Sequence[Any], positions: list[int]) -> Function:
        return _gradient(function, numbers, with_aux, [args[each] for each in positions])

    return _matrix(function, gradient, numbers, with_aux, bool(strict), checked_budget(tape_budget))


@journalled
def hvp(
    function: Function,
    /,
    args: Sequence[Any],
    tangents: Sequence[Any],
    *,
    has_aux: bool = False,
    strict: bool = False,
    tape_budget: float | None = None,
) -> tuple[Any, ...]:
    """The Hessian times the tangents, with an entry for each argument, and never the whole Hessian.

    A tangent of None holds its argument constant, whose entry is then None. With `has_aux` the
    result is `(product, aux)`.
    """
    check_callable(function)
    if not isinstance(args, tuple | list) or not isinstance(tangents, tuple | list):
        raise TypeError("hvp takes a tuple of arguments and a tuple of tangents")
    if len(args) != len(tangents):
        raise ShadowError(f"hvp got {len(args)} argument(s) but {len(tangents)} tangent(s)")
    moving = tuple(i for i, each in enumerate(tangents) if each is not None and _floats(args[i]))
    gradient = _gradient(function, moving, bool(has_aux), [args[i] for i in moving])
    call, flags = (
        Call(gradient, args, {}, Ending(False, bool(has_aux))),
        flags_for(function, strict, tape_budget),
    )
    shadows = tangents_for(call, gradient, args, tangents)
    if call.compiled.program.has_reverse_rules and moving:
        zeros = zeros_for(call, gradient, args, list(moving))
        products, aux = _pull_back(call, flags, zeros, shadows)
    else:
        wanted = tuple((index, DUPLICATED) for index in shadows)
        _, products, aux = call.forward(flags, wanted, shadows, active_result=True)
    found = dict(zip(moving, products, strict=True))
    product = tuple(map(found.get, range(len(args))))
    return (product, aux) if has_aux else product


def _pull_back(call: Call, flags: int, zeros: Shadows, tangents: Shadows) -> tuple[Any, Any]:
    """A Hessian is symmetric, so the tangents serve as the gradient's cotangents.

    Forward mode would differentiate a `custom_vjp` function's body, which its rule replaces.
    """
    wanted = tuple((index, DUPLICATED) for index in zeros)
    recording = call.augmented(flags | DISPOSABLE_SHADOWS, wanted, zeros, active_result=True)
    seeder = Seeder(assign=True)
    seed = seeder.seed(recording.shadow, tuple(tangents[index] for index in zeros), "tangents")
    if not seeder.is_consistent():
        raise ShadowError("the tangents give two values to memory that appears twice")
    recording.pull_back(seed, zeros, retain=False)
    return tuple(zeros.values()), recording.aux


def _held(values: Sequence[Any]) -> Iterator[Any]:
    for value in values:
        yield from _held(value) if is_tuple_class(type(value)) else [value]


def _gradient(
    function: Function, argnums: int | tuple[int, ...], has_aux: bool, chosen: Sequence[Any]
) -> Function:
    """As `grad`, but only for the compiler, which it tells whether these arguments overlap."""
    held = list(_held(chosen))
    arrays = [view for each in held if is_float_array(each) and (view := view_of(each)) is not None]
    apart = not any(map(is_container, held)) and _adjoin.are_apart(arrays)

    @functools.wraps(function, updated=())
    def gradient() -> None:
        """Stands for its attribute."""

    setattr(gradient, GRADIENT, (Gradient(argnums, has_aux, False, apart), (function,)))
    return gradient

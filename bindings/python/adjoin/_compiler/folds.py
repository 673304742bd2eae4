"""Combines an array's elements along some of its axes."""

from collections.abc import Sequence

from adjoin._compiler import elementwise, extents, fusion
from adjoin._compiler.conversions import cast
from adjoin._compiler.elementwise import OfNumbers
from adjoin._compiler.extents import ZERO, array_type
from adjoin._compiler.frame import Frame
from adjoin._compiler.numbers import DOUBLE, scalar
from adjoin._compiler.types import Scalar
from adjoin._compiler.values import Value, literal


def fold(
    f: Frame, combine: OfNumbers, array: Value, axes: Sequence[int], initial: Value, is_sum: bool
) -> Value:
    """The result has the dtype of `initial`, which must be harmless to combine more than once.

    The loops follow the array's memory. The innermost that fold do so into a variable, in which a
    sum of float32 is kept as float64, to be as accurate as NumPy's pairwise one.
    """
    type_, shape = array_type(array), extents.shape(f, array)
    element = Scalar.of(scalar(initial).dtype)
    running = DOUBLE if is_sum and element.is_float else element
    source, order = fusion.source_of(f, array), fusion.axes_of(type_)
    kept = [axis for axis in range(type_.rank) if axis not in axes]
    split = max((order.index(axis) + 1 for axis in kept), default=0)
    outer, inner = order[:split], order[split:]
    index = [ZERO] * type_.rank
    start = literal(running, 0) if is_sum else cast(f, initial, running)

    def combined(total: Value, term: Value) -> Value:
        return cast(f, combine(total, cast(f, term, scalar(total))), scalar(total))

    def fold_into(variable: str) -> None:
        def step() -> None:
            term = cast(f, source.at(index), element)
            f.line(f"write {variable}, {combined(f.emit(running, f'read {variable}'), term)}")

        fusion.loops_over(f, shape, inner, index, step)

    if not kept:
        variable = f.op(f"var {start}")
        fusion.versioned(f, lambda: fold_into(variable))
        return cast(f, f.emit(running, f"read {variable}"), element)

    result = extents.allocate(f, [shape[axis] for axis in kept], element, type_.unit == 0)
    revisits = len(outer) > len(kept)
    if revisits:
        elementwise.assign(f, result, cast(f, start, element))

    def visit() -> None:
        if inner:
            fold_into(variable := f.op(f"var {start}"))
        part = f.emit(running, f"read {variable}") if inner else source.at(index)
        place = [index[axis] for axis in kept]
        part = combined(fusion.load(f, result, place), part) if revisits else part
        fusion.store(f, result, place, cast(f, part, element))

    fusion.versioned(f, lambda: fusion.loops_over(f, shape, outer, index, visit))
    return result

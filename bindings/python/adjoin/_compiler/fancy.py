"""Indexing by arrays of integers: gathers, assignments, and what `ufunc.at` does."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from adjoin._compiler import elementwise, extents, fusion
from adjoin._compiler.conversions import cast
from adjoin._compiler.elementwise import OfNumbers
from adjoin._compiler.extents import Shape, array_type
from adjoin._compiler.frame import Frame
from adjoin._compiler.fusion import Index, Source
from adjoin._compiler.types import INT
from adjoin._compiler.values import Value


@dataclass(frozen=True)
class Selection:
    """The elements of `view` that arrays of indices pick, along the axes that have one."""

    view: Value
    indices: dict[int, Value]
    place: int  # of the indices' common shape among the view's other axes


def _check(f: Frame, indices: Value, size: Value) -> None:
    source = fusion.source_of(f, indices)

    def check(index: Index) -> None:
        given = cast(f, source.at(index), INT)
        inside = f.op(f"lt.unsigned {f.op(f'wrap {given}, {size}')}, {size}")
        f.check(inside, IndexError, "index {} is out of bounds for an axis of size {}", given, size)

    with f.code.same_epoch():
        fusion.nest(f, extents.shape(f, indices), fusion.axes_of(array_type(indices)), check)


def _locate(f: Frame, chosen: Selection) -> tuple[Shape, Callable[[Index], Index], list[Source]]:
    """The selection's shape, where in the view each of its elements is, and what that reads."""
    own = extents.shape(f, chosen.view)
    shapes = [extents.shape(f, each) for each in chosen.indices.values()]
    common = extents.broadcast(f, shapes, IndexError)
    for axis, indices in chosen.indices.items():
        fusion.evaluate_if_dear(f, indices)
        _check(f, indices, own[axis])
    sources = {k: fusion.broadcast_source(f, each, common) for k, each in chosen.indices.items()}
    others = [extent for axis, extent in enumerate(own) if axis not in sources]
    start, end = chosen.place, chosen.place + len(common)

    def index_for(index: Index) -> Index:
        rest = iter([*index[:start], *index[end:]])
        return [
            f.emit(INT, f"wrap {cast(f, sources[axis].at(index[start:end]), INT)}, {extent}")
            if axis in sources
            else next(rest)
            for axis, extent in enumerate(own)
        ]

    return [*others[:start], *common, *others[start:]], index_for, [*sources.values()]


def gather(f: Frame, chosen: Selection) -> Value:
    shape, index_for, indices = _locate(f, chosen)
    picked = fusion.source_of(f, chosen.view, repeatedly=True).moved(index_for)
    reads = picked.reads | {(root, None) for each in indices for root, _ in each.reads}
    type_ = extents.dense(array_type(chosen.view).element, len(shape))
    return fusion.from_formula(f, type_, shape, Source(picked.at, fusion.DEAR, reads))


def scatter(
    f: Frame, chosen: Selection, operands: Sequence[Value], combine: OfNumbers | None
) -> None:
    """Stores the one operand, or else what `combine` makes of each element and the operands."""
    view, element = chosen.view, array_type(chosen.view).element

    def steady(indices: Value) -> Value:
        is_safe = element.is_float and not fusion.is_formula(f, indices)
        return indices if is_safe else elementwise.apart_from(f, indices, view)

    indices = {axis: steady(each) for axis, each in chosen.indices.items()}
    shape, index_for, _ = _locate(f, Selection(view, indices, chosen.place))
    sources = []
    for operand in operands:
        extents.require_broadcast(f, elementwise.shape_of(f, operand), shape)
        operand = elementwise.apart_from(f, operand, view)
        sources.append(elementwise.operand_source(f, operand, shape))

    def put(index: Index) -> None:
        values, place = [source.at(index) for source in sources], index_for(index)
        new = combine(fusion.load(f, view, place), *values) if combine else values[0]
        fusion.store(f, view, place, cast(f, new, element))

    fusion.nest(f, shape, range(len(shape)), put)

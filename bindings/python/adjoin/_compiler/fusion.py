"""Arrays that are formulas, so that an expression becomes one loop with no temporaries.

Such an array has a name and a place in the text, like any other, but the code that allocates and
fills it is written there only once something else names it. Until then a loop that needs its
elements computes them instead, provided that no memory can have been written in between.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Final

from adjoin._compiler import extents
from adjoin._compiler.extents import ZERO, Shape, array_type, facts_of, is_short, key_of
from adjoin._compiler.frame import Frame
from adjoin._compiler.types import INT, Array
from adjoin._compiler.values import Value

Index = Sequence[Value]
DEAR: Final = 12  # the cost, in simple operations, of an element that is not worth computing twice


@dataclass(frozen=True)
class Source:
    """A way to get an array's elements, which holds until memory is next written."""

    at: Callable[[Index], Value]
    cost: int = 0
    # The root of each array that it reads, with the array's name if it is read at the same index.
    reads: frozenset[tuple[str, str | None]] = frozenset()

    def moved(self, index_for: Callable[[Index], Index]) -> "Source":
        reads = frozenset((root, None) for root, _ in self.reads)
        return Source(lambda index: self.at(index_for(index)), self.cost, reads)


@dataclass
class Formula:
    source: Callable[[], Source]
    epoch: int | None  # in which it holds; None for a view, which always does


@dataclass
class _Nest:
    """The loops being written. They assume that no operand is broadcast along the innermost."""

    inner: Value | None = None
    assumptions: dict[str, None] = field(default_factory=dict)


def subscript(array: Value, index: Index) -> str:
    return f"{array}[{', '.join(map(str, index))}]"


def load(f: Frame, array: Value, index: Index) -> Value:
    return f.emit(array_type(array).element, f"load.unchecked {subscript(array, index)}")


def store(f: Frame, array: Value, index: Index, value: Value) -> None:
    f.line(f"store.unchecked {subscript(array, index)}, {value}{f.at}")


def _formula_of(f: Frame, value: Value) -> Formula | None:
    """If the elements can be had without the array."""
    facts = facts_of(f, value)
    formula: Formula | None = facts.formula if facts else None
    if formula is None or formula.epoch is None:
        return formula
    return formula if formula.epoch == f.code.epoch and f.code.is_owed(value.text) else None


def is_formula(f: Frame, value: Value) -> bool:
    return _formula_of(f, value) is not None


def source_of(f: Frame, array: Value, repeatedly: bool = False) -> Source:
    """`repeatedly` says that each element may be asked for many times."""
    reads = frozenset({(extents.root_of(f, array), array.text)})
    stored = Source(lambda index: load(f, array, index), 1, reads)
    formula = _formula_of(f, array)
    computed = formula.source() if formula else stored
    if computed is stored or (repeatedly and computed.cost >= DEAR):
        f.code.settle(array.text)
        return stored
    if formula is not None and formula.epoch is None:
        return computed

    def at(index: Index) -> Value:
        return (computed if f.code.is_owed(array.text) else stored).at(index)

    return Source(at, computed.cost, computed.reads | reads)


def evaluate_if_dear(f: Frame, value: Value) -> None:
    """For a value that will be used more than once."""
    if is_formula(f, value):
        source_of(f, value, repeatedly=True)


def from_formula(f: Frame, type_: Array, shape: Shape, source: Source) -> Value:
    """A new dense array. Computing an element must not fail."""
    where, sizes = f.location, ", ".join(map(str, shape))

    def write(name: str) -> None:
        later, f.location = f.location, where
        try:
            f.line(f"{name} = alloc {sizes} : {type_.ir}{f.at}")
            nest(f, shape, axes_of(type_), lambda index: store(f, array, index, source.at(index)))
        finally:
            f.location = later

    array = extents.as_new(f, Value(type_, f.code.owe(write)), shape)
    f.code.arrays[array.text].formula = Formula(lambda: source, f.code.epoch)
    return array


def evaluated(f: Frame, array: Value) -> Value:
    f.code.settle(array.text)
    return array


def without_effects(f: Frame, operation: Callable[[], Value]) -> Value:
    """Compiles an operation that writes only memory of its own, so formulas outlive it."""
    with f.code.same_epoch() as before:
        result = operation()
        holds = is_formula(f, result)
    facts = facts_of(f, result)
    if facts and facts.formula and facts.formula.epoch is not None:
        facts.formula.epoch = before if holds else -1
    return result


def axes_of(type_: Array) -> list[int]:
    """From the outermost loop to the innermost, for walking through memory in order."""
    axes = list(range(type_.rank))
    return axes[::-1] if type_.unit == 0 else axes


def stretch(f: Frame, own: Shape, shape: Shape) -> Callable[[Index], Index]:
    """Gives, for an index into `shape`, the one into an operand that is broadcast to it."""
    moves: list[Callable[[Index], Value]] = []
    for axis, extent in enumerate(own, len(shape) - len(own)):
        moves.append(_stretch_axis(f, extent, shape, axis))
    return lambda index: [move(index) for move in moves]


def _stretch_axis(f: Frame, extent: Value, shape: Shape, axis: int) -> Callable[[Index], Value]:
    if axis < 0 or is_short(extent):
        return lambda _: ZERO
    if extent.known is not None or key_of(f, extent) == key_of(f, shape[axis]):
        return lambda index: index[axis]
    is_whole = f.op(f"eq {extent}, {shape[axis]}")

    def move(index: Index) -> Value:
        loops: _Nest | None = f.code.nest
        if loops is None or index[axis] is not loops.inner:
            return f.emit(INT, f"select {is_whole}, {index[axis]}, 0")
        loops.assumptions[is_whole] = None
        return index[axis]

    return move


def broadcast_source(f: Frame, array: Value, shape: Shape) -> Source:
    """The array's shape is known to broadcast to `shape`."""
    own = extents.shape(f, array)
    padded = [extents.ONE] * (len(shape) - len(own)) + own
    pairs = zip(reversed(padded), reversed(shape), strict=False)
    source = source_of(f, array, any(is_short(a) and not is_short(b) for a, b in pairs))
    index_for = stretch(f, own, shape)
    return replace(source, at=lambda index: source.at(index_for(index)))


def loops_over(
    f: Frame, shape: Shape, axes: Sequence[int], index: list[Value], body: Callable[[], None]
) -> None:
    """Part of a nest: it sets `index` along `axes`."""
    if not axes:
        body()
        return
    axis, loops = axes[0], f.code.nest
    if shape[axis].known == 1:
        index[axis] = ZERO
        loops_over(f, shape, axes[1:], index, body)
        return
    index[axis] = Value(INT, f.code.fresh())
    if loops is not None:
        loops.inner = index[axis]
    f.line(f"for{'.cold' * (loops is None)} {index[axis]} in 0 to {shape[axis]}{f.at} {{")
    loops_over(f, shape, axes[1:], index, body)
    f.line("}")


def versioned(f: Frame, write: Callable[[], None]) -> None:
    """Writes loops that can vectorise, and if they assumed anything, general ones as well."""
    outer, loops = f.code.nest, _Nest()
    header = f.code.hole()
    try:
        f.code.nest = loops
        write()
        if not loops.assumptions:
            return
        with f.code.into(header):
            holds, *others = loops.assumptions
            for other in others:
                holds = f.op(f"and {holds}, {other}")
            f.line(f"if {holds} {{")
        f.line("} else {")
        f.code.nest = None
        write()
        f.line("}")
    finally:
        f.code.nest = outer


def nest(f: Frame, shape: Shape, axes: Sequence[int], body: Callable[[Index], None]) -> None:
    """Runs `body` at every index. The last of `axes` changes fastest."""
    index = [ZERO] * len(shape)
    versioned(f, lambda: loops_over(f, shape, axes, index, lambda: body(index)))

"""`einsum` and `tensordot`. Axes have labels, and operands are contracted two at a time."""

import string
from typing import Any

import numpy as np

from adjoin._compiler.numpy_calls import at_compile_time, implements
from adjoin._compiler.numpy_prelude.primitives import (
    aligned,
    diagonals,
    permuted,
    picked,
    require_equal,
    size_of,
)
from adjoin._compiler.numpy_prelude.products import MISALIGNED, of_one_dtype
from adjoin._compiler.numpy_prelude.sequences import folded, mapped

Labels = tuple[int, ...]  # Those of an ellipsis are negative, and count from its end.


def _labels(term: str, rank: int) -> Labels:
    before, dots, after = term.partition("...")
    if not set(before + after) <= set(string.ascii_letters):
        raise ValueError(f"invalid subscripts '{term}' in einsum")
    spare = rank - len(before + after)
    if spare < 0 or (spare and not dots):
        raise ValueError(f"the subscripts '{term}' do not suit an array of {rank} dimensions")
    return (*map(ord, before), *range(-spare, 0), *map(ord, after))


@at_compile_time
def parse(subscripts: str, ranks: tuple[int, ...]) -> tuple[tuple[Labels, ...], Labels]:
    if not isinstance(subscripts, str):
        raise NotImplementedError("einsum with lists of axes", "Give the subscripts as a string.")
    left, arrow, right = subscripts.replace(" ", "").partition("->")
    if len(terms := left.split(",")) != len(ranks):
        raise ValueError(f"einsum has subscripts for {len(terms)} operand(s), not {len(ranks)}")
    inputs = tuple(map(_labels, terms, ranks))
    met = [label for each in inputs for label in each]
    if not arrow:
        return inputs, tuple(x for x in sorted(set(met)) if x < 0 or met.count(x) == 1)
    output = _labels(right, len(right.replace("...", "")) - min([0, *met]))
    if len(set(output)) < len(output) or not set(output) <= set(met):
        raise ValueError("each of einsum's output subscripts must appear once, and in an input")
    return inputs, output


@at_compile_time
def places_of(labels: Labels, among: Labels) -> Labels:
    return tuple(map(among.index, labels))


@at_compile_time
def shared(labels: Labels, *others: Labels) -> Labels:
    """Each once, and in their order."""
    return tuple(x for x in dict.fromkeys(labels) if any(x in each for each in others))


@at_compile_time
def without(labels: Labels, others: Labels) -> Labels:
    return tuple(x for x in labels if x not in others)


@at_compile_time
def is_matrix_product(left: Labels, right: Labels, output: Labels) -> bool:
    is_plain = all((left + right + output).count(x) >= 2 for x in left + right)
    is_plain &= all(len(set(each)) == len(each) for each in (left, right))
    return is_plain and all((without(left, right), without(right, left), without(left, output)))


def _arranged(a: Any, labels: Any, wanted: Any) -> Any:
    return permuted(a, places_of(wanted, labels)) if wanted else a


def _spread(a: Any, labels: Any, among: Any) -> Any:
    return aligned(a, places_of(labels, among), len(among))


def _summed(terms: Any, labels: Any, output: Any) -> Any:
    dropped = places_of(without(labels, output), labels)
    result = np.sum(terms, dropped, terms.dtype) if dropped or not labels else terms
    return _arranged(result, shared(labels, output), output)


def _same_size(state: Any, label: Any, sizes: Any, others: Any) -> Any:
    require_equal(sizes[label], others[label], MISALIGNED)


def _by_blas(a: Any, b: Any, left: Any, right: Any, output: Any) -> Any:
    rows, columns, inner = without(left, right), without(right, left), without(left, output)
    batch = without(left, rows + inner)
    sizes, others = (
        picked(a.shape, places_of(inner, left)),
        picked(b.shape, places_of(inner, right)),
    )
    folded(_same_size, None, places_of(inner, inner), sizes, others)
    down, across = (
        picked(a.shape, places_of(rows, left)),
        picked(b.shape, places_of(columns, right)),
    )
    a, b = _arranged(a, left, batch + rows + inner), _arranged(b, right, batch + inner + columns)
    if len(rows + inner) > 2:
        a = a.reshape((*a.shape[: len(batch)], size_of(down), size_of(sizes)))
    if len(inner + columns) > 2:
        b = b.reshape((*b.shape[: len(batch)], size_of(sizes), size_of(across)))
    product = a @ b
    if len(rows + columns) > 2:
        product = product.reshape(product.shape[:-2] + down + across)
    return _arranged(product, batch + rows + columns, output)


def _contracted(a: Any, b: Any, left: Any, right: Any, output: Any) -> Any:
    a, b = of_one_dtype(a, b)
    if is_matrix_product(left, right, output):
        return _by_blas(a, b, left, right, output)
    both = left + right if a.ndim >= b.ndim else right + left  # The loops follow the larger.
    labels = shared(both, both)
    return _summed(_spread(a, left, labels) * _spread(b, right, labels), labels, output)


def _contracted_in_turn(operands: Any, inputs: Any, output: Any) -> Any:
    needed = output if len(operands) == 2 else shared(inputs[0] + inputs[1], output, *inputs[2:])
    first = _contracted(operands[0], operands[1], inputs[0], inputs[1], needed)
    if len(operands) == 2:
        return first
    return _contracted_in_turn((first, *operands[2:]), (needed, *inputs[2:]), output)


@implements(np.einsum, out=True)
def einsum(subscripts: Any, /, *operands: Any, optimize: Any = False) -> Any:
    """Operands are contracted from the left."""
    operands = mapped(np.asarray, operands)
    inputs, output = parse(subscripts, mapped(np.ndim, operands))
    if len(operands) > 1:
        return _contracted_in_turn(operands, inputs, output)
    a, labels = operands[0], shared(inputs[0], inputs[0])
    if len(output) == len(labels):
        return diagonals(a, places_of(inputs[0], output)) if output else a[()]
    return _summed(_spread(a, inputs[0], labels), labels, output)


@at_compile_time
def tensor_labels(rank: int, other: int, axes: Any) -> tuple[Labels, Labels, Labels]:
    pair = (tuple(range(-axes, 0)), tuple(range(axes))) if isinstance(axes, int) else axes
    ours, theirs = (
        np.lib.array_utils.normalize_axis_tuple(each, n)
        for each, n in zip(pair, (rank, other), strict=True)
    )
    paired = dict(zip(theirs, ours, strict=True))
    left, right = tuple(range(rank)), tuple(paired.get(k, rank + k) for k in range(other))
    return left, right, without(left + right, ours)


@implements(np.tensordot)
def tensordot(a: Any, b: Any, axes: Any = 2) -> Any:
    a, b = np.asarray(a), np.asarray(b)
    left, right, output = tensor_labels(a.ndim, b.ndim, axes)
    inner = without(left, output)
    sizes, others = picked(a.shape, inner), picked(b.shape, places_of(inner, right))
    folded(_same_size, None, places_of(inner, inner), sizes, others)
    return np.asarray(_contracted(a, b, left, right, output))

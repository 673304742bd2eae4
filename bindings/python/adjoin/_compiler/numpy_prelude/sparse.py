"""Products with the matrices of `scipy.sparse`, and what leads up to them."""

import operator
from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np
import scipy.sparse

from adjoin._compiler.frame import Frame
from adjoin._compiler.intrinsics import intrinsic
from adjoin._compiler.kinds import Sparse
from adjoin._compiler.numpy_calls import at_compile_time, implements, known_value
from adjoin._compiler.numpy_prelude.primitives import (
    axes_but,
    float_type,
    interpreted,
    kind_of,
    require_equal,
    routine,
    unsupported,
)
from adjoin._compiler.numpy_prelude.products import MISALIGNED
from adjoin._compiler.numpy_prelude.sequences import mapped
from adjoin._compiler.types import Struct
from adjoin._compiler.values import Value, static
from adjoin._objects import SPARSE_FORMATS, make_sparse, sparse_members

_H = TypeVar("_H", bound=Callable[..., Any])
CLASSES = {
    getattr(scipy.sparse, f"{form}_{family}"): (form, family)
    for form in SPARSE_FORMATS
    for family in ("array", "matrix")
}


def sparse_method(names: str, is_property: bool = False) -> Callable[[_H], _H]:
    return implements(methods=names, of=tuple(CLASSES), is_property=is_property)


def taken_apart(a: Any) -> Any:
    """The format in which it is held, its values, its two arrays of indices, and its shape."""
    return a.format, *(sparse_members(a) or ())


@intrinsic(taken_apart)
def _taken_apart(f: Frame, a: Value) -> Value:
    assert isinstance(a.type, Struct)
    return f.struct(tuple, [f.string(a.type.kind.format), *f.parts(a)])


def put_together(cls: Any, form: Any, data: Any, first: Any, second: Any, shape: Any) -> Any:
    return make_sparse(cls, form, data, first, second, shape)


@intrinsic(put_together)
def _put_together(f: Frame, cls: Value, form: Value, *members: Value) -> Value:
    return f.struct(Sparse(known_value(f, cls), known_value(f, form)), members)


@at_compile_time
def format_of(cls: Any) -> str:
    return CLASSES[cls][0]


@at_compile_time
def is_matrix_class(cls: Any) -> bool:
    """The older family, for which `*` is the matrix product."""
    return CLASSES[cls][1] == "matrix"


@at_compile_time
def class_for(cls: Any, form: str) -> Any:
    return getattr(scipy.sparse, f"{form}_{CLASSES[cls][1]}")


@at_compile_time
def transposed_format(form: str) -> str:
    return {"csr": "csc", "csc": "csr"}.get(form, form)


@at_compile_time
def is_sparse_class(cls: Any) -> bool:
    return cls in CLASSES


def is_sparse(a: Any) -> Any:
    return is_sparse_class(a.__class__)


def _triples(a: Any) -> Any:
    """Its values, rows and columns. An entry may come more than once, and is then their sum."""
    form, data, first, second, shape = taken_apart(a)
    if form == "coo":
        return data, first, second
    if form == "dia":
        rows = np.arange(min(data.shape[1], shape[1])) - first[:, None]
        k, columns = np.nonzero((rows >= 0) & (rows < shape[0]))
        return data[k, columns], columns - first[k], columns
    lines, stored = np.repeat(np.arange(len(second) - 1), np.diff(second)), slice(second[-1])
    return (
        (data[stored], lines, first[stored])
        if form == "csr"
        else (data[stored], first[stored], lines)
    )


def _relabelled(a: Any, cls: Any) -> Any:
    """As with SciPy's, it shares its values only if the format stays."""
    form, data, first, second, shape = taken_apart(a)
    is_same = format_of(cls) == format_of(type(a))
    return put_together(cls, form, data if is_same else data.copy(), first, second, shape)


def construct(cls: Any, arg1: Any, shape: Any = None) -> Any:
    if is_sparse(arg1) and shape is None:
        return _relabelled(arg1, cls)
    if format_of(cls) == "dia":
        unsupported("a sparse matrix made in this way", "Use scipy.sparse.diags_array.")
    if not isinstance(arg1, tuple) or shape is None or np.ndim(arg1[0]) != 1:
        advice = "Give it (data, (rows, columns)) or (data, indices, indptr), and a shape."
        unsupported("a sparse matrix made in this way", advice)
    data, shape = np.asarray(arg1[0]), (int(shape[0]), int(shape[1]))
    first, second = arg1[1] if len(arg1) == 2 else arg1[1:]
    first, second = np.asarray(first), np.asarray(second)
    require_equal(len(data), len(first), "a sparse matrix has {} values, but {} indices")
    if len(arg1) == 2:
        require_equal(len(data), len(second), "a sparse matrix has {} values, but {} indices")
        if np.any((first < 0) | (first >= shape[0]) | (second < 0) | (second >= shape[1])):
            raise ValueError("an index of a sparse matrix is outside its shape")
        if format_of(cls) != "coo":  # SciPy sorts them, so it shares no memory with the caller.
            data, first, second = data.copy(), first.copy(), second.copy()
        return put_together(cls, "coo", data, first, second, shape)
    if format_of(cls) == "coo":
        raise TypeError("invalid input format")
    lines = shape[0] if format_of(cls) == "csr" else shape[1]
    require_equal(len(second), lines + 1, "index pointer size {} should be {}")
    return put_together(cls, format_of(cls), data, first, second, shape)


def _register_constructor(cls: type) -> None:
    @intrinsic(cls)
    def call(f: Frame, arg1: Value, shape: Value | None = None) -> Value:
        """From another, or but for DIA from triples or compressed arrays, with a shape."""
        return f.inline(construct, static(cls), arg1, shape or static(None))


for _cls in CLASSES:
    _register_constructor(_cls)


@sparse_method("shape", is_property=True)
def shape_of(a: Any) -> Any:
    return taken_apart(a)[4]


@sparse_method("dtype", is_property=True)
def dtype_of(a: Any) -> Any:
    return taken_apart(a)[1].dtype


def _stored(a: Any, place: Any) -> Any:
    members = taken_apart(a)
    if members[0] != format_of(type(a)):
        unsupported("a look into this sparse matrix", "Make it from (data, indices, indptr).")
    if members[0] in ("coo", "dia") and place > 1:
        raise AttributeError("a matrix in this format has no such attribute")
    return members[place]


@sparse_method("data", is_property=True)
def values_of(a: Any) -> Any:
    return _stored(a, 1)


@sparse_method("indices", is_property=True)
def indices_of(a: Any) -> Any:
    return _stored(a, 2)


@sparse_method("indptr", is_property=True)
def starts_of(a: Any) -> Any:
    return _stored(a, 3)


@sparse_method("T", is_property=True)
@sparse_method("transpose")
def transposed(a: Any) -> Any:
    form, data, first, second, shape = taken_apart(a)
    cls = class_for(type(a), transposed_format(format_of(type(a))))
    if form in ("coo", "dia"):
        form, (data, second, first) = "coo", _triples(a)
    return put_together(cls, transposed_format(form), data, first, second, shape[::-1])


def _add_product(result: Any, form: Any, data: Any, first: Any, second: Any, b: Any) -> None:
    if form == "dia":
        for k in range(len(first)):
            shift = int(first[k])
            low, high = max(shift, 0), min(len(result) + shift, len(b), data.shape[1])
            for j in range(low, high):
                result[j - shift] += data[k, j] * b[j]
    elif form != "coo" and kind_of(result.dtype) == "f":
        routine("spmm.csr" if form == "csr" else "spmm.csc", data, second, first, b, result)
    elif form == "coo":
        for k in range(len(data)):
            result[first[k]] += data[k] * b[second[k]]
    else:
        for line in range(len(second) - 1):
            for k in range(second[line], second[line + 1]):
                i, j = (line, int(first[k])) if form == "csr" else (int(first[k]), line)
                result[i] += data[k] * b[j]


@sparse_method("__matmul__ dot")
def product(a: Any, b: Any) -> Any:
    """A product of two sparse matrices has no derivative."""
    if not isinstance(b, (np.ndarray, list, tuple)):
        return interpreted("a product of two sparse matrices", operator.matmul, a, b)
    form, data, first, second, shape = taken_apart(a)
    b = np.asarray(b)
    if b.ndim not in (1, 2):
        raise ValueError("a sparse matrix multiplies a vector or a matrix")
    require_equal(shape[1], len(b), MISALIGNED)
    dtype = np.result_type(data, b)
    result = np.zeros((shape[0], *b.shape[1:]), dtype)
    _add_product(result, form, np.asarray(data, dtype), first, second, np.asarray(b, dtype))
    return result


@sparse_method("__rmatmul__")
def product_on_the_right(a: Any, b: Any) -> Any:
    return product(transposed(a), np.transpose(b)).T


def _with_values(a: Any, data: Any) -> Any:
    form, _, first, second, shape = taken_apart(a)
    return put_together(type(a), form, data, first, second, shape)


def _scaled(a: Any, factor: Any) -> Any:
    if not np.isscalar(factor):
        return interpreted("a sparse matrix times an array", operator.mul, a, factor)
    return _with_values(a, taken_apart(a)[1] * factor)


@sparse_method("__mul__")
def times(a: Any, b: Any) -> Any:
    return product(a, b) if is_matrix_class(type(a)) and not np.isscalar(b) else _scaled(a, b)


@sparse_method("__rmul__")
def times_on_the_right(a: Any, b: Any) -> Any:
    is_product = is_matrix_class(type(a)) and not np.isscalar(b)
    return product_on_the_right(a, b) if is_product else _scaled(a, b)


@sparse_method("__truediv__")
def divided(a: Any, b: Any) -> Any:
    return _scaled(a, 1 / b)


@sparse_method("__neg__")
def negated(a: Any) -> Any:
    return _with_values(a, -taken_apart(a)[1])


@sparse_method("__add__ __radd__")
def plus(a: Any, b: Any) -> Any:
    if not is_sparse(b):
        if is_matrix_class(type(a)) or not isinstance(b, np.ndarray):
            return interpreted("this sum with a sparse matrix", operator.add, a, b)
        return to_array(a) + np.broadcast_to(b, shape_of(a))
    if shape_of(a) != shape_of(b):
        raise ValueError("inconsistent shapes")
    ours, theirs, form = _triples(a), _triples(b), format_of(type(a))
    joined = (
        np.append(ours[0], theirs[0]),
        np.append(ours[1], theirs[1]),
        np.append(ours[2], theirs[2]),
    )
    is_kept = form == "csc" or form == format_of(type(b)) == "dia"
    return put_together(class_for(type(a), form if is_kept else "csr"), "coo", *joined, shape_of(a))


@sparse_method("__sub__")
def minus(a: Any, b: Any) -> Any:
    return plus(a, -b)


@sparse_method("__rsub__")
def minus_on_the_right(a: Any, b: Any) -> Any:
    return plus(negated(a), b)


@sparse_method("sum")
def total(a: Any, axis: Any = None) -> Any:
    """Along an axis, that of a `_matrix` class has no derivative."""
    if axis is not None and is_matrix_class(type(a)):
        return interpreted("the sum of a sparse `_matrix` along an axis", np.sum, a, axis)
    data, rows, columns = _triples(a)
    if axis is None:
        return data.sum()
    if not -2 <= axis < 2:
        raise ValueError("axis out of range")
    sums = np.zeros(shape_of(a)[1 - axis % 2], data[:0].sum().dtype)
    np.add.at(sums, rows if axis % 2 == 1 else columns, data)
    return sums


@sparse_method("tocsr")
def to_rows(a: Any) -> Any:
    return _relabelled(a, class_for(type(a), "csr"))


@sparse_method("tocsc")
def to_columns(a: Any) -> Any:
    return _relabelled(a, class_for(type(a), "csc"))


@sparse_method("toarray")
def to_array(a: Any) -> Any:
    data, rows, columns = _triples(a)
    dense = np.zeros(shape_of(a), data.dtype)
    np.add.at(dense, (rows, columns), data)
    return dense


def _band(k: Any, diagonals: Any, offsets: Any, shape: Any) -> Any:
    values, offset = np.atleast_1d(diagonals[k]), offsets[k]
    count = min(shape[0] + offset, shape[1] - offset, min(shape[0], shape[1]))
    if count < 0 or values.ndim != 1:
        raise ValueError("each diagonal must be a vector or a number, with an offset in bounds")
    i = np.arange(count)
    return np.broadcast_to(values[:count], count), i + max(-offset, 0), i + max(offset, 0)


def _banded(family: Any, diagonals: Any, offsets: Any, shape: Any, form: Any) -> Any:
    if np.ndim(offsets) == 0:
        diagonals, offsets = (diagonals,), (offsets,)
    if not isinstance(offsets, tuple) or form not in (None, "csr", "csc", "coo", "dia"):
        unsupported("this banded matrix", "Write the list of offsets in the call.")
    if len(diagonals) != len(offsets):
        raise ValueError("Different number of diagonals and offsets.")
    if shape is None:
        shape = (len(diagonals[0]) + abs(offsets[0]),) * 2
    bands = mapped(_band, axes_but(len(offsets), ()), diagonals, offsets, shape)
    data = np.concatenate(mapped(_member, bands, 0))
    rows, columns = (
        np.concatenate(mapped(_member, bands, 1)),
        np.concatenate(mapped(_member, bands, 2)),
    )
    cls = class_for(family, "dia" if form is None else form)
    shape = int(shape[0]), int(shape[1])
    return put_together(cls, "coo", np.asarray(data, float_type(data.dtype)), rows, columns, shape)


def _member(items: Any, place: Any) -> Any:
    return items[place]


@implements(scipy.sparse.diags)
def diags(diagonals: Any, offsets: Any = 0, shape: Any = None, format: Any = None) -> Any:
    return _banded(scipy.sparse.dia_matrix, diagonals, offsets, shape, format)


@implements(scipy.sparse.diags_array)
def diags_array(
    diagonals: Any, /, *, offsets: Any = 0, shape: Any = None, format: Any = None
) -> Any:
    return _banded(scipy.sparse.dia_array, diagonals, offsets, shape, format)

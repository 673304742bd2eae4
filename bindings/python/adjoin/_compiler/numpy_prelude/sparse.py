"""Products with the matrices of `scipy.sparse`, and what leads up to them."""

from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np
import scipy.sparse

from adjoin._compiler.frame import Frame
from adjoin._compiler.intrinsics import intrinsic
from adjoin._compiler.kinds import Sparse
from adjoin._compiler.numpy_calls import at_compile_time, implements, known_value
from adjoin._compiler.numpy_prelude.primitives import kind_of, require_equal, routine, unsupported
from adjoin._compiler.numpy_prelude.products import MISALIGNED
from adjoin._compiler.types import Struct
from adjoin._compiler.values import Value, static
from adjoin._objects import SPARSE_FORMATS, sparse_members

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
    return cls((data, (first, second)) if form == "coo" else (data, first, second), shape)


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


def construct(cls: Any, arg1: Any, shape: Any = None) -> Any:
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
        """From `(data, (rows, columns))` or `(data, indices, indptr)`, with a shape."""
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
    if members[0] == "coo" and place > 1:
        raise AttributeError("a matrix in the COO format has no such attribute")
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
    if form == "coo":
        first, second = second, first
    return put_together(cls, transposed_format(form), data, first, second, shape[::-1])


def _add_product(result: Any, form: Any, data: Any, first: Any, second: Any, b: Any) -> None:
    if form != "coo" and kind_of(result.dtype) == "f":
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
    """The other operand is a dense vector or matrix."""
    if not isinstance(b, (np.ndarray, list, tuple)):
        unsupported("this product with a sparse matrix", "Multiply it by a dense array.")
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
        unsupported("this operation on a sparse matrix", "Scale it by a number, or use `@`.")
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


@sparse_method("toarray")
def to_array(a: Any) -> Any:
    form, data, first, second, shape = taken_apart(a)
    dense = np.zeros(shape, data.dtype)
    if form == "coo":
        np.add.at(dense, (first, second), data)
        return dense
    lines = dense if form == "csr" else dense.T
    for line in range(len(second) - 1):
        for k in range(second[line], second[line + 1]):
            lines[line, first[k]] += data[k]
    return dense

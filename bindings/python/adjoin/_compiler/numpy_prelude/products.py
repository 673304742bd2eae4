"""Products of vectors and matrices. Those of real matrices stay whole, and go to BLAS."""

from typing import Any

import numpy as np

from adjoin._compiler.numpy_calls import Axis, implements
from adjoin._compiler.numpy_prelude.primitives import (
    kind_of,
    require_equal,
    routine,
    size_of,
    stacked,
    unsupported,
)
from adjoin._compiler.numpy_prelude.sequences import folded, multiplied

MISALIGNED = "the operands' inner dimensions are not aligned: they are {} and {}"
TOO_SMALL_FOR_BLAS = 128  # multiplications, in each product of a stack


def of_one_dtype(a: Any, b: Any) -> Any:
    a, b = np.asarray(a), np.asarray(b)
    dtype = np.result_type(a, b)
    return np.asarray(a, dtype), np.asarray(b, dtype)


def _add_product(result: Any, a: Any, b: Any) -> None:
    if kind_of(result.dtype) == "f":
        one = result.dtype.type(1)
        routine("gemm" if b.ndim == 2 else "gemv", one, a, b, one, result)
    else:
        result += np.sum((a[..., None] if b.ndim == 2 else a) * b, 1, result.dtype)


@implements(np.matmul, np.linalg.matmul, out=True)
def matmul(x1: Any, x2: Any, /) -> Any:
    a, b = of_one_dtype(x1, x2)
    if a.ndim == 0 or b.ndim == 0:
        raise ValueError("matmul: an operand does not have enough dimensions")
    require_equal(a.shape[-1], b.shape[-min(b.ndim, 2)], MISALIGNED)
    if a.ndim == 1:
        return np.sum(a * b, dtype=a.dtype) if b.ndim == 1 else matmul(b.mT, a)
    if a.ndim > 2 and b.ndim <= 2:  # One large product is quicker than many small ones.
        rows = a.reshape(size_of(a.shape[:-1]), a.shape[-1])
        return matmul(rows, b).reshape(a.shape[:-1] + b.shape[1:])
    if b.ndim > 2 and a.shape[-2] * a.shape[-1] * b.shape[-1] <= TOO_SMALL_FOR_BLAS:
        return np.sum(a[..., None, :] * b.mT[..., None, :, :], -1, a.dtype)
    rank = min(b.ndim, 2)
    leading = np.broadcast_shapes(a.shape[:-2], b.shape[:-2])
    result = np.zeros((*leading, a.shape[-2], *b.shape[b.ndim - rank + 1 :]), a.dtype)
    stacked(_add_product, (rank, 2, rank), result, a, b)
    return result


@implements(np.dot, methods="dot", out=True)
def dot(a: Any, b: Any) -> Any:
    a, b = np.asarray(a), np.asarray(b)
    if a.ndim == 0 or b.ndim == 0:
        return a * b
    return matmul(a, b) if b.ndim <= 2 else np.tensordot(a, b, (-1, -2))


@implements(np.linalg.multi_dot)
def multi_dot(arrays: Any) -> Any:
    """It multiplies from the left."""
    if len(arrays) < 2:
        raise ValueError("Expecting at least two arrays.")
    return folded(dot, arrays[0], arrays[1:])


@implements(np.inner)
def inner(a: Any, b: Any, /) -> Any:
    a, b = np.asarray(a), np.asarray(b)
    return dot(a, b.mT if b.ndim > 1 and a.ndim > 0 else b)


@implements(np.vdot)
def vdot(a: Any, b: Any, /) -> Any:
    return matmul(np.ravel(a), np.ravel(b))


@implements(np.vecdot, np.linalg.vecdot)
def vecdot(x1: Any, x2: Any, /, *, axis: Any = -1) -> Any:
    a, b = of_one_dtype(np.moveaxis(x1, axis, -1), np.moveaxis(x2, axis, -1))
    require_equal(a.shape[-1], b.shape[-1], MISALIGNED)
    return np.sum(a * b, -1, a.dtype)


def _as_vector(a: Any) -> Any:
    return np.asarray(a) if np.ndim(a) == 1 else np.ravel(a)


@implements(np.outer, np.linalg.outer, out=True)
def outer(a: Any, b: Any) -> Any:
    return _as_vector(a)[:, None] * _as_vector(b)


@implements(np.kron)
def kron(a: Any, b: Any) -> Any:
    rank = max(np.ndim(a), np.ndim(b))
    if rank == 0:
        return np.multiply(a, b)
    a = np.asarray(a)[(*(None,) * (rank - np.ndim(a)), ...)]
    b = np.asarray(b)[(*(None,) * (rank - np.ndim(b)), ...)]
    blocks = a[(slice(None), None) * rank] * b[(None, slice(None)) * rank]
    return blocks.reshape(multiplied(a.shape, b.shape))


@implements(np.cross, np.linalg.cross)
def cross(a: Any, b: Any, *, axis: Axis = -1) -> Any:
    """The vectors must have three components."""
    a, b = np.asarray(a), np.asarray(b)
    if a.ndim != b.ndim and axis != a.ndim - 1:
        unsupported("np.cross along this axis, of arrays of two ranks", "Move the axis to the end.")
    axis -= a.ndim
    a, b = np.moveaxis(a, axis, 0), np.moveaxis(b, axis, 0)
    if len(a) != 3 or len(b) != 3:
        raise ValueError("the vectors of a cross product must have three components")
    parts = a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]
    return np.array(parts) if a.ndim == b.ndim == 1 else np.stack(parts, axis)

"""`np.linalg`, on LAPACK. Each function also takes a stack of matrices."""

import math
from typing import Any

import numpy as np

from adjoin._compiler.numpy_calls import Axis, Flag, implements
from adjoin._compiler.numpy_prelude.primitives import (
    each_element,
    float_type,
    named_tuple,
    require_equal,
    routine,
    select,
    stacked,
    stretched,
    unsupported,
)
from adjoin._compiler.numpy_prelude.reductions import axes_named, kept
from adjoin._custom import stop_gradient

# NumPy does not export these classes.
Eigensystem = type(np.linalg.eigh(np.ones((1, 1))))
SignedLogarithm = type(np.linalg.slogdet(np.ones((1, 1))))


def as_real(a: Any) -> Any:
    a = np.asarray(a)
    return np.asarray(a, float_type(a.dtype))


def as_square(a: Any) -> Any:
    a = as_real(a)
    if a.ndim < 2:
        raise np.linalg.LinAlgError("Array must be at least two-dimensional")
    if a.shape[-1] != a.shape[-2]:
        raise np.linalg.LinAlgError("Last 2 dimensions of the array must be square")
    return a


def _root(total: Any, power: Any) -> Any:
    """Its derivative at zero is zero, as that of `abs` is."""
    return select(total == 0, 0, total ** (1 / power))


def _vector_norm(x: Any, order: Any, axes: Any) -> Any:
    if order is None or order == 2:
        return each_element(_root, np.sum(x * x, axes), 2)
    if isinstance(order, str):
        raise ValueError("Invalid norm order for vectors")
    if order == math.inf:
        return np.max(abs(x), axes, initial=0)
    if order == -math.inf:
        return np.min(abs(x), axes)
    if order == 0:
        return np.sum(x != 0, axes, x.dtype)
    if order == 1:
        return np.sum(abs(x), axes)
    return each_element(_root, np.sum(abs(x) ** float(order), axes), float(order))


def _matrix_norm(x: Any, order: Any, axes: Any) -> Any:
    if order is None or order in ("fro", "f"):
        return _vector_norm(x, None, axes)
    if order in ("nuc", 2, -2):
        advice = "For the 2-norm, take the root of the largest of np.linalg.eigvalsh(a.T @ a)."
        unsupported("a norm that needs singular values", advice)
    if isinstance(order, str) or abs(order) not in (1, math.inf):
        raise ValueError("Invalid norm order for matrices")
    sums = np.sum(abs(x), axes[0] if abs(order) == 1 else axes[1], keepdims=True)
    return np.max(sums, axes, initial=0) if order > 0 else np.min(sums, axes)


@implements(np.linalg.norm)
def norm(x: Any, ord: Any = None, axis: Axis = None, keepdims: Flag = False) -> Any:
    """Its gradient at zero is zero. Norms that need singular values are not supported."""
    x = as_real(x)
    axes = axes_named(x, axis)
    if len(axes) == 1 or (ord is None and axis is None):
        return kept(_vector_norm(x, ord, axes), axes, keepdims)
    if len(axes) != 2:
        raise ValueError("Improper number of dimensions to norm.")
    return kept(_matrix_norm(x, ord, axes), axes, keepdims)


@implements(np.linalg.vector_norm)
def vector_norm(x: Any, /, *, axis: Axis = None, keepdims: Flag = False, ord: Any = 2) -> Any:
    axes = axes_named(as_real(x), axis)
    return kept(_vector_norm(as_real(x), ord, axes), axes, keepdims)


@implements(np.linalg.matrix_norm)
def matrix_norm(x: Any, /, *, keepdims: Flag = False, ord: Any = "fro") -> Any:
    return np.linalg.norm(x, ord, (-2, -1), keepdims)


def _solve_in_place(x: Any, a: Any) -> None:
    if routine("solve", a, x) != 0:
        raise np.linalg.LinAlgError("Singular matrix")


@implements(np.linalg.solve)
def solve(a: Any, b: Any) -> Any:
    a, b = as_square(a), as_real(b)
    if b.ndim == 0:
        raise ValueError("solve: the right side does not have enough dimensions")
    rank, dtype = min(b.ndim, 2), np.result_type(a, b)
    require_equal(
        a.shape[-1], b.shape[-rank], "solve: the matrix has {} rows, and the right side {}"
    )
    shape = np.broadcast_shapes(a.shape[:-2], b.shape[:-2]) + b.shape[-rank:]
    x = stretched(np.asarray(b, dtype), shape)
    stacked(_solve_in_place, (rank, 2), x, np.asarray(a, dtype))
    return x


@implements(np.linalg.inv)
def inv(a: Any) -> Any:
    a = as_square(a)
    return solve(a, np.eye(a.shape[-1], dtype=a.dtype))


def factorise(factor: Any, upper: Any) -> None:
    if routine("potrf.upper" if upper else "potrf.lower", factor) != 0:
        raise np.linalg.LinAlgError("Matrix is not positive definite")


@implements(np.linalg.cholesky)
def cholesky(a: Any, /, *, upper: Flag = False) -> Any:
    """It reads one triangle, so the whole gradient lies there."""
    factor = np.triu(as_square(a)) if upper else np.tril(as_square(a))
    stacked(factorise, (2,), factor, upper)
    return factor


def _singular_determinant(a: Any) -> Any:
    """Zero, with the derivatives that it should have. Full pivoting puts the zero pivots last."""
    n, product = len(a), a.dtype.type(1)
    for k in range(n - 2):
        row, column = k, k
        for i in range(k, n):
            for j in range(k, n):
                if abs(a[i, j]) > abs(a[row, column]):
                    row, column = i, j
        for i in range(k, n):
            a[k, i], a[row, i] = a[row, i], a[k, i]
        for i in range(k, n):
            a[i, k], a[i, column] = a[i, column], a[i, k]
        pivot = a[k, k]
        if pivot == 0:
            return a.dtype.type(0)
        product *= pivot if (row == k) == (column == k) else -pivot
        for i in range(k + 1, n):
            for j in range(k + 1, n):
                a[i, j] -= a[i, k] / pivot * a[k, j]
    return product * (a[-2, -2] * a[-1, -1] - a[-2, -1] * a[-1, -2] if n > 1 else a[0, 0])


def _determinant(result: Any, a: Any, pivots: Any) -> None:
    if routine("getrf", a, pivots) != 0:
        result[()] = _singular_determinant(a)
        return
    product = a.dtype.type(1)
    for i in range(len(a)):
        product *= select(pivots[i] == i + 1, a[i, i], -a[i, i])
    result[()] = product


@implements(np.linalg.det)
def det(a: Any) -> Any:
    """Its gradient is right at a singular matrix too."""
    a = as_square(a)
    result, pivots = np.empty(a.shape[:-2], a.dtype), np.empty(a.shape[-1], int)
    stacked(_determinant, (0, 2), result, a.copy(), pivots)
    return result[()]


def _log_determinant(sign: Any, logarithm: Any, a: Any, pivots: Any) -> None:
    if routine("getrf", a, pivots) != 0:
        # There is no derivative here, and the logarithm of zero says so by an infinite one.
        total = a.sum()
        sign[()], logarithm[()] = 0, np.log(total - stop_gradient(total))
        return
    product, total = a.dtype.type(1), a.dtype.type(0)
    for i in range(len(a)):
        product *= np.sign(select(pivots[i] == i + 1, a[i, i], -a[i, i]))
        total += np.log(abs(a[i, i]))
    sign[()], logarithm[()] = product, total


@implements(np.linalg.slogdet)
def slogdet(a: Any) -> Any:
    a = as_square(a)
    sign, logarithm = np.empty(a.shape[:-2], a.dtype), np.empty(a.shape[:-2], a.dtype)
    stacked(_log_determinant, (0, 0, 2), sign, logarithm, a.copy(), np.empty(a.shape[-1], int))
    return named_tuple(SignedLogarithm, sign[()], logarithm[()])


def _diagonalise(values: Any, vectors: Any, is_lower: Any) -> None:
    if is_lower:
        info = routine("syevd.lower", vectors, values)
    else:
        info = routine("syevd.upper", vectors, values)
    if info != 0:
        raise np.linalg.LinAlgError("Eigenvalues did not converge")


@implements(np.linalg.eigh)
def eigh(a: Any, UPLO: Any = "L") -> Any:
    """It reads one triangle. The vectors of repeated eigenvalues have no derivative."""
    if UPLO not in ("L", "U", "l", "u"):
        raise ValueError("UPLO argument must be 'L' or 'U'")
    vectors = as_square(a).mT.copy().mT  # By columns, so that LAPACK picks NumPy's signs.
    values = np.empty(vectors.shape[:-1], vectors.dtype)
    stacked(_diagonalise, (1, 2), values, vectors, UPLO in ("L", "l"))
    return named_tuple(Eigensystem, values, vectors)


@implements(np.linalg.eigvalsh)
def eigvalsh(a: Any, UPLO: Any = "L") -> Any:
    return eigh(a, UPLO)[0]


@implements(np.linalg.matrix_power)
def matrix_power(a: Any, n: Any) -> Any:
    a = np.asarray(a)
    as_square(a)
    if n < 0:
        a, n = inv(a), -n
    result = stretched(np.eye(a.shape[-1], dtype=a.dtype), a.shape)
    while n > 0:
        if n % 2 == 1:
            result = result @ a
        n //= 2
        if n > 0:
            a = a @ a
    return result

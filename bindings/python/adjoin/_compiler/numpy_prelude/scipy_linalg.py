"""`scipy.linalg`, for one matrix at a time."""

import math
from typing import Any

import numpy as np
import scipy.linalg

from adjoin._compiler.numpy_calls import Axis, Flag, implements
from adjoin._compiler.numpy_prelude.linalg import as_real, factorise
from adjoin._compiler.numpy_prelude.primitives import require_equal, routine, unsupported


def _checked(a: Any, check_finite: Any) -> Any:
    a = as_real(a)
    if check_finite and not np.all(np.isfinite(a)):
        raise ValueError("array must not contain infs or NaNs")
    return a


def _matrix(a: Any, check_finite: Any) -> Any:
    a = _checked(a, check_finite)
    if a.ndim != 2:
        unsupported("scipy.linalg on what is not one matrix", "Use np.linalg, or loop over them.")
    require_equal(a.shape[0], a.shape[1], "expected a square matrix, not one of {} by {}")
    return a


def _system(a: Any, b: Any, check_finite: Any) -> Any:
    """The matrix, and a copy of the right side to solve in."""
    a, b = _matrix(a, check_finite), _checked(b, check_finite)
    if b.ndim not in (1, 2):
        unsupported("scipy.linalg on this right side", "Give it a vector or a matrix.")
    require_equal(len(a), len(b), "the matrix has {} rows, and the right side {}")
    return np.asarray(a, np.result_type(a, b)), b.astype(np.result_type(a, b))


@implements(scipy.linalg.norm)
def norm(
    a: Any, ord: Any = None, axis: Axis = None, keepdims: Flag = False, check_finite: Any = True
) -> Any:
    return np.linalg.norm(_checked(a, check_finite), ord, axis, keepdims)


@implements(scipy.linalg.cholesky)
def cholesky(a: Any, lower: Flag = False, *, check_finite: Any = True) -> Any:
    return np.linalg.cholesky(_matrix(a, check_finite), upper=not lower)


@implements(scipy.linalg.cho_factor)
def cho_factor(a: Any, lower: Flag = False, *, check_finite: Any = True) -> Any:
    factor = _matrix(a, check_finite).copy()
    factorise(factor, not lower)
    return factor, lower


@implements(scipy.linalg.cho_solve)
def cho_solve(c_and_lower: Any, b: Any, *, check_finite: Any = True) -> Any:
    factor, x = _system(c_and_lower[0], b, check_finite)
    if c_and_lower[1]:
        routine("potrs.lower", factor, x)
    else:
        routine("potrs.upper", factor, x)
    return x


def _substitute(a: Any, x: Any, lower: Any, unit_diagonal: Any) -> Any:
    if unit_diagonal:
        return routine("trtrs.lower.unit", a, x) if lower else routine("trtrs.upper.unit", a, x)
    return routine("trtrs.lower", a, x) if lower else routine("trtrs.upper", a, x)


@implements(scipy.linalg.solve_triangular)
def solve_triangular(
    a: Any,
    b: Any,
    trans: Any = 0,
    lower: Flag = False,
    unit_diagonal: Flag = False,
    *,
    check_finite: Any = True,
) -> Any:
    a, x = _system(a, b, check_finite)
    if trans not in (0, "N"):
        a, lower = a.T, not lower
    if _substitute(a, x, lower, unit_diagonal) != 0:
        raise np.linalg.LinAlgError("singular matrix")
    return x


@implements(scipy.linalg.solve)
def solve(
    a: Any, b: Any, lower: Flag = False, *, check_finite: Any = True, assume_a: Any = None
) -> Any:
    """It may assume that the matrix is general, symmetric or positive definite."""
    a, x = _system(a, b, check_finite)
    if assume_a in ("pos", "positive definite"):
        return cho_solve(cho_factor(a, lower, check_finite=False), x, check_finite=False)
    if assume_a in ("sym", "symmetric", "her", "hermitian"):
        a = np.where(np.tri(len(a), dtype=bool) == lower, a, a.T)
    elif assume_a not in (None, "gen", "general"):
        unsupported("a solve with this `assume_a`", "Leave it out, or use solve_triangular.")
    return np.linalg.solve(a, x)


@implements(scipy.linalg.inv)
def inv(a: Any, *, check_finite: Any = True) -> Any:
    return np.linalg.inv(_matrix(a, check_finite))


@implements(scipy.linalg.det)
def det(a: Any, *, check_finite: Any = True) -> Any:
    return np.float64(np.linalg.det(_matrix(a, check_finite)))


@implements(scipy.linalg.expm)
def expm(A: Any) -> Any:
    a = _matrix(A, False)
    # The Padé approximant of degree 8 is exact to rounding, for a norm of at most 1.
    norm = float(np.linalg.norm(a, 1))
    halvings = math.frexp(norm)[1] if 1 < norm < math.inf else 0
    a = a * math.ldexp(1.0, -halvings)
    term = np.eye(len(a), dtype=a.dtype)
    above, below = term.copy(), term.copy()
    for k in range(1, 9):
        term = term @ a * ((9 - k) / (k * (17 - k)))
        above += term
        below += term * (1 - k % 2 * 2)
    result = np.linalg.solve(below, above)
    for _ in range(halvings):
        result = result @ result
    return result

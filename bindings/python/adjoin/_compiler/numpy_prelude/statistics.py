"""Covariances and quantiles."""

from typing import Any

import numpy as np

from adjoin._compiler.numpy_calls import Axis, Flag, implements
from adjoin._compiler.numpy_prelude.ordering import sort
from adjoin._compiler.numpy_prelude.primitives import axes_but, float_type, reused, with_new_axes
from adjoin._compiler.numpy_prelude.reductions import kept, mean
from adjoin._compiler.numpy_prelude.sequences import flat_unless


def _variables(m: Any, rowvar: Any) -> Any:
    m = np.asarray(m, float)
    if m.ndim > 2:
        raise ValueError("the observations have more than 2 dimensions")
    return np.atleast_2d(m if rowvar else m.T)


def _scatter(m: Any, y: Any, rowvar: Any) -> Any:
    """The sums of products of deviations, and how many terms each has."""
    rows = _variables(m, rowvar)
    if y is not None:
        rows = np.concatenate((rows, _variables(y, rowvar)))
    centred = rows - mean(rows, 1, keepdims=True)
    return centred @ centred.T, rows.shape[1]


def _number_if_single(matrix: Any, m: Any, y: Any) -> Any:
    if y is not None:
        return matrix
    return matrix[0, 0] if np.ndim(m) < 2 or len(matrix) == 1 else matrix


@implements(np.cov)
def cov(m: Any, y: Any = None, rowvar: Flag = True, bias: Any = False, ddof: Any = None) -> Any:
    sums, count = _scatter(m, y, rowvar)
    return _number_if_single(sums / max(count - (1 - bias if ddof is None else ddof), 0), m, y)


@implements(np.corrcoef)
def corrcoef(x: Any, y: Any = None, rowvar: Flag = True) -> Any:
    sums = _scatter(x, y, rowvar)[0]
    lengths = reused(np.sqrt(np.diagonal(sums)))
    return _number_if_single(np.clip(sums / lengths[:, None] / lengths, -1.0, 1.0), x, y)


@implements(np.median)
def median(a: Any, axis: Axis = None, *, keepdims: Flag = False) -> Any:
    """It takes one axis, or None."""
    axes = axes_but(np.ndim(a), ()) if axis is None else (axis,)
    a, axis = flat_unless(a, axis)
    ordered, n = np.moveaxis(sort(a, axis), axis, 0), a.shape[axis]
    middle = ordered[(n - 1) // 2 : n // 2 + 1].mean(0)
    if n > 0:
        last = ordered[-1].astype(float_type(a.dtype))
        middle = np.where(last != last, last, middle)
    return kept(middle, axes, keepdims)


@implements(np.quantile)
def quantile(a: Any, q: Any, axis: Axis = None, *, keepdims: Flag = False) -> Any:
    """By the linear method, along one axis or None."""
    axes = axes_but(np.ndim(a), ()) if axis is None else (axis,)
    a, axis = flat_unless(a, axis)
    if not np.all((np.asarray(q) >= 0) & (np.asarray(q) <= 1)):
        raise ValueError("Quantiles must be in the range [0, 1], and percentiles in [0, 100]")
    dtype = np.result_type(float_type(a.dtype), q if np.isscalar(q) else np.asarray(q))
    ordered, last = np.moveaxis(sort(a, axis), axis, 0).astype(dtype), a.shape[axis] - 1
    place = np.multiply(q, last, dtype=float)
    low = np.minimum(place.astype(int), max(last - 1, 0))
    share = (place - low).astype(dtype)[(..., *(None,) * (a.ndim - 1))]
    below, above = ordered[low], ordered[np.minimum(low + 1, last)]
    result = np.where(np.isnan(ordered[-1]), ordered[-1], below + (above - below) * share)
    return with_new_axes(np.asarray(result), _after(axes, np.ndim(q))) if keepdims else result


def _after(axes: Any, count: Any) -> Any:
    return (axes[0] + count, *_after(axes[1:], count)) if axes else ()


@implements(np.percentile)
def percentile(a: Any, q: Any, axis: Axis = None, *, keepdims: Flag = False) -> Any:
    """By the linear method, along one axis or None."""
    q = np.asarray(q) if isinstance(q, (list, tuple, range)) else q
    return quantile(a, q / 100, axis, keepdims=keepdims)

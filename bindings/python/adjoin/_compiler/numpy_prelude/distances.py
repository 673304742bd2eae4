"""`scipy.spatial.distance`."""

from typing import Any

import numpy as np
import scipy.spatial.distance

from adjoin._compiler.numpy_calls import implements
from adjoin._compiler.numpy_prelude.primitives import require_equal, unsupported


def _points(x: Any) -> Any:
    if np.ndim(x) != 2:
        raise ValueError("the points must be the rows of a matrix")
    return np.asarray(x, float)


def _lengths(gaps: Any, metric: Any) -> Any:
    if metric == "euclidean":
        return np.linalg.norm(gaps, axis=-1)
    if metric == "sqeuclidean":
        return np.sum(gaps * gaps, -1)
    if metric == "cityblock":
        return np.sum(abs(gaps), -1)
    return unsupported("this metric", "Use euclidean, sqeuclidean or cityblock, or write it out.")


@implements(scipy.spatial.distance.cdist)
def cdist(XA: Any, XB: Any, metric: Any = "euclidean") -> Any:
    """The metrics are `euclidean`, `sqeuclidean` and `cityblock`."""
    a, b = _points(XA), _points(XB)
    require_equal(a.shape[1], b.shape[1], "the points have {} and {} coordinates")
    return _lengths(a[:, None] - b, metric)


@implements(scipy.spatial.distance.pdist)
def pdist(X: Any, metric: Any = "euclidean") -> Any:
    """The metrics are those of `cdist`."""
    x = _points(X)
    i, j = np.triu_indices(len(x), 1)
    return _lengths(x[i] - x[j], metric)

"""`scipy.special`."""

import functools
import math
from typing import Any

import numpy as np
import scipy.special

from adjoin._compiler.mathematics import numpy_function
from adjoin._compiler.numpy_calls import Axis, Flag, implements
from adjoin._compiler.numpy_prelude.linalg import as_real
from adjoin._compiler.numpy_prelude.primitives import as_floats, each_element, fold, reused, select
from adjoin._compiler.numpy_prelude.reductions import axes_named, kept
from adjoin._compiler.ufuncs import ufunc
from adjoin._custom import stop_gradient

_IN_THE_IR = {"gammaln": "lgamma", "gamma": "tgamma", "psi": "digamma"}
for _name in ("erf", "erfc", "j0", "j1", "y0", "y1", "expm1", "log1p", "exp10", *_IN_THE_IR):
    _function = functools.partial(numpy_function, _IN_THE_IR.get(_name, _name))
    ufunc(getattr(scipy.special, _name))(_function)

erfc, gammaln = scipy.special.erfc, scipy.special.gammaln


@ufunc(scipy.special.expit, in_prelude=True)
def expit(x: Any) -> Any:
    (x,) = as_floats(x)
    small = np.exp(select(x > 0, -x, x))
    return select(x > 0, 1, small) / (1 + small)


@ufunc(scipy.special.log_expit, in_prelude=True)
def log_expit(x: Any) -> Any:
    return -np.logaddexp(0, -as_floats(x)[0])


@ufunc(scipy.special.logit, in_prelude=True)
def logit(x: Any) -> Any:
    (x,) = as_floats(x)
    return select((x > 0.3) & (x < 0.65), 2 * np.arctanh(2 * x - 1), np.log(x / (1 - x)))


@ufunc(scipy.special.ndtr, in_prelude=True)
def ndtr(x: Any) -> Any:
    return 0.5 * erfc(as_floats(x)[0] * -math.sqrt(0.5))


def _times_logarithm(x: Any, y: Any, logarithm: Any) -> Any:
    """A zero hides an infinite logarithm, and otherwise keeps its derivative."""
    return select((x == 0) & (y == y) & ~np.isfinite(logarithm), 0, x * logarithm)


@ufunc(scipy.special.xlogy, in_prelude=True)
def xlogy(x: Any, y: Any) -> Any:
    x, y = as_floats(x, y)
    return _times_logarithm(x, y, np.log(y))


@ufunc(scipy.special.xlog1py, in_prelude=True)
def xlog1py(x: Any, y: Any) -> Any:
    x, y = as_floats(x, y)
    return _times_logarithm(x, y, np.log1p(y))


@ufunc(scipy.special.entr, in_prelude=True)
def entr(x: Any) -> Any:
    return select(x < 0, -math.inf, -xlogy(x, x))


def _relative(x: Any, y: Any, at_zero: Any, inside: Any) -> Any:
    edge = select((x == 0) & (y >= 0), at_zero, select((x == x) & (y == y), math.inf, x + y))
    return select((x > 0) & (y > 0), inside, edge)


@ufunc(scipy.special.rel_entr, in_prelude=True)
def rel_entr(x: Any, y: Any) -> Any:
    x, y = as_floats(x, y)
    ratio = x / y
    is_in_range = (ratio > np.finfo(x.dtype).tiny) & (ratio < math.inf)
    return _relative(x, y, 0, x * select(is_in_range, np.log(ratio), np.log(x) - np.log(y)))


@ufunc(scipy.special.kl_div, in_prelude=True)
def kl_div(x: Any, y: Any) -> Any:
    x, y = as_floats(x, y)
    return _relative(x, y, y, x * np.log(x / y) - x + y)


@ufunc(scipy.special.huber, in_prelude=True)
def huber(delta: Any, r: Any) -> Any:
    delta, r = as_floats(delta, r)
    loss = select(abs(r) <= delta, 0.5 * r * r, delta * (abs(r) - 0.5 * delta))
    return select(delta < 0, math.inf, loss)


@ufunc(scipy.special.betaln, in_prelude=True)
def betaln(a: Any, b: Any) -> Any:
    a, b = as_floats(a, b)
    large, small = np.float64(select(a < b, b, a)), np.float64(select(a < b, a, b))
    # For a large argument two logarithms cancel, so Stirling's series gives their difference.
    series = small * (1 - np.log(large + small)) - (large - 0.5) * np.log1p(small / large)
    series += (1 / large - 1 / (large + small)) / 12
    gap = select((large > 1e4) & (small > 0), series, gammaln(large) - gammaln(large + small))
    return (gammaln(small) + gap).astype(a.dtype)


@ufunc(scipy.special.log_ndtr, in_prelude=True)
def log_ndtr(x: Any) -> Any:
    (given,) = as_floats(x)
    x = np.float64(given)
    tail, w = ndtr(select(x > 0, -x, x)), 1 / (x * x)
    # Far to the left the tail underflows, and its asymptotic series takes over.
    series = 1 - w * (1 - 3 * w * (1 - 5 * w * (1 - 7 * w * (1 - 9 * w * (1 - 11 * w)))))
    far = np.log(series / -x) - 0.5 * (x * x + math.log(2 * math.pi))
    return select(x > 0, np.log1p(-tail), select(x < -25, far, np.log(tail))).astype(given.dtype)


def softplus(x: Any) -> Any:
    return np.logaddexp(0, x)


if hasattr(scipy.special, "softplus"):
    implements(scipy.special.softplus)(softplus)


def _shift(largest: Any) -> Any:
    """The result does not depend on it, so it needs no derivative, and its loop no tape."""
    return select(np.isfinite(largest), stop_gradient(largest), 0)


def _shift_for(a: Any, axes: Any) -> Any:
    return reused(each_element(_shift, fold(np.fmax, a, axes, a.dtype.type(-math.inf))))


@implements(scipy.special.logsumexp)
def logsumexp(a: Any, axis: Axis = None, b: Any = None, keepdims: Flag = False) -> Any:
    a = reused(as_real(a))
    if b is not None:
        a = np.broadcast_to(a, np.broadcast_shapes(a.shape, np.shape(b)))
    axes = axes_named(a, axis)
    shift = _shift_for(a if b is None else np.asarray(np.where(b == 0, -math.inf, a)), axes)
    terms = np.exp(a - kept(shift, axes, True))
    if b is not None:
        terms = np.where((b == 0) & ~np.isfinite(terms), 0, b * terms)
    return kept(np.log(np.sum(terms, axes)) + shift, axes, keepdims)


def _shifted(x: Any, axis: Any) -> Any:
    x = reused(as_real(x))
    axes = axes_named(x, axis)
    return x - kept(_shift_for(x, axes), axes, True)


@implements(scipy.special.softmax)
def softmax(x: Any, axis: Axis = None) -> Any:
    terms = reused(np.exp(_shifted(x, axis)))
    return terms / np.sum(terms, axis, keepdims=True)


@implements(scipy.special.log_softmax)
def log_softmax(x: Any, axis: Axis = None) -> Any:
    shifted = _shifted(x, axis)
    return shifted - np.log(np.sum(np.exp(shifted), axis, keepdims=True))

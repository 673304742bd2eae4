"""The methods of `scipy.stats.norm`."""

import math
from typing import Any

import numpy as np
import scipy.special
import scipy.stats

from adjoin._compiler.numpy_calls import implements

NORMAL = (type(scipy.stats.norm),)


def _standardised(x: Any, loc: Any, scale: Any) -> Any:
    z = np.subtract(x, loc, dtype=float) / np.asarray(scale, float)
    return np.where(np.greater(scale, 0), z, math.nan)


@implements(methods="logpdf", of=NORMAL)
def logpdf(owner: Any, x: Any, loc: Any = 0, scale: Any = 1) -> Any:
    constant = np.log(scale, dtype=float) + 0.5 * math.log(2 * math.pi)
    return -0.5 * _standardised(x, loc, scale) ** 2 - constant


@implements(methods="pdf", of=NORMAL)
def pdf(owner: Any, x: Any, loc: Any = 0, scale: Any = 1) -> Any:
    return np.exp(logpdf(owner, x, loc, scale))


@implements(methods="cdf", of=NORMAL)
def cdf(owner: Any, x: Any, loc: Any = 0, scale: Any = 1) -> Any:
    return scipy.special.ndtr(_standardised(x, loc, scale))


@implements(methods="sf", of=NORMAL)
def sf(owner: Any, x: Any, loc: Any = 0, scale: Any = 1) -> Any:
    return scipy.special.ndtr(-_standardised(x, loc, scale))


@implements(methods="logcdf", of=NORMAL)
def logcdf(owner: Any, x: Any, loc: Any = 0, scale: Any = 1) -> Any:
    return scipy.special.log_ndtr(_standardised(x, loc, scale))


@implements(methods="logsf", of=NORMAL)
def logsf(owner: Any, x: Any, loc: Any = 0, scale: Any = 1) -> Any:
    return scipy.special.log_ndtr(-_standardised(x, loc, scale))

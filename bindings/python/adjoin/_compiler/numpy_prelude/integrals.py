"""The trapezoidal rules of `scipy.integrate`."""

from typing import Any

import numpy as np
import scipy.integrate

from adjoin._compiler.numpy_calls import Axis, implements
from adjoin._compiler.numpy_prelude.sequences import replaced
from adjoin._compiler.numpy_prelude.signals import trapezia, trapezoid

implements(scipy.integrate.trapezoid)(trapezoid)


@implements(scipy.integrate.cumulative_trapezoid)
def cumulative_trapezoid(
    y: Any, x: Any = None, dx: Any = 1.0, axis: Axis = -1, initial: Any = None
) -> Any:
    if np.shape(y)[axis] == 0:
        raise ValueError("At least one point is required along `axis`.")
    sums = np.cumsum(trapezia(y, x, dx, axis), axis)
    if initial is None:
        return sums
    if initial != 0:
        raise ValueError("`initial` must be `None` or `0`.")
    return np.concatenate((np.zeros(replaced(sums.shape, axis, 1), sums.dtype), sums), axis)

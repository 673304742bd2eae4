"""Native gradients of ordinary Python functions: loops, mutation and objects included."""

from typing import NamedTuple

import _adjoin
from adjoin._activities import (
    Active,
    Const,
    Duplicated,
    DuplicatedNoNeed,
    Forward,
    ForwardWithPrimal,
    MixedDuplicated,
    Reverse,
    ReverseSplitNoPrimal,
    ReverseSplitWithPrimal,
    ReverseWithPrimal,
)
from adjoin._autodiff import autodiff, autodiff_thunk
from adjoin._errors import AdjoinError, UnsupportedError
from adjoin._runtime.call import reused_plans
from adjoin._transforms import grad, jit, jvp, make_zero, value_and_grad, vjp

__all__ = [
    "Active",
    "AdjoinError",
    "Const",
    "Duplicated",
    "DuplicatedNoNeed",
    "Forward",
    "ForwardWithPrimal",
    "MixedDuplicated",
    "Reverse",
    "ReverseSplitNoPrimal",
    "ReverseSplitWithPrimal",
    "ReverseWithPrimal",
    "UnsupportedError",
    "autodiff",
    "autodiff_thunk",
    "cache_stats",
    "grad",
    "jit",
    "jvp",
    "make_zero",
    "value_and_grad",
    "vjp",
]
__version__ = _adjoin.version()


class CacheStats(NamedTuple):
    compiled: int
    memory_hits: int


def cache_stats() -> CacheStats:
    """How many thunks this process has compiled, and how often it has found one compiled."""
    compiled, hits = _adjoin.cache_stats()
    return CacheStats(compiled, hits + reused_plans())

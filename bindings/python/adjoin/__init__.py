"""Native gradients of ordinary Python functions: loops, mutation and objects included."""

import importlib
from typing import TYPE_CHECKING, NamedTuple

import _adjoin
from adjoin._activities import (
    Active,
    BatchDuplicated,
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
from adjoin._bundles import Bundle, load_bundle, precompile
from adjoin._check import check_grads
from adjoin._checkpoints import checkpointed
from adjoin._custom import custom_jvp, custom_vjp, stop_gradient
from adjoin._errors import AdjoinError, UnsupportedError
from adjoin._explain import explain
from adjoin._matrices import hessian, hvp, jacobian
from adjoin._runtime.call import reused_plans
from adjoin._threads import atomic_add, atomic_max, atomic_min, prange
from adjoin._transforms import grad, jit, jvp, make_zero, value_and_grad, vjp
from adjoin._warm.store import lowered

if TYPE_CHECKING:
    from adjoin import jax as jax
    from adjoin import torch as torch

__all__ = [
    "Active",
    "AdjoinError",
    "BatchDuplicated",
    "Bundle",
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
    "atomic_add",
    "atomic_max",
    "atomic_min",
    "autodiff",
    "autodiff_thunk",
    "cache_stats",
    "check_grads",
    "checkpointed",
    "custom_jvp",
    "custom_vjp",
    "explain",
    "grad",
    "hessian",
    "hvp",
    "jacobian",
    "jit",
    "jvp",
    "load_bundle",
    "make_zero",
    "prange",
    "precompile",
    "stop_gradient",
    "value_and_grad",
    "vjp",
]
__version__ = _adjoin.version()


class CacheStats(NamedTuple):
    compiled: int  # thunks that this process compiled to native code
    memory_hits: int  # and how often it found one that it already had,
    disk_hits: int  # found one in the disk cache,
    bundle_hits: int  # or found one in a bundle
    lowered: int  # how often it translated Python to IR
    code_bytes: int  # of the native code that is loaded now


def cache_stats() -> CacheStats:
    """What this process has compiled, and how often it has been spared that."""
    compiled, memory, disk, bundle, code_bytes = _adjoin.cache_stats()
    memory += reused_plans() + _adjoin.shortcuts_taken()
    return CacheStats(compiled, memory, disk, bundle, lowered(), code_bytes)


if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        """`adjoin.torch` and `adjoin.jax` are imported when they are first used."""
        if name not in ("jax", "torch"):
            raise AttributeError(f"module 'adjoin' has no attribute '{name}'")
        return importlib.import_module(f"adjoin.{name}")

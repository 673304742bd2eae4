"""Native gradients of ordinary Python functions: loops, mutation and objects included."""

from importlib import import_module as _import_module
from typing import TYPE_CHECKING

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
from adjoin._stats import cache_stats
from adjoin._threads import atomic_add, atomic_max, atomic_min, prange
from adjoin._transforms import grad, jit, jvp, make_zero, value_and_grad, vjp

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

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        """`adjoin.torch` and `adjoin.jax` are imported when they are first used."""
        if name not in ("jax", "torch"):
            raise AttributeError(f"module 'adjoin' has no attribute '{name}'")
        return _import_module(f"adjoin.{name}")


del TYPE_CHECKING

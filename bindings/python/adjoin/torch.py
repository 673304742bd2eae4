"""Python functions of NumPy arrays as PyTorch autograd functions."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np
import torch

import _adjoin
from adjoin._bridge import Linearisation, as_array, flatten, is_number, refill
from adjoin._errors import ActivityError
from adjoin._runtime.plans import flags_for
from adjoin._transforms import jit

__all__ = ["function"]

_FLOATS = (torch.float32, torch.float64)


def __dir__() -> list[str]:
    return __all__


def function(
    f: Callable[..., Any], /, *, strict: bool = False, tape_budget: float | None = None
) -> Callable[..., Any]:
    """Makes a function of tensors from one of arrays, with Adjoin's pullback as its `backward`.

    Tensors may be anywhere in the arguments, and must be on the CPU. `f` sees each as an array on
    the same memory, which is read-only, since autograd would not know of a write. The numbers and
    arrays in the result become tensors.
    """
    primal = jit(f, strict=strict, tape_budget=tape_budget)
    flags = flags_for(f, strict, tape_budget)

    @functools.wraps(f, updated=())
    def on_tensors(*args: Any, **kwargs: Any) -> Any:
        given = flatten((args, kwargs))
        leaves = [_array(each) if isinstance(each, torch.Tensor) else each for each in given]
        wanted = [i for i, each in enumerate(given) if _needs_gradient(each)]
        if wanted and torch.is_grad_enabled():
            run = Linearisation(f, (args, kwargs), leaves, wanted, flags)
            result, made = run.result, _Node.apply(run, leaves, *(given[i] for i in wanted))
        else:
            arrays, named = refill((args, kwargs), leaves)
            result = primal(*arrays, **named)
            made = _tensors(result, leaves)
        tensors = iter(made)
        return refill(result, [next(tensors) if is_number(x) else x for x in flatten(result)])

    return on_tensors


def _needs_gradient(leaf: object) -> bool:
    return isinstance(leaf, torch.Tensor) and leaf.requires_grad


def _array(tensor: Any) -> Any:
    unknown = (tensor.is_floating_point() or tensor.is_complex()) and tensor.dtype not in _FLOATS
    if tensor.device.type != "cpu" or tensor.layout != torch.strided or unknown:
        raise ActivityError(
            "adjoin.torch takes dense tensors on the CPU, of integers, float32 or float64, but got "
            f"a {tensor.layout} {tensor.dtype} one on {tensor.device}. Convert it first."
        )
    if torch.autograd.forward_ad.unpack_dual(tensor).tangent is not None:
        raise ActivityError("adjoin.torch has no forward mode. Use adjoin.jvp on the arrays.")
    try:
        array = tensor.detach().resolve_neg().numpy()
    except RuntimeError as error:
        raise ActivityError(
            "adjoin.torch needs a tensor with memory of its own, which torch.func and torch.vmap "
            "do not give. Use torch.autograd, and loop over the batch."
        ) from error
    array.flags.writeable = False
    return array


def _tensors(result: Any, inputs: list[Any]) -> list[Any]:
    """Autograd must not be handed an output that is secretly a view of another tensor."""
    made = [as_array(each, inputs) for each in flatten(result) if is_number(each)]
    given = [each for each in inputs if type(each) is np.ndarray]
    tensors = []
    for i, array in enumerate(made):
        is_own = all(_adjoin.are_apart([array, other]) for other in given + made[:i])
        is_usable = array.flags.writeable and min(array.strides, default=0) >= 0
        tensors.append(torch.from_numpy(array if is_own and is_usable else array.copy()))
    return tensors


class _Node(torch.autograd.Function):  # type: ignore[misc]
    @staticmethod
    def forward(context: Any, run: Linearisation, inputs: list[Any], *wanted: Any) -> Any:
        outputs = _tensors(run.result, inputs)
        context.run = run
        context.set_materialize_grads(False)
        context.mark_non_differentiable(*(each for each in outputs if not each.is_floating_point()))
        # A tensor to save gets a second `backward` PyTorch's own error. The inputs are not saved
        # as such, since the tape lets them be overwritten.
        context.save_for_backward(torch.empty(0))
        context.wanted = wanted
        return tuple(outputs)

    @staticmethod
    def backward(context: Any, *cotangents: Any) -> Any:
        _ = context.saved_tensors
        run, retain = context.run, _keeps_graph()
        stream = (None if each is None else each.numpy(force=True) for each in cotangents)
        seeds = [next(stream) if is_number(each) else None for each in flatten(run.result)]
        gradients = [torch.from_numpy(each) for each in run.pull_back(seeds, retain)]
        if torch.is_grad_enabled():
            sources = [*context.wanted, *filter(_needs_gradient, cotangents)]
            gradients = [_NoSecondOrder.apply(each, *sources) for each in gradients]
        if not retain:
            context.run = context.wanted = None
        return None, None, *gradients


class _NoSecondOrder(torch.autograd.Function):  # type: ignore[misc]
    """`once_differentiable` would give a silent zero where the cotangent is a constant."""

    @staticmethod
    def forward(context: Any, gradient: Any, *sources: Any) -> Any:
        return gradient.clone()

    @staticmethod
    def backward(context: Any, cotangent: Any) -> Any:
        raise ActivityError(
            "PyTorch cannot differentiate the gradient of an adjoin.torch.function. Wrap "
            "adjoin.grad(f) as a function of its own, or use adjoin.hvp."
        )


def _keeps_graph() -> bool:
    """Whether `backward` was given `retain_graph`. If PyTorch will not say, the tape is kept."""
    return bool(getattr(torch._C._autograd, "_get_current_graph_task_keep_graph", lambda: True)())

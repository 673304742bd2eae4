"""Python functions of NumPy arrays as JAX functions, which work under jit, grad and vmap."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import jax
import numpy as np
from jax.custom_derivatives import SymbolicZero

from adjoin._bridge import Linearisation, as_array, flatten, is_number, refill
from adjoin._compiler.module import Ending
from adjoin._compiler.types import Scalar, Struct, Type
from adjoin._errors import AdjoinError
from adjoin._objects import make_tuple
from adjoin._runtime.call import Call
from adjoin._runtime.plans import flags_for
from adjoin._transforms import jit

__all__ = ["function"]

Function = Callable[..., Any]


def __dir__() -> list[str]:
    return __all__


def function(
    f: Function,
    /,
    *,
    result_like: Any = None,
    strict: bool = False,
    tape_budget: float | None = None,
) -> Function:
    """Makes a function of JAX's arrays from one of NumPy's, with Adjoin's pullback as its VJP.

    `f` gets copies of its arguments, and runs again for the pullback, so it should be pure. JAX
    must know the result's shapes before `f` has run. Unless it holds only scalars, they are taken
    from `result_like`: a structure of arrays or of `jax.ShapeDtypeStruct`s, or a function that
    makes one from the arguments. Without that, `f` is tried once on ones and integer zeros.
    """
    primal = jit(f, strict=strict, tape_budget=tape_budget)
    flags = flags_for(f, strict, tape_budget)

    @functools.wraps(f, updated=())
    def on_jax_arrays(*args: Any, **kwargs: Any) -> Any:
        callback = _Callback(f, primal, (args, kwargs), flags)
        if not any(isinstance(each, jax.core.Tracer) for each in callback.operands):
            result, made = callback.run(callback.operands)
            return _with_arrays(result, map(jax.numpy.asarray, made))
        like = result_like(*args, **kwargs) if callable(result_like) else result_like
        return callback.trace(like)

    return on_jax_arrays


def _has_shape(leaf: object) -> bool:
    return is_number(leaf) or isinstance(leaf, jax.Array | jax.ShapeDtypeStruct)


def _with_arrays(result: Any, arrays: Any) -> Any:
    stream = iter(arrays)
    return refill(result, [next(stream) if _has_shape(x) else x for x in flatten(result)])


def _spec(array: Any) -> Any:
    return jax.ShapeDtypeStruct(array.shape, jax.dtypes.canonicalize_dtype(array.dtype))


def _call_back(function: Function, specs: list[Any], *operands: Any) -> Any:
    def typed(*given: Any) -> list[Any]:
        return [np.asarray(x, spec.dtype) for x, spec in zip(function(*given), specs, strict=True)]

    return jax.pure_callback(typed, specs, *operands, vmap_method="sequential")


class _Callback:
    """One use of the function. Its operands are the JAX arrays among its arguments."""

    def __init__(self, f: Function, primal: Function, structure: Any, flags: int) -> None:
        self._f, self._primal, self._flags = f, primal, flags
        leaves = flatten(structure)
        self._places = [i for i, each in enumerate(leaves) if isinstance(each, jax.Array)]
        self.operands = [leaves[i] for i in self._places]
        self._constants = [None if isinstance(each, jax.Array) else each for each in leaves]
        self._structure = refill(structure, self._constants)

    def _leaves(self, operands: Sequence[Any]) -> list[Any]:
        leaves = self._constants.copy()
        for place, operand in zip(self._places, operands, strict=True):
            leaves[place] = np.asarray(operand)[()]
        return [each.copy() if type(each) is np.ndarray else each for each in leaves]

    def run(self, operands: Sequence[Any]) -> tuple[Any, list[Any]]:
        """The result, and its numbers as arrays."""
        leaves = self._leaves(operands)
        args, kwargs = refill(self._structure, leaves)
        result = self._primal(*args, **kwargs)
        return result, [as_array(each, leaves) for each in flatten(result) if is_number(each)]

    def _example(self, like: Any) -> tuple[Any, list[Any]]:
        """A result, and the shapes of its numbers."""
        is_float = [jax.numpy.issubdtype(each.dtype, np.floating) for each in self.operands]
        trial = [
            np.full(x.shape, fill, x.dtype) for x, fill in zip(self.operands, is_float, strict=True)
        ]
        leaves = self._leaves(trial)
        if like is None:
            args, kwargs = refill(self._structure, leaves)
            like = _scalars(Call(self._f, args, kwargs, Ending()).result_type)
        if like is None:
            try:
                like = self.run(trial)[0]
            except AdjoinError:
                raise
            except Exception as error:
                raise AdjoinError(
                    "JAX needs the shape of the result, but the function fails on trial arguments. "
                    "Give adjoin.jax.function the keyword `result_like`."
                ) from error
        shaped = [as_array(x, leaves) if is_number(x) else x for x in flatten(like)]
        return like, [_spec(each) for each in shaped if _has_shape(each)]

    def _pull_back(self, wanted: list[int], operands: Any, cotangents: Any) -> list[Any]:
        places = [self._places[i] for i in wanted]
        run = Linearisation(self._f, self._structure, self._leaves(operands), places, self._flags)
        stream = (None if each is None else np.asarray(each) for each in cotangents)
        seeds = [next(stream) if is_number(each) else None for each in flatten(run.result)]
        return run.pull_back(seeds, retain=False)

    def trace(self, like: Any) -> Any:
        like, specs = self._example(like)
        self.operands, given = [], self.operands  # A callback that JAX keeps must hold no tracer.

        def call(*operands: Any) -> Any:
            return _call_back(lambda *each: self.run(each)[1], specs, *operands)

        def forward(*primals: Any) -> Any:
            operands = [each.value for each in primals]
            # The keys of a dict belong to its structure, so they stay known under `jit`.
            moving = {i: None for i, each in enumerate(primals) if each.perturbed}
            return call(*operands), (operands, moving)

        def backward(residuals: Any, cotangents: Any) -> Any:
            operands, moving = residuals
            wanted = [i for i in moving if jax.numpy.issubdtype(operands[i].dtype, np.floating)]
            seeds = [
                None if isinstance(x, SymbolicZero) or x.dtype == jax.dtypes.float0 else x
                for x in cotangents
            ]
            pull_back = functools.partial(self._pull_back, wanted)
            gradients = _call_back(pull_back, [_spec(operands[i]) for i in wanted], operands, seeds)
            return tuple(map(dict(zip(wanted, gradients, strict=True)).get, range(len(operands))))

        differentiable = jax.custom_vjp(call)
        differentiable.defvjp(forward, backward, symbolic_zeros=True)
        return _with_arrays(like, differentiable(*given))


def _scalars(type_: Type) -> Any:
    """A value of this type, if it holds only scalars."""
    if isinstance(type_, Scalar):
        return type_.cls(0)
    if not isinstance(type_, Struct) or not type_.is_tuple:
        return None
    members = [_scalars(each) for each in type_.members]
    return None if any(each is None for each in members) else make_tuple(type_.kind, members)

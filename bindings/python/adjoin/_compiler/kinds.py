"""Tags for the structs whose Python class does not say all that the compiler must know."""

from __future__ import annotations

import ctypes
import functools
import itertools
from collections.abc import Callable
from types import BuiltinMethodType, FunctionType
from typing import TYPE_CHECKING, Any, ClassVar, Final

import numpy as np

from adjoin._compiler.frozen import frozen

if TYPE_CHECKING:
    from adjoin._compiler.scopes import Scope
    from adjoin._compiler.types import Function

# The structs that stand for iterators. One keeps no position, so it may be looped over only once.
ITERATORS: Final = (
    enumerate,
    zip,
    reversed,
    map,
    itertools.product,
    itertools.combinations,
    np.ndenumerate,
    np.flatiter,
)


@frozen
class Closure:
    """A function defined during the call. Its members are what it captures, then its defaults."""

    scope: Scope
    root: Function  # the outermost function, through which its other names are found
    captures: tuple[str, ...]
    defaults: tuple[str, ...]
    cls: ClassVar[type] = FunctionType


@frozen
class BuiltinMethod:
    """A method of an array, a list or a dict. Its one member is the receiver."""

    owner: type
    name: str
    cls: ClassVar[type] = BuiltinMethodType


@frozen
class Partial:
    """Its members are the function, the positional arguments, and those named in `keywords`."""

    keywords: tuple[str, ...]
    cls: ClassVar[type] = functools.partial


@frozen
class Custom:
    """A `custom_vjp` or `custom_jvp`. Its members are the function, and what `rule` was given."""

    cls: type
    rule: str  # the method that defined it, or "" if none has
    nondiff: tuple[int, ...]


@frozen
class CFunction:
    """A ctypes function. It has no members: `name` is bound to its address."""

    name: str
    # A number's `dtype.str`, or an ndpointer's dtype, rank, shape and flags.
    parameters: tuple[str | tuple[Any, ...], ...]
    result: str | None
    obstacle: str = ""  # why it cannot be called, if it cannot
    cls: ClassVar[type] = ctypes._CFuncPtr  # type: ignore[attr-defined]


@frozen
class Gradient:
    """What `grad` or `value_and_grad` made. Its one member is the function."""

    argnums: int | tuple[int, ...]
    has_aux: bool
    with_value: bool
    apart: bool = False  # the differentiated arguments are known to share no memory
    cls: ClassVar[type] = FunctionType


@frozen
class Sparse:
    """A matrix of `scipy.sparse`. Its members are its values, two arrays of indices, its shape."""

    cls: type
    format: str


@frozen
class Keywords:
    """What `**kwargs` collected."""

    names: tuple[str, ...]
    cls: ClassVar[type] = dict


@frozen
class DictView:
    """What `keys`, `values` or `items` gives. Its one member is the dict."""

    method: str
    cls: ClassVar[type] = type({}.items())


@frozen
class ParallelRange:
    """What `prange` gives. Its members are a range's."""

    cls: ClassVar[type] = range


@frozen
class Checkpointed:
    """What `checkpointed` gives. Its one member is what is looped over, or a loop's condition."""

    cls: ClassVar[type] = type("checkpointed(...)", (), {})  # as errors name it


@frozen
class OwnLock:
    """A Lock or RLock that was made during the call. Its one member is the array of its cells."""

    cls: type


@frozen
class Stale:
    """The class stands for the value of a variable that another iteration of a prange assigned."""


@frozen
class Deferred:
    """An exception or a formatted string, which is made only if it leaves the call.

    It stands for `function(*members)`, where the last members are named by `keywords`.
    """

    function: Callable[..., Any]
    cls: type
    keywords: tuple[str, ...] = ()


@frozen
class Caught:
    """The error that the handler of the `try` with this label is handling."""

    label: str
    code: str  # the operands that the handler was given
    value: str
    classes: tuple[type, ...] = ()  # that its `except` names
    cls: ClassVar[type] = Exception

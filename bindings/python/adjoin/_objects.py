"""Which Python objects Adjoin can see into, and how their contents are read and replaced.

Lists, dicts with string keys and instances of plain classes are *containers*: they have an identity
and contents that can change. Tuples have members, but no identity.
"""

import functools
import os
import sys
from collections.abc import Iterable, Iterator
from types import CodeType, MemberDescriptorType, SimpleNamespace
from typing import Any, Final

import numpy as np
from numpy.typing import NDArray

# Stands for a variable, an attribute or a key that has no value.
MISSING: Final = type("Missing", (), {})()

_DTYPES = [np.dtype(name) for name in "? i1 i2 i4 i8 u1 u2 u4 u8 f4 f8".split()]  # noqa: SIM905
# By `dtype.str`, under which C's long and long long are one, and a foreign byte order is absent.
DTYPES: Final = {dtype.str: dtype for dtype in _DTYPES}
FLOATS: Final = frozenset({float, np.float32, np.float64})

SPARSE_FORMATS: Final = ("csr", "csc", "coo", "dia")

_HEAP_TYPE, _IMMUTABLE_TYPE = 1 << 9, 1 << 8


@functools.cache
def is_library(module_name: str) -> bool:
    """Whether a module's functions are known by name or refused, rather than compiled."""
    root = module_name.partition(".")[0]
    if root not in sys.stdlib_module_names:
        return root in ("numpy", "scipy", "numba", "adjoin")
    file = getattr(sys.modules.get(root), "__file__", None)
    return file is None or file.startswith(os.path.dirname(os.__file__))


def module_of(owner: object) -> str:
    """Empty if it names none, as the class of a ctypes array does."""
    return name if isinstance(name := getattr(owner, "__module__", None), str) else ""


@functools.cache
def is_plain_class(cls: Any) -> bool:
    """Whether an instance is nothing but its attributes."""
    if cls is SimpleNamespace:
        return True
    in_python = all(
        base.__flags__ & (_HEAP_TYPE | _IMMUTABLE_TYPE) == _HEAP_TYPE for base in cls.__mro__[:-1]
    )
    return (
        in_python
        and cls is not object
        and cls.__new__ is object.__new__
        and cls.__getattribute__ is object.__getattribute__
        and not is_library(module_of(cls))
        and not hasattr(cls, "__dlpack__")
    )


def is_tuple_class(cls: object) -> bool:
    """Whether it is `tuple` or a named tuple."""
    return cls is tuple or (
        isinstance(cls, type) and issubclass(cls, tuple) and hasattr(cls, "_fields")
    )


def is_frozen(cls: type) -> bool:
    return bool(getattr(getattr(cls, "__dataclass_params__", None), "frozen", False))


def is_container(value: object) -> bool:
    cls: Any = type(value)
    if isinstance(value, dict) and cls is dict:
        return all(type(key) is str for key in value)
    return cls is list or is_plain_class(cls)


def view_of(value: Any) -> NDArray[Any] | None:
    """An ndarray on the memory of an array or of a DLPack tensor, or None for anything else."""
    if type(value) is np.ndarray:
        return value
    if isinstance(value, np.ndarray):  # Other subclasses give the operators meanings of their own.
        return value.view(np.ndarray) if type(value) is np.memmap else None
    try:
        return _from_dlpack(value) if hasattr(type(value), "__dlpack__") else None
    except (BufferError, RuntimeError, TypeError, ValueError):
        return None


def _from_dlpack(tensor: Any) -> NDArray[Any] | None:
    if hasattr(tensor, "is_neg") and tensor.is_neg():  # PyTorch's lazy negation is not in memory.
        return None
    try:
        return np.from_dlpack(tensor, copy=False)
    except TypeError:  # The older protocol, which never copies.
        return np.from_dlpack(tensor)
    except (BufferError, ValueError):
        copy = np.from_dlpack(tensor)
        copy.flags.writeable = False  # A write would be lost.
        return copy


def is_native(array: NDArray[Any]) -> bool:
    """Whether compiled code can use its memory as it lies."""
    return array.flags.aligned and array.dtype.isnative


def as_native(array: NDArray[Any]) -> NDArray[Any]:
    """Itself, or else a copy that is aligned and in the processor's byte order."""
    if is_native(array):
        return array
    copy = np.array(array, array.dtype.newbyteorder("="), order="C")
    copy.flags.writeable = array.flags.writeable
    return copy


def is_float_array(value: object) -> bool:
    return (array := view_of(value)) is not None and array.dtype.kind == "f"


def dtype_of_numbas(value: object) -> type | None:
    """NumPy's scalar class for one of Numba's types of numbers."""
    if module_of(type(value)).startswith("numba.core.types."):
        return next((each.type for each in _DTYPES if each.name == str(value)), None)
    return None


def home_of(function: Any) -> tuple[str, str] | None:
    """The module and the path by which it can be imported."""
    module, path = getattr(function, "__module__", ""), getattr(function, "__qualname__", "")
    try:
        found = functools.reduce(getattr, path.split("."), sys.modules[module])
    except (AttributeError, KeyError):
        return None
    return (module, path) if found is function else None


def nested_codes(code: CodeType, path: str = "") -> Iterator[tuple[str, CodeType]]:
    """Each comes before those inside it."""
    yield path, code
    for i, inner in enumerate(code.co_consts):
        if isinstance(inner, CodeType):
            yield from nested_codes(inner, f"{path} {i}")


def sparse_members(value: Any) -> tuple[Any, ...] | None:
    """The values, the two arrays of indices and the shape of a matrix of `scipy.sparse`."""
    if not module_of(type(value)).startswith("scipy.sparse."):
        return None
    if getattr(value, "format", None) not in SPARSE_FORMATS or value.ndim != 2:
        return None
    if value.format == "dia":
        return value.data, value.offsets, None, value.shape
    indices = value.coords if value.format == "coo" else (value.indices, value.indptr)
    return value.data, *indices, value.shape


def make_sparse(cls: Any, held_as: str, data: Any, first: Any, second: Any, shape: Any) -> Any:
    """Undoes `sparse_members`. Compiled code may hold a matrix in another format than its own."""
    members = {"coo": (data, (first, second)), "dia": (data, first)}.get(held_as)
    stored = getattr(sys.modules["scipy.sparse"], f"{held_as}_array")
    return cls(stored(members or (data, first, second), shape))


@functools.cache
def slot_names(cls: type) -> tuple[str, ...]:
    members = (item for base in cls.__mro__ for item in vars(base).items())
    slots = (name for name, member in members if isinstance(member, MemberDescriptorType))
    return tuple(name for name in slots if name != "__dict__")


def contents(container: Any) -> dict[Any, Any]:
    """A copy of a list's items by index, a dict's by key, or an instance's attributes by name."""
    if type(container) is list:
        return dict(enumerate(container))
    if type(container) is dict:
        return container.copy()
    found = dict(getattr(container, "__dict__", ()))
    for name in slot_names(container.__class__):
        if (value := getattr(container, name, MISSING)) is not MISSING:
            found[name] = value
    return found


def replace_contents(container: Any, new: dict[Any, Any]) -> None:
    """Undoes `contents`. It runs none of the class's code, so it also fills a frozen instance."""
    if type(container) is list:
        container[:] = new.values()
        return
    slots = slot_names(container.__class__)
    entries = container if type(container) is dict else getattr(container, "__dict__", {})
    for key in entries.keys() - new.keys():
        del entries[key]
    for key, value in new.items():
        if key in slots:
            object.__setattr__(container, key, value)
        else:
            entries[key] = value


def blank(cls: Any) -> Any:
    """A container with no contents."""
    return cls.__new__(cls)


def make_tuple(cls: Any, members: Iterable[Any]) -> Any:
    return tuple.__new__(cls, members)

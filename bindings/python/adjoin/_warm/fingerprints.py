"""Describes code, classes and other fixed objects by all that the compiler can see of them."""

import ctypes
import dataclasses
import enum
import hashlib
import importlib
import marshal
import sys
import types
from collections.abc import Callable
from types import CodeType, FunctionType, MemberDescriptorType, ModuleType, WrapperDescriptorType
from typing import Any, Final

import numpy as np

from adjoin._errors import ActivityError, ShadowError
from adjoin._objects import MISSING, is_frozen, is_library, is_plain_class, is_tuple_class
from adjoin._threads import LOCK

Name = tuple[str, str]  # a module, and a dotted path in it

_IMMUTABLE_TYPE: Final = 1 << 8
_CLASSES = [each for each in vars(types).values() if isinstance(each, type)] + [type({}.items())]
_CLASSES.append(LOCK)
# Objects that no module holds under their own names.
_UNLISTED: Final[dict[Name, object]] = {(c.__module__, c.__qualname__): c for c in _CLASSES}
_UNLISTED["adjoin", "MISSING"] = MISSING
_UNLISTED["builtins", "Ellipsis"] = ...
_UNLISTED["adjoin", "ActivityError"] = ActivityError
_UNLISTED["adjoin", "ShadowError"] = ShadowError
# By the module of its class, the one that holds an object such as `np.r_`.
_SINGLETONS: Final = {
    type(np.r_).__module__: "numpy",
    "scipy.stats._continuous_distns": "scipy.stats",
}


class Indescribable(Exception):
    """No fingerprint would tell this object from one that compiles differently."""


def unknown(value: object) -> Indescribable:
    return Indescribable(f"the {type(value).__name__} {getattr(value, '__name__', 'object')}")


def pack(value: Any) -> bytes:
    """Equal only for values of the same types and bits. Later versions also record sharing."""
    try:
        return marshal.dumps(value, 2)
    except ValueError:
        raise Indescribable("a value that is too deep, or of an unexpected class") from None


def digest(value: Any) -> bytes:
    return hashlib.blake2b(pack(value), digest_size=16).digest()


def of_code(code: CodeType) -> bytes:
    """The same wherever the function is, but not if its lines or columns move within it."""
    constants = tuple(
        [each.co_firstlineno - code.co_firstlineno, of_code(each)]
        if isinstance(each, CodeType)
        else each
        for each in code.co_consts
    )
    generated = "<string>" if code.co_filename == "<string>" else ""  # as by `dataclass`
    return digest(code.replace(co_filename=generated, co_firstlineno=1, co_consts=constants))


def look_up(name: Name) -> Any:
    """A library's object, if its module has been imported."""
    if name in _UNLISTED:
        return _UNLISTED[name]
    module, path = name
    if module.startswith("adjoin._compiler.") and module not in sys.modules:
        importlib.import_module("adjoin._front_end")
        importlib.import_module(module)
    found: Any = sys.modules.get(module)
    for part in path.split(".") if path else ():
        entries = getattr(found, "__dict__", None)  # `getattr` of the part itself could import.
        found = entries if entries is None or part == "__dict__" else entries.get(part)
    if found is None:
        raise Indescribable(f"{module}.{path}, which has not been imported")
    return found


def name_of(value: Any) -> Name | None:
    """Where a library keeps the object, which the versions of Python and NumPy then describe."""
    if value is MISSING or value is ...:
        return next(name for name, each in _UNLISTED.items() if each is value)
    name: tuple[Any, Any]
    if type(value) is dict:
        name = value.get("__name__"), "__dict__"
    elif type(value) is ModuleType:
        name = value.__name__, ""
    elif isinstance(value, np.ufunc):
        name = "numpy" if vars(np).get(value.__name__) is value else "scipy.special", value.__name__
    elif (home := _SINGLETONS.get(type(value).__module__)) and not isinstance(value, type):
        entries = getattr(sys.modules.get(home), "__dict__", {})
        name = home, next((key for key, each in entries.items() if each is value), None)
    else:
        owner = value.__objclass__ if isinstance(value, WrapperDescriptorType) else value
        name = getattr(owner, "__module__", None), getattr(value, "__qualname__", None)
    if not all(type(part) is str for part in name) or not is_library(name[0]):
        return None
    try:
        return name if look_up(name) is value else None
    except Indescribable:
        return None


def of_object(value: Any, refer: Callable[[Any], Any]) -> Any:
    """`refer` describes the other objects that are reached, and gives each its number."""
    if isinstance(value, CodeType):
        return of_code(value)
    if type(value) is ModuleType:
        return value.__name__, is_library(value.__name__), refer(vars(value))
    if type(value) is dict:  # A namespace, whose entries are places.
        return "namespace"
    if isinstance(value, ctypes.CDLL):  # So are the functions of a C library.
        return "library"
    if (name := name_of(value)) is not None:
        # A patch may have taken the name of what it replaced.
        return name, type(value).__name__, type(value) is FunctionType and of_code(value.__code__)
    if isinstance(value, type):
        return _of_class(value, refer)
    if isinstance(value, enum.Enum):
        return _of_member(value, refer)
    if isinstance(value, MemberDescriptorType | WrapperDescriptorType):
        return type(value).__name__, refer(value.__objclass__), value.__name__
    if isinstance(value, np.generic):
        return value.dtype.str, value.tobytes()
    raise unknown(value)


def _of_class(cls: Any, refer: Callable[[Any], Any]) -> Any:
    """Its shape. The values of its entries are places, apart from the few that are named here."""
    title = str(cls.__module__), cls.__qualname__, cls.__name__
    if cls.__flags__ & _IMMUTABLE_TYPE:
        return title, [refer(base) for base in cls.__mro__[1:]], list(vars(cls))
    if name_of(type(cls)) is None:
        raise Indescribable(f"the metaclass of {cls.__name__}")
    entries = vars(cls)
    fields = entries.get("__dataclass_fields__", {}).values()
    return (
        title,
        [refer(each) for each in (type(cls), *cls.__mro__[1:])],
        [(name, _of_entry(entry)) for name, entry in entries.items()],
        (is_library(title[0]), is_plain_class(cls), is_frozen(cls), bool(cls.__dictoffset__)),
        bool(getattr(cls, "__abstractmethods__", None)),
        is_tuple_class(cls) and tuple(cls._fields),
        [(each.name, each.init, repr(each._field_type)) for each in fields],
        [value is dataclasses.MISSING for value in field_defaults(cls)],
        refer(getattr(entries.get("__init__"), "__code__", None)),
    )


def _of_entry(entry: object) -> Any:
    if isinstance(entry, np.dtype):  # NumPy takes a class with a `dtype` for that dtype.
        return entry.str
    is_slot = isinstance(entry, MemberDescriptorType)
    return isinstance(entry, property), is_slot, hasattr(type(entry), "__set__")


def field_defaults(cls: Any) -> list[Any]:
    """The objects of a dataclass that a Fixed place can hold."""
    fields = vars(cls).get("__dataclass_fields__", {}).values()
    return [value for each in fields for value in (each.default, each.default_factory)]


def _of_member(member: Any, refer: Callable[[Any], Any]) -> Any:
    cls: Any = type(member)
    if cls.__eq__ not in (object.__eq__, int.__eq__, str.__eq__):
        raise Indescribable(f"the way that members of {cls.__name__} compare")
    number = (int(member), int.__repr__(member)) if isinstance(member, int) else None
    text = str.__str__(member) if isinstance(member, str) else None
    return refer(cls), member.name, bool(member), callable(member), number, text

"""Attributes, methods and classes."""

import ctypes
import dataclasses
import enum
import functools
import inspect
from collections.abc import Sequence
from types import (
    BuiltinMethodType,
    FunctionType,
    MemberDescriptorType,
    MethodType,
    ModuleType,
    WrapperDescriptorType,
)
from typing import Final, NoReturn

import numpy as np

from adjoin._compiler import arrays, exceptions, names, prelude
from adjoin._compiler.control import NO_VALUE, cases, unless_unbound
from adjoin._compiler.frame import Frame
from adjoin._compiler.intrinsics import METHODS, known_method
from adjoin._compiler.kinds import ITERATORS, BuiltinMethod, Caught, Custom, Sparse
from adjoin._compiler.places import Attribute, ClassAttribute, Global, HasAncestors, Role
from adjoin._compiler.records import get_field, record_of, set_field
from adjoin._compiler.types import (
    NONE,
    UNBOUND,
    Array,
    Foreign,
    Function,
    Record,
    Scalar,
    Static,
    Struct,
    Text,
    Type,
    Union,
)
from adjoin._compiler.values import Value, number, static
from adjoin._objects import (
    MISSING,
    is_frozen,
    is_library,
    is_plain_class,
    is_tuple_class,
    module_of,
)
from adjoin._threads import LOCK, RLOCK

_BOUNDS: Final = ("start", "stop", "step")
# Members of a sparse matrix that change nothing, so that the interpreter can be given a copy.
_READERS: Final = frozenset(
    {"asformat", "astype", "copy", "count_nonzero", "diagonal", "format", "max", "mean", "min"}
    | {"multiply", "ndim", "nnz", "nonzero", "power", "todense", "trace"}
)


def class_of(type_: Type) -> type:
    if isinstance(type_, Scalar | Foreign | Struct | Record):
        return type_.cls
    if isinstance(type_, Static):
        return type(type_.value)
    if isinstance(type_, Array):
        return np.ndarray
    return str if isinstance(type_, Text) else FunctionType


def is_instance(value: Value) -> bool:
    """Whether it is of a class of the user's, which may have methods to compile."""
    type_ = value.type
    if isinstance(type_, Struct):
        return type_.is_tuple and type_.kind is not tuple
    return isinstance(type_, Record) and (
        is_plain_class(type_.cls) or issubclass(type_.cls, BaseException)
    )


def class_entry(f: Frame, classes: Sequence[type], name: str) -> Value:
    """Unbound if none of the classes has it."""
    if classes and _is_users(classes[0]) and classes[0].__base__ is not object:
        f.program.pin(HasAncestors(classes[0].__mro__))
    for i, cls in enumerate(classes):
        if (own := ClassAttribute(name, (cls,))) in f.program.options.assigned:
            if (nearer := class_entry(f, classes[:i], name)).type is not UNBOUND:
                return nearer
            further = functools.partial(class_entry, f, classes[i + 1 :], name)
            return unless_unbound(f, names.read_outside(f, own), further)
    return f.read(ClassAttribute(name, tuple(classes)))


def role_of(f: Frame, cls: type, name: str) -> object:
    """A class of the user's may gain or lose an entry between two calls."""
    place = Role(name, cls)
    return f.program.pin(place) if _is_users(cls) else place.read(f.program.scan)


def special_method(f: Frame, value: Value, name: str) -> Value | None:
    """The bound method, if the value's class defines it in Python."""
    if not is_instance(value):
        return None
    entry = class_entry(f, class_of(value.type).__mro__, name)
    return f.struct(MethodType, [entry, value]) if _is_method(entry) else None


def builtin_method(f: Frame, value: Value, name: str) -> Value | None:
    if not _has_known_method(value, name):
        return None
    return f.struct(BuiltinMethod(class_of(value.type), name), [value])


def _has_known_method(value: Value, name: str) -> bool:
    """Those of an iterator are known only for one that compiled code made."""
    cls = class_of(value.type)
    is_from_outside = isinstance(value.type, Foreign) and cls in ITERATORS
    return not is_from_outside and known_method(cls, name) is not None


def _is_method(entry: Value) -> bool:
    type_ = entry.type
    return isinstance(type_, Function) or (
        isinstance(type_, Struct) and isinstance(type_.kind, Custom)
    )


def _is(entry: Value, kind: type) -> bool:
    return isinstance(entry.type, Struct) and entry.type.kind is kind


def _bind(f: Frame, entry: Value, instance: Value | None, cls: type) -> Value:
    """What the descriptor protocol makes of a class's entry."""
    if isinstance(entry.type, Union):
        return cases(f, entry, lambda one: _bind(f, one, instance, cls))
    if _is(entry, staticmethod):
        return f.parts(entry)[0]
    if _is(entry, classmethod):
        return f.struct(MethodType, [f.parts(entry)[0], static(cls)])
    if instance is None:
        return entry
    if _is(entry, property):
        return f.call(f.parts(entry)[0], [instance])
    if _is_method(entry) or class_of(entry.type) is WrapperDescriptorType:
        return f.struct(MethodType, [entry, instance])
    if hasattr(class_of(entry.type), "__get__"):
        f.refuse(f"the use of a {entry.type.name}", "Use a method, a property or an attribute.")
    return entry


def get_attribute(f: Frame, value: Value, name: str) -> Value:
    def missing() -> NoReturn:
        f.fail(
            AttributeError, f"'{class_of(value.type).__name__}' object has no attribute '{name}'"
        )

    return unless_unbound(f, find_attribute(f, value, name), missing)


def find_attribute(f: Frame, value: Value, name: str) -> Value:
    """It may be unbound."""
    type_, cls = value.type, class_of(value.type)
    if isinstance(type_, Struct) and isinstance(type_.kind, Caught):
        return exceptions.inspect(f, value, lambda error: find_attribute(f, error, name))
    if name == "__class__":
        return static(cls)
    if isinstance(type_, Static) and not known_method(cls, name):
        return _static_attribute(f, type_.value, name)
    if isinstance(type_, Struct) and type_.kind is super:
        start, receiver = f.parts(value)
        return _inherited(f, start, receiver, name)
    is_opaque = isinstance(type_, Foreign) and cls not in (LOCK, RLOCK)
    is_opaque |= isinstance(type_, Struct) and isinstance(type_.kind, Sparse) and name in _READERS
    if is_opaque and not _has_known_method(value, name):
        return _library_attribute(f, value, name, inspect.isroutine(getattr(cls, name, None)))
    if isinstance(type_, Array | Scalar) and (found := _numeric_attribute(f, value, name)):
        return found
    if bound := builtin_method(f, value, name):
        return f.call(bound, []) if METHODS[cls, name].is_property else bound
    if isinstance(type_, Struct) and is_instance(value):
        if name in type_.kind._fields and _is_member(f, cls, name):
            return f.parts(value)[tuple(type_.kind._fields).index(name)]
        if name == "_replace":
            return f.struct(BuiltinMethod(tuple, name), [value])
    if is_instance(value):
        return _instance_attribute(f, value, name)
    if isinstance(type_, Struct) and type_.kind in (range, slice) and name in _BOUNDS:
        return f.parts(value)[_BOUNDS.index(name)]
    if cls is str and inspect.isroutine(getattr(cls, name, None)):
        return _library_attribute(f, value, name, is_method=True)
    if isinstance(type_, Array) and hasattr(cls, name):
        f.refuse(f"the attribute `{name}` of an array", "See docs/numpy.md for what is known.")
    if hasattr(cls, name) or cls is FunctionType or issubclass(cls, BaseException):
        f.refuse(
            f"the attribute `{name}` of a {type_.name}", "See docs/python.md for what is known."
        )
    return NO_VALUE


def _library_attribute(f: Frame, owner: Value, name: str, is_method: bool) -> Value:
    """The interpreter finds it. A method is left until it is called, which saves a visit."""
    if is_method:
        return exceptions.defer(f, getattr, BuiltinMethodType, [owner, f.string(name)])
    what = f"the attribute `{name}` of a {owner.type.name}"
    return f.interpret(what, getattr, owner, f.string(name))


def _is_member(f: Frame, cls: type, name: str) -> bool:
    """A subclass of a named tuple may put something else, such as a property, over a field."""
    return not _is_users(cls) or role_of(f, cls, name) == Role.DESCRIPTOR


def refuse_foreign(f: Frame, value: Value) -> NoReturn:
    f.refuse(
        f"the use of a {value.type.name}",
        "Compiled code can pass it on, but not look into it. Before the call, turn it into "
        "numbers, arrays, tuples, lists, dicts or plain objects.",
    )


def _numeric_attribute(f: Frame, value: Value, name: str) -> Value | None:
    """A NumPy scalar has the methods of an array."""
    type_ = value.type
    if not isinstance(type_, Scalar):
        return arrays.attribute(f, value, name)
    if name == "real" or type_.weak:
        return value if name == "real" else None
    if name == "shape":
        return f.struct(tuple, [])
    known = {"dtype": static(type_.dtype), "ndim": number(0), "size": number(1), "T": value}
    if name not in known and known_method(np.ndarray, name):
        return f.struct(BuiltinMethod(np.ndarray, name), [value])
    return known.get(name)


def is_computed(f: Frame, value: Value, name: str) -> bool:
    """Whether reading the attribute may run the user's code."""
    cls = class_of(value.type)
    return is_instance(value) and (
        role_of(f, cls, name) == Role.PROPERTY or role_of(f, cls, "__getattr__") != Role.ABSENT
    )


def _instance_attribute(f: Frame, instance: Value, name: str) -> Value:
    cls = class_of(instance.type)

    def from_class() -> Value:
        entry = class_entry(f, cls.__mro__, name)
        if _is(entry, property) and (fallback := special_method(f, instance, "__getattr__")):
            getter = f.parts(entry)[0]
            return f.inline(
                prelude.property_or_fallback, getter, instance, fallback, f.string(name)
            )
        if entry.type is not UNBOUND and class_of(entry.type) is not MemberDescriptorType:
            return _bind(f, entry, instance, cls)
        fallback = special_method(f, instance, "__getattr__")
        return f.call(fallback, [f.string(name)]) if fallback else NO_VALUE

    role = role_of(f, cls, name)
    # The attributes of BaseException, such as `args`, are fields of its record.
    is_managed = (
        role == Role.DESCRIPTOR
        and not issubclass(cls, BaseException)
        and hasattr(class_of(class_entry(f, cls.__mro__, name).type), "__get__")
    )
    if role == Role.PROPERTY or is_managed or not isinstance(instance.type, Record):
        return from_class()
    return unless_unbound(f, get_field(f, instance, name), from_class)


def _is_users(cls: object) -> bool:
    return (
        isinstance(cls, type) and not is_library(module_of(cls)) and not issubclass(cls, enum.Enum)
    )


def _static_attribute(f: Frame, owner: object, name: str) -> Value:
    if isinstance(owner, ModuleType):
        return names.module_attribute(f, owner, name)
    if isinstance(owner, ctypes.CDLL):
        return f.read(Attribute(name, Static.of(owner)))
    if isinstance(owner, type) and _is_users(owner):
        if name == "__name__":
            return f.string(owner.__name__)
        return _bind(f, class_entry(f, owner.__mro__, name), None, owner)
    value = f.program.observe(Attribute(name, Static.of(owner)))
    if value is MISSING:
        return NO_VALUE
    if type(value) in (bool, int, float, str) or isinstance(value, type | enum.Enum | np.number):
        return names.constant(f, value)
    if isinstance(value, WrapperDescriptorType):
        return static(value)
    if inspect.isroutine(value):
        return _library_attribute(f, static(owner), name, is_method=True)
    title = getattr(owner, "__name__", type(owner).__name__)
    return f.refuse(f"the use of {title}.{name}", "See docs/python.md for what is known.")


def _inherited(f: Frame, start: Value, receiver: Value, name: str) -> Value:
    is_class = isinstance(receiver.type, Static)
    cls = receiver.type.value if isinstance(receiver.type, Static) else class_of(receiver.type)
    order = getattr(cls, "__mro__", ())
    if not isinstance(start.type, Static) or start.type.value not in order:
        f.fail(TypeError, "super(type, obj): obj must be an instance or subtype of type")
    entry = class_entry(f, order[order.index(start.type.value) + 1 :], name)
    return _bind(f, entry, None if is_class else receiver, cls)


def set_attribute(f: Frame, owner: Value, name: str, value: Value) -> None:
    type_, cls = owner.type, class_of(owner.type)
    if isinstance(type_, Static) and isinstance(type_.value, ModuleType):
        names.write_outside(f, Global.of(vars(type_.value), name), value)
    elif isinstance(type_, Static) and _is_users(type_.value):
        names.write_outside(f, ClassAttribute(name, (type_.value,)), value)
    elif isinstance(type_, Foreign):
        what = f"setting an attribute of a {type_.name}"
        f.interpret(what, setattr, owner, f.string(name), value)
    elif not isinstance(type_, Record) or not is_instance(owner):
        if isinstance(type_, Scalar | Record | Text) or is_tuple_class(cls) or type_ is NONE:
            f.fail(AttributeError, f"cannot set the attribute '{name}' of a '{cls.__name__}'")
        f.refuse(f"setting an attribute of a {type_.name}", "Keep the value in an instance.")
    elif is_frozen(cls):
        f.fail(dataclasses.FrozenInstanceError, f"cannot assign to field '{name}'")
    elif setter := special_method(f, owner, "__setattr__"):
        f.call(setter, [f.string(name), value])
    else:
        set_plain_attribute(f, owner, name, value)


def set_plain_attribute(f: Frame, owner: Value, name: str, value: Value) -> None:
    """What `object.__setattr__` does."""
    cls = record_of(owner).cls
    role = role_of(f, cls, name)
    if role == Role.PROPERTY:
        setter = f.parts(class_entry(f, cls.__mro__, name))[1]
        if setter.type is NONE:
            f.fail(AttributeError, f"property '{name}' of '{cls.__name__}' object has no setter")
        f.call(setter, [owner, value])
    elif role == Role.SLOT or (cls.__dictoffset__ and role != Role.DESCRIPTOR):
        set_field(f, owner, name, value)
    elif role == Role.ABSENT:
        f.fail(AttributeError, f"'{cls.__name__}' object has no attribute '{name}'")
    else:
        entry = ClassAttribute(name, cls.__mro__).read(f.program.scan)
        f.refuse(f"the use of a {type(entry).__name__}", "Use a property or an attribute.")

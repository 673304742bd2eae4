"""Python's built-in functions, apart from the conversions of numbers and those in the prelude."""

import copy
import functools
import operator
from typing import Final

import numpy as np

from adjoin._compiler import (
    dicts,
    exceptions,
    lists,
    mathematics,
    numbers,
    objects,
    operators,
    prelude,
)
from adjoin._compiler.control import all_cases, branch, cases, unless_unbound
from adjoin._compiler.frame import Frame
from adjoin._compiler.intrinsics import intrinsic, method
from adjoin._compiler.iteration import items_of
from adjoin._compiler.kinds import ITERATORS, Caught, Partial
from adjoin._compiler.objects import class_of
from adjoin._compiler.places import IsSubclass, Role
from adjoin._compiler.ranges import check_step
from adjoin._compiler.tuples import is_tuple
from adjoin._compiler.types import (
    NONE,
    UNBOUND,
    Array,
    Foreign,
    Record,
    Scalar,
    Static,
    Struct,
    Text,
)
from adjoin._compiler.values import Value, number, static
from adjoin._objects import is_library

# What Python may have held where a number is blurred.
_NUMBER_CLASSES: Final = (bool, int, float, np.bool_, np.int64, np.float32, np.float64)

intrinsic(len)(lambda f, value, /: operators.length(f, value))
intrinsic(abs)(lambda f, value, /: operators.unary(f, "abs", value))
intrinsic(pow)(lambda f, base, exp: operators.binary(f, "pow", base, exp))
intrinsic(bool)(lambda f, value, /: operators.truth(f, value))
intrinsic(super)(lambda f, cls, receiver, /: f.struct(super, [cls, receiver]))
intrinsic(reversed)(lambda f, items, /: f.struct(reversed, [items]))
intrinsic(str)(lambda f, value, /: exceptions.defer(f, str, str, [value]))
intrinsic(repr)(lambda f, value, /: exceptions.defer(f, repr, str, [value]))
intrinsic(operator.neg)(lambda f, a, /: operators.unary(f, "neg", a))


def _operator(name: str, f: Frame, a: Value, b: Value, /) -> Value:
    return operators.binary(f, name, a, b)


for _name in ("add", "sub", "mul", "truediv", "floordiv", "mod", "pow"):
    intrinsic(getattr(operator, _name))(functools.partial(_operator, _name))


@method(str, "format", splits_unions=False)
def _format(f: Frame, /, *arguments: Value, **keywords: Value) -> Value:
    return exceptions.defer(f, str.format, str, arguments, keywords)


@intrinsic(range)
def new_range(
    f: Frame, first: Value, stop: Value | None = None, step: Value | None = None, /
) -> Value:
    given = (number(0), first, number(1)) if stop is None else (first, stop, step or number(1))
    bounds = [numbers.as_integer(f, each) for each in given]
    check_step(f, bounds[2], "range() arg 3 must not be zero")
    return f.struct(range, bounds)


@intrinsic(slice, splits_unions=False)
def _slice(
    f: Frame, first: Value, stop: Value | None = None, step: Value | None = None, /
) -> Value:
    none = static(None)
    return f.struct(slice, (none, first, none) if stop is None else (first, stop, step or none))


@intrinsic(enumerate)
def _enumerate(f: Frame, iterable: Value, start: Value | None = None) -> Value:
    return f.struct(enumerate, [iterable, numbers.as_integer(f, start or number(0))])


@intrinsic(zip)
def _zip(f: Frame, *iterables: Value, strict: Value | None = None) -> Value:
    if strict is not None and strict.known is not False:
        if strict.known is None:
            f.refuse("zip with a `strict` that is not a constant", "Write True or False.")
        counts = [items_of(f, each).count() for each in iterables]
        for count in counts[1:]:
            same = numbers.compare(f, "eq", count, counts[0])
            f.check(same, ValueError, "zip() arguments have different lengths")
    return f.struct(zip, iterables)


@intrinsic(list, takes_generator=True)
def _list(f: Frame, iterable: Value | None = None, /) -> Value:
    return lists.new_list(f, []) if iterable is None else f.inline(prelude.to_list, iterable)


@intrinsic(tuple, takes_display=True)
def _tuple(f: Frame, iterable: Value | None = None, /) -> Value:
    if iterable is not None and class_of(iterable.type) is range:  # Such as of an array's axes.
        bounds = [each.known for each in f.parts(iterable)]
        if None not in bounds and len(range(*bounds)[:33]) <= 32:
            return f.struct(tuple, map(number, range(*bounds)))
    if iterable is not None and not is_tuple(iterable):
        f.refuse(f"a tuple made from a {iterable.type.name}", "Use a list, whose length may vary.")
    return f.struct(tuple, f.parts(iterable) if iterable else ())


@intrinsic(dict, splits_unions=False)
def _dict(f: Frame, source: Value | None = None, /, **entries: Value) -> Value:
    if source is None:
        return dicts.new_dict(f, [(f.string(key), value) for key, value in entries.items()])
    table = f.inline(prelude.to_dict, source)
    for key, value in entries.items():
        dicts.set_item(f, table, f.string(key), value)
    return table


@intrinsic(copy.copy, copy.deepcopy)
def _copy(f: Frame, value: Value, /) -> Value:
    if isinstance(value.type, Array):
        return f.call(static(np.copy), [value])
    if not isinstance(value.type, Scalar):
        f.refuse(f"a copy of this {value.type.name}", "Make a new one from its parts.")
    return value


@intrinsic(np.errstate)
def _errstate(f: Frame, /, **settings: Value) -> Value:
    """Compiled code never warns, so there is nothing to turn off."""
    if any(getattr(each.type, "only", "") not in ("ignore", "warn") for each in settings.values()):
        f.refuse("np.errstate with these settings", "Test the result with np.isfinite instead.")
    return f.struct(np.errstate, [])


@intrinsic(functools.partial, splits_unions=False)
def _partial(f: Frame, function: Value, /, *arguments: Value, **keywords: Value) -> Value:
    return f.struct(Partial(tuple(keywords)), [function, *arguments, *keywords.values()])


def _extreme(
    name: str,
    f: Frame,
    first: Value,
    /,
    *rest: Value,
    key: Value | None = None,
    default: Value | None = None,
) -> Value:
    if not rest and (default is not None or getattr(first.type, "kind", None) in ITERATORS):
        first = f.inline(prelude.to_list, first)  # Its first item is looked at twice.
    if default is not None:
        if rest:
            f.fail(TypeError, f"Cannot specify a default for {name}() with multiple arguments")
        found = functools.partial(_extreme, name, f, first, key=key)
        return branch(f, operators.truth(f, first), found, lambda: default)
    if key is not None and key.type is not NONE:
        items = f.struct(tuple, [first, *rest]) if rest else first
        return f.inline(prelude.extreme_by_key, items, key, number(name == "max"))
    if not rest:
        return f.inline(prelude.extreme, first, static(max if name == "max" else min))
    pick = functools.partial(mathematics.extreme, f, name)
    return functools.reduce(lambda a, b: all_cases(f, [a, b], pick), rest, first)


intrinsic(max, splits_unions=False, takes_generator=True)(functools.partial(_extreme, "max"))
intrinsic(min, splits_unions=False, takes_generator=True)(functools.partial(_extreme, "min"))


def _is_decided_by_class(cls: type) -> bool:
    if not is_library(getattr(type(cls).__instancecheck__, "__module__", "builtins")):
        return False
    try:
        issubclass(object, cls)
    except TypeError:  # A protocol with attributes.
        return False
    return True


def _classes(f: Frame, value: Value) -> tuple[type, ...]:
    if is_tuple(value):
        return tuple(cls for part in f.parts(value) for cls in _classes(f, part))
    if value.type is NONE:
        return (type(None),)
    if not isinstance(value.type, Static) or not isinstance(value.type.value, type):
        f.refuse("isinstance with this second argument", "Give it a class or a tuple of classes.")
    cls = value.type.value
    if not _is_decided_by_class(cls):
        f.refuse(
            f"isinstance with {cls.__name__}, which looks into each instance",
            "Use hasattr, or name the classes.",
        )
    return (cls,)


def _observe_class(f: Frame, value: Value) -> None:
    if isinstance(value.type, Scalar) and value.type.blurred:
        f.program.need_exact_numbers()


@intrinsic(isinstance)
def _isinstance(f: Frame, value: Value, classinfo: Value, /) -> Value:
    if isinstance(value.type, Struct) and isinstance(value.type.kind, Caught):
        return exceptions.inspect(f, value, lambda error: _isinstance(f, error, classinfo))
    classes = _classes(f, classinfo)
    if len({issubclass(cls, classes) for cls in _NUMBER_CLASSES}) > 1:
        _observe_class(f, value)
    return number(f.program.observe(IsSubclass(class_of(value.type), classes)))


@intrinsic(callable)
def _callable(f: Frame, value: Value, /) -> Value:
    return number(objects.role_of(f, class_of(value.type), "__call__") != Role.ABSENT)


@intrinsic(type)
def _type(f: Frame, value: Value, /) -> Value:
    _observe_class(f, value)
    return objects.get_attribute(f, value, "__class__")


def _attribute_name(f: Frame, name: Value) -> str:
    if not isinstance(name.type, Text) or name.type.only is None:
        f.refuse("an attribute whose name is not a constant", "Use a dict, or write the name out.")
    return name.type.only


@intrinsic(hasattr)
def _hasattr(f: Frame, value: Value, name: Value, /) -> Value:
    attribute = _attribute_name(f, name)
    _observe_class(f, value)
    if isinstance(value.type, Foreign):
        return f.interpret(f"hasattr of a {value.type.name}", hasattr, value, name)
    if objects.is_computed(f, value, attribute):
        return f.inline(prelude.has_attribute, value, name)
    if hasattr(class_of(value.type), attribute) and not isinstance(value.type, Record):
        return number(True)
    found = objects.find_attribute(f, value, attribute)
    return cases(f, found, lambda one: number(one.type is not UNBOUND))


@intrinsic(getattr)
def _getattr(f: Frame, value: Value, name: Value, default: Value | None = None, /) -> Value:
    if default is None:
        return objects.get_attribute(f, value, _attribute_name(f, name))
    if isinstance(value.type, Foreign):
        return f.interpret(f"getattr of a {value.type.name}", getattr, value, name, default)
    if objects.is_computed(f, value, _attribute_name(f, name)):
        return f.inline(prelude.attribute_or, value, name, default)
    found = objects.find_attribute(f, value, _attribute_name(f, name))
    return unless_unbound(f, found, lambda: default)


@intrinsic(setattr)
def _setattr(f: Frame, owner: Value, name: Value, value: Value, /) -> None:
    objects.set_attribute(f, owner, _attribute_name(f, name), value)

"""What Python's operators do for each kind of value."""

import functools
import operator
from collections.abc import Callable, Sequence
from types import SimpleNamespace
from typing import Final, NoReturn

import numpy as np

from adjoin._compiler import (
    arrays,
    dicts,
    elementwise,
    exceptions,
    lists,
    numbers,
    objects,
    prelude,
    tuples,
)
from adjoin._compiler.checkpoints import is_checkpointed, marking
from adjoin._compiler.control import all_cases, branch, cases, negate
from adjoin._compiler.conversions import cast
from adjoin._compiler.frame import Frame
from adjoin._compiler.intrinsics import intrinsic
from adjoin._compiler.kinds import Deferred, DictView, Keywords, Sparse
from adjoin._compiler.lists import is_list
from adjoin._compiler.objects import class_of, special_method
from adjoin._compiler.places import Role
from adjoin._compiler.ranges import position, span_of
from adjoin._compiler.tuples import is_tuple
from adjoin._compiler.types import (
    BOOL,
    NONE,
    Array,
    Foreign,
    Function,
    Record,
    Scalar,
    Static,
    Struct,
    Text,
)
from adjoin._compiler.values import Value, number, static
from adjoin._objects import module_of

_MIRRORED: Final = {"eq": "eq", "ne": "ne", "lt": "gt", "le": "ge", "gt": "lt", "ge": "le"}
_LONGEST_REPEAT: Final = 64
_NOT_IMPLEMENTED: Final = Static.of(NotImplemented)


def _kind(value: Value) -> object:
    return value.type.kind if isinstance(value.type, Struct) else None


def _reject(f: Frame, what: str, *values: Value) -> NoReturn:
    """Fails as Python would if that is certain, and otherwise refuses."""
    for value in values:
        if isinstance(value.type, Foreign):
            objects.refuse_foreign(f, value)
    names = " and ".join(f"'{value.type.name}'" for value in values)
    if not any(v.type is NONE or objects.is_instance(v) for v in values) and not all(
        isinstance(v.type, Scalar | Function) for v in values
    ):
        advice = "See docs/python.md for what is known."
        if any(is_tuple(v) or lists.is_list(v) for v in values):
            advice = "For arithmetic on each item, make an array with np.asarray."
        f.refuse(f"{what} on {names}", advice)
    f.fail(TypeError, f"unsupported operand type(s) for {what}: {names}")


def _is_foreign(*values: Value) -> bool:
    return any(isinstance(value.type, Foreign) for value in values)


def _interpret(f: Frame, name: str, *values: Value) -> Value:
    """An operator on an object that only the interpreter can look into."""
    foreign = next(value for value in values if _is_foreign(value))
    function = len if name == "len" else getattr(operator, name, None) or vars(operator)[f"{name}_"]
    what = f"`{name}` on a {foreign.type.name}"
    if module_of(class_of(foreign.type)).startswith("scipy.sparse."):
        what += ", which must first be converted with `tocsr()`"
    return f.interpret(what, function, *values)


def _overloaded(
    f: Frame, tries: Sequence[tuple[Value, str, Value]], otherwise: Callable[[], Value]
) -> Value:
    """Calls each special method in turn, until one does not return NotImplemented."""
    for i, (receiver, name, other) in enumerate(tries):
        if method := special_method(f, receiver, name):
            rest = functools.partial(_overloaded, f, tries[i + 1 :], otherwise)
            result = f.call(method, [other])
            return cases(f, result, lambda one: rest() if one.type is _NOT_IMPLEMENTED else one)  # noqa: B023
    return otherwise()


def _is_derived(value: Value, other: Value) -> bool:
    """An operand of a subclass of the other's class is asked first, even on the right."""
    return objects.is_instance(value) and class_of(other.type) in class_of(value.type).__mro__[1:]


def _overrides(f: Frame, value: Value, other: Value, name: str) -> bool:
    ours, theirs = (objects.class_entry(f, class_of(x.type).__mro__, name) for x in (value, other))
    return ours.type is not theirs.type


def _are_arrays(a: Value, b: Value) -> bool:
    has_array = isinstance(a.type, Array) or isinstance(b.type, Array)
    return has_array and elementwise.is_array_like(a) and elementwise.is_array_like(b)


def _array_binary(f: Frame, name: str, a: Value, b: Value, in_place: bool) -> Value:
    if name == "matmul":
        return f.call(static(np.matmul), [a, b], {"out": a} if in_place else {})
    on_numbers = functools.partial(numbers.arithmetic, f, name)
    if not in_place:
        return elementwise.apply(f, on_numbers, [a, b])
    elementwise.update(f, a, on_numbers, b)
    return a


def binary(f: Frame, name: str, left: Value, right: Value, in_place: bool = False) -> Value:
    """`name` is the operator's, as in its special method."""

    def apply(a: Value, b: Value) -> Value:
        if _are_arrays(a, b) and not (in_place and is_list(a)):
            return _array_binary(f, name, a, b, in_place and isinstance(a.type, Array))
        a, b = arrays.item_if_scalar(f, a), arrays.item_if_scalar(f, b)
        if numbers.is_number(a) and numbers.is_number(b) and name != "matmul":
            return numbers.arithmetic(f, name, a, b)
        tries = [(a, f"__{name}__", b), (b, f"__r{name}__", a)]
        if class_of(a.type) is class_of(b.type):
            del tries[1]
        elif _is_derived(b, a) and _overrides(f, b, a, f"__r{name}__"):
            tries.reverse()
        tries = [(a, f"__i{name}__", b)] * in_place + tries
        return _overloaded(f, tries, lambda: _builtin_binary(f, name, a, b, in_place))

    return all_cases(f, [left, right], apply)


def _builtin_binary(f: Frame, name: str, a: Value, b: Value, in_place: bool) -> Value:
    for receiver, special, other in ((a, f"__{name}__", b), (b, f"__r{name}__", a)):
        if not in_place and (known := objects.builtin_method(f, receiver, special)):
            return f.call(known, [other])
    if name == "mul" and isinstance(a.type, Scalar) and (is_list(b) or is_tuple(b)):
        a, b, in_place = b, a, False
    if name == "add" and is_list(a) and in_place:
        f.inline(prelude.extend, a, b)
        return a
    if name == "add" and is_list(a) and is_list(b):
        return f.inline(prelude.concatenate, a, b)
    if name == "mul" and is_list(a) and isinstance(b.type, Scalar) and not in_place:
        return f.inline(prelude.repeat, a, b)
    if name == "add" and is_tuple(a) and is_tuple(b):
        return f.struct(tuple, f.parts(a) + f.parts(b))
    if name == "mul" and is_tuple(a) and type(b.known) is int and b.known <= _LONGEST_REPEAT:
        return f.struct(tuple, f.parts(a) * b.known)
    if class_of(a.type) is str and (name == "mod" or (name == "add" and class_of(b.type) is str)):
        return exceptions.defer(f, getattr(operator, name), str, [a, b])
    if name == "or" and all(is_tuple(x) or isinstance(x.type, Static) for x in (a, b)):
        return f.struct(tuple, [a, b])  # Classes, which only `isinstance` has a use for.
    if _is_foreign(a, b):
        return _interpret(f, "i" * in_place + name, a, b)
    return _reject(f, f"the operator `{name}`", a, b)


def unary(f: Frame, name: str, operand: Value) -> Value:
    def apply(value: Value) -> Value:
        if numbers.is_number(value) or isinstance(value.type, Array):
            return elementwise.apply(f, functools.partial(numbers.unary, f, name), [value])
        method = special_method(f, value, f"__{name}__")
        method = method or objects.builtin_method(f, value, f"__{name}__")
        return f.call(method, []) if method else _reject(f, f"the operator `{name}`", value)

    return cases(f, operand, apply)


def truth(f: Frame, operand: Value) -> Value:
    def test(value: Value) -> Value:
        if is_checkpointed(value):
            return truth(f, marking(f, f.parts(value)[0]))
        value = arrays.item_if_scalar(f, value)
        type_ = value.type
        if isinstance(type_, Scalar):
            return cast(f, value, BOOL)
        if isinstance(type_, Static):
            return number(bool(type_.value))
        if isinstance(type_, Text):
            return negate(f, _equal_strings(f, value, f.string("")))
        if method := special_method(f, value, "__bool__"):
            return truth(f, f.call(method, []))
        if isinstance(type_, Array):
            return f.inline(prelude.truth_of_array, value)
        if _is_foreign(value):
            return _interpret(f, "truth", value)
        is_sized = objects.role_of(f, class_of(type_), "__len__") != Role.ABSENT
        return truth(f, length(f, value)) if is_sized else number(True)

    return cases(f, operand, test)


def length(f: Frame, value: Value) -> Value:
    type_, kind = value.type, _kind(value)
    if isinstance(type_, Array):
        return (
            arrays.dimension(f, value, 0)
            if type_.rank
            else f.fail(TypeError, "len() of unsized object")
        )
    if method := special_method(f, value, "__len__"):
        return f.call(method, [])
    if is_tuple(value) or isinstance(kind, Keywords):
        return number(len(f.parts(value)))
    if is_list(value):
        return lists.length(f, value)
    if dicts.is_dict(value) or isinstance(kind, DictView):
        return dicts.length(f, f.parts(value)[0] if kind else value)
    if kind is range:
        return span_of(f, *f.parts(value)).count
    return _interpret(f, "len", value) if _is_foreign(value) else _reject(f, "len()", value)


def compare(f: Frame, name: str, left: Value, right: Value) -> Value:
    def apply(a: Value, b: Value) -> Value:
        if _are_arrays(a, b) or (numbers.is_number(a) and numbers.is_number(b)):
            return elementwise.apply(f, functools.partial(numbers.compare, f, name), [a, b])
        tries = [(a, f"__{name}__", b), (b, f"__{_MIRRORED[name]}__", a)]
        if _is_derived(b, a):
            tries.reverse()
        return _overloaded(f, tries, lambda: _builtin_compare(f, name, a, b))

    return all_cases(f, [left, right], apply)


def _builtin_compare(f: Frame, name: str, a: Value, b: Value) -> Value:
    if _is_foreign(a, b):
        return _interpret(f, name, a, b)
    if name == "ne":
        return negate(f, truth(f, compare(f, "eq", a, b)))
    if is_tuple(a) and is_tuple(b):
        return _compare_tuples(f, name, f.parts(a), f.parts(b))
    if name != "eq":
        _reject(f, "an ordering", a, b)
    s, t = a.type, b.type
    if isinstance(s, Text) and isinstance(t, Text):
        return _equal_strings(f, a, b)
    if isinstance(s, Static) or isinstance(t, Static):
        known = [x.value if isinstance(x, Static) else getattr(x, "only", None) for x in (s, t)]
        if all(isinstance(x, Static) or k is not None for x, k in zip((s, t), known, strict=True)):
            return number(bool(known[0] == known[1]))
        if isinstance(s, Text) or isinstance(t, Text):
            return _equals_static(f, *((a, b) if isinstance(s, Text) else (b, a)))
    if class_of(s) is class_of(t) is SimpleNamespace:
        f.refuse("`==` between namespaces", "Compare their attributes, or use `is`.")
    for value in (a, b):
        opaque = isinstance(value.type, Array | Foreign) or isinstance(_kind(value), Deferred)
        by_content = class_of(s) is class_of(t) and not objects.is_instance(value)
        if opaque or (by_content and not isinstance(value.type, Function)):
            _reject(f, "`==`", a, b)
    return identical(f, a, b)


def _equals_static(f: Frame, text: Value, other: Value) -> Value:
    """A member of a string enum equals its value."""
    assert isinstance(other.type, Static)
    value = other.type.value
    if isinstance(value, str):
        return _equal_strings(f, text, f.string(str.__str__(value)))
    return _reject(f, "`==`", text, other) if hasattr(value, "itemsize") else number(False)


def _equal_strings(f: Frame, a: Value, b: Value) -> Value:
    s, t = a.type, b.type
    assert isinstance(s, Text)
    assert isinstance(t, Text)
    if s.only is not None and s is t:
        return number(True)
    if s.options is not None and t.options is not None and s.options.isdisjoint(t.options):
        return number(False)
    return f.emit(BOOL, f"eq {a}, {b}")


@intrinsic(prelude.same_item)
def same_item(f: Frame, left: Value, right: Value, /) -> Value:
    """How a sequence compares its items: an object is equal to itself, whatever `__eq__` says."""

    def test(a: Value, b: Value) -> Value:
        def equal() -> Value:
            return truth(f, compare(f, "eq", a, b))

        if isinstance(a.type, Record) and a.type is b.type:
            return branch(f, identical(f, a, b), lambda: number(True), equal)
        return equal()

    return all_cases(f, [left, right], test)


def _compare_tuples(f: Frame, name: str, a: Sequence[Value], b: Sequence[Value]) -> Value:
    if not a or not b or (name == "eq" and len(a) != len(b)):
        return number(getattr(operator, name)(len(a), len(b)))
    return branch(
        f,
        same_item(f, a[0], b[0]),
        lambda: _compare_tuples(f, name, a[1:], b[1:]),
        lambda: number(False) if name == "eq" else compare(f, name, a[0], b[0]),
    )


def identical(f: Frame, left: Value, right: Value) -> Value:
    def test(a: Value, b: Value) -> Value:
        s, t = a.type, b.type
        if isinstance(s, Scalar) and isinstance(t, Scalar):
            if s.blurred or t.blurred:
                f.program.need_exact_numbers()
            if s is t and s.kind == "b":
                return cast(f, numbers.compare(f, "eq", a, b), BOOL)
        if isinstance(s, Record | Foreign) and s is t:
            return f.emit(BOOL, f"eq {a}, {b}")
        if isinstance(s, Static | Function | Record) or class_of(s) is not class_of(t):
            return number(s is t)
        return f.refuse(f"`is` between two of type {s.name}", "Compare with `==`, or keep a flag.")

    return all_cases(f, [left, right], test)


def contains(f: Frame, container: Value, item: Value) -> Value:
    def test(within: Value) -> Value:
        if method := special_method(f, within, "__contains__"):
            return truth(f, f.call(method, [item]))
        if dicts.is_dict(within):
            return cases(f, item, lambda key: dicts.contains(f, within, key))
        if is_tuple(within):
            return _any_equal(f, f.parts(within), item)
        if isinstance(within.type, Array):
            return truth(f, f.call(static(np.any), [compare(f, "eq", within, item)]))
        if _is_foreign(within):
            return _interpret(f, "contains", within, item)
        if class_of(within.type) is str:
            return f.interpret("`in` on a string", operator.contains, within, item)
        return f.inline(prelude.contains, within, item)

    return cases(f, container, test)


def _any_equal(f: Frame, members: Sequence[Value], item: Value) -> Value:
    if not members:
        return number(False)
    found = same_item(f, members[0], item)
    return branch(f, found, lambda: number(True), lambda: _any_equal(f, members[1:], item))


def _any_method(f: Frame, value: Value, name: str) -> Value | None:
    return special_method(f, value, name) or objects.builtin_method(f, value, name)


def get_item(f: Frame, container: Value, subscript: Value) -> Value:
    def get(within: Value, index: Value) -> Value:
        kind = _kind(within)
        if isinstance(within.type, Array):
            return arrays.get_item(f, within, index)
        if method := _any_method(f, within, "__getitem__"):
            return f.call(method, [index])
        if is_tuple(within):
            return tuples.get_item(f, within, index)
        if is_list(within):
            return lists.get_item(f, within, index)
        if dicts.is_dict(within):
            return dicts.get_item(f, within, index)
        if kind is range and _kind(index) is not slice:
            span = span_of(f, *f.parts(within))
            return span.at(f, position(f, index, span.count, "range object"))
        if isinstance(kind, Keywords) and getattr(index.type, "only", None) in kind.names:
            return f.parts(within)[kind.names.index(getattr(index.type, "only", ""))]
        if isinstance(within.type, Scalar) and not within.type.weak:
            if not numbers.is_number(index):
                return arrays.get_item(f, f.call(static(np.asarray), [within]), index)
            f.fail(IndexError, "invalid index to scalar variable.")
        if _is_foreign(within):
            return _interpret(f, "getitem", within, index)
        if class_of(within.type) is str:
            return f.interpret("indexing a string", operator.getitem, within, index)
        if isinstance(kind, Sparse):
            return f.interpret("indexing a sparse matrix", operator.getitem, within, index)
        return _reject(f, "indexing", within)

    return all_cases(f, [container, subscript], get)


def set_item(f: Frame, container: Value, subscript: Value, value: Value) -> None:
    def put(within: Value, index: Value) -> None:
        if isinstance(within.type, Array):
            arrays.set_item(f, within, index, value)
        elif method := _any_method(f, within, "__setitem__"):
            f.call(method, [index, value])
        elif is_list(within):
            lists.set_item(f, within, index, value)
        elif dicts.is_dict(within):
            dicts.set_item(f, within, index, value)
        elif _is_foreign(within):
            _interpret(f, "setitem", within, index, value)
        elif is_tuple(within):
            f.fail(TypeError, f"'{within.type.name}' object does not support item assignment")
        else:
            _reject(f, "item assignment", within)

    all_cases(f, [container, subscript], put)

"""Calls of classes: plain classes, dataclasses and named tuples."""

import ast
import dataclasses
from collections.abc import Sequence
from types import CodeType, SimpleNamespace
from typing import Any

from adjoin._compiler import objects, operators
from adjoin._compiler.arguments import bind
from adjoin._compiler.control import NOTHING, all_cases
from adjoin._compiler.frame import Frame
from adjoin._compiler.intrinsics import intrinsic, method
from adjoin._compiler.places import Default, Fixed
from adjoin._compiler.records import new_record, record_of
from adjoin._compiler.scopes import Parameters, scope_of, walk
from adjoin._compiler.syntax import Define
from adjoin._compiler.types import Function, Record, Struct, Text
from adjoin._compiler.values import Value, static
from adjoin._objects import is_frozen, is_plain_class


def new_named_tuple(
    f: Frame, cls: Any, arguments: Sequence[Value], keywords: dict[str, Value]
) -> Value:
    def default(name: str) -> Value:
        # `_field_defaults` is only a record: it misses an assignment to `__new__.__defaults__`.
        new = f.parts(objects.class_entry(f, cls.__mro__, "__new__"))[0].type
        assert isinstance(new, Function)
        return f.read(Default.of(new.code, new.slot, name))

    if any("__new__" in vars(base) and "_fields" not in vars(base) for base in cls.__mro__[:-2]):
        f.refuse(f"{cls.__name__}.__new__", "Make the tuple in a function instead.")
    bound = bind(f, cls.__name__, Parameters(cls._fields, 0, ()), arguments, keywords, default)
    return f.struct(cls, bound.values())


@method(tuple, "_replace", splits_unions=False)
def _replace_members(f: Frame, old: Value, /, **changes: Value) -> Value:
    assert isinstance(old.type, Struct)
    members = dict(zip(old.type.kind._fields, f.parts(old), strict=True))
    return new_named_tuple(f, old.type.kind, [], members | changes)


def new_instance(
    f: Frame, cls: type, arguments: Sequence[Value], keywords: dict[str, Value]
) -> Value:
    if cls is SimpleNamespace and not arguments:
        instance = new_record(f, Record.of(cls), keywords)
        for name, value in keywords.items():
            objects.set_plain_attribute(f, instance, name, value)
        return instance
    if getattr(cls, "__abstractmethods__", None):
        f.fail(TypeError, f"Can't instantiate abstract class {cls.__name__}")
    if type(cls).__call__ is not type.__call__:
        f.refuse(f"the metaclass of {cls.__name__}", "Make the instance before the call.")
    instance = new_record(f, Record.of(cls), _FirstAssignments(cls).of(cls.__mro__)[0])
    if initialise := objects.special_method(f, instance, "__init__"):
        f.call(initialise, arguments, keywords)
    elif arguments or keywords:
        f.fail(TypeError, f"{cls.__name__}() takes no arguments")
    return instance


@intrinsic(object.__init__)
def _initialise_object(f: Frame, instance: Value, /) -> None:
    pass


@intrinsic(object.__setattr__)
def _set_plainly(f: Frame, instance: Value, name: Value, value: Value, /) -> None:
    known = name.type.only if isinstance(name.type, Text) else None
    if known is None or not isinstance(instance.type, Record) or not objects.is_instance(instance):
        f.refuse("object.__setattr__ with these arguments", "Give it an instance and a constant.")
    objects.set_plain_attribute(f, instance, known, value)


@intrinsic(dataclasses.replace)
def _replace_fields(f: Frame, old: Value, /, **changes: Value) -> Value:
    cls = objects.class_of(old.type)
    if not dataclasses.is_dataclass(cls) or not is_plain_class(cls):
        f.fail(TypeError, "replace() should be called on dataclass instances")
    kept = (each.name for each in dataclasses.fields(cls) if each.init and each.name not in changes)
    return new_instance(f, cls, [], {n: objects.get_attribute(f, old, n) for n in kept} | changes)


def dataclass_of(code: CodeType, cls: type) -> type | None:
    """The base of `cls` for which `dataclass` wrote this `__init__`, which so has no source."""
    for base in cls.__mro__:
        written = getattr(vars(base).get("__init__"), "__code__", None)
        if written is code and "__dataclass_fields__" in vars(base):
            return base if code.co_filename == "<string>" else None
    return None


def _assigned_fields(owner: type) -> list[dataclasses.Field[Any]]:
    """The others are found on the class."""
    return [
        each
        for each in dataclasses.fields(owner)
        if each.init
        or each.default_factory is not dataclasses.MISSING
        or (each.default is not dataclasses.MISSING and "__slots__" in vars(owner))
    ]


def initialise_dataclass(
    f: Frame, init: Function, owner: type, arguments: Sequence[Value], keywords: dict[str, Value]
) -> Value:
    fields = {each.name: each for each in _assigned_fields(owner)}

    def default(name: str) -> Value:
        if name in fields and fields[name].default_factory is not dataclasses.MISSING:
            return f.call(f.read(Fixed(name, fields[name].default_factory)), [])
        if name in fields and not fields[name].init:
            return f.read(Fixed(name, fields[name].default))
        return f.read(Default.of(init.code, init.slot, name))

    names, count = init.code.co_varnames, init.code.co_argcount
    parameters = Parameters(names[:count], 0, names[count : count + init.code.co_kwonlyargcount])
    bound = bind(f, owner.__name__, parameters, arguments, keywords, default)
    instance = bound.pop(names[0])
    for name in fields:
        value = bound.pop(name, None) or default(name)
        if is_frozen(record_of(instance).cls):
            objects.set_plain_attribute(f, instance, name, value)
        else:
            objects.set_attribute(f, instance, name, value)
    if "__post_init__" in init.code.co_names:
        f.call(objects.get_attribute(f, instance, "__post_init__"), list(bound.values()))
    return NOTHING


def is_dataclass_comparison(code: CodeType) -> bool:
    """Whether `dataclass` wrote it, as `__eq__` or an ordering."""
    return (
        code.co_filename == "<string>"
        and code.co_qualname.startswith("__create_fn__.")
        and code.co_name in ("__eq__", "__lt__", "__le__", "__gt__", "__ge__")
    )


def compare_dataclasses(f: Frame, code: CodeType, left: Value, right: Value) -> Value:
    """The code names the fields that it compares, in their order."""
    names = [name for name in code.co_names if name not in ("__class__", "NotImplemented")]

    def compare(*pair: Value) -> Value:
        cls, other = (objects.class_of(x.type) for x in pair)
        if cls is not other:
            return static(NotImplemented)
        if cls in f.program.open_comparisons:
            f.refuse(
                f"the comparison of a {cls.__name__} that holds another",
                "Use `is`, or write the method out in the class.",
            )
        a, b = (f.struct(tuple, [objects.get_attribute(f, x, n) for n in names]) for x in pair)
        f.program.open_comparisons.add(cls)
        try:
            return operators.compare(f, code.co_name.strip("_"), a, b)
        finally:
            f.program.open_comparisons.remove(cls)

    return all_cases(f, [left, right], compare)


class _FirstAssignments:
    """Finds the attributes that `__init__` sets before any code could see that they are absent.

    Such an attribute needs no test when it is read. Each method gives the names, and whether the
    instance is still out of sight afterwards.
    """

    def __init__(self, cls: type) -> None:
        self._cls = cls

    def of(self, classes: Sequence[type]) -> tuple[set[str], bool]:
        position, owner = next((i, c) for i, c in enumerate(classes) if "__init__" in vars(c))
        init = vars(owner)["__init__"]
        if owner is object or not hasattr(init, "__code__"):
            return set(), owner is object
        if dataclass_of(init.__code__, owner):
            names = {each.name for each in _assigned_fields(owner)}
            if not all(map(self._is_plain, names)):
                return set(), False
            return names, "__post_init__" not in init.__code__.co_names
        scope = scope_of(init.__code__, init.__globals__)
        if scope is None or not scope.parameters.positional:
            return set(), False
        return self._block(
            scope.node.body, scope.parameters.positional[0], classes[position + 1 :], set()
        )

    def _is_plain(self, name: str) -> bool:
        intercepts = any("__setattr__" in vars(base) for base in self._cls.__mro__[:-1])
        is_property = isinstance(getattr(self._cls, name, None), property)
        return not is_property and (not intercepts or is_frozen(self._cls))

    def _block(
        self, body: list[ast.stmt], this: str, bases: Sequence[type], found: set[str]
    ) -> tuple[set[str], bool]:
        for statement in body:
            hidden = True
            match statement:
                case ast.If() if self._hides([statement.test], this, found):
                    one, first_hides = self._block(statement.body, this, bases, found)
                    other, second_hides = self._block(statement.orelse, this, bases, found)
                    found, hidden = one & other, first_hides and second_hides
                case ast.Expr(
                    ast.Call(
                        ast.Attribute(
                            ast.Call(ast.Name("super"), [ast.Name("__class__"), _]), "__init__"
                        )
                    ) as call
                ) if self._hides([*call.args, *call.keywords], this, found):
                    inherited, hidden = self.of(bases)
                    found = found | inherited
                case _ if not self._hides([statement], this, found):
                    hidden = False
                case ast.Assign():
                    found = found | {
                        each.attr
                        for target in statement.targets
                        for each in (target.elts if isinstance(target, ast.Tuple) else [target])
                        if isinstance(each, ast.Attribute) and _is_name(each.value, this)
                    }
            if not hidden:
                return found, False
        return found, True

    def _hides(self, nodes: Sequence[ast.AST], this: str, found: set[str]) -> bool:
        """Whether the nodes use the instance only to set attributes, or to read those found."""
        everything = list(walk(nodes))
        updated = [each.target for each in everything if isinstance(each, ast.AugAssign)]
        harmless = [
            each.value
            for each in everything
            if isinstance(each, ast.Attribute)
            and self._is_plain(each.attr)
            and (each.attr in found or (isinstance(each.ctx, ast.Store) and each not in updated))
        ]
        return not any(
            isinstance(each, ast.Return | Define) or (_is_name(each, this) and each not in harmless)
            for each in everything
        )


def _is_name(node: ast.AST, name: str) -> bool:
    return isinstance(node, ast.Name) and node.id == name

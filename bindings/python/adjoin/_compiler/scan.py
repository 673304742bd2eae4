"""Finds the types of the values that come from Python. It runs at every call."""

import ctypes
import enum
import functools
import itertools
from collections.abc import Hashable
from types import (
    BuiltinFunctionType,
    CellType,
    FunctionType,
    MemberDescriptorType,
    MethodType,
    ModuleType,
    WrapperDescriptorType,
)
from typing import Any, Final

import numpy as np
from numpy.typing import NDArray

import _adjoin
from adjoin._compiler import c_functions
from adjoin._compiler.kinds import CFunction, Custom, Partial, Sparse
from adjoin._compiler.places import Variable
from adjoin._compiler.types import (
    BOOL,
    FLOAT,
    INT,
    NONE,
    STRING,
    UNBOUND,
    Array,
    Foreign,
    Function,
    Record,
    Scalar,
    Static,
    Struct,
    Type,
)
from adjoin._custom import custom_jvp, custom_vjp
from adjoin._objects import (
    DTYPES,
    MISSING,
    as_native,
    contents,
    dtype_of_numbas,
    home_of,
    is_container,
    is_library,
    is_native,
    is_tuple_class,
    sparse_members,
    view_of,
)

ITEM: Final = "item"  # the field that stands for all the items of a list
PRIMAL_OF_JIT: Final = "_adjoin_primal"  # the attribute in which `jit` keeps its function
GRADIENT: Final = "_adjoin_gradient"  # and the one in which `grad` keeps its kind and members

Fact = tuple[Record, str | None, Any]

SIMPLE_TYPES: Final[dict[type, Type]] = {
    bool: BOOL,
    int: INT,
    float: FLOAT,
    str: STRING,
    type(None): NONE,
    type(MISSING): UNBOUND,
    np.longlong: Scalar.of(np.int64),
    np.ulonglong: Scalar.of(np.uint64),
} | {dtype.type: Scalar.of(dtype) for dtype in DTYPES.values()}
_STATIC_CLASSES: Final = (
    *(type, ModuleType, enum.Enum, type(...), MemberDescriptorType, WrapperDescriptorType),
    *(np.ufunc, np.dtype, type(np.sum), ctypes.CDLL),
)
# Lists and dicts nested more deeply than this share a type, so that a tree has finitely many.
_MOST_NESTING: Final = 4

_NATIVE: Final = 4  # among the bits that `classify` gives

_array_types: dict[int, Type] = {}


def members_of(value: Any) -> tuple[Any, tuple[Any, ...]] | None:
    """The kind and the members of a value that is held as a struct."""
    cls = type(value)
    if is_tuple_class(cls):
        return cls, value
    if cls is MethodType:
        return cls, (value.__func__, value.__self__)
    if cls is range or cls is slice:
        return cls, (value.start, value.stop, value.step)
    if cls is staticmethod or cls is classmethod:
        return cls, (value.__func__,)
    if cls is property:
        return cls, (value.fget, value.fset)
    if cls is functools.partial:
        return Partial(tuple(value.keywords)), (value.func, *value.args, *value.keywords.values())
    if cls is custom_vjp or cls is custom_jvp:
        rule, functions = value._rule
        return Custom(cls, rule, value.nondiff_argnums), (value.fun, *functions)
    if members := sparse_members(value):
        return Sparse(cls, value.format), members
    if isinstance(value, CFunction.cls):
        return c_functions.describe(value), ()
    if (plain := plain_function(value)) is not value:
        return members_of(plain)
    return getattr(value, GRADIENT, None) if _is_librarys(value) else None


def _is_librarys(value: Any) -> bool:
    return type(value) is FunctionType and is_library(value.__globals__.get("__name__", ""))


def _is_numbas(value: Any) -> bool:
    return type(value).__name__ == "CPUDispatcher" and type(value).__module__.startswith("numba.")


def plain_function(value: Any) -> Any:
    """Looks through `jit` and `numba.njit`. A decorator's wrapper may have copied an attribute."""
    if isinstance(value, _adjoin.Dispatcher):
        return plain_function(value._general)
    if _is_librarys(value) and hasattr(value, PRIMAL_OF_JIT):
        return plain_function(getattr(value, PRIMAL_OF_JIT))
    return value.py_func if _is_numbas(value) else value


def _array_type(array: Any, kind: int) -> Type:
    if array.dtype.str not in DTYPES:
        return Foreign.of(np.ndarray, f"array of dtype {array.dtype}")
    if array.ndim > 32:
        return Foreign.of(np.ndarray, "array that has over 32 axes")
    unit = (None, 0, array.ndim - 1)[kind & 3]
    return Array.of(Scalar.of(array.dtype), array.ndim, unit, array.flags.writeable)


class Scan:
    """One call's view of Python's objects.

    `facts` gathers what the containers hold: (record, field, type) for each value met, and
    (record, None, fields) for each set of fields. Code compiled for some facts serves any subset.
    """

    def __init__(self, strided: bool) -> None:
        self._strided = strided  # forget unit axes, which some shadow does not share
        # By id. The object is kept, so that the id stays its own.
        self._known: dict[int, tuple[Any, object]] = {}
        self._pending: list[tuple[Record, Any]] = []
        self.functions: list[FunctionType] = []
        self.cells: list[CellType] = []
        self.strings: set[str] = set()
        self.parallel: set[int] = set()  # the ids of functions that Numba was told to parallelise
        # By id, each tensor or ill-laid array: itself, a view of it, and what compiled code uses.
        self.stand_ins: dict[int, tuple[Any, NDArray[Any], NDArray[Any]]] = {}
        self.facts: dict[Fact, None] = {}  # in the order met, which is the same in every process

    def facts_since(self, count: int) -> list[Fact]:
        return [*itertools.islice(reversed(self.facts), len(self.facts) - count)][::-1]

    def types_of(self, inputs: list[Any]) -> list[Type]:
        """Their origins are negative, and those of outside places are not."""
        types = [self._shallow_type(value, ~i, 0) for i, value in enumerate(inputs)]
        while self._pending:
            self._look_into(*self._pending.pop())
        return types

    def type_of(self, value: Any, origin: Hashable = None) -> Type:
        """`origin` says where the value was met, and tells one list or dict type from another."""
        found = self._shallow_type(value, origin, 0)
        while self._pending:
            self._look_into(*self._pending.pop())
        return found

    def stand_in(self, value: Any) -> Any:
        """What compiled code uses for a value that may be an array or a tensor."""
        if id(value) not in self.stand_ins:
            if (view := view_of(value)) is None or (view is value and is_native(view)):
                return value
            self.stand_ins[id(value)] = value, view, as_native(view)
        return self.stand_ins[id(value)][2]

    def _shallow_type(self, value: Any, origin: Hashable, nesting: int) -> Type:
        cls = type(value)
        if cls is np.ndarray:
            kind = _adjoin.classify(value) & (~3 if self._strided else ~0)
            if not kind & _NATIVE:
                return self._shallow_type(self.stand_in(value), origin, nesting)
            return _array_types.get(kind) or _array_types.setdefault(kind, _array_type(value, kind))
        if (found := SIMPLE_TYPES.get(cls)) is not None:
            if cls is str:
                self.strings.add(value)
            return found
        if (known := self._known.get(id(value))) is not None:
            return known[0]  # type: ignore[no-any-return]
        if (plain := plain_function(value)) is not value:
            if _is_numbas(value) and value.targetoptions.get("parallel"):
                self.parallel.add(id(plain))
            return self._shallow_type(plain, origin, nesting)
        if cls is FunctionType and not (hasattr(value, GRADIENT) and members_of(value)):
            return self._function_type(value)
        if (struct := members_of(value)) is not None:
            types = [
                self._shallow_type(member, (origin, i), nesting)
                for i, member in enumerate(struct[1])
            ]
            found = Struct.of(struct[0], types)
            if type(struct[0]) is CFunction:  # A pullback may call it, so it must live that long.
                self._known[id(value)] = found, value
            return found
        if cls is Variable or is_container(value):
            return self._record_type(value, origin, nesting)
        if (array := self.stand_in(value)) is not value:
            return self._shallow_type(array, origin, nesting)
        return _opaque_type(value)

    def _function_type(self, function: FunctionType) -> Type:
        namespace = function.__globals__
        if is_library(namespace.get("__name__", "")):
            if function.__closure__ is None or home_of(function):
                return Static.of(function)
            return Foreign.of(FunctionType, f"function {function.__code__.co_qualname}")
        cells = tuple(map(self._cell_slot, function.__closure__)) if function.__closure__ else ()
        found = Function.of(function.__code__, namespace, len(self.functions), cells)
        self.functions.append(function)
        self._known[id(function)] = found, function
        return found

    def _cell_slot(self, cell: CellType) -> int:
        slot: int = self._known.setdefault(id(cell), (len(self.cells), cell))[0]
        if slot == len(self.cells):
            self.cells.append(cell)
        return slot

    def _record_type(self, value: Any, origin: Hashable, nesting: int) -> Record:
        cls = type(value)
        if cls is list or cls is dict:
            if nesting >= _MOST_NESTING:
                origin, nesting = None, _MOST_NESTING
            record = Record.of(cls, origin, tuple(value) if cls is dict else (), nesting + 1)
        else:
            record = Record.of(CellType, origin) if cls is Variable else Record.of(cls)
        self._known[id(value)] = record, value
        self._pending.append((record, value))
        return record

    def _look_into(self, record: Record, container: Any) -> None:
        if record.cls is not list:
            fields = container.contents() if record.cls is CellType else contents(container)
            self.facts[record, None, tuple(fields)] = None
            for name, value in fields.items():
                found = self._shallow_type(value, (record, name), record.nesting)
                self.facts[record, name, found] = None
            return
        self.facts[record, None, (ITEM,)] = None
        classes = set(map(type, container))
        if str not in classes and classes <= SIMPLE_TYPES.keys():
            types = [found for cls, found in SIMPLE_TYPES.items() if cls in classes]
        else:
            types = [self._shallow_type(item, record, record.nesting) for item in container]
        for found in dict.fromkeys(types):
            self.facts[record, ITEM, found] = None


def _opaque_type(value: object) -> Type:
    if isinstance(value, BuiltinFunctionType):
        if isinstance(value.__self__, ModuleType | None):
            return Static.of(value)
        return Foreign.of(BuiltinFunctionType, f"method {value.__qualname__}")
    if isinstance(value, _STATIC_CLASSES) or dtype_of_numbas(value):
        return Static.of(value)
    if type(value) is dict:
        return Foreign.of(dict, "dict whose keys are not all strings")
    return Foreign.of(type(value))

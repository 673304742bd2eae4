"""Shadows as Python objects: makes them, checks them against their primals, and seeds them.

Containers are walked from a work list, since a chain of objects can be longer than Python's stack.
"""

import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence
from copy import deepcopy
from numbers import Real
from types import FunctionType
from typing import Any

import numpy as np
from numpy.lib.array_utils import byte_bounds
from numpy.typing import NDArray

import _adjoin
from adjoin._compiler.scan import members_of, plain_function
from adjoin._errors import ShadowError, UnsupportedError
from adjoin._objects import (
    DTYPES,
    FLOATS,
    as_native,
    blank,
    contents,
    is_container,
    is_float_array,
    is_native,
    is_tuple_class,
    make_tuple,
    replace_contents,
    sparse_members,
    view_of,
)

Path = tuple[int, ...]  # into nested tuples
_ALIGNMENT = 64
_MOST_EXACT_TESTS = 16  # arrays in one range of addresses that are compared pair by pair


class Copier:
    """Copies structures, keeping their sharing and cycles."""

    def __init__(self, leaf: Callable[[Any], Any]) -> None:
        self._leaf = leaf
        self.copies: dict[int, tuple[Any, Any]] = {}  # by id: the original and its copy
        self.functions: list[FunctionType] = []  # that were met as leaves
        self.opaque: list[object] = []  # the other leaves, apart from floats and arrays
        self._pending: list[tuple[Any, Any]] = []

    def of(self, value: Any) -> Any:
        copy = self._shallow(value)
        while self._pending:
            original, empty = self._pending.pop()
            if type(original) is list:
                empty += self._items(original)
            else:
                replace_contents(
                    empty, {k: self._shallow(v) for k, v in contents(original).items()}
                )
        return copy

    def _items(self, items: list[Any]) -> Iterable[Any]:
        return map(self._shallow, items)

    def _shallow(self, value: Any) -> Any:
        cls = type(value)
        if cls in FLOATS:
            return self._leaf(value)
        if id(value) in self.copies:
            return self.copies[id(value)][1]
        if hasattr(cls, "__dlpack__"):  # An ndarray has it too.
            copy = self._leaf(value)
            self.opaque += [value] * (copy is None and cls is not np.ndarray)
        elif is_container(value):
            copy = blank(cls)
            self._pending.append((value, copy))
        elif sparse_members(value):
            copy = _with_values(value, self._shallow(value.data))
        elif (struct := members_of(value)) is not None:
            # A bound method is a leaf, but what it holds may need a shadow behind the scenes.
            members = [self._shallow(member) for member in struct[1]]
            return make_tuple(cls, members) if is_tuple_class(cls) else self._leaf(value)
        else:
            is_function = type(plain_function(value)) is FunctionType
            (self.functions if is_function else self.opaque).append(value)
            return self._leaf(value)
        self.copies[id(value)] = value, copy
        return copy


def _with_values(sparse: Any, values: Any) -> Any:
    """The gradient of a sparse matrix is that of its stored values."""
    if values is None:
        return None
    made = blank(type(sparse))
    vars(made).update(deepcopy({**vars(sparse), "data": values}, {id(values): values}))
    return made


def _values_of(given: Any, like: Any, where: str) -> Any:
    """Of a sparse matrix that stores the same entries as another."""
    ours, theirs = sparse_members(like) or (), sparse_members(given)
    if (
        not theirs
        or given.format != like.format
        or not all(map(np.array_equal, ours[1:], theirs[1:]))
    ):
        raise ShadowError(
            f"{where} must be a sparse matrix that stores the entries its primal does"
        )
    return given.data


class Zeros(Copier):
    """Makes shadows. A leaf that is not a float becomes None, or with `keep` stays as it is."""

    def __init__(self, keep: bool) -> None:
        super().__init__(_zero_or_same if keep else _zero_or_none)

    def _items(self, items: list[Any]) -> Iterable[Any]:
        return [0.0] * len(items) if set(map(type, items)) == {float} else super()._items(items)

    def of_all(self, values: Sequence[Any]) -> list[Any]:
        """Where arrays share memory, their shadows share memory in the same way."""
        known = self.copies.copy()
        shadows = [self.of(value) for value in values]
        if len(self.copies) - len(known) > 1:
            new = itertools.islice(self.copies.values(), len(known), None)
            views = [(view_of(each), each) for each, _ in new if is_float_array(each)]
            arrays = [view for view, _ in views if view is not None]
            if not _adjoin.are_apart(arrays):
                originals = {id(view): each for view, each in views}
                shared = [(originals[id(a)], zero) for a, zero in _overlapping_zeros(arrays)]
                self.copies = known | {id(pair[0]): pair for pair in shared}
                shadows = [self.of(value) for value in values]
        return shadows


def _zero_or_none(leaf: Any) -> Any:
    if type(leaf) in FLOATS:
        return type(leaf)(0)
    if (leaf := view_of(leaf)) is None or leaf.dtype.kind != "f":
        return None
    if (leaf := as_native(leaf)).dtype.str not in DTYPES:
        raise UnsupportedError(
            f"cannot differentiate with respect to an array of dtype {leaf.dtype}\n"
            "Copy it with astype(np.float32) or astype(np.float64)."
        )
    return _adjoin.zeros_like(leaf)


def _zero_or_same(leaf: Any) -> Any:
    zero = _zero_or_none(leaf)
    return leaf if zero is None else zero


def _overlapping_zeros(arrays: list[NDArray[Any]]) -> Iterator[tuple[NDArray[Any], NDArray[Any]]]:
    """A shadow for each array that shares elements with another."""
    groups: list[list[NDArray[Any]]] = []
    end = 0
    for array in sorted((each for each in arrays if each.size), key=byte_bounds):
        low, high = byte_bounds(array)
        if low >= end:
            groups.append([])
        groups[-1].append(array)
        end = max(end, high)
    for group in groups:
        pairs = itertools.combinations(group, 2)
        if len(group) > _MOST_EXACT_TESTS or any(np.shares_memory(a, b) for a, b in pairs):
            if not all(map(is_native, group)):
                raise UnsupportedError(
                    "cannot differentiate with respect to arrays that overlap, and are unaligned "
                    "or byte-swapped\nCopy their memory with astype, and take the views of that."
                )
            low, high = byte_bounds(group[0])[0], max(byte_bounds(each)[1] for each in group)
            buffer = np.zeros(high - low + _ALIGNMENT, np.uint8)
            shift = (low - buffer.ctypes.data) % _ALIGNMENT - low
            for each in group:
                offset = each.ctypes.data + shift
                yield each, np.ndarray(each.shape, each.dtype, buffer, offset, each.strides)


def copy_of(gradients: Any) -> Any:
    return Copier(lambda leaf: leaf.copy("K") if type(leaf) is np.ndarray else leaf).of(gradients)


def leaves_of(value: Any) -> list[Any]:
    found: list[Any] = []
    Copier(found.append).of(value)
    return found


def is_nonzero(leaf: Any) -> bool:
    return bool(leaf if type(leaf) in FLOATS else is_float_array(leaf) and np.any(view_of(leaf)))


def _is_number(value: object) -> bool:
    return isinstance(value, Real) or (isinstance(value, np.ndarray) and value.ndim == 0)


def _describe(value: Any) -> str:
    if isinstance(value, np.ndarray):
        return f"an array of {value.dtype} with shape {value.shape}"
    if isinstance(value, tuple | list):
        return f"a {type(value).__name__} of length {len(value)}"
    if is_container(value):
        return f"a {type(value).__name__} with {', '.join(contents(value)) or 'nothing'}"
    return "None" if value is None else f"a {type(value).__name__}"


def _mismatch(where: str, want: Any, got: Any) -> ShadowError:
    return ShadowError(f"{where} must be {_describe(want)}, but is {_describe(got)}")


def _parts(value: Any) -> dict[Any, Any]:
    return dict(enumerate(value)) if isinstance(value, tuple) else contents(value)


def _step(where: str, owner: object, key: object) -> str:
    """A path in a long chain of objects is cut short."""
    where = where if len(where) < 200 else f"{where[:100]}...{where[-50:]}"
    return f"{where}[{key!r}]" if isinstance(owner, tuple | list | dict) else f"{where}.{key}"


def pair_up(primal: Any, shadow: Any, where: str, zeros: Zeros) -> bool:
    """Checks a shadow that the user made, and enters its parts in `zeros`.

    The result says whether every array is laid out as its primal is.
    """
    alike, pending = True, [(primal, shadow, where)]
    seen = set()
    while pending:
        want, got, where = pending.pop()
        if type(want) in FLOATS and not isinstance(got, Real):
            raise _mismatch(where, want, got)
        if (array := view_of(want)) is not None and array.dtype.kind == "f":
            array, given = as_native(array), view_of(got)
            if given is None or (given.dtype, given.shape) != (array.dtype, array.shape):
                raise _mismatch(where, array, got if given is None else given)
            if not (given.flags.writeable and given.flags.aligned):
                raise ShadowError(f"{where} must be writable and aligned")
            alike &= _adjoin.classify(array) & 3 == _adjoin.classify(given) & 3
            zeros.copies.setdefault(id(want), (want, got))
        elif (is_tuple_class(type(want)) or is_container(want)) and (id(want), id(got)) not in seen:
            seen.add((id(want), id(got)))
            if type(got) is not type(want) or _parts(got).keys() != _parts(want).keys():
                raise _mismatch(where, want, got)
            zeros.copies.setdefault(id(want), (want, got))
            theirs = _parts(got)
            pending += [(v, theirs[k], _step(where, want, k)) for k, v in _parts(want).items()]
        elif sparse_members(want):
            pending.append((want.data, _values_of(got, want, where), f"{where}.data"))
        elif not is_container(want):
            walk = Copier(id)
            walk.of(want)
            zeros.functions += walk.functions
            zeros.opaque += walk.opaque
    return alike


class Seeder:
    """Puts a tangent or a cotangent, which is the user's, into a shadow of the binding's own.

    None stands for zero. Tangents are assigned, and cotangents are added: an array that is returned
    twice takes both.
    """

    def __init__(self, assign: bool) -> None:
        self._assign = assign
        self._seen: dict[tuple[int, int], object] = {}
        self._pending: list[tuple[Any, Any, str]] = []
        self._arrays: list[tuple[NDArray[Any], NDArray[Any]]] = []
        self.unplaced: list[str] = []  # where a tangent was given to what holds no floats

    def seed(self, shadow: Any, given: Any, where: str) -> Any:
        """The seeded shadow. Only floats and tuples are made anew."""
        seeded = self._shallow(shadow, given, where)
        while self._pending:
            container, theirs, where = self._pending.pop()
            replace_contents(container, self._members(container, theirs, where))
        return seeded

    def is_consistent(self) -> bool:
        """Whether shared memory was given one tangent."""
        containers = [shadow for shadow, _ in self._seen]
        return len(set(containers)) == len(containers) and (
            _adjoin.are_apart([shadow for shadow, _ in self._arrays])
            or all(np.array_equal(a, b.astype(a.dtype), equal_nan=True) for a, b in self._arrays)
        )

    def _members(self, shadow: Any, given: Any, where: str) -> dict[Any, Any]:
        sequences = isinstance(shadow, tuple | list) and isinstance(given, tuple | list)
        if not sequences and type(given) is not type(shadow):
            raise _mismatch(where, shadow, given)
        ours, theirs = _parts(shadow), _parts(given)
        if ours.keys() != theirs.keys():
            raise _mismatch(where, shadow, given)
        return {k: self._shallow(v, theirs[k], _step(where, shadow, k)) for k, v in ours.items()}

    def _shallow(self, shadow: Any, given: Any, where: str) -> Any:
        if given is None:
            if self._assign and is_float_array(shadow):  # It may move under another name.
                self._arrays.append((shadow, np.broadcast_to(0.0, shadow.shape)))
            return shadow
        if shadow is None and self._assign and is_nonzero(given):
            self.unplaced.append(where)
        if type(shadow) in FLOATS:
            if not _is_number(given):
                raise _mismatch(where, shadow, given)
            return type(shadow)(given if self._assign else shadow + given)
        if is_float_array(shadow):
            self._seed_array(shadow, given, where)
        elif sparse_members(shadow):
            self._seed_array(shadow.data, _values_of(given, shadow, where), where)
        elif is_tuple_class(type(shadow)):
            return make_tuple(type(shadow), self._members(shadow, given, where).values())
        elif is_container(shadow) and (id(shadow), id(given)) not in self._seen:
            self._seen[id(shadow), id(given)] = given
            self._pending.append((shadow, given, where))
        return shadow

    def _seed_array(self, shadow: NDArray[Any], given: Any, where: str) -> None:
        array = np.asarray(given) if (view := view_of(given)) is None else view
        if array.shape != shadow.shape or array.dtype.kind not in "fiub":
            raise _mismatch(where, shadow, given)
        if self._assign:
            shadow[...] = array
            self._arrays.append((shadow, array))
        elif may_overlap_itself(shadow):
            _add_one_by_one(shadow, array)
        else:
            shadow += array


def may_overlap_itself(array: NDArray[Any]) -> bool:
    """As a broadcast or a sliding window does."""
    if array.flags.forc:
        return False
    reach = array.itemsize
    for stride, size in sorted(zip(map(abs, array.strides), array.shape, strict=True)):
        if size > 1 and stride < reach:
            return True
        reach += stride * (size - 1)
    return False


def _add_one_by_one(shadow: NDArray[Any], terms: NDArray[Any]) -> None:
    upward = tuple(slice(None, None, -1 if stride < 0 else 1) for stride in shadow.strides)
    shadow, size = shadow[upward], shadow.itemsize
    places = np.tensordot(np.array(shadow.strides) // size, np.indices(shadow.shape), 1)
    memory = np.lib.stride_tricks.as_strided(shadow, (places.max() + 1,), (size,))
    np.add.at(memory, places, terms[upward])


def at_path(value: Any, path: Path) -> Any:
    for index in path:
        value = value[index]
    return value


def with_float(value: Any, path: Path, number: float) -> Any:
    """`value`, with the float at `path` replaced by one of the same class."""
    if not path:
        return type(value)(number) if type(value) in FLOATS else number
    members = list(value)
    members[path[0]] = with_float(members[path[0]], path[1:], number)
    return make_tuple(type(value), members)

"""What is easier to say in Python than in IR. Each function is inlined where it is called.

They are written in the subset that Adjoin compiles, and they also run as they are. Tests on `ndim`
and `isinstance` are settled at compile time, so recursion over an array's axes unrolls.
"""

import functools
import math
from typing import Any

import numpy as np

from adjoin._compiler.intrinsics import intrinsic, method

# These are operations of the compiler's, which are here to be called by name.


def truncate(items: Any, length: Any) -> None:
    del items[length:]


def as_dtype(value: Any, array: Any) -> Any:
    return np.asarray(value).astype(array.dtype)[()]


def same_item(a: Any, b: Any) -> Any:
    return a is b or bool(a == b)


# Numbers.


def numpy_power(base: Any, exponent: Any) -> Any:
    if exponent < 0:
        raise ValueError("Integers to negative integer powers are not allowed.")
    result = base**0
    while exponent > 0:
        if exponent % 2 == 1:
            result *= base
        exponent //= 2
        if exponent > 0:
            base *= base
    return result


def python_power(base: Any, exponent: Any) -> Any:
    return float(base) ** exponent if exponent < 0 else numpy_power(base, exponent)


@intrinsic(divmod, in_prelude=True)
def quotient_and_remainder(a: Any, b: Any, /) -> Any:
    return a // b, a % b


@intrinsic(math.radians, in_prelude=True)
def radians(x: Any, /) -> Any:
    return float(x) * (math.pi / 180.0)


@intrinsic(math.degrees, in_prelude=True)
def degrees(x: Any, /) -> Any:
    return float(x) * (180.0 / math.pi)


@intrinsic(math.isclose, in_prelude=True)
def isclose(a: Any, b: Any, *, rel_tol: Any = 1e-9, abs_tol: Any = 0.0) -> Any:
    a, b = float(a), float(b)
    if math.isinf(a) or math.isinf(b):
        return a == b
    return abs(a - b) <= max(rel_tol * max(abs(a), abs(b)), abs_tol)


@intrinsic(math.modf, in_prelude=True)
def modf(x: Any, /) -> Any:
    x = float(x)
    whole = float(np.trunc(x))
    return math.copysign(0.0, x) if math.isinf(x) else float(np.fmod(x, 1.0)), whole


@intrinsic(math.dist, in_prelude=True)
def dist(p: Any, q: Any, /) -> Any:
    if len(p) != len(q):
        raise ValueError("both points must have the same number of dimensions")
    # The longest goes first, since a partial length of zero would lose second derivatives.
    longest, length = -1, 0.0
    for i, (a, b) in enumerate(zip(p, q)):  # noqa: B905
        if (gap := abs(float(a) - float(b))) > length:
            longest, length = i, gap
    for i, (a, b) in enumerate(zip(p, q)):  # noqa: B905
        if i != longest:
            length = math.hypot(length, float(a) - float(b))
    return length


@intrinsic(math.factorial, in_prelude=True)
def factorial(n: Any, /) -> Any:
    if n < 0:
        raise ValueError("factorial() not defined for negative values")
    result = 1
    for k in range(2, n + 1):
        result *= k
    return result


# Anything that can be looped over.


@intrinsic(sum, in_prelude=True, takes_generator=True)
def total(items: Any, /, start: Any = 0) -> Any:
    for item in items:
        start = start + item
    return start


@intrinsic(math.prod, in_prelude=True, takes_generator=True)
def product(items: Any, /, *, start: Any = 1) -> Any:
    for item in items:
        start = start * item
    return start


@intrinsic(math.fsum, in_prelude=True, takes_generator=True)
def compensated_total(items: Any, /) -> Any:
    """Neumaier's sum, which is as good as one in twice the precision."""
    total, lost = 0.0, 0.0
    for item in items:
        term = float(item)
        rounded = total + term
        lost += (total - rounded) + term if abs(total) >= abs(term) else (term - rounded) + total
        total = rounded
    return total + lost if math.isfinite(total) else total


def combinations(pool: Any, size: Any) -> Any:
    found: Any = []
    add_combinations(found, pool, size, (), 0)
    return found


def add_combinations(found: Any, pool: Any, size: Any, chosen: Any, start: Any) -> None:
    if len(chosen) == size:
        found.append(chosen)
    else:
        for i in range(start, len(pool)):
            add_combinations(found, pool, size, (*chosen, pool[i]), i + 1)


@intrinsic(any, in_prelude=True)
def any_true(items: Any, /) -> Any:
    return any(item for item in items)


@intrinsic(all, in_prelude=True)
def all_true(items: Any, /) -> Any:
    return all(item for item in items)


def contains(items: Any, wanted: Any) -> Any:
    return any(same_item(item, wanted) for item in items)


def first_item(items: Any) -> Any:
    for item in items:
        return item
    raise ValueError("the sequence is empty")


def extreme(items: Any, pick: Any) -> Any:
    best = first_item(items)
    for item in items:
        best = pick(best, item)
    return best


def extreme_by_key(items: Any, key: Any, largest: Any) -> Any:
    best, score = first_item(items), None
    for item in items:
        candidate = key(item)
        if score is None or (candidate > score if largest else candidate < score):
            best, score = item, candidate
    return best


@intrinsic(functools.reduce, in_prelude=True)
def reduce(function: Any, items: Any, /, *initial: Any) -> Any:
    if not initial:
        items = to_list(items)
        if not items:
            raise TypeError("reduce() of empty iterable with no initial value")
    result = initial[0] if initial else items.pop(0)
    for item in items:
        result = function(result, item)
    return result


# Attributes that are computed, and so may turn out to be absent.


def attribute_or(owner: Any, name: Any, default: Any) -> Any:
    try:
        return getattr(owner, name)
    except AttributeError:
        return default


def has_attribute(owner: Any, name: Any) -> Any:
    try:
        getattr(owner, name)
    except AttributeError:
        return False
    return True


def property_or_fallback(getter: Any, owner: Any, fallback: Any, name: Any) -> Any:
    try:
        return getter(owner)
    except AttributeError:
        return fallback(name)


# Lists and dicts.


@method(list, "copy", in_prelude=True)
def to_list(items: Any, /) -> Any:
    return [item for item in items]  # noqa: C416


def list_slice(items: Any, start: Any, count: Any, step: Any) -> Any:
    return [items[start + i * step] for i in range(count)]


def split_off(items: Any, before: Any, after: Any) -> Any:
    """For `first, *middle, last = items`: all the items, and the middle."""
    items = to_list(items)
    if len(items) < before + after:
        raise ValueError(f"not enough values to unpack (expected at least {before + after})")
    return items, items[before : len(items) - after]


def repeat(items: Any, times: Any) -> Any:
    return [item for _ in range(times) for item in items]


def concatenate(first: Any, second: Any) -> Any:
    return [item for items in (first, second) for item in items]


@method(list, "extend", in_prelude=True)
def extend(items: Any, more: Any, /) -> None:
    for item in to_list(more):  # They may be one list.
        items.append(item)


@method(list, "pop", in_prelude=True)
def pop(items: Any, index: Any = -1, /) -> Any:
    if not items:
        raise IndexError("pop from empty list")
    item = items[index]
    for i in range(index % len(items), len(items) - 1):
        items[i] = items[i + 1]
    truncate(items, len(items) - 1)
    return item


@method(list, "insert", in_prelude=True)
def insert(items: Any, index: Any, item: Any, /) -> None:
    at = max(0, index + len(items)) if index < 0 else min(index, len(items))
    items.append(item)
    for i in range(len(items) - 1, at, -1):
        items[i] = items[i - 1]
    items[at] = item


@method(list, "clear", in_prelude=True)
def clear(items: Any, /) -> None:
    truncate(items, 0)


@method(list, "reverse", in_prelude=True)
def reverse(items: Any, /) -> None:
    for i in range(len(items) // 2):
        items[i], items[-1 - i] = items[-1 - i], items[i]


@method(list, "sort", in_prelude=True)
def sort(items: Any, /, *, key: Any = None, reverse: Any = False) -> None:
    """A merge sort of the indices, from the bottom up, which is stable as Python's is."""
    keys = to_list(items) if key is None else [key(item) for item in items]
    n, width = len(keys), 1
    order = to_list(range(n))
    while width < n:
        runs = order.copy()
        for low in range(0, n, 2 * width):
            middle, high = min(low + width, n), min(low + 2 * width, n)
            i, j = low, middle
            for k in range(low, high):
                if i < middle and (
                    j == high or not precedes(keys[runs[j]], keys[runs[i]], reverse)
                ):
                    order[k], i = runs[i], i + 1
                else:
                    order[k], j = runs[j], j + 1
        width *= 2
    unsorted = items.copy()
    for k in range(n):
        items[k] = unsorted[order[k]]


def precedes(a: Any, b: Any, reverse: Any) -> Any:
    return b < a if reverse else a < b


@intrinsic(sorted, in_prelude=True, takes_generator=True)
def to_sorted(items: Any, /, *, key: Any = None, reverse: Any = False) -> Any:
    result = to_list(items)
    sort(result, key=key, reverse=reverse)
    return result


@method(list, "index", in_prelude=True)
@method(tuple, "index", in_prelude=True)
def index_of(items: Any, wanted: Any, /) -> Any:
    for i, item in enumerate(items):
        if same_item(item, wanted):
            return i
    raise ValueError(f"{wanted!r} is not in the sequence")


@method(dict, "copy", in_prelude=True)
def to_dict(source: Any, /) -> Any:
    pairs = source.items() if isinstance(source, dict) else to_list(source)
    return {key: value for key, value in pairs}  # noqa: C416


@method(dict, "update", in_prelude=True)
def update(table: Any, other: Any, /) -> None:
    for key, value in other.items():
        table[key] = value


@method(dict, "setdefault", in_prelude=True)
def setdefault(table: Any, key: Any, default: Any = None, /) -> Any:
    if key not in table:
        table[key] = default
    return table[key]


# Arrays.


def copy_into(array: Any, source: Any) -> None:
    """The source is an array or nested sequences, of the same shape and in other memory."""
    if array.ndim == 0:
        array[()] = as_dtype(source[()] if isinstance(source, np.ndarray) else source, array)
        return
    if len(source) != len(array):
        raise ValueError("setting an array element with a sequence of another length")
    for i, item in enumerate(source):
        if array.ndim == 1:
            array[i] = as_dtype(item, array)
        else:
            copy_into(array[i], item)


def only_element(array: Any) -> Any:
    if array.size != 1:
        raise ValueError("can only convert an array of size 1 to a Python scalar")
    return array[(0,) * array.ndim]


def truth_of_array(array: Any) -> Any:
    if array.size != 1:
        raise ValueError("The truth value of an array is ambiguous. Use a.any() or a.all()")
    return bool(array[(0,) * array.ndim])

"""`check_grads`: compares Adjoin's derivatives with finite differences of plain Python."""

import functools
from collections.abc import Callable, Iterator, Sequence
from typing import Any, Final, NamedTuple

import numpy as np
from numpy.typing import NDArray

from adjoin._custom import stop_gradient
from adjoin._objects import FLOATS, is_float_array
from adjoin._runtime.cache import parameter_names
from adjoin._runtime.structures import Copier, leaves_of
from adjoin._transforms import check_callable, grad, jit, jvp, title, vjp

Vector = NDArray[np.float64]

_MODES: Final = {"fwd": "forward", "rev": "reverse"}


class _Tolerance(NamedTuple):
    eps: float
    atol: float
    rtol: float


_FOR_DOUBLES: Final = _Tolerance(1e-5, 1e-6, 1e-5)
_FOR_SINGLES: Final = _Tolerance(3e-3, 2e-3, 5e-3)


def check_grads(
    f: Callable[..., Any],
    args: Sequence[Any],
    order: int = 1,
    modes: Sequence[str] = ("fwd", "rev"),
    atol: float | None = None,
    rtol: float | None = None,
    eps: float | None = None,
) -> None:
    """Raises AssertionError unless the derivatives of `f` at `args` match central differences.

    Each argument is moved by `eps` along a random direction, which is the same at every call. The
    default tolerances suit the narrowest float among the arguments and results. Above order 1, the
    derivatives that `modes` give are checked in their turn, through nested transforms.
    """
    check_callable(f)
    if not isinstance(args, tuple | list):
        raise TypeError("check_grads takes a tuple of arguments")
    if type(order) is not int or order < 1:
        raise ValueError(f"order must be 1 or more, not {order!r}")
    if isinstance(modes, str) or not modes or not set(modes) <= _MODES.keys():
        raise ValueError(f"modes must be a tuple with 'fwd', 'rev' or both, not {modes!r}")
    args = tuple(args)
    if not _flat(args).size:
        raise ValueError(f"there is nothing to check: the arguments of {title(f)} hold no floats")
    result = stop_gradient(f(*_like(args, _flat(args))))
    if not _flat(result).size:
        raise ValueError(f"there is nothing to check: the result of {title(f)} holds no floats")
    is_single = any(np.result_type(leaf) == np.float32 for leaf in _floats((args, result)))
    default = _FOR_SINGLES if is_single else _FOR_DOUBLES
    given = zip((eps, atol, rtol), default, strict=True)
    checker = _Checker(f, args, _Tolerance(*(d if g is None else g for g, d in given)))
    checker.check(f, title(f), order, modes)


def weighed(function: Callable[..., Any], *args: Any) -> Any:
    """A sum of all the floats that the function returns, each with a weight of its own."""
    return jit(weighed)(function, *args)


def derivative_along(function: Callable[..., Any], tangents: tuple[Any, ...], *args: Any) -> Any:
    return jvp(function, args, tangents)[1]


def _is_float(leaf: object) -> bool:
    return type(leaf) in FLOATS or is_float_array(leaf)


def _floats(value: Any) -> list[Any]:
    return [leaf for leaf in leaves_of(value) if _is_float(leaf)]


def _flat(value: Any) -> Vector:
    return np.concatenate([np.zeros(0), *map(np.ravel, _floats(value))])


def _like(value: Any, floats: Vector, is_derivative: bool = False) -> Any:
    """A copy of `value` with these floats. In a derivative, its other leaves are None."""
    start = 0

    def fill(leaf: Any) -> Any:
        nonlocal start
        if not _is_float(leaf):
            return None if is_derivative else stop_gradient(leaf)
        part, start = floats[start : start + np.size(leaf)], start + np.size(leaf)
        if type(leaf) in FLOATS:
            return type(leaf)(part[0])
        array = np.empty_like(leaf)
        array[...] = part.reshape(leaf.shape)
        return array

    return Copier(fill).of(value)


class _Checker:
    def __init__(self, f: Callable[..., Any], args: tuple[Any, ...], tolerance: _Tolerance) -> None:
        self._args, self._tolerance = args, tolerance
        self._names = parameter_names(f, len(args))
        self._point = _flat(args)
        self._random = np.random.default_rng(0)

    def check(self, f: Callable[..., Any], subject: str, order: int, modes: Sequence[str]) -> None:
        """A higher order is checked as the derivative of each mode's derivative."""
        self._check_first(f, subject, modes)
        moving = tuple(i for i, each in enumerate(self._args) if _floats(each))
        for mode in modes if order > 1 else ():
            derived = grad(functools.partial(weighed, f), moving)
            if mode == "fwd":
                along = _like(self._args, self._random.standard_normal(self._point.size))
                tangents = tuple(each if i in moving else None for i, each in enumerate(along))
                derived = functools.partial(derivative_along, f, tangents)
            self.check(derived, f"the {_MODES[mode]} derivative of {subject}", order - 1, modes)

    def _at(self, point: Vector) -> tuple[Any, ...]:
        """New arguments, since the function may write to them."""
        arguments: tuple[Any, ...] = _like(self._args, point)
        return arguments

    def _directions(self) -> Iterator[tuple[str, Vector]]:
        """One for each argument that holds floats, with its name."""
        copy = self._at(self._point)  # in which no two floats are one object
        owners = {id(leaf): i for i, argument in enumerate(copy) for leaf in _floats(argument)}
        owner = np.concatenate([np.full(np.size(x), owners[id(x)]) for x in _floats(copy)])
        for i, name in enumerate(self._names):
            if np.any(owner == i):
                yield name, np.where(owner == i, self._random.standard_normal(owner.size), 0.0)

    def _slope(self, f: Callable[..., Any], direction: Vector) -> Vector:
        step = self._tolerance.eps * direction
        above, below = (_flat(stop_gradient(f(*self._at(self._point + s)))) for s in (step, -step))
        return (above - below) / (2 * self._tolerance.eps)

    def _compare(self, what: str, found: Vector, due: Vector, source: str, size: Any = 0.0) -> None:
        """`size` is that of the terms which were summed, if that is more than their sum's."""
        _, atol, rtol = self._tolerance
        if found.shape != due.shape:
            raise AssertionError(f"{what} has {found.size} float(s), but {source} {due.size}")
        with np.errstate(invalid="ignore"):
            is_near = abs(found - due) <= atol + rtol * np.maximum(abs(due), size)
        for i in np.flatnonzero(~((is_near & np.isfinite(due)) | (found == due)))[:1]:
            raise AssertionError(
                f"{what} is {found[i]:.8g}, but {source} {due[i]:.8g} "
                f"(atol={atol:g}, rtol={rtol:g})"
            )

    def _check_first(self, f: Callable[..., Any], subject: str, modes: Sequence[str]) -> None:
        # A result is copied so that an array which it holds twice counts twice.
        result = stop_gradient(f(*self._at(self._point)))
        value, plain, differences = _flat(result), "a plain call gives", "finite differences give"
        weights = self._random.standard_normal(value.size)
        if "rev" in modes:
            found, pullback = vjp(f, *self._at(self._point))
            found = _flat(stop_gradient(found))
            self._compare(f"in reverse mode the result of {subject}", found, value, plain)
            gradient = _flat(pullback(_like(result, weights, True)))
        for name, direction in self._directions():
            slope = self._slope(f, direction)
            what = f"the derivative of {subject} along a random direction in `{name}`"
            if "fwd" in modes:
                outcome = jvp(f, self._at(self._point), _like(self._args, direction, True))
                found, tangent = (_flat(stop_gradient(each)) for each in outcome)
                self._compare(f"in forward mode the result of {subject}", found, value, plain)
                self._compare(f"in forward mode {what}", tangent, slope, differences)
            if "rev" in modes:
                pair = np.atleast_1d(gradient @ direction, weights @ slope)
                size = np.linalg.norm(weights * slope)
                self._compare(f"in reverse mode {what}", *pair, differences, size)

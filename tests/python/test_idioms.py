"""The iterators, stars and other idioms of everyday Python compile, and mean what they do there."""

import copy
import functools
import itertools
import math
import operator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pytest
from oracle import assert_close, assert_fails_at, assert_like_python, differences, rand

import adjoin


def wave(t, height, rate, phase=0.5):
    return height * math.sin(rate * t + phase)


class Pair(NamedTuple):
    a: float
    b: float


@dataclass
class Spring:
    rest: float
    stiffness: float = 2.0

    def energy(self, a, b):
        return self.stiffness * (a - b - self.rest) ** 2


def stars(x):
    first, *middle, last = x
    a, b = (each * each for each in middle)
    total = wave(1.0, *x[:2]) + wave(*x[1:], phase=last) + functools.partial(wave, first)(*middle)
    return total + Spring(*x[:1]).energy(*middle) + Pair(*middle).b * [a, *x, b][-1]


def quiet(x):
    with np.errstate(all="ignore"):
        return math.exp(x[0]) * copy.deepcopy(x)[1]


def kept(x):
    total = 0.0
    for power in range(3):
        pairs = itertools.combinations(x, 2)
        total += sum((a - b) ** power for a, b in pairs)
    return total


def converge(x):
    value = x[0]
    for step in itertools.count(1):
        value = 0.3 * math.cos(value) * x[1]
        if step == 5:
            return value


def matched(x):
    total = 0.0
    for i, mode in enumerate(("square", "cube", None, "other")):
        match mode:
            case "square" | "cube" if i == 0:
                total += x[i] ** 2
            case "cube":
                total += x[i] ** 3
            case None:
                continue
            case _:
                total *= x[i]
    return total


@pytest.mark.parametrize(
    "function",
    [
        stars,
        quiet,
        kept,
        converge,
        matched,
        lambda x: sum(map(operator.mul, x, map(math.sin, x[::-1]))),
        lambda x: sum(a * x[i] ** k for a, i, k in itertools.product(x, range(1, 4), (2, 3))),
        lambda x: sum(x[i] * x[j + 1] ** i for i, j in np.ndindex(2, 3)),
        lambda x: sum(x[i] * x[j] * x[k] for i, j, k in itertools.combinations(range(4), 3)),
        lambda x: math.fsum(each**3 for each in x),
        lambda x: next(each for each in x if each > x[0]) * next((e for e in x if e > 9), x[1]),
        lambda x: max(x[:0], default=x[1]) * min(map(abs, x), default=0.0),
        lambda x: math.prod({"a": 3.0, **dict(a=x[0], b=x[1]), "b": x[2]}.values()),
        lambda x: x[0] * round(x[1], 1),
    ],
)
def test_an_idiom_is_differentiated(function):
    x = np.array([0.3, 1.22, -0.7, 2.1])
    want = float(function(x)), differences(function, x)[0]
    assert_close(adjoin.value_and_grad(function)(x), want, 1e-7)


def test_a_map_calls_its_function_when_python_does():
    def f(log):
        def note(i):
            log.append(i)
            return i

        for i in map(note, range(5)):
            log.append(-i)
            if i == 2:
                break
        return max(map(note, (7, 9))), math.fsum([1e100, 1.0, -1e100]), math.fsum([1.0, math.inf])

    assert_like_python(f, [0])


def test_what_does_not_fit_is_an_error():
    def short(x):
        first, *_, last = x
        return next(each for each in x if each > first + last)

    def spread(x):
        return wave(*x)  # fails

    for x in ([1.0], [1.0, 1.0], [1.0, 5.0, 1.0]):
        assert_like_python(short, x)
    assert_fails_at(TypeError, spread, lambda: adjoin.grad(spread)(rand(2)), "missing")
    assert_fails_at(adjoin.UnsupportedError, spread, lambda: adjoin.grad(spread)(rand(5)), "fit")


def twice(x):
    pairs = zip(x, x)  # fails
    return sum(a * b for _ in range(2) for a, b in pairs)


def sometimes(x):
    total = 0.0
    for i in range(2):
        if i == 0:
            squares = map(abs, x)  # fails
        total += sum(squares)
    return total


@pytest.mark.parametrize("function", [twice, sometimes])
def test_an_iterator_never_starts_again(function):
    call = functools.partial(adjoin.grad(function), rand(3))
    assert_fails_at(adjoin.UnsupportedError, function, call, "more than once")

"""Numbers behave as Python's and NumPy's do."""

import itertools
import math

import numpy as np
import pytest
from oracle import assert_close, assert_differentiates, assert_fails_at, assert_like_python, rand

import adjoin


def arithmetic(k, a, b):
    """One function for all the operators, since each one compiled costs time."""
    if k == 0:
        return a + b, None
    if k == 1:
        return a - b, None, None
    if k == 2:
        return (a * b,)
    if k == 3:
        return [a / b]
    if k == 4:
        return {"quotient": a // b}
    if k == 5:
        return {"remainder": a % b}
    return a < b, a <= b, a == b, a != b, a > b, a >= b


SAMPLES = {
    "int": [-7, 0, 3, 300],
    "bool": [False, True],
    "float": [-7.5, 0.0, 2.5, math.inf, math.nan],
    "float32": [np.float32(v) for v in (-7.5, 0.0, 0.1)],
    "float64": [np.float64(v) for v in (-7.5, 0.0, 2.5)],
    "int64": [np.int64(v) for v in (-7, 0, 3)],
    "int32": [np.int32(v) for v in (-7, 0, 2**31 - 1)],
    "uint8": [np.uint8(v) for v in (0, 3, 200)],
    "uint64": [np.uint64(v) for v in (0, 3, 2**63 + 5)],
    "bool_": [np.False_, np.True_],
}
PAIRS = [
    *[("int", other) for other in ("int", "float", "float32", "uint8")],
    *[("float", other) for other in ("float", "float32", "int32")],
    *[("float32", "float64"), ("float32", "int64"), ("uint8", "int32"), ("int64", "int64")],
    *[
        ("uint64", "int64"),
        ("uint8", "uint8"),
        ("bool", "bool"),
        ("bool_", "bool"),
        ("bool_", "int"),
    ],
]


@pytest.mark.parametrize(("left", "right"), PAIRS)
def test_operators_promote_and_fail_as_in_python(left, right):
    for k, a, b in itertools.product(range(7), SAMPLES[left], SAMPLES[right]):
        assert_like_python(arithmetic, k, a, b)


def test_powers():
    for a, b in itertools.product([-2, 0, 3], [-2, 0, 5]):
        assert_like_python(lambda a, b: a**b, a, b)
    for a, b in itertools.product([-2.0, 0.0, 1.5, 1e200, math.inf], [-2.0, 0.0, 3.0]):
        assert_like_python(lambda a, b: a**b, a, b)
    for a in (0.0, 1.5, 1e200):
        assert_like_python(lambda a: (a**0, a**1, a**2, a**7, a**0.5, a**1.5), a)
        assert_like_python(lambda a: a**-3, a)
    for b in (-1, 0, 9):
        assert_like_python(lambda a, b: a**b, np.int32(11), b)
    assert_like_python(lambda a: (a**0.3, a**-2), np.float64(-1.0))


def test_a_complex_power_is_refused():
    with pytest.raises(adjoin.UnsupportedError, match="complex"):
        adjoin.jit(lambda a: a**0.3)(-1.0)


def test_bits():
    def bits(a, b):
        return a & b, a | b, a ^ b, ~a, a >> b, a << b, -a, abs(a), +a

    for a, b in [(-7, 2), (5, 0), (5, -1), (0, 70), (np.uint8(200), np.uint8(3))]:
        assert_like_python(bits, a, b)


@pytest.mark.parametrize(
    "function",
    [lambda n: n * n, lambda n: n + 2**63 - 2**40, lambda n: n**3, lambda n: n << 30],
)
def test_an_int_that_passes_64_bits_raises(function):
    with pytest.raises(OverflowError):
        adjoin.jit(function)(2**40)


def test_a_huge_int_may_meet_a_float_but_not_be_an_argument():
    assert_like_python(lambda x: x * 10**30 + (10**30 // 10**28), 0.5)
    with pytest.raises(OverflowError):
        adjoin.jit(lambda n: n)(10**30)


def math_function(k, x):
    if k < 4:
        return (math.sqrt, math.log, math.log1p, math.log2)[k](x)
    if k < 9:
        return (math.exp, math.expm1, math.sinh, math.cosh, math.sin)[k - 4](x)
    return (math.asin, math.acos, math.acosh, math.atanh, math.tan, math.erf)[k - 9](x)


def test_math_raises_where_python_does():
    points = [-math.inf, -1000.0, -1.0, 0.0, 0.5, 1.0, 1000.0, math.inf, math.nan]
    for k, x in itertools.product(range(15), points):
        assert_like_python(math_function, k, x)


def test_conversions():
    def convert(x):
        return int(x), math.floor(x), math.ceil(x), round(x), bool(x), float(x), np.float32(x)

    for x in (-2.5, 0.0, 3.5, math.inf, math.nan, np.float32(1.5), 7):
        assert_like_python(convert, x)
    assert_like_python(lambda n: np.uint8(n), 300)
    assert_like_python(lambda x: (x.item(), float("inf"), divmod(x, 2)), np.float32(3.5))


def test_numpy_functions_of_one_number():
    def ufuncs(x):
        return (
            *(np.exp(x), np.log(x), np.sqrt(x), np.tanh(x), np.abs(x), np.sign(x), np.floor(x)),
            *(np.maximum(0.5, x), np.minimum(x, 0.5), np.arctan2(x, 2.0), np.square(x)),
            *(np.power(x, 2), np.clip(x, 0, 1), np.isnan(x), np.pi * x),
        )

    for x in (-1.5, 0.0, math.nan, np.float32(0.7), 3):
        assert_like_python(ufuncs, x)


def test_derivatives_of_math():
    def everything(x, y):
        first = math.hypot(x, y, 2.0) + math.log(x, y) + math.pow(x, y) + math.fmod(5 * y, x)
        second = math.erf(x) * math.asinh(y) + math.cbrt(x) + math.copysign(x, -y) + math.radians(x)
        return first + second + np.arccos(x / 2) * np.log1p(y) + abs(-x) + y % x + 2**x + x**-3

    assert_differentiates(everything, 0.7, 1.9)


def test_a_weak_total_takes_the_type_of_what_is_added():
    def total(x):
        s = 0
        for value in x:
            if value > 0:
                s += value
        return s

    assert_like_python(total, rand(9, dtype=np.float32))
    assert_differentiates(total, rand(9))


def test_an_int_stays_an_int_wherever_that_shows():
    def classify(x, flag):
        k = 1 if flag else 0.5
        return isinstance(k, int), x[k] if flag else k

    def large(n, flag):
        k = n if flag else 0.5
        return k % 10 if flag else 0

    def narrow(bytes_, flag):
        k = bytes_[0] if flag else 1000
        return k + 100

    for flag in (True, False):
        assert_like_python(classify, rand(3), flag)
        assert_like_python(large, 2**60 + 1, flag)
        assert_like_python(narrow, np.array([200], np.uint8), flag)


def test_a_handler_sees_the_division_of_a_python_float():
    def mean(x):
        total = 0.0
        for value in x:
            total += value
        try:
            return total / len(x)
        except ZeroDivisionError:
            return -1.0

    assert_like_python(mean, np.zeros(0))
    assert_differentiates(mean, rand(3))


def test_max_and_min_keep_the_first_in_a_tie_or_beside_nan():
    for a, b in itertools.product([1.0, math.nan, 2.0], repeat=2):
        assert_like_python(lambda a, b: (max(a, b), min(a, b), max(a, b, 1.5)), a, b)
    assert adjoin.grad(lambda a, b: max(a, b), (0, 1))(1.0, 1.0) == (1.0, 0.0)


def test_a_domain_error_has_its_line():
    def entropy(p):
        total = 0.0
        for value in p:
            total -= value * math.log(value)  # fails
        return total

    bad = np.linspace(1.0, -0.01, 100)
    assert_fails_at(ValueError, entropy, lambda: adjoin.grad(entropy)(bad), "math domain error")


def test_strict_sums_in_order():
    def total(x):
        s = 0.0
        for i in range(len(x)):
            s += x[i] * x[i]
        return s

    x = rand(1000, dtype=np.float32)
    assert adjoin.jit(total, strict=True)(x) == total(x)
    value, gradient = adjoin.value_and_grad(total, strict=True)(x)
    assert value == total(x)
    assert_close(gradient, 2 * x)

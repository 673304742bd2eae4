"""Raising and handling, and what is said about code that cannot be compiled."""

import math
import random
import traceback

import numpy as np
import pytest
from oracle import assert_close, assert_differentiates, assert_fails_at, assert_like_python, rand

import adjoin


class TooSmall(ValueError):
    def __init__(self, value, *, limit):
        super().__init__(f"{value} < {limit}")
        self.value = value


def checked_root(x):
    if x < 0.25:
        raise TooSmall(x, limit=0.25)  # fails
    return math.sqrt(x)


def test_the_users_exception_is_made_from_run_time_values():
    error = assert_fails_at(TooSmall, checked_root, lambda: adjoin.grad(checked_root)(0.125))
    assert (error.value, str(error)) == (0.125, "0.125 < 0.25")


def test_messages_are_formatted_as_python_would():
    def same_shape(a, b, name):
        assert a.shape == b.shape, f"{name!r}: {a.shape} is not {b.shape}, " + "%.1f" % a[0, 0]  # noqa: UP031

    with pytest.raises(AssertionError, match=r"^'b': \(1, 2\) is not \(3, 4\), 1.0$"):
        adjoin.jit(same_shape)(np.ones((1, 2)), np.ones((3, 4)), "b")


def test_the_traceback_leads_through_the_calls():
    def outer(x):
        return 2.0 * checked_root(x)

    with pytest.raises(TooSmall) as caught:
        adjoin.grad(outer)(0.0)
    frames = traceback.extract_tb(caught.value.__traceback__)
    assert [frame.name for frame in frames[-2:]] == ["outer", "checked_root"]


def test_a_handler_sees_the_work_done_before_the_failure():
    def robust(x):
        total = 0.0
        for i in range(len(x) + 1):
            term = 1.0
            try:
                term = x[i] * 2.0
                x[i] *= term
                term += checked_root(x[i])
            except (KeyError, TooSmall):
                term *= 3.0
            except LookupError as error:
                term = total
            else:
                term *= term
            total += term
        return total

    assert_differentiates(robust, np.array([0.9, 0.1, -0.7]))


def test_finally_runs_on_every_way_out():
    def ways(x, log, way):
        total = x
        for i in range(3):
            try:
                try:
                    total *= x
                    if way == 0:
                        continue
                    if way == 1:
                        break
                    if way == 2:
                        return total
                    if way == 3:
                        total = checked_root(-total)
                finally:
                    total += x
                    log.append(total)
            except ValueError:
                total = math.sin(total)
        return total * log[0]

    for way in range(5):
        assert_differentiates(ways, 0.7, [], way)


def test_errors_pass_handlers_that_do_not_match_or_raise_again():
    def passing(x, log, way):
        try:
            try:
                return 1.0 / x
            except IndexError:
                log.append(1)
            except ArithmeticError as error:
                log.append(2)
                if way == 0:
                    raise
                if way == 1:
                    raise error
                raise RuntimeError("no inverse") from error
        finally:
            log.append(3)

    for way in range(3):
        assert_like_python(passing, 0.0, [], way)


def test_a_return_in_finally_wins():
    def swallow(x):
        try:
            return math.log(x)
        finally:
            if x < 0:
                return x * x

    assert_differentiates(swallow, 2.0)
    assert_differentiates(swallow, -2.0)


@pytest.mark.parametrize(
    "function", [lambda x: x + None, lambda x: x(), lambda x: len(x), lambda x: range(x)]
)
def test_type_errors_are_pythons(function):
    assert_like_python(function, 1.0)


def test_unsupported_code_shows_its_line_its_cause_and_a_way_out():
    def noisy(x):
        return x * random.gauss(0.0, x) + 1.0  # fails

    error = assert_fails_at(adjoin.UnsupportedError, noisy, lambda: adjoin.grad(noisy)(1.0))
    headline, where, source, carets, advice, rule = str(error).splitlines()
    assert headline.startswith("cannot compile the ")
    assert where.startswith(f'  File "{__file__}", line ')
    assert source[carets.index("^") : len(carets)].startswith("random.gauss")
    assert "pass its result in" in advice and "custom_vjp" in rule


def test_unsupported_code_is_harmless_until_reached_and_cannot_be_caught():
    def verbose(x, loud):
        try:
            if loud:
                print({x})  # fails
        except Exception:
            return 0.0
        return x * x

    gradient = adjoin.grad(verbose)
    assert_fails_at(adjoin.UnsupportedError, verbose, lambda: gradient(3.0, True))
    assert gradient(3.0, False) == 6.0


def generator(x):
    yield x


def with_statement(x):
    with np.errstate(all="raise"):
        return x


def kept_iterator(x):
    pairs = zip((x,), (x,))
    return sum(a * b for a, b in pairs) + sum(a for a, _ in pairs)


@pytest.mark.parametrize(
    "function",
    [
        lambda x: sum(generator(x)),
        with_statement,
        kept_iterator,
        lambda x: (x * 1j).real,
        lambda x: {1: x}[1],
        lambda x: math.nextafter(x, 1.0),
        lambda x: x.as_integer_ratio()[0],
        lambda x: adjoin.vjp(math.sin, x)[0],
    ],
)
def test_what_is_not_supported_is_refused_at_the_users_line(function):
    with pytest.raises(adjoin.UnsupportedError, match=r'test_errors.py", line'):
        adjoin.grad(function)(1.5)
    assert_close(adjoin.grad(lambda x: x[0] ** 2)(rand(1)), 2 * rand(1))


def test_a_handler_reads_the_exception_and_its_derivative():
    def fall_back(x):
        try:
            if x[0] > 0.5:
                raise ValueError(x[0] * x[1], x)
            return checked_root(x[0] * x[1])
        except ValueError as error:
            return (
                error.value**2 if isinstance(error, TooSmall) else error.args[0] * error.args[1][0]
            )

    for first in (0.1, 0.4, 0.9):
        assert_differentiates(fall_back, np.array([first, 0.8]))


SEED = 1


def test_an_integer_that_is_too_large_is_named_at_its_line(monkeypatch):
    def f(x):
        y = x * x
        return y * SEED  # fails

    def g(data):
        return data["x"] * data["n"]  # fails

    gradient = adjoin.grad(f)
    for calls in (0, 3):  # A repeated call takes another way.
        monkeypatch.setitem(globals(), "SEED", 1)
        assert [gradient(1.0) for _ in range(calls)] == [2.0] * calls
        monkeypatch.setitem(globals(), "SEED", 2**63)
        assert_fails_at(OverflowError, f, lambda: gradient(1.0), "`SEED`")
    assert_fails_at(OverflowError, g, lambda: adjoin.grad(g)({"x": 1.0, "n": 2**70}), "`data`")


def test_a_closure_that_is_returned_is_refused_at_its_function():
    def make(x):  # fails
        return lambda y: x * y

    assert_fails_at(adjoin.UnsupportedError, make, lambda: adjoin.jit(make)(1.0), "def make")


def test_a_list_of_integers_is_refused_even_after_one_with_floats():
    gradient = adjoin.grad(lambda x: sum(each * each for each in x))
    assert gradient([1, 2.0]) == [None, 4.0]
    with pytest.raises(TypeError, match="Pass floats"):
        gradient([1, 2])


def test_an_iterator_is_not_passed_to_a_function_that_would_find_it_spent():
    def twice(pairs):
        return sum(a for a, _ in pairs) + sum(b for _, b in pairs)

    def once(pairs):
        return sum(a * b for a, b in pairs)

    assert adjoin.grad(lambda x: once(zip(x, x, strict=False)))(np.ones(2)).tolist() == [2.0, 2.0]
    with pytest.raises(adjoin.UnsupportedError, match="more than once"):
        adjoin.grad(lambda x: twice(zip(x, x, strict=False)))(np.ones(2))


def test_a_message_formats_an_array_with_no_axes_as_a_number():
    def check(x):
        raise ValueError(f"{x:.2f} is too large")

    with pytest.raises(ValueError, match=r"3\.00 is too large"):
        adjoin.jit(check)(np.array(3.0))

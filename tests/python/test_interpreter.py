"""Calls that cannot be compiled run in the interpreter, once, if their arguments are inactive."""

import collections
import itertools
import logging
import math
import random
import time
from fractions import Fraction

import numpy as np
import pytest
import scipy.special
from oracle import assert_close, assert_fails_at, assert_like_python, rand
from processes import Project

import adjoin


def noisy(x, generator):
    noise, total = generator.normal(size=len(x)), 0.0
    for i in range(len(x)):
        x[i] *= 2.0  # A run that starts again must find this undone.
        noise[i] *= x[i]
        total += noise[i] * x[i] * generator.integers(1, 5)
    return total


def slopes(x, twin):
    return 8.0 * x * twin.normal(size=len(x)) * [twin.integers(1, 5) for _ in x]


@pytest.mark.parametrize(
    "gradient",
    [
        lambda f, x, g: adjoin.grad(f)(x, g),
        lambda f, x, g: adjoin.vjp(f, x, g)[1](1.0)[0],
        lambda f, x, g: adjoin.jacobian(f)(x, g),
        lambda f, x, g: np.array([adjoin.jvp(f, (x, g), (np.ones(1), None))[1]]),
    ],
)
def test_a_generator_is_advanced_once_in_every_mode(gradient):
    generator, twin = np.random.default_rng(1), np.random.default_rng(1)
    for _ in range(2):
        x = rand(1)
        assert_close(gradient(noisy, x, generator), slopes(rand(1), twin))
        assert_close(x, 2 * rand(1))
    assert generator.random() == twin.random()


def test_every_batch_of_a_hessian_sees_the_same_numbers():
    generator, twin = np.random.default_rng(2), np.random.default_rng(2)
    assert_close(adjoin.hessian(noisy)(rand(20), generator), np.diag(slopes(np.ones(20), twin)))
    assert generator.random() == twin.random()


def test_shadows_that_the_caller_owns_are_added_to_once():
    x, dx = rand(3), np.ones(3)
    marked = adjoin.Duplicated(x, dx), adjoin.Const(np.random.default_rng(3))
    adjoin.autodiff(adjoin.Reverse, noisy, adjoin.Active, *marked)
    assert_close(dx, 2.0 + slopes(rand(3), np.random.default_rng(3)))


def test_print_and_a_logger_may_be_given_active_data(capsys, caplog):
    log = logging.getLogger("model")

    def talkative(x, names):
        y = x[0] * x[1]
        print("y", y, x, names, sep="|")
        x[0] = random.choice((4.0,))
        print(f"{y:.2f} {x}")
        log.warning("y is %s", y)
        return y * x[0]

    gradient = adjoin.grad(talkative)
    for _ in range(2):
        assert_close(gradient(np.array([1.0, 2.0]), ["a"]), np.array([8.0, 4.0]))
        assert capsys.readouterr().out == "y|2.0|[1. 2.]|['a']\n2.00 [4. 2.]\n"
    assert caplog.messages == ["y is 2.0"] * 2


def test_a_constant_array_may_be_given_beside_active_ones():
    def pick(x, chances, generator):
        return x[generator.choice(len(x), p=chances)] * x[generator.choice(2, p=[0.0, 1.0])]

    got = adjoin.grad(pick)(np.array([3.0, 5.0]), np.array([1.0, 0.0]), np.random.default_rng())
    assert_close(got, np.array([5.0, 3.0]))


def test_what_a_call_writes_to_an_array_is_seen():
    def shuffled(x, generator):
        order = np.arange(len(x))
        generator.shuffle(order)
        return sum(i * x[order[i]] for i in range(len(x)))

    order = np.arange(6)
    np.random.default_rng(4).shuffle(order)
    assert_close(adjoin.grad(shuffled)(rand(6), np.random.default_rng(4)), 1.0 * order.argsort())


def test_a_result_of_a_new_type_is_compiled_for_and_taken_once():
    def scaled(x, log, queue):
        log.append(x)
        factor = queue.popleft()
        if isinstance(factor, np.ndarray):
            return x * factor[1]
        return x if factor is None else x * factor

    gradient, log = adjoin.grad(scaled), [0.0]
    queue = collections.deque([2.0, 3, None, np.array([4.0, 5.0]), np.float32(6), 7.0])
    assert [gradient(1.0, log, queue) for _ in range(6)] == [2, 3, 1, 5, 6, 7]
    assert len(log) == 7


def test_a_call_that_cannot_start_again_says_so():
    def scaled(x, queue):
        return x[0] * queue.popleft()  # fails

    gradient, x, queue = adjoin.grad(scaled), np.ones(1 << 18), collections.deque([2.0, 3, 4])
    assert gradient(x, queue)[0] == 2
    assert_fails_at(adjoin.UnsupportedError, scaled, lambda: gradient(x, queue), "next call")
    assert gradient(x, queue)[0] == 4


TABLE = {1: 2.5, 2: -1.0}


def lines(count):
    yield from range(count)


def distinct(count):
    return len({each % 3 for each in lines(count)})


@pytest.mark.parametrize(
    "function",
    [
        lambda n: float(Fraction(n, 3) + 1),
        lambda n: TABLE[n] * len(TABLE) + (3 in TABLE) + sum(TABLE[key] for key in TABLE),
        lambda n: TABLE[n + 1],
        lambda n: "a-b".upper().startswith("A") and "b" in "abc",
        lambda n: sum(i * j for i, j in itertools.combinations(range(n + 2), 2)),
        lambda n: random.Random(n).sample(range(9), 3)[::-1],
        lambda n: scipy.special.struve(0, n) + round(n / 3, 2) + math.comb(5, n),
        lambda n: np.unique_counts(np.array([n, 1, n])).counts,
        lambda n: time.monotonic() > 0,
        lambda n: distinct(n),
    ],
)
def test_library_code_does_what_it_does_in_python(function):
    assert_like_python(function, 2)


def test_an_exception_is_the_callees_and_can_be_caught():
    def careful(x, queue):
        try:
            return x * queue.pop()
        except IndexError:
            return -x

    def careless(x, queue):
        return x * queue.pop()  # fails

    queue = collections.deque([3.0])
    assert [adjoin.grad(careful)(1.0, queue) for _ in range(2)] == [3.0, -1.0]
    assert_fails_at(IndexError, careless, lambda: adjoin.grad(careless)(1.0, queue), "empty deque")


SCRATCH = np.zeros(1)


def peek():
    return len({1}) * SCRATCH[0]


def through_a_global(x):
    SCRATCH[0] = x
    return peek()


def through_a_queue(x):
    queue = collections.deque()
    queue.append(x)
    return queue.pop()


@pytest.mark.parametrize(
    "function",
    [
        through_a_global,
        through_a_queue,
        lambda x: scipy.special.struve(0, x),
        lambda x: np.unique(np.full(2, x))[0],
        lambda x: random.Random(0).choice([x, 2 * x]),
        lambda x: float(Fraction(x)),
    ],
)
def test_a_derivative_is_never_lost_in_the_interpreter(function):
    for transform in (adjoin.grad(function), lambda x: adjoin.jvp(function, (x,), (1.0,))):
        with pytest.raises(adjoin.UnsupportedError, match="has a derivative"):
            transform(1.5)
    assert_like_python(function, 1.5)


def test_floats_that_are_hidden_in_differentiated_data_are_refused():
    def hidden(data):
        return data[0] * data[1][1]  # fails

    gradient = adjoin.grad(hidden)
    assert_fails_at(adjoin.UnsupportedError, hidden, lambda: gradient((1.0, TABLE)), "see into")


def test_a_change_that_would_be_lost_is_an_error():
    def shuffle(items):
        random.Random(0).shuffle(items)  # fails

    def overwrite(queue):
        queue[0][0] = 1.0  # fails

    call = adjoin.jit(shuffle)
    assert_fails_at(adjoin.UnsupportedError, shuffle, lambda: call([*range(9)]), "changes a list")
    queue = collections.deque([np.zeros(1)])
    assert_fails_at(ValueError, overwrite, lambda: adjoin.jit(overwrite)(queue), "read-only")


def test_a_rule_may_wrap_library_code():
    @adjoin.custom_vjp
    def bessel(x):
        return scipy.special.j0(x)

    bessel.defvjp(lambda x: (bessel(x), x), lambda x, g: (-g * scipy.special.j1(x),))
    assert_close(adjoin.grad(lambda x: 2 * bessel(x))(0.7), -2 * float(scipy.special.j1(0.7)))


def test_each_task_of_a_prange_gets_its_own_answer():
    def weighted(x, seen):
        total = 0.0
        for i in adjoin.prange(len(x)):
            seen.append(i)
            total += math.comb(i + 2, 2) * x[i]
        return total

    seen, want = collections.deque(), np.array([math.comb(i + 2, 2) for i in range(500)], float)
    assert_close(adjoin.grad(weighted)(rand(500), seen), want)
    assert sorted(seen) == [*range(500)]


def test_a_later_process_knows_the_types(tmp_path):
    script = """
        generator = np.random.default_rng(0)
        def f(x):
            return x * generator.normal() * generator.random(2)[1]
        report(slope=adjoin.grad(f)(1.0))
    """
    project = Project(tmp_path)
    first, second = project.run(script), project.run(script)
    assert (second["slope"], second["lowered"], second["compiled"]) == (first["slope"], 0, 0)

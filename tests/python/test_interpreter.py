"""Calls that cannot be compiled run in the interpreter, once, if their arguments are inactive."""

import collections
import contextlib
import functools
import itertools
import logging
import math
import random
import time
import traceback
import tracemalloc
import types
import warnings
from fractions import Fraction

import numpy as np
import pytest
import scipy.integrate
import scipy.special
from oracle import assert_close, assert_differentiates, assert_fails_at, assert_like_python, rand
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


def test_only_what_may_be_written_is_saved_for_a_second_start():
    def scaled(x, counts, queue):
        counts[0] += 1
        return x * queue.popleft()

    gradient, counts = adjoin.grad(scaled), np.zeros(1 << 18)
    queue = collections.deque([2.0, 3])
    assert [gradient(1.0, counts, queue), gradient(1.0, counts, queue), counts[0]] == [2, 3, 2]

    pick, data = adjoin.grad(lambda x, data, g: x * data[g.integers(9)]), np.ones(1 << 20)
    pick(1.0, data, np.random.default_rng())
    tracemalloc.start()
    try:
        assert pick(1.0, data, np.random.default_rng()) == 1
        assert tracemalloc.get_traced_memory()[1] < data.nbytes / 8
    finally:
        tracemalloc.stop()


TABLE = {1: 2.5, 2: -1.0}


def lines(count):
    yield from range(count)


OPTIONS = {"sizes": [1, 2, 2], "weights": np.zeros(1)}


def sizes(count):
    return len({*OPTIONS["sizes"], count}) * (1 + OPTIONS["weights"][0])


def squares(count):
    table = {}
    for i in range(count):
        for j in range(2):
            table[i, j] = i * i + j
    return sum(table.values())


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
        lambda n: scipy.integrate.quad(lambda s, *, k=n + 1: s**n * k, 0, 1)[0],
        lambda n: [scipy.integrate.quad(lambda s, j=1: s * i + j, 0, n)[0] for i in range(2)],
        lambda n: (lambda a: (lambda b: len({a, b, n}))(3))(1) + (lambda: len({n}))(),
        lambda n: sizes(n),
        lambda n: squares(n),
        lambda n: float(f"{n}.5" if n > 1 else 2),
        lambda n: float(f"{n / 3:.2f}"),
        lambda n: ", ".join(f"{i / n:.1f}" for i in range(3))[-3:],
        lambda n: sum(i * j for i, j in itertools.permutations(range(n + 2), 2)),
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


settings = types.ModuleType("settings")
settings.scratch = SCRATCH
remembered = functools.lru_cache(0)(peek)


def peek_in_a_module():
    return len({1}) * settings.scratch[0]


def through_a_module(x):
    settings.scratch[0] = x
    return peek_in_a_module()


def through_a_wrapper(x):
    SCRATCH[0] = x
    return remembered()


def through_a_dict(x):
    OPTIONS["weights"][0] = x
    return sizes(1)


def through_a_queue(x):
    queue = collections.deque()
    queue.append(x)
    return queue.pop()


@pytest.mark.parametrize(
    "function",
    [
        through_a_global,
        through_a_module,
        through_a_wrapper,
        through_a_dict,
        through_a_queue,
        lambda x: scipy.integrate.quad(lambda s: s * x, 0, 1)[0],
        lambda x: float(str(x)),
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


def test_a_function_that_is_kept_never_has_stale_variables():
    def f(x):
        fill = 1.0
        table = collections.defaultdict(lambda: fill)  # fails
        fill = x
        return table[0]

    assert_fails_at(adjoin.UnsupportedError, f, lambda: adjoin.grad(f)(2.0), "as defaults")


def test_a_change_that_would_be_lost_is_an_error():
    def shuffle(items):
        random.Random(0).shuffle(items)  # fails

    def overwrite(queue):
        queue[0][0] = 1.0  # fails

    def grow():
        OPTIONS["sizes"].append(len({1}))

    def names_and_changes():
        grow()  # fails

    def changes_and_names():
        OPTIONS["sizes"].append(7)
        return sizes(1)  # fails

    for function in (names_and_changes, changes_and_names):
        assert_fails_at(adjoin.UnsupportedError, function, adjoin.jit(function), "a list, a dict")
    call = adjoin.jit(shuffle)
    assert_fails_at(adjoin.UnsupportedError, shuffle, lambda: call([*range(9)]), "changes a list")
    queue = collections.deque([np.zeros(1)])
    call = adjoin.jit(overwrite)
    assert_fails_at(adjoin.UnsupportedError, overwrite, lambda: call(queue), "read-only")


def bessel_with_a_log():
    log = collections.deque()

    @adjoin.custom_vjp
    def bessel(x):
        log.append("forward")
        return scipy.special.j0(x)

    def backward(x, cotangent):
        log.append("backward")
        return (-cotangent * scipy.special.j1(x) * scipy.special.jv(0, 0.0),)

    bessel.defvjp(lambda x: (bessel(x), x), backward)
    return log, bessel


@pytest.mark.parametrize(
    "slope",
    [
        lambda f: adjoin.grad(lambda x: 2 * f(x[0]))(np.array([0.7]))[0],
        lambda f: adjoin.vjp(lambda x: f(x[0]), np.array([0.7]))[1](2.0)[0][0],
        lambda f: adjoin.jacobian(lambda x: np.full(1, 2 * f(x[0])))(np.array([0.7]))[0, 0],
    ],
)
def test_a_rule_may_wrap_library_code(slope):
    log, bessel = bessel_with_a_log()
    assert_close(slope(bessel), -2 * scipy.special.j1(0.7))
    assert list(log) == ["forward", "backward"]


def test_a_forward_sweep_is_not_repeated_on_other_data():
    bessel, x = bessel_with_a_log()[1], np.array([0.7])

    def f(x):
        return bessel(x[0])

    pullback = adjoin.vjp(f, x)[1]
    x[0] = 5.0
    with pytest.raises(adjoin.UnsupportedError, match="Call the function again"):
        pullback(1.0)
    assert_close(adjoin.vjp(f, x)[1](1.0)[0][0], -scipy.special.j1(5.0))


def refresh(step):
    SCRATCH[0] = len({step, 0}) + step


def test_what_a_function_writes_to_a_global_array_is_taped():
    def f(x):
        total = 0.0
        for step in range(len(x)):
            refresh(step)
            total += SCRATCH[0] * x[step] ** 2
        return total

    assert_differentiates(f, rand(4))


def test_library_code_may_be_given_active_data_to_show(capsys):
    def f(x):
        print(np.unique(x), f"{scipy.special.j0(x[0] - x[1]):.1f}")
        return x[0] * x[1]

    assert_close(adjoin.grad(f)(np.full(2, 3.0)), np.full(2, 3.0))
    assert capsys.readouterr().out == "[3.] 1.0\n"


def test_warnings_and_errors_come_from_the_users_lines():
    def unhashable():
        return {[]}

    def f(x):
        warnings.warn("steep")
        return x * unhashable()

    with pytest.warns(UserWarning, match="steep") as seen, pytest.raises(TypeError) as caught:
        adjoin.grad(f)(1.0)
    line = f.__code__.co_firstlineno
    assert [(each.filename, each.lineno) for each in seen] == [(__file__, line + 1)]
    frames = traceback.extract_tb(caught.value.__traceback__)[-2:]
    assert [(each.name, each.lineno) for each in frames] == [
        ("f", line + 2),
        ("unhashable", line - 2),
    ]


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
            return x * generator.normal() * generator.random(2)[1] * (lambda: len({1}))()
        report(slope=adjoin.grad(f)(1.0))
    """
    project = Project(tmp_path)
    first, second = project.run(script), project.run(script)
    assert (second["slope"], second["lowered"], second["compiled"]) == (first["slope"], 0, 0)


def announced_draw(generator):
    print("drawing")
    value = generator.normal()
    with contextlib.nullcontext():
        return value


def counted_draws(generator):
    first = generator.integers(9)
    return len({first, generator.integers(9), 10})


@pytest.mark.parametrize("helper", [announced_draw, counted_draws])
def test_a_function_with_effects_before_what_does_not_compile_has_them_once(helper, capsys):
    def scaled(x, generator):
        value = helper(generator)
        print("drawn")
        return x * value * generator.normal()

    ours, theirs = np.random.default_rng(1), np.random.default_rng(1)
    want, printed = scaled(1.0, theirs), capsys.readouterr().out
    assert adjoin.grad(scaled)(2.0, ours) == pytest.approx(want)
    assert (ours.random(), capsys.readouterr().out) == (theirs.random(), printed)


def test_an_effect_that_only_types_show_would_be_repeated_is_an_error_once():
    def tally(generator):
        counts = {}
        counts[generator.integers(9)] = 3
        return len(counts)

    def scaled(x, generator):
        return x * tally(generator)

    ours, theirs = np.random.default_rng(1), np.random.default_rng(1)
    with pytest.raises(adjoin.UnsupportedError, match="already had an effect"):
        adjoin.grad(scaled)(2.0, ours)
    assert adjoin.grad(scaled)(2.0, ours) == 1.0
    assert [tally(theirs), tally(theirs), theirs.random()] == [1, 1, ours.random()]


def test_answers_given_inside_a_function_that_falls_back_go_to_no_later_call():
    def distinct(labels):
        seen = {}
        for label in np.unique(labels) + np.random.default_rng(0).integers(9):
            seen[label] = True
        return len(seen)

    def scaled(x, labels):
        return x * distinct(labels) * len(np.unique(labels[:2]))

    assert adjoin.grad(scaled)(2.0, np.array([1, 2, 3, 3])) == 6.0


def test_a_loop_steps_through_a_generator_only_as_far_as_python_would():
    def pairs(count):
        for i in range(count):
            yield i, (i + 1) % count

    def energy(x, source):
        total = sum(x[i] * x[j] for i, j in pairs(len(x)))
        for k, weight in enumerate(source, 1):
            if weight is None:
                break
            total += k * weight * x[0] ** 2
        for _ in pairs(0):
            total = 0.0
        else:
            total *= 2
        return total

    source = iter([1, 0.5, None, "left"])
    gradient = adjoin.grad(energy)(np.array([1.0, 2.0, 3.0]), source)
    assert (gradient.tolist(), list(source)) == ([18.0, 8.0, 6.0], ["left"])


def test_a_generator_cannot_carry_a_derivative():
    def squares(x):
        yield from x * x

    with pytest.raises(adjoin.UnsupportedError, match="has a derivative"):
        adjoin.grad(lambda x: sum(each for each in squares(x)))(rand(3))


def test_containers_are_shown_with_what_they_held_at_the_time(capsys):
    def show(x, queue):
        losses = [float(x[0]), 2.0]
        state = types.SimpleNamespace(losses=losses)
        texts = f"{losses} {state}", str({"a": losses}), "%s" % losses, f"{queue}"  # noqa: UP031
        losses.append(3.0)
        queue.append(2)
        print(*texts)
        print("x", *x, *losses, sep=",", end=".")
        return x[0]

    show(np.ones(2), collections.deque([1]))
    printed = capsys.readouterr().out
    adjoin.grad(show)(np.ones(2), collections.deque([1]))
    assert capsys.readouterr().out == printed


def test_a_generator_is_not_stepped_beside_a_change_that_it_would_miss():
    def rows(data):
        yield from data

    def reads(x, data):
        return sum(x * row for row in rows(data))

    def listed(x, data):
        return sum(x * row for row in list(rows(data * 2)))

    def writes(x, data):
        for i, row in enumerate(rows(data)):
            data[i:] += 1
            x *= row
        return x

    def ticks(clock):
        while clock.time < 3:
            yield clock.time

    def advances(x, clock):
        for now in ticks(clock):
            clock.time = now + 1
        return x

    assert [adjoin.grad(each)(1.0, np.ones(3)) for each in (reads, listed)] == [3.0, 6.0]
    for function, state in ((writes, np.ones(3)), (advances, types.SimpleNamespace(time=0))):
        with pytest.raises(adjoin.UnsupportedError, match="may change meanwhile"):
            adjoin.grad(function)(1.0, state)

"""Checkpointed loops give the gradients, effects and errors that stored ones do, in less memory."""

import contextlib
import copy
import ctypes
import functools
import math
import pickle
import re
from dataclasses import dataclass

import numpy as np
import pytest
from oracle import assert_close, assert_differentiates, assert_fails_at, rand
from processes import Project

import adjoin
from adjoin import Active, Const, Duplicated, checkpointed


def needed(error):
    return int(re.search(r"needs (?:at least )?([\d,]+) bytes", str(error))[1].replace(",", ""))


def least_budget(run):
    """Starts from one byte, and gives each error what it asks for."""
    budget = 1
    for _ in range(8):
        try:
            return budget, run(budget)
        except MemoryError as error:
            budget = needed(error)
    pytest.fail("the errors never asked for enough")


def along(function, args, direction):
    """Forward mode has no tape and no checkpoints."""
    return adjoin.jvp(function, copy.deepcopy(args), (direction,) + (None,) * (len(args) - 1))[1]


def assert_right_in_little_room(function, *args):
    direction = rand(*args[0].shape)
    slope, left = along(function, args, direction), copy.deepcopy(args)
    value = function(*left)

    def run(budget):
        given = copy.deepcopy(args)
        return *adjoin.value_and_grad(function, tape_budget=budget)(*given), given

    least, _ = least_budget(run)
    for budget in (least, 3 * least, 20 * least, 1e9):
        got, gradient, given = run(budget)
        assert_close((float(got), given), (float(value), left))
        assert np.sum(gradient * direction) == pytest.approx(slope, rel=1e-9)
    return least


def swapped(u, steps):
    u, new = u.copy(), u.copy()
    for _ in range(steps):
        for i in range(1, len(u) - 1):
            new[i] = u[i] + 0.01 * (math.sin(u[i - 1] * u[i + 1]) - u[i])
        u, new = new, u
    return u[3] * u[len(u) // 2]


def in_place(u, steps):
    total = 0.0
    for t in checkpointed(range(steps - 1, -1, -1)):
        for i in range(1, len(u)):
            u[i] += 0.01 * math.sin(u[i - 1] + t)
        total += u[-1] ** 2
    return total


def whole_arrays(u, steps):
    for _ in range(steps):
        u = u + 0.01 * np.sin(np.roll(u, 1) * u)
    return np.sum(u * u)


def adaptive(u, steps):
    t = 0.0
    while t < steps / 100:
        dt = 0.01 / (1 + u[0] ** 2)
        for i in range(len(u)):
            u[i] += dt * math.cos(u[i - 1])
        t += dt
    return u[1] * t


def marked_while(u, steps):
    x, count = u[0], 0
    while checkpointed(count < 30 * steps):
        x += 0.001 * math.sin(x * u[count % 5])
        count += 1
    return x


def leaves_early(u, steps):
    for t in checkpointed(range(10**12)):
        if t % 3 == 1:
            continue
        for i in range(len(u)):
            u[i] += 0.01 * math.cos(u[i] * u[i - 1])
        if t >= steps:
            return u[2] * u[4]
    return 0.0


@dataclass
class Body:
    place: np.ndarray
    speed: float


def objects(u, steps):
    first = Body(u[:10].copy(), 0.3)
    bodies = [first, Body(u[10:20].copy(), u[0])]
    for t in checkpointed(range(steps)):
        a, b = bodies
        for i in range(10):
            a.place[i] += 0.01 * b.speed * math.sin(b.place[i])
        bodies[0], bodies[1] = b, Body(a.place, math.tanh(a.speed + a.place[t % 10]))
    return first.place[2] * bodies[1].speed + bodies[0].place[3]


def advance(u, steps):
    for _ in range(steps):
        for i in range(len(u)):
            u[i] += 0.01 * math.sin(u[i] * u[i - 1])


def one_after_another(u, steps):
    for _ in range(steps):
        for i in range(len(u)):
            u[i] += 0.01 * math.cos(u[i] * u[i - 2])
    advance(u, steps)
    advance(u[::2], steps)
    advance(u, steps)
    return u[0] * u[5]


def nested(u, steps):
    total = 0.0
    for _ in checkpointed(range(7)):
        for _ in checkpointed(range(steps // 7)):
            for i in range(len(u)):
                u[i] += 0.01 * math.sin(u[i] * u[i - 1])
        total += u[3] * u[4]
    return total


def forcing_changed_later(u, steps):
    force = np.cos(u)
    for _ in checkpointed(range(steps)):
        for i in range(len(u)):
            u[i] += 0.01 * math.sin(force[i] * u[i])
    force[:] = 7.0
    return u[1] * force[0] * u[6]


def with_matrix(u, steps):
    a = np.outer(u[:8], u[8:16]) / 8
    x = u[:8].copy()
    for _ in checkpointed(range(steps)):
        x = x + 0.01 * np.tanh(a @ x)
    return x @ x


def in_parallel(u, steps):
    u, new = u.copy(), u.copy()
    for _ in checkpointed(range(steps)):
        for i in adjoin.prange(len(u)):
            new[i] = u[i] + 0.01 * math.sin(u[i] * u[i - 1])
        u, new = new, u
    return u[3] * u[7]


def over_items(u, steps):
    h = u[:20].copy()
    for k, w in enumerate(checkpointed(np.linspace(0.0, 1.0, steps))):
        for i in range(20):
            h[i] += 0.01 * math.tanh(w * h[i - 1] + u[k % 20])
    return h[5] * h[6]


def history(u, steps):
    states = [u]
    for _ in checkpointed(range(steps)):
        states.append(states[-1] + 0.01 * np.sin(states[-1] * states[0]))
    return states[-1][3] * states[steps // 2][2]


def losses(u, steps):
    seen = []
    for _ in range(steps):
        u = u + 0.01 * np.sin(u * u)
        seen.append(u[0] * u[1])
    return seen[-1] * seen[steps // 2]


def rarely_dear(u, steps):
    u, x = u.copy(), u[0]
    for t in range(10 * steps):
        x += 0.001 * math.sin(x * u[t % 7])
        if t % 500 == 499:
            for i in range(len(u)):
                u[i] += 0.1 * math.sin(u[i - 1] * x)
    return x * u[3]


def force(u, forcing):
    for t in range(len(forcing)):
        for i in range(len(u)):
            u[i] += 0.01 * math.sin(u[i] * forcing[t])


def forced_in_a_batch(u, steps):
    total, forcing = 0.0, np.linspace(0.0, 1.0, steps)
    for k in range(3):
        own = u * (1 + k)
        force(own, forcing)
        total += own @ own
    return total


def overlapping_views(u, steps):
    a = u.reshape(10, 10)
    b = a.T[::-1]
    for _ in checkpointed(range(steps)):
        a[1:] += 0.01 * np.sin(b[:-1])
        a, b = b, a
    return u[3] * u[77]


def in_each_task(u, steps):
    total = 0.0
    for j in adjoin.prange(8):
        own = u[j : j + 10].copy()
        for _ in checkpointed(range(steps)):
            for i in range(10):
                own[i] += 0.01 * math.sin(own[i] * own[i - 1])
        total += own[0] * own[4]
    return total


def with_handlers(u, steps):
    try:
        for k in checkpointed(range(steps)):
            try:
                u[k % 5] += 0.01 * math.log(u[k % 9])
            except ValueError:
                u[0] += 0.01 * u[1] * u[0]
            u[1] += 0.001 * u[k]
    except IndexError:
        return u[0] * u[1]
    return u[2]


@pytest.mark.parametrize(
    "function",
    [
        *(swapped, in_place, whole_arrays, adaptive, marked_while, leaves_early, objects),
        *(one_after_another, nested, forcing_changed_later, with_matrix, in_parallel, over_items),
        *(overlapping_views, with_handlers, losses, rarely_dear, forced_in_a_batch),
    ],
)
def test_the_least_budget_that_is_asked_for_and_any_larger_one_give_the_gradient(function):
    least = assert_right_in_little_room(function, rand(100), 300)
    assert least < 50_000


def test_a_budget_must_hold_a_state_that_grows_and_the_error_foresees_its_size():
    assert 300 * 800 < assert_right_in_little_room(history, rand(100), 300) < 4 * 300 * 800
    with pytest.raises(MemoryError, match="Its state grows") as raised:
        adjoin.grad(history, tape_budget=50_000)(rand(100), 3000)
    assert needed(raised.value) > 3000 * 800


def taped_bytes(function, *args, **options):
    report = adjoin.explain(function, *args, **options)
    return int(re.search(r"In all, ([\d,]+) bytes", report)[1].replace(",", ""))


@pytest.mark.parametrize(
    ("function", "steps", "budget"), [(history, 3000, 8e6), (losses, 50_000, 3e6)]
)
def test_a_state_that_grows_does_not_multiply_the_replays(function, steps, budget):
    for_each_step = taped_bytes(function, rand(100), 1, tape_budget=budget)
    assert taped_bytes(function, rand(100), steps, tape_budget=budget) < 10 * steps * for_each_step


def test_an_inner_loop_is_not_starved_by_the_one_around_it():
    def repeated(u, steps):
        x = u[0]
        for _ in range(20):
            total = 0.0
            for k in range(15 * steps):
                total += math.exp(-x * k * 1e-3) * math.tanh(x + k * 1e-3)
            x = x + 1e-4 * math.sin(total) * np.random.rand()
        return x * u[1]

    np.random.seed(0)
    stored = taped_bytes(repeated, np.ones(30), 200)
    for budget in range(1876, 2300, 88):
        assert taped_bytes(repeated, np.ones(30), 200, tape_budget=budget) < 500 * stored


def test_a_first_step_that_skips_the_work_does_not_raise_the_budget_needed():
    def delayed(u, steps):
        for t in range(steps):
            if t > 0:
                u = u + 0.01 * np.sin(u * u)
        return u @ u

    u = rand(5000)
    assert_close(
        adjoin.grad(delayed, tape_budget=20 * u.nbytes)(u, 300), adjoin.grad(delayed)(u, 300)
    )


def test_a_mark_that_is_not_on_a_loop_is_named_in_the_error():
    def on_function(x):
        return checkpointed(advance)(x, 2)  # fails

    def on_closure(x):
        return checkpointed(lambda y: y * x)(x)  # fails

    def on_count(x, steps):
        for _ in range(checkpointed(steps)):
            x = math.sin(x)
        return x

    for function in (on_function, on_closure):
        call = functools.partial(adjoin.vjp, function, rand(3))
        assert_fails_at(adjoin.UnsupportedError, function, call, "It marks a loop")
    with pytest.raises(TypeError, match="checkpointed"):
        adjoin.grad(on_count)(0.5, 3)


def test_loops_in_tasks_share_a_budget():
    u, direction = rand(20), rand(1, 20)[0]
    slope = along(in_each_task, (u, 20_000), direction)
    gradient = adjoin.grad(in_each_task, tape_budget=60_000)
    for _ in range(5):
        assert gradient(u, 20_000) @ direction == pytest.approx(slope)
        _, pullback = adjoin.vjp(in_each_task, u, 20_000, tape_budget=60_000)
        assert pullback(1.0)[0] @ direction == pytest.approx(slope)


@pytest.mark.parametrize("steps", [0, 1, 2, 9])
def test_a_marked_loop_of_any_length_agrees_with_differences_in_every_mode(steps):
    assert_differentiates(in_place, rand(4), steps)
    assert_differentiates(marked_while, rand(5), steps)


def test_in_plain_python_the_mark_is_its_argument():
    steps = range(3)
    assert checkpointed(steps) is steps


def test_a_pullback_can_be_kept_and_run_after_the_arguments_are_overwritten():
    u, direction = rand(50), rand(1, 50)[0]
    slope = along(in_place, (u, 400), direction)
    _, pullback = adjoin.vjp(in_place, u, 400, tape_budget=8000)
    u[:] = np.nan
    for scale in (1.0, -2.0):
        assert pullback(scale, retain=True)[0] @ direction == pytest.approx(scale * slope)
    assert np.isnan(u).all()


def test_a_shadow_brings_in_the_cotangent_of_the_final_state():
    u, weights, direction = rand(30), rand(2, 30)[0], rand(3, 30)[0]
    moved, shadow = direction.copy(), weights.copy()
    adjoin.autodiff(adjoin.Forward, advance, Const, Duplicated(u.copy(), moved), Const(500))
    adjoin.autodiff(
        adjoin.Reverse, advance, Const, Duplicated(u, shadow), Const(500), tape_budget=8000
    )
    assert shadow @ direction == pytest.approx(weights @ moved)


def test_split_thunks_take_a_budget():
    forward, reverse = adjoin.autodiff_thunk(
        adjoin.ReverseSplitWithPrimal, swapped, Active, Duplicated, Const, tape_budget=20_000
    )
    u, shadow = rand(100), np.zeros(100)
    tape, _, _ = forward(Duplicated(u, shadow), Const(200))
    reverse(Duplicated(u, shadow), Const(200), 1.0, tape)
    assert_close(shadow, adjoin.grad(swapped)(u, 200))


def test_second_derivatives_and_jacobians_keep_to_a_budget():
    u, direction = rand(12), rand(1, 12)[0]
    up, down = (adjoin.grad(swapped)(u + h * direction, 2000) for h in (1e-6, -1e-6))
    want = (up - down) / 2e-6
    product = adjoin.hvp(swapped, (u, 2000), (direction, None), tape_budget=20_000)[0]
    assert_close(product, want, 1e-6)
    assert_close(adjoin.hessian(swapped, tape_budget=40_000)(u, 2000) @ direction, want, 1e-6)
    with pytest.raises(MemoryError, match="too small"):
        adjoin.hvp(swapped, (u, 2000), (direction, None), tape_budget=100)
    with pytest.raises(MemoryError, match="too small"):
        adjoin.jit(adjoin.grad(swapped, tape_budget=100))(u, 2000)


def test_reverse_mode_over_a_marked_gradient_is_refused_with_a_way_out():
    def spin(x):
        for _ in checkpointed(range(100)):  # fails
            x = math.sin(x)
        return x

    call = lambda: adjoin.grad(adjoin.grad(spin))(0.5)
    assert_fails_at(adjoin.UnsupportedError, spin, call, "outer derivative in forward mode")


def test_the_interpreter_and_c_functions_are_called_once_for_each_step(capsys):
    draws = np.random.default_rng(0)
    libc = ctypes.CDLL(None)
    rand_c = libc.rand
    rand_c.argtypes, rand_c.restype = [], ctypes.c_int

    def noisy(x, steps):
        for t in checkpointed(range(steps)):
            if t % 100 == 0:
                print(t)
            for i in range(len(x)):
                x[i] += 0.01 * math.sin(x[i] * x[i - 1])
            x[0] *= 1 + 0.01 * draws.normal() + 0.001 * (rand_c() % 7)
        return x[1] * x[0]

    def from_the_start(function, *args):
        draws.bit_generator.state = np.random.default_rng(0).bit_generator.state
        libc.srand(1)
        return function(*args), capsys.readouterr().out, draws.normal(), rand_c()

    x, direction = rand(200), rand(1, 200)[0]
    slope, *effects = from_the_start(along, noisy, (x, 300), direction)
    gradient, *ours = from_the_start(adjoin.grad(noisy, tape_budget=60_000), x, 300)
    assert ours == effects
    assert gradient @ direction == pytest.approx(slope)


def test_arrays_from_the_interpreter_are_recorded_and_count_against_the_budget():
    def diffuse(u, steps):
        draws = np.random.default_rng(3)
        for _ in checkpointed(range(steps)):
            u = u + 0.01 * np.sin(u * u) * draws.normal(size=len(u))
        return u @ u

    assert 300 * 800 < assert_right_in_little_room(diffuse, rand(100), 300) < 2 * 300 * 800


def test_a_c_function_that_changes_an_array_is_called_once_for_each_step():
    draw = ctypes.CDLL(None).erand48
    draw.argtypes, draw.restype = [np.ctypeslib.ndpointer(np.uint16, 1)], ctypes.c_double

    def shake(u, steps, seed):
        for _ in checkpointed(range(steps)):
            kick = draw(seed) + seed[2] / 65536
            for i in range(len(u)):
                u[i] += 0.01 * math.sin(u[i] * kick)
        return u[0] * u[1]

    assert_right_in_little_room(shake, rand(100), 300, np.array([1, 2, 3], np.uint16))


def test_sums_into_shared_memory_are_repeated_exactly_in_a_loop_that_calls_out():
    def deposit(u, steps):
        draws = np.random.default_rng(3)
        for _ in checkpointed(range(steps)):
            cells = np.zeros(4)
            for i in adjoin.prange(len(u)):
                adjoin.atomic_add(cells, i % 4, math.sin(u[i] + i))
            u = u + 1e-3 * (cells[1] * np.sin(u) + draws.normal())
        return u @ u

    u, direction = rand(50_000), rand(1, 50_000)[0]
    slope = along(deposit, (u, 30), direction)
    runs = [adjoin.value_and_grad(deposit)(u, 30) for _ in range(5)]
    assert len({value for value, _ in runs}) == 1
    assert runs[0][1] @ direction == pytest.approx(slope)


def test_the_errors_of_an_inner_loop_soon_ask_for_enough():
    def averaged(u, steps):
        draws, x = np.random.default_rng(3), u[0]
        for _ in checkpointed(range(steps)):
            total = 0.0
            for k in checkpointed(range(3000)):
                total += math.tanh(total * 1e-3 + x * k * 1e-3)
            x += 1e-4 * total * draws.normal()
        return x * u[1]

    assert_right_in_little_room(averaged, rand(2), 40)


def test_a_custom_rule_is_replayed():
    @adjoin.custom_vjp
    def halved(x):
        return math.sin(x)

    halved.defvjp(lambda x: (math.sin(x), x), lambda x, g: (0.5 * g * math.cos(x),))

    def chain(x, steps):
        for _ in checkpointed(range(steps)):
            x += 0.001 * halved(x)
        return x

    x, want = 0.3, 1.0
    for _ in range(3000):
        x, want = x + 0.001 * math.sin(x), want * (1 + 0.0005 * math.cos(x))
    assert adjoin.grad(chain, tape_budget=3000)(0.3, 3000) == pytest.approx(want)


def test_an_error_in_the_loop_has_its_line_and_keeps_the_steps_before_it():
    def overrun(u, steps):
        for t in checkpointed(range(steps)):
            u[0] = u[0] * u[1] + u[t]  # fails
        return u[0]

    u, plain = rand(500), rand(500)
    with contextlib.suppress(IndexError):
        overrun(plain, 600)
    assert_fails_at(IndexError, overrun, lambda: adjoin.grad(overrun)(u, 600))
    assert_close(u, plain)


def test_a_budget_too_small_for_one_state_names_the_loop_and_the_sizes():
    def relax(u, steps):
        for _ in range(steps):  # fails
            for i in range(len(u)):
                u[i] = math.sin(u[i])
        return u[0]

    call = lambda: adjoin.grad(relax, tape_budget=50_000)(rand(10_000), 50)
    error = assert_fails_at(MemoryError, relax, call, "budget of 50,000 bytes is too small")
    assert isinstance(error, adjoin.AdjoinError)
    assert 160_000 < needed(error) < 800_000
    assert re.search(r"its state takes 8\d,\d\d\d bytes, and one step records 80,", str(error))


def test_a_budget_that_would_take_for_ever_is_too_small():
    short, long = (
        least_budget(lambda budget: adjoin.grad(in_place, tape_budget=budget)(rand(300), steps))[0]
        for steps in (20, 2000)
    )
    assert short < long < 3 * short


def test_a_budget_leaves_alone_the_loops_that_their_data_bounds():
    def triangles(packed, points):
        total = 0.0
        for p in range(len(points)):
            for i in range(points.shape[1]):
                z = 0.0
                for j in range(i):
                    z += packed[i * (i - 1) // 2 + j] * points[p, j]
                total += z * z
        return total

    gradient = adjoin.grad(triangles, tape_budget=1e6)
    assert "checkpointed" not in adjoin.explain(gradient, rand(10), rand(3, 5))


def test_a_tape_outside_any_long_loop_keeps_to_the_budget_too():
    def squash(u):
        for i in range(len(u)):  # fails
            u[i] = math.sin(u[i])
        return u[0]

    call = lambda: adjoin.grad(squash, tape_budget=1000)(rand(10_000))
    assert needed(assert_fails_at(MemoryError, squash, call, "over its budget")) >= 80_000


def test_what_a_replay_cannot_repeat_is_refused_if_marked_and_otherwise_stored():
    def counted(u, hits):
        for _ in checkpointed(range(50)):
            u[0] = math.sin(u[0] * u[1])
            adjoin.atomic_add(hits, 0, 1)  # fails
        return u[0]

    def unmarked(u, hits):
        for _ in range(500):
            u[0] = math.sin(u[0] + u[1])
            adjoin.atomic_add(hits, 0, 1)
        return u[0]

    hits = np.zeros(1, int)
    call = lambda: adjoin.grad(counted)(rand(2), hits)
    assert_fails_at(adjoin.UnsupportedError, counted, call, "cannot checkpoint this loop")
    want = adjoin.grad(unmarked)(rand(2), hits)
    assert_close(adjoin.grad(unmarked, tape_budget=1e6)(rand(2), hits), want)


@pytest.mark.parametrize(
    ("budget", "error"),
    [
        (0, ValueError),
        (-5, ValueError),
        (math.nan, ValueError),
        ("1G", TypeError),
        (True, TypeError),
    ],
)
def test_a_budget_is_a_positive_number(budget, error):
    with pytest.raises(error, match="tape_budget"):
        adjoin.grad(swapped, tape_budget=budget)


def test_a_budget_survives_pickling_and_bundles():
    gradient = adjoin.grad(swapped, tape_budget=np.int64(9000))
    bundle = adjoin.load_bundle(adjoin.precompile({"slope": (gradient, (rand(10), 3))}))
    for each in (pickle.loads(pickle.dumps(gradient)), bundle["slope"]):
        with pytest.raises(MemoryError, match="9,000 bytes"):
            each(rand(5000), 30)
    bundle.close()


STENCIL = """
import math, adjoin

def stored(u, steps):
    for _ in range(steps):
        for i in range(len(u)):
            u[i] += 1e-4 * u[i] * u[i]
    return u[0]

def marked(u, steps):
    for _ in adjoin.checkpointed(range(steps)):
        for i in range(len(u)):
            u[i] += 1e-4 * u[i] * u[i]
    return u[0]
"""


def test_a_tape_too_large_for_the_machine_suggests_checkpoints_which_then_fit(tmp_path):
    project = Project(tmp_path)
    project.write("model", STENCIL)
    seen = project.run("""
        import resource, model
        runs = adjoin.grad(model.stored), adjoin.grad(model.marked)
        runs += (adjoin.grad(model.stored, tape_budget=30e6),)
        for run in runs:
            run(np.ones(3), 2)
        size = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
        resource.setrlimit(resource.RLIMIT_AS, (size + (200 << 20), -1))
        before = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
        slopes = [run(np.full(10_000, -0.5), 20_000)[0] for run in runs[1:]]
        grown = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before
        try:
            runs[0](np.full(10_000, -0.5), 20_000)
        except MemoryError as error:
            report(slopes=slopes, kilobytes=grown, error=str(error))
    """)
    assert seen["slopes"] == pytest.approx([0.25, 0.25], rel=1e-3)  # as for u' = u * u
    assert seen["kilobytes"] < 80_000  # of 1,600,000
    assert "checkpointed" in seen["error"] and "tape_budget" in seen["error"]

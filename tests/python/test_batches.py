"""BatchDuplicated, and Jacobians."""

import copy
import math
from dataclasses import dataclass

import numpy as np
import pytest
from oracle import assert_close, rand

import adjoin
from adjoin import (
    Active,
    BatchDuplicated,
    Const,
    Duplicated,
    Forward,
    ForwardWithPrimal,
    Reverse,
    ReverseSplitWithPrimal,
    autodiff,
    autodiff_thunk,
    jacobian,
)


def smooth(out, x, scratch, gain):
    for i in range(len(x)):
        scratch[i] = gain * x[i] * x[i - 1]
    for i in range(len(x)):
        out[i] = out[i] * math.sin(scratch[i]) + scratch[i - 1]
    return out[0] * gain


@pytest.mark.parametrize("width", [1, 3])
@pytest.mark.parametrize("mode", [Forward, Reverse])
def test_each_lane_is_what_a_call_of_its_own_gives(mode, width):
    seeds = rand(width, 2, 5)
    seeds[0] = 0
    gains = tuple(rand(width).tolist())

    def run(kind, shadows, tangent):
        out, gain = rand(5), Active(1.5) if mode is Reverse else kind(1.5, tangent)
        marked = kind(out, shadows[0]), kind(rand(5) + 1, shadows[1]), Const(np.zeros(5)), gain
        return autodiff(mode, smooth, *marked), out

    alone, together = seeds.copy(), seeds.copy()
    singles = [run(Duplicated, *each) for each in zip(alone, gains, strict=True)]
    got = run(BatchDuplicated, (tuple(together[:, 0]), tuple(together[:, 1])), gains)
    lanes = tuple(each if mode is Forward else each[3] for each, _ in singles)
    assert_close(got, (lanes if mode is Forward else (None, None, None, lanes), singles[0][1]))
    assert_close(together, alone)


@dataclass
class Spring:
    stiffness: float
    history: list


def stretch(spring, x):
    spring.history.append(spring.stiffness * x)
    spring.stiffness *= x
    return spring.history[0] * spring.stiffness


def test_containers_have_a_shadow_in_each_lane():
    shadows = Spring(1.0, [0.0]), Spring(0.0, [1.0])
    batch = BatchDuplicated(Spring(2.0, [5.0]), tangents := copy.deepcopy(shadows))
    assert autodiff(ForwardWithPrimal, stretch, batch, Const(3.0)) == ((15.0, 6.0), 30.0)
    assert tangents == (Spring(3.0, [0.0, 3.0]), Spring(0.0, [1.0, 0.0]))
    batch = BatchDuplicated(Spring(2.0, [5.0]), shadows)
    assert autodiff(Reverse, stretch, batch, Active(3.0)) == (None, (12.0, 10.0))
    assert shadows == (Spring(18.0, [6.0]), Spring(15.0, [7.0]))


def test_one_tape_serves_every_lane_and_can_be_retained():
    def scaled(x, gain):
        y = x.copy()
        y[0] *= gain * x[1]
        return y

    kinds = BatchDuplicated, BatchDuplicated, Active
    forward, reverse = autodiff_thunk(ReverseSplitWithPrimal, scaled, *kinds)
    marked = BatchDuplicated(np.array([2.0, 3.0]), tuple(dx := np.zeros((2, 2)))), Active(5.0)
    tape, y, seeds = forward(*marked)
    marked[0].value[:] = np.nan
    for rounds in (1, 2):
        seeds[0][0] = seeds[1][1] = 1
        assert reverse(*marked, tape, retain=rounds == 1) == (None, (6.0, 0.0))
        assert_close(dx, rounds * np.array([[15.0, 10.0], [0.0, 1.0]]))
    assert_close(y, np.array([30.0, 3.0]))
    with pytest.raises(adjoin.AdjoinError, match="already been pulled back"):
        reverse(*marked, tape)


def root_of_sum(x):
    total = 0.0
    for value in x:
        total += np.sqrt(value)
    return total


def test_a_lane_whose_seed_is_zero_gets_zero_through_an_infinite_slope():
    forward, reverse = autodiff_thunk(ReverseSplitWithPrimal, root_of_sum, Active, BatchDuplicated)
    marked = BatchDuplicated(np.array([0.0, 4.0]), tuple(dx := np.zeros((2, 2))))
    tape = forward(marked)[0]
    with pytest.raises(ValueError, match="tuple of 2"):
        reverse(marked, 1.0, tape)
    reverse(marked, (0.0, 1.0), tape)
    assert_close(dx, np.array([[0.0, 0.0], [np.inf, 0.25]]))


def test_a_wrong_batch_is_an_error():
    x, dx, spring = np.ones(2), np.zeros(2), Spring(0.0, [0.0])

    def add(a, b):
        return a[0] + b[0]

    pair = BatchDuplicated(x, (dx, dx.copy()))
    for words, function, arguments in [
        ("all the same number", add, (pair, BatchDuplicated(x, (dx,)))),
        ("takes a tuple", add, (BatchDuplicated(x, dx), Const(x))),
        ("write BatchDuplicated", add, (pair, Duplicated(x, dx))),
        ("wrong shadow", add, (BatchDuplicated(x, (dx, np.zeros(3))), Const(x))),
        ("memory of its own", add, (BatchDuplicated(x, (dx, dx)), Const(x))),
        ("of its own", stretch, (BatchDuplicated(Spring(1.0, [1.0]), (spring, spring)), Const(1))),
    ]:
        with pytest.raises(adjoin.AdjoinError, match=words):
            autodiff(Reverse, function, *arguments)
    assert autodiff(Forward, add, BatchDuplicated(x, (dx, dx)), Const(x)) == (0.0, 0.0)


def squashed(x, matrix):
    y = np.zeros(len(matrix), x.dtype)
    for i in range(len(y)):
        for j in range(len(x)):
            y[i] += matrix[i, j] * x[j]
        y[i] = math.tanh(y[i])
    return y


@pytest.mark.parametrize("shape", [(11, 3), (3, 11), (20, 11), (11, 20), (1, 1), (0, 9), (2, 0)])
def test_a_jacobian_of_any_shape(shape):
    x, matrix = rand(shape[1]), rand(*shape)
    want = (1 - np.tanh(matrix @ x) ** 2)[:, None] * matrix
    assert_close(jacobian(squashed)(x, matrix), want)


def test_the_mode_follows_the_shape():
    def counted(x, rows):
        y = np.zeros(rows)
        y[0] = x[0] * x[-1]
        return y

    def passes(rows, columns):
        jacobian(counted)(np.ones(columns), rows)
        before = adjoin.cache_stats().memory_hits
        jacobian(counted)(np.ones(columns), rows)
        return adjoin.cache_stats().memory_hits - before

    assert passes(2, 400) < 6
    assert passes(400, 2) < 6


def test_a_jacobian_has_the_results_structure_and_then_the_arguments():
    def parts(x, spring):
        return {"force": spring.stiffness * x[1, 0], "count": 2, "same": x}, "aux"

    x = np.array([[1.0], [3.0]], np.float32)
    got, aux = jacobian(parts, (0, 1), has_aux=True)(x, Spring(2.0, ["name"]))
    force = np.array([[0], [2]], np.float32), Spring(np.float32(3), [None])
    same = np.eye(2, dtype=np.float32).reshape(2, 1, 2, 1), Spring(0 * x, [None])
    assert_close((got, aux), ({"force": force, "count": None, "same": same}, "aux"))
    assert jacobian(lambda t: t * t)(3.0) == 6.0


CALLS = 0


def test_every_pass_of_a_jacobian_starts_from_the_same_state():
    def shifting(x, log):
        global CALLS
        CALLS += 1
        log.append(x[0])
        for i in range(len(x)):
            x[i] *= x[i] * len(log) * CALLS
        return x

    x, log = rand(20), []
    given = x.copy()
    assert_close(jacobian(shifting)(given, log), np.diag(2 * x))
    assert_close((given, log, CALLS), (x * x, [x[0]], 1))


def test_a_bundle_holds_a_jacobian():
    arguments = rand(3), rand(2, 3)
    bundle = adjoin.load_bundle(adjoin.precompile({"j": (jacobian(squashed), arguments)}))
    assert_close(bundle["j"](*arguments), jacobian(squashed)(*arguments))
    bundle.close()

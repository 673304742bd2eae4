"""autodiff and its split thunks, with shadows that the caller owns."""

import gc
import weakref
from dataclasses import dataclass
from types import SimpleNamespace

import numpy as np
import pytest
from oracle import assert_close, assert_fails_at

import adjoin
from adjoin import (
    Active,
    Const,
    Duplicated,
    DuplicatedNoNeed,
    Forward,
    ForwardWithPrimal,
    MixedDuplicated,
    Reverse,
    ReverseSplitNoPrimal,
    ReverseSplitWithPrimal,
    ReverseWithPrimal,
    autodiff,
    autodiff_thunk,
)


def read_then_clear(a, v):
    result = a[0] * v  # fails
    a[0] = 0
    return result


def thunks():
    return autodiff_thunk(ReverseSplitWithPrimal, read_then_clear, Active, Duplicated, Active)


@pytest.mark.parametrize("order", [(0, 1), (1, 0)])
def test_two_tapes_pull_back_in_either_order(order):
    forward, reverse = thunks()
    pairs = [Duplicated(np.array([value]), np.zeros(1)) for value in (2.2, 4.0)]
    runs = [forward(pair, Active(3.3)) for pair in pairs]
    assert_close([run[1:] for run in runs], [(7.26, None), (13.2, None)])
    for k in order:
        assert_close(reverse(pairs[k], Active(3.3), 1.0, runs[k][0]), (None, (2.2, 4.0)[k]))
        assert_close((pairs[k].value, pairs[k].shadow), (np.zeros(1), np.array([3.3])))


def test_a_tape_is_spent_unless_retained_and_belongs_to_its_thunk():
    forward, reverse = thunks()
    _, other = autodiff_thunk(ReverseSplitNoPrimal, lambda a, v: v, Active, Duplicated, Active)
    pair = Duplicated(np.array([2.0]), np.zeros(1))
    tape, _, _ = forward(pair, Active(3.0))
    with pytest.raises(adjoin.AdjoinError, match="not made by"):
        other(pair, Active(3.0), 1.0, tape)
    with pytest.raises(adjoin.AdjoinError, match="shadows that the forward"):
        reverse(Duplicated(pair.value, np.zeros(1)), Active(3.0), 1.0, tape)
    assert reverse(pair, Active(3.0), 1.0, tape, retain=True) == (None, 2.0)
    assert reverse(pair, Active(3.0), 2.0, tape) == (None, 4.0)
    with pytest.raises(adjoin.AdjoinError, match="already"):
        reverse(pair, Active(3.0), 1.0, tape)
    assert pair.shadow[0] == 6.0


def test_a_dropped_tape_lets_go_of_its_arguments():
    forward, _ = thunks()
    a = np.ones(1)
    alive = weakref.ref(a)
    tape, _, _ = forward(Duplicated(a, np.zeros(1)), Active(3.0))
    del a
    gc.collect()
    assert alive() is not None
    del tape
    assert alive() is None


def scale_into(out, x, s):
    for i in range(len(x)):
        out[i] = s * x[i] * x[i]


def test_shadows_are_seeds_and_sums_whatever_their_layout():
    x, both = np.array([1.0, 2.0]), np.array([[1.0, 100.0], [-1.0, 200.0]])
    pairs = DuplicatedNoNeed(np.zeros(2), both[:, 0]), Duplicated(x, both[:, 1])
    assert autodiff(Reverse, scale_into, Const, *pairs, Active(3.0)) == (None, None, -3.0)
    assert_close(both, np.array([[0.0, 106.0], [0.0, 188.0]]))


def test_forward_mode_updates_shadows_and_returns_the_tangent():
    out = Duplicated(np.zeros(1), np.zeros(1))
    autodiff(Forward, scale_into, Const, out, Const(np.array([2.0])), Duplicated(3.0, 1.0))
    assert (out.value[0], out.shadow[0]) == (12.0, 4.0)
    pair = Duplicated(np.array([2.0]), np.ones(1))
    assert autodiff(ForwardWithPrimal, read_then_clear, Duplicated, pair, Const(3.0)) == (3.0, 6.0)
    assert pair.shadow[0] == 0.0


def grow(state, x):
    state.items.append(state.items[0] * x)
    state.items[0] = x * x
    state.last = np.full(1, x)


def test_forward_mode_gives_a_shadow_its_primals_new_structure():
    shadow = SimpleNamespace(items=[1.0])
    autodiff(
        Forward,
        grow,
        Const,
        Duplicated(SimpleNamespace(items=[2.0]), shadow),
        Duplicated(3.0, 10.0),
    )
    assert_close(shadow, SimpleNamespace(items=[60.0, 23.0], last=np.array([10.0])))


def test_a_seed_follows_its_float_when_a_list_grows():
    shadow = SimpleNamespace(items=[1.0])
    pair = Duplicated(SimpleNamespace(items=[2.0]), shadow)
    assert autodiff(Reverse, grow, Const, pair, Active(3.0)) == (None, 6.0)
    assert_close(shadow, SimpleNamespace(items=[0.0]))


def test_new_parts_of_an_argument_are_seeded_between_the_passes():
    forward, reverse = autodiff_thunk(ReverseSplitNoPrimal, grow, Const, Duplicated, Active)
    shadow = SimpleNamespace(items=[0.0])
    pair = Duplicated(SimpleNamespace(items=[2.0]), shadow)
    tape, _, _ = forward(pair, Active(3.0))
    shadow.items[1], kept = 1.0, shadow.last
    shadow.last = np.ones(1)
    with pytest.raises(adjoin.AdjoinError, match="in place"):
        reverse(pair, Active(3.0), tape)
    shadow.last = kept
    kept[0] = 100.0
    assert reverse(pair, Active(3.0), tape) == (None, 102.0)
    assert_close(shadow, SimpleNamespace(items=[3.0]))


@dataclass(frozen=True)
class Line:
    slope: float
    order: int


def test_values_that_hold_floats_are_active_or_mixed():
    def evaluate(line, pair, mixed):
        return line.slope * pair[0] * mixed[0] * mixed[1][0]

    mixed = MixedDuplicated((5.0, np.array([7.0])), (0.5, np.zeros(1)))
    got = autodiff(ReverseWithPrimal, evaluate, Active(Line(2.0, 1)), Active((3.0, 1)), mixed)
    assert_close(got, ((Line(105.0, None), (70.0, None), (42.5, np.array([30.0]))), 210.0))


def test_a_failed_call_adds_nothing_to_the_shadows():
    def late_failure(state, a):
        return state.w**2 + read_then_clear(a, state.w)

    shadow = SimpleNamespace(w=5.0)
    arguments = Duplicated(SimpleNamespace(w=1.0), shadow), Const(np.zeros(0))
    assert_fails_at(
        IndexError, read_then_clear, lambda: autodiff(Reverse, late_failure, *arguments)
    )
    assert shadow.w == 5.0


def test_memory_that_is_written_through_a_constant_and_a_duplicated_names_both():
    x = np.array([2.0, 3.0])
    with pytest.raises(adjoin.AdjoinError, match=r"(?s)(?=.*`out`)(?=.*`x`)"):
        autodiff(Reverse, scale_into, Const, Duplicated(x, np.zeros(2)), Const(x), Const(1.0))


ONE = np.ones(1)
READ_ONLY = np.broadcast_to(0.0, (1,))


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ((Active(ONE), Active(1.0)), "`a`.*Duplicated"),
        ((Const(ONE), Duplicated(1.0, 0.0)), "`v`.*Active"),
        ((Const(ONE), Active(1)), "`v`.*float"),
        ((ONE, Active(1.0)), "`a`.*Const"),
        ((Duplicated(np.arange(1), np.arange(1)), Active(1.0)), "`a`.*float"),
        ((Duplicated(ONE, np.zeros(2)), Active(1.0)), r"`a`.*shape \(1,\)"),
        ((Duplicated(ONE, np.zeros(1, np.float32)), Active(1.0)), "`a`.*float32"),
        ((Duplicated(ONE, READ_ONLY), Active(1.0)), "`a`.*writable"),
        ((Duplicated([1.0], [0.0, 0.0]), Active(1.0)), "`a`.*length 1"),
        ((Duplicated, Const(ONE), Active(1.0)), "result.*between the two passes"),
    ],
)
def test_a_wrong_activity_or_shadow_names_the_argument_and_the_function(arguments, words):
    with pytest.raises(adjoin.AdjoinError, match=words) as caught:
        autodiff(Reverse, read_then_clear, *arguments)
    assert f"test_autodiff.py:{read_then_clear.__code__.co_firstlineno}" in str(caught.value)
    assert ONE[0] == 1.0


@pytest.mark.parametrize("value", [np.ones(1), [1.0]])
def test_a_primal_cannot_be_its_own_shadow(value):
    with pytest.raises(adjoin.AdjoinError):
        autodiff(Reverse, read_then_clear, Duplicated(value, value), Active(1.0))
    assert value[0] == 1.0


def test_the_activity_of_a_result_must_suit_it():
    for function, activity, words in [
        (lambda x: np.full(1, x), Active, "Duplicated"),
        (lambda x: x, Duplicated, "Active"),
        (lambda x: None, Active, "Const"),
    ]:
        forward, _ = autodiff_thunk(ReverseSplitWithPrimal, function, activity, Active)
        with pytest.raises(adjoin.AdjoinError, match=f"result.*{words}"):
            forward(Active(1.0))

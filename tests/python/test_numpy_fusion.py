"""Random programs of views, fused expressions and writes, against NumPy and finite differences.

An expression is computed where it is used rather than where it is written, so these mix the two
with writes through every kind of alias. ADJOIN_NUMPY_ROUNDS multiplies their number.
"""

import os
import random
import re
import runpy

import numpy as np
import pytest
from oracle import assert_close, assert_differentiates, rand

import adjoin

PROGRAMS = 16 * int(os.environ.get("ADJOIN_NUMPY_ROUNDS", "1"))
HEADER = """
import numpy as np

def same(x):
    return x

def doubled(x):
    return 2 * x

def bumped(x):
    x[0] += 0.25
    return x[1]

def program(a, b, u, i, flag):
    c, d, v, w = a * b, b.T, u + 1, a[1]
"""
# Every axis has four elements. M stands for a matrix, V for a vector and S for a number.
# X and Y are a matrix and a vector that are views of variables.
VIEWS = {
    "X": ["X.T", "X[::-1]", "X[:, ::-1]", "same(X)", "X.reshape(2, 8).reshape(4, 4)", "X[...]"],
    "Y": ["X[2]", "X[:, 1]", "Y[::-1]", "X.ravel()[3:7]", "same(Y)", "Y[None][0]", "X.T[i[0]]"],
}
VALUES = {
    "M": [
        *("(M + M)", "(M * V)", "(V[:, None] - M)", "np.sin(M)", "np.outer(V, V)", "(M @ M / 4)"),
        *("M[i]", "M[:, i]", "np.where(M > 0.1, M, V)", "M.copy()", "doubled(M)", "np.tril(M)"),
        *(
            "np.roll(M, 1, 1)",
            "(M - M.mean(1, keepdims=True))",
            "np.stack([V, V, u, V])",
            "(M * S)",
        ),
    ],
    "V": [
        *("(V - V)", "(V * V)", "np.cos(V)", "M.sum(0)", "M.max(1)", "(M @ V / 4)", "V[i]", "(-V)"),
        *("np.cumsum(V)", "doubled(V)", "np.concatenate([V[2:], V[:2]])", "M[i, i[::-1]]"),
        *("np.einsum('ij,i->j', M, V)", "(V + S)", "np.array(V)", "(np.diag(M) + 0)", "np.sort(V)"),
    ],
    "S": ["V[1]", "V.mean()", "bumped(v)", "bumped(w)", "M[0, 1]", "np.trace(M)"],
}
NAMES = {"X": "abcd", "Y": "uvw"}
STATEMENTS = [
    *("c = M", "d = M", "v = V", "w = V", "c = X", "d = X", "v = Y", "w = Y", "c, d = d, M"),
    *("X[...] = M", "Y[:] = V", "X[1:] += M[:-1]", "Y[1:] -= V[:-1]", "c *= V", "w += V"),
    *("X[i] = M", "Y[i] += V", "np.add.at(Y, i, V)", "X[M > 0.1] *= 0.5", "Y[2] = S"),
    *("np.add(M, V, out=X)", "np.matmul(M, V, out=Y)", "X[:, 0] = V", "np.fill_diagonal(X, S)"),
]


def filled(form, rng, depth):
    return re.sub("[MVSXY]", lambda found: grown(found[0], rng, depth), form)


def grown(kind, rng, depth):
    if kind in VIEWS:
        is_leaf = depth <= 0 or rng.random() < 0.4
        return (
            rng.choice(NAMES[kind]) if is_leaf else filled(rng.choice(VIEWS[kind]), rng, depth - 1)
        )
    if kind != "S" and (depth <= 0 or rng.random() < 0.3):
        return grown("X" if kind == "M" else "Y", rng, 1)
    return filled(rng.choice(VALUES[kind]), rng, depth - 1)


def source(seed):
    rng, lines = random.Random(seed), []
    for _ in range(5):
        opening = rng.choice([None, None, None, "if flag:", "for _ in range(2):"])
        lines += [opening] if opening else []
        for _ in range(1 + bool(opening)):
            lines.append("    " * bool(opening) + filled(rng.choice(STATEMENTS), rng, 2))
    lines.append("return np.sum(np.arctan(c + 2 * d.T + a) * (v - w + u))")
    return HEADER + "".join(f"    {line}\n" for line in lines)


@pytest.mark.parametrize("seed", range(PROGRAMS))
def test_a_random_program_has_numpys_value_effects_and_slope(seed, tmp_path):
    (tmp_path / "program.py").write_text(text := source(seed))
    program = runpy.run_path(str(tmp_path / "program.py"))["program"]
    start, direction = np.random.default_rng(seed).uniform(-1, 1, (2, 9, 4))

    def arguments(step, flag):
        moved = start + step * direction
        return moved[:4].copy(), moved[4:8].copy(), moved[8].copy(), np.array([2, 0, 2, -1]), flag

    for flag in (True, False):
        ours, theirs = arguments(0, flag), arguments(0, flag)
        got, gradients = adjoin.value_and_grad(program, (0, 1, 2))(*ours)
        assert_close((got, ours), (program(*theirs), theirs), path=text)
        slope = (program(*arguments(1e-6, flag)) - program(*arguments(-1e-6, flag))) / 2e-6
        assert np.sum(np.vstack(gradients) * direction) == pytest.approx(slope, 1e-5, 1e-6), text


@pytest.mark.parametrize(
    "make", ["window", "broadcast", "diagonal", "strided", "returned", "large"]
)
def test_a_view_shows_later_writes_to_its_original(make):
    def window(u):
        view = np.lib.stride_tricks.sliding_window_view(u[0], 2)
        for _ in range(2):
            u[0, 1:] = view.sum(axis=1)
        return u.sum()

    def broadcast(u):
        view, _ = np.broadcast_arrays(u[0], u)
        u *= u
        return view.sum()

    def diagonal(u):
        view = np.einsum("ii->i", u)[1:]
        u[1, 1] = 0.0
        return view.sum()

    def strided(u):
        view = u[::-1, 1:].diagonal(-1)
        np.einsum("ii->i", u)[:] *= u[0, 1]
        return view.prod()

    def views_of(u):
        return [
            np.lib.stride_tricks.sliding_window_view(u, (2, 2)),
            np.broadcast_to(u, (2, 2, 3, 3)),
        ]

    def returned(u):
        views = views_of(u)
        u[1] = np.sin(u[0])
        return (views[0] ** 2).sum() * views[1][1, 0, 1, 2]

    def large(u):
        long = np.sin(np.arange(40) * u[0, 0])
        view = np.lib.stride_tricks.sliding_window_view(long, 9)
        long[5] = u[1, 1]
        return (view @ u.ravel()).prod() + (view.T @ view)[2, 3] + view.reshape(-1)[13]

    assert_differentiates(locals()[make], rand(3, 3))


def test_a_window_that_is_made_again_after_each_write_follows_it():
    def smooth(u):
        for _ in range(2):
            view = np.lib.stride_tricks.sliding_window_view(u, 2)
            u[1:] = view.prod(axis=1)
        return u.sum()

    assert_differentiates(smooth, rand(4))


def test_each_element_of_a_returned_window_or_broadcast_takes_its_cotangent():
    def views(x):
        return np.lib.stride_tricks.sliding_window_view((x * x)[::-1], 2), np.broadcast_to(
            x, (3, 4)
        )

    x, seeds = np.arange(4.0), (np.arange(6.0).reshape(3, 2), np.ones((3, 4)))
    assert_close(adjoin.vjp(views, x)[1](seeds), (2 * x * [5, 7, 3, 0] + 3,))
    marks = adjoin.Duplicated, adjoin.Duplicated
    forward, _ = adjoin.autodiff_thunk(adjoin.ReverseSplitWithPrimal, views, *marks)
    with pytest.raises(adjoin.AdjoinError, match="cannot be seeded"):
        forward(adjoin.Duplicated(x, np.zeros(4)))

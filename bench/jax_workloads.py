"""The workloads as a user of JAX would write them. Python integers are static arguments."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.nn import logsumexp, sigmoid


def gmm(alphas: Array, means: Array, factors: Array, x: Array, gamma: float, dof: float) -> Array:
    n, d = x.shape
    rows, columns = np.tril_indices(d, -1)
    q = jnp.exp(factors[:, :d, None]) * jnp.eye(d)
    q = q.at[:, rows, columns].set(factors[:, d:], unique_indices=True)
    logdet = factors[:, :d].sum(axis=1)
    z = (x @ q.reshape(-1, d).T).reshape(n, -1, d) - jnp.einsum("kij,kj->ki", q, means)
    scores = alphas + logdet - 0.5 * (z * z).sum(axis=2)
    prior = dof * logdet.sum() - 0.5 * gamma**2 * (q * q).sum()
    normaliser = logsumexp(alphas) + 0.5 * d * math.log(2 * math.pi)
    return logsumexp(scores, axis=1).sum() - n * normaliser + prior


def lstm(w: Array, b: Array, w_out: Array, b_out: Array, sequence: Array) -> Array:
    d, h = w_out.shape
    recurrent = w[:, d:]

    def step(state: tuple[Array, Array], drive: Array) -> tuple[tuple[Array, Array], Array]:
        hidden, cell = state
        keep, write, show, new = jnp.split(drive + recurrent @ hidden, 4)
        cell = sigmoid(keep) * cell + sigmoid(write) * jnp.tanh(new)
        hidden = sigmoid(show) * jnp.tanh(cell)
        return (hidden, cell), hidden

    _, hidden = lax.scan(step, (jnp.zeros(h), jnp.zeros(h)), sequence[:-1] @ w[:, :d].T + b)
    return ((hidden @ w_out.T + b_out - sequence[1:]) ** 2).sum() / len(hidden)


def llsq(coefficients: Array, t: Array, y: Array, *, unrolls: bool = False) -> Array:
    fit = jnp.polyval(coefficients[::-1], t, unroll=len(coefficients) if unrolls else 16)
    return 0.5 * ((y - fit) ** 2).sum()


def ode(y0: Array, growth: Array, coupling: Array, dt: float, steps: int) -> Array:
    def rate(y: Array) -> Array:
        return y * (growth + (coupling * y).sum(axis=1))

    def step(y: Array, _: None) -> tuple[Array, Array]:
        k1 = rate(y)
        k2 = rate(y + 0.5 * dt * k1)
        k3 = rate(y + 0.5 * dt * k2)
        k4 = rate(y + dt * k3)
        y = y + dt / 6 * (k1 + 2 * k2 + 2 * k3 + k4)
        return y, y

    return dt * ((lax.scan(step, y0, length=steps)[1] - 1) ** 2).sum()


def kmeans(centres: Array, points: Array) -> Array:
    partial_distances = (centres**2).sum(axis=1) - 2 * points @ centres.T
    return partial_distances.min(axis=1).sum() + (points**2).sum()


def kmeans_by_index(centres: Array, points: Array) -> Array:
    nearest = ((centres**2).sum(axis=1) - 2 * points @ centres.T).argmin(axis=1)
    return ((points - centres[nearest]) ** 2).sum()


def conv2d(x: Array, w: Array, bias: Array) -> Array:
    layout = ("NHWC", "HWIO", "NHWC")
    y = lax.conv_general_dilated(x, w, (1, 1), "VALID", dimension_numbers=layout)
    return 0.5 * (jnp.tanh(y + bias) ** 2).sum()


def gnn_scatter(features: Array, weights: Array, source: Array, target: Array) -> Array:
    nodes = len(features)
    messages = weights[:, None] * features[source]
    degree = jax.ops.segment_sum(jnp.ones_like(weights), target, nodes)[:, None]
    mean = jax.ops.segment_sum(messages, target, nodes) / jnp.maximum(degree, 1)
    peak = jax.ops.segment_max(messages, target, nodes)
    return (jnp.where(degree > 0, mean + peak - features, 0) ** 2).sum() / nodes


def heat(
    u0: Array, kappa: Array, goal: Array, dt: float, steps: int, *, recomputes: bool = False
) -> Array:
    rate = dt * kappa[1:-1]

    def step(u: Array, _: None) -> tuple[Array, None]:
        inner = u[1:-1]
        return u + jnp.pad(rate * (1 + inner * inner) * (u[:-2] - 2 * inner + u[2:]), 1), None

    body = jax.checkpoint(step, prevent_cse=False) if recomputes else step
    return ((lax.scan(body, u0, length=steps)[0] - goal) ** 2).sum()


def trace_ab(a: Array, b: Array) -> Array:
    return jnp.einsum("ij,ji->", a, b)


def nbody(positions: Array, masses: Array, softening: float) -> Array:
    gaps = positions.T[:, None, :] - positions.T[:, :, None]
    pulls = masses * lax.rsqrt((gaps * gaps).sum(axis=0) + softening) ** 3
    return ((masses * (pulls * gaps).sum(axis=2)) ** 2).sum()


def tridiagonal(lower: Array, diagonal: Array, upper: Array, right: Array) -> Array:
    def down(last: tuple[Array, Array], row: tuple[Array, ...]) -> tuple[Any, Any]:
        pivot = row[1] - row[0] * last[0]
        solved = row[2] / pivot, (row[3] - row[0] * last[1]) / pivot
        return solved, solved

    def up(following: Array, row: tuple[Array, Array]) -> tuple[Array, Array]:
        x = row[1] - row[0] * following
        return x, x

    rows = lax.scan(down, (0.0, 0.0), (lower, diagonal, upper, right))[1]
    return (lax.scan(up, 0.0, rows, reverse=True)[1] ** 2).sum()


def transposed(a: Array, x: Array) -> Array:
    return (jnp.tanh(x @ a) ** 2).sum()


FUNCTIONS: dict[str, Callable[..., Array]] = {"lse": logsumexp} | {
    each.__name__: each
    for each in (gmm, lstm, llsq, ode, kmeans, conv2d, gnn_scatter, heat, trace_ab)
}

# For timing the gradient. There is no `flight`: JAX has no reverse mode for a `while` loop.
FASTEST: dict[str, Callable[..., Array]] = FUNCTIONS | {
    "llsq": partial(llsq, unrolls=True),
    "kmeans": kmeans_by_index,
    "heat": partial(heat, recomputes=True),
    "nbody": nbody,
    "tridiagonal": tridiagonal,
    "transposed": transposed,
}

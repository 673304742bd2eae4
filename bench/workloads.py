"""Ten scalar-valued programs, written as a Numba user would write them, and their inputs.

No program changes its arguments. Inputs are seeded, and keep away from ties and kinks.
"""

# An element of an array has no static type, and float() around it would change the programs.
# mypy: warn-return-any=False

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

Array = np.ndarray[Any, Any]
Args = tuple[Any, ...]


@dataclass(frozen=True)
class Workload:
    """`make_args` takes "small", "bench" or "large" (about ten times the work of "bench")."""

    name: str
    fn: Callable[..., Any]
    make_args: Callable[[str], Args]
    argnums: tuple[int, ...]


def lse(x: Array) -> float:
    """log(sum(exp(x))), shifted by the maximum."""
    top = x[0]
    for i in range(1, len(x)):
        top = max(top, x[i])
    total = 0.0
    for i in range(len(x)):
        total += math.exp(x[i] - top)
    return top + math.log(total)


def lse_args(size: str) -> Args:
    n = {"small": 37, "bench": 500_000, "large": 5_000_000}[size]
    return (np.random.default_rng(1).normal(size=n),)


def gmm(alphas: Array, means: Array, factors: Array, x: Array, gamma: float, dof: float) -> float:
    """Log-likelihood of a Gaussian mixture, with a Wishart prior.

    Component c has the inverse covariance Q'Q, where Q is lower triangular. `factors[c]` holds
    the logarithms of Q's diagonal, then the entries below the diagonal, row by row.
    """
    n, d = x.shape
    k = len(alphas)
    diagonal = np.empty((k, d))
    logdet = np.zeros(k)
    total = 0.0
    for c in range(k):
        squares = 0.0
        for i in range(d):
            diagonal[c, i] = math.exp(factors[c, i])
            logdet[c] += factors[c, i]
            squares += diagonal[c, i] ** 2
        for i in range(d, factors.shape[1]):
            squares += factors[c, i] ** 2
        total += dof * logdet[c] - 0.5 * gamma * gamma * squares

    centred = np.empty(d)
    scores = np.empty(k)
    for p in range(n):
        for c in range(k):
            for i in range(d):
                centred[i] = x[p, i] - means[c, i]
            norm = 0.0
            for i in range(d):
                start = d + i * (i - 1) // 2
                z = diagonal[c, i] * centred[i]
                for j in range(i):
                    z += factors[c, start + j] * centred[j]
                norm += z * z
            scores[c] = alphas[c] + logdet[c] - 0.5 * norm
        total += lse(scores)
    return total - n * (lse(alphas) + 0.5 * d * math.log(2.0 * math.pi))


def gmm_args(size: str) -> Args:
    n, d, k = {"small": (70, 5, 3), "bench": (1000, 20, 25), "large": (10_000, 20, 25)}[size]
    rng = np.random.default_rng(2)
    factors = 0.1 * rng.normal(size=(k, d * (d + 1) // 2))
    means = 0.5 * rng.normal(size=(k, d))
    return rng.normal(size=k), means, factors, rng.normal(size=(n, d)), 1.2, 2.0


def sigmoid(x: float) -> float:
    return 1.0 / (1.0 + math.exp(-x))


def affine(w: Array, b: Array, x: Array, out: Array) -> None:
    for i in range(w.shape[0]):
        total = b[i]
        for j in range(w.shape[1]):
            total += w[i, j] * x[j]
        out[i] = total


def lstm(w: Array, b: Array, w_out: Array, b_out: Array, sequence: Array) -> float:
    """Mean squared error of an LSTM that predicts the next row of `sequence`."""
    steps = sequence.shape[0] - 1
    d, h = w_out.shape
    joined = np.empty(d + h)
    gates = np.empty(4 * h)
    hidden = np.zeros(h)
    cell = np.zeros(h)
    guess = np.empty(d)
    loss = 0.0
    for t in range(steps):
        for i in range(d):
            joined[i] = sequence[t, i]
        for i in range(h):
            joined[d + i] = hidden[i]
        affine(w, b, joined, gates)
        for i in range(h):
            keep = sigmoid(gates[i])
            write = sigmoid(gates[h + i])
            show = sigmoid(gates[2 * h + i])
            cell[i] = keep * cell[i] + write * math.tanh(gates[3 * h + i])
            hidden[i] = show * math.tanh(cell[i])
        affine(w_out, b_out, hidden, guess)
        for i in range(d):
            loss += (guess[i] - sequence[t + 1, i]) ** 2
    return loss / steps


def lstm_args(size: str) -> Args:
    steps, d, h = {"small": (7, 3, 5), "bench": (250, 32, 64), "large": (2500, 32, 64)}[size]
    rng = np.random.default_rng(3)
    w = rng.normal(size=(4 * h, d + h)) / math.sqrt(d + h)
    w_out = rng.normal(size=(d, h)) / math.sqrt(h)
    b, b_out = 0.1 * rng.normal(size=4 * h), 0.1 * rng.normal(size=d)
    return w, b, w_out, b_out, rng.normal(size=(steps + 1, d))


def llsq(coefficients: Array, t: Array, y: Array) -> float:
    """Half the squared residual of a polynomial fitted to the points (t, y)."""
    total = 0.0
    for i in range(len(t)):
        residual = y[i]
        power = 1.0
        for j in range(len(coefficients)):
            residual -= coefficients[j] * power
            power *= t[i]
        total += residual * residual
    return 0.5 * total


def llsq_args(size: str) -> Args:
    n, m = {"small": (75, 5), "bench": (200_000, 24), "large": (2_000_000, 24)}[size]
    rng = np.random.default_rng(4)
    t = rng.uniform(-1.0, 1.0, n)
    return rng.normal(size=m), t, np.sin(3.0 * t) + 0.1 * rng.normal(size=n)


def populations_rate(y: Array, growth: Array, coupling: Array, out: Array) -> None:
    for i in range(len(y)):
        rate = growth[i]
        for j in range(len(y)):
            rate += coupling[i, j] * y[j]
        out[i] = rate * y[i]


def advance(y: Array, dt: float, slope: Array, out: Array) -> None:
    for i in range(len(y)):
        out[i] = y[i] + dt * slope[i]


def ode(y0: Array, growth: Array, coupling: Array, dt: float, steps: int) -> float:
    """Integral of |y - 1|^2 along a Lotka-Volterra system, by the classical Runge-Kutta method."""
    n = len(y0)
    y = np.empty(n)
    for i in range(n):
        y[i] = y0[i]
    k1 = np.empty(n)
    k2 = np.empty(n)
    k3 = np.empty(n)
    k4 = np.empty(n)
    trial = np.empty(n)
    loss = 0.0
    for _ in range(steps):
        populations_rate(y, growth, coupling, k1)
        advance(y, 0.5 * dt, k1, trial)
        populations_rate(trial, growth, coupling, k2)
        advance(y, 0.5 * dt, k2, trial)
        populations_rate(trial, growth, coupling, k3)
        advance(y, dt, k3, trial)
        populations_rate(trial, growth, coupling, k4)
        for i in range(n):
            y[i] += dt / 6.0 * (k1[i] + 2.0 * k2[i] + 2.0 * k3[i] + k4[i])
            loss += dt * (y[i] - 1.0) ** 2
    return loss


def ode_args(size: str) -> Args:
    n, steps = {"small": (3, 40), "bench": (6, 10_000), "large": (6, 100_000)}[size]
    rng = np.random.default_rng(5)
    a = 0.4 * rng.normal(size=(n, n))
    coupling = a - a.T - 0.05 * np.eye(n)
    return rng.uniform(0.7, 1.3, n), -coupling.sum(axis=1), coupling, 10.0 / steps, steps


def squared_distance(a: Array, i: int, b: Array, j: int) -> float:
    total = 0.0
    for f in range(a.shape[1]):
        total += (a[i, f] - b[j, f]) ** 2
    return total


def kmeans(centres: Array, points: Array) -> float:
    """Sum of the squared distances from each point to its nearest centre."""
    cost = 0.0
    for p in range(points.shape[0]):
        best = math.inf
        for c in range(centres.shape[0]):
            distance = squared_distance(points, p, centres, c)
            if distance < best:
                best = distance
        cost += best
    return cost


def kmeans_args(size: str) -> Args:
    n, k, d = {"small": (41, 5, 3), "bench": (8000, 30, 32), "large": (80_000, 30, 32)}[size]
    rng = np.random.default_rng(6)
    centres = rng.normal(size=(k, d))
    return centres, centres[rng.integers(k, size=n)] + 0.3 * rng.normal(size=(n, d))


def conv2d(x: Array, w: Array, bias: Array) -> float:
    """Half the sum of squares of tanh(convolution + bias): float32, channels last, no padding."""
    batch, height, width, inputs = x.shape
    rows, columns, _, outputs = w.shape
    pixel = np.zeros_like(bias)
    loss = 0.0
    for n in range(batch):
        for i in range(height - rows + 1):
            for j in range(width - columns + 1):
                for o in range(outputs):
                    pixel[o] = bias[o]
                for p in range(rows):
                    for q in range(columns):
                        for c in range(inputs):
                            value = x[n, i + p, j + q, c]
                            for o in range(outputs):
                                pixel[o] += value * w[p, q, c, o]
                for o in range(outputs):
                    loss += 0.5 * math.tanh(pixel[o]) ** 2
    return loss


def conv2d_args(size: str) -> Args:
    shapes = {"small": (2, 6, 7, 3, 5), "bench": (2, 32, 32, 16, 64), "large": (20, 32, 32, 16, 64)}
    batch, height, width, inputs, outputs = shapes[size]
    rng = np.random.default_rng(7)
    x = rng.normal(size=(batch, height, width, inputs))
    w = rng.normal(size=(3, 3, inputs, outputs)) / math.sqrt(9 * inputs)
    return tuple(a.astype(np.float32) for a in (x, w, 0.1 * rng.normal(size=outputs)))


def gnn_scatter(features: Array, weights: Array, source: Array, target: Array) -> float:
    """Each edge sends its source's features, weighted; each node takes their mean and maximum."""
    nodes, width = features.shape
    total = np.zeros_like(features)
    peak = np.empty((nodes, width))
    degree = np.zeros(nodes)
    for v in range(nodes):
        for f in range(width):
            peak[v, f] = -math.inf
    for e in range(len(weights)):
        u = source[e]
        v = target[e]
        degree[v] += 1.0
        for f in range(width):
            message = weights[e] * features[u, f]
            total[v, f] += message
            peak[v, f] = max(peak[v, f], message)
    loss = 0.0
    for v in range(nodes):
        if degree[v] > 0.0:
            for f in range(width):
                loss += (total[v, f] / degree[v] + peak[v, f] - features[v, f]) ** 2
    return loss / nodes


def gnn_scatter_args(size: str) -> Args:
    shapes = {"small": (11, 25, 3), "bench": (2000, 30_000, 32), "large": (20_000, 300_000, 32)}
    nodes, edges, width = shapes[size]
    rng = np.random.default_rng(8)
    source = rng.integers(nodes, size=edges)
    target = rng.integers(1, nodes, size=edges)  # No edge reaches node 0.
    return rng.normal(size=(nodes, width)), rng.uniform(0.5, 1.5, edges), source, target


def heat(u0: Array, kappa: Array, goal: Array, dt: float, steps: int) -> float:
    """Squared distance from `goal` after steps of u' = kappa (1 + u^2) u_xx, with fixed ends."""
    n = len(u0)
    u = np.empty(n)
    new = np.empty(n)
    for i in range(n):
        u[i] = u0[i]
        new[i] = u0[i]
    for _ in range(steps):
        for i in range(1, n - 1):
            curvature = u[i - 1] - 2.0 * u[i] + u[i + 1]
            new[i] = u[i] + dt * kappa[i] * (1.0 + u[i] * u[i]) * curvature
        u, new = new, u
    loss = 0.0
    for i in range(n):
        loss += (u[i] - goal[i]) ** 2
    return loss


def heat_args(size: str) -> Args:
    n, steps = {"small": (21, 9), "bench": (2000, 500), "large": (4000, 2500)}[size]
    rng = np.random.default_rng(9)
    u0 = 0.7 * np.sin(0.05 * np.arange(n)) + rng.uniform(-0.3, 0.3, n)
    return u0, rng.uniform(0.5, 1.0, n), rng.uniform(-1.0, 1.0, n), 0.2, steps


def trace_ab(a: Array, b: Array) -> float:
    """The trace of the product of two matrices."""
    total = 0.0
    for i in range(a.shape[0]):
        for j in range(a.shape[1]):
            total += a[i, j] * b[j, i]
    return total


def trace_ab_args(size: str) -> Args:
    n, m = {"small": (11, 19), "bench": (500, 600), "large": (1580, 1900)}[size]
    rng = np.random.default_rng(10)
    return rng.uniform(size=(n, m)), rng.uniform(size=(m, n))


WORKLOADS = [
    Workload("gmm", gmm, gmm_args, (0, 1, 2)),
    Workload("lstm", lstm, lstm_args, (0, 1, 2, 3)),
    Workload("lse", lse, lse_args, (0,)),
    Workload("llsq", llsq, llsq_args, (0,)),
    Workload("ode", ode, ode_args, (0, 1, 2)),
    Workload("kmeans", kmeans, kmeans_args, (0,)),
    Workload("conv2d", conv2d, conv2d_args, (0, 1, 2)),
    Workload("gnn_scatter", gnn_scatter, gnn_scatter_args, (0, 1)),
    Workload("heat", heat, heat_args, (0, 1)),
    Workload("trace_ab", trace_ab, trace_ab_args, (0, 1)),
]

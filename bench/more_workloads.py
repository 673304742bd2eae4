"""Four more programs, of kinds that the ten lack, so that tuning does not favour those ten."""

# An element of an array has no static type, and float() around it would change the programs.
# mypy: warn-return-any=False

import math

import numpy as np

from workloads import Args, Array, Workload


def nbody(positions: Array, masses: Array, softening: float) -> float:
    """Sum of the squared gravitational forces on the bodies."""
    total = 0.0
    for i in range(len(masses)):
        fx = fy = fz = 0.0
        for j in range(len(masses)):
            dx = positions[j, 0] - positions[i, 0]
            dy = positions[j, 1] - positions[i, 1]
            dz = positions[j, 2] - positions[i, 2]
            squared = dx * dx + dy * dy + dz * dz + softening
            pull = masses[j] / (squared * math.sqrt(squared))
            fx += pull * dx
            fy += pull * dy
            fz += pull * dz
        total += masses[i] ** 2 * (fx * fx + fy * fy + fz * fz)
    return total


def nbody_args(size: str) -> Args:
    n = {"small": 37, "bench": 700, "large": 2200}[size]
    rng = np.random.default_rng(11)
    return rng.normal(size=(n, 3)), rng.uniform(0.5, 1.5, n) / n, 0.01


def tridiagonal(lower: Array, diagonal: Array, upper: Array, right: Array) -> float:
    """Squared length of the solution of a tridiagonal system, by the Thomas algorithm."""
    n = len(diagonal)
    ratio = np.empty(n)
    x = np.empty(n)
    ratio[0] = upper[0] / diagonal[0]
    x[0] = right[0] / diagonal[0]
    for i in range(1, n):
        pivot = diagonal[i] - lower[i] * ratio[i - 1]
        ratio[i] = upper[i] / pivot
        x[i] = (right[i] - lower[i] * x[i - 1]) / pivot
    for i in range(n - 2, -1, -1):
        x[i] -= ratio[i] * x[i + 1]
    total = 0.0
    for i in range(n):
        total += x[i] * x[i]
    return total


def tridiagonal_args(size: str) -> Args:
    n = {"small": 23, "bench": 100_000, "large": 1_000_000}[size]
    rng = np.random.default_rng(12)
    return rng.uniform(-1, 1, n), rng.uniform(3, 4, n), rng.uniform(-1, 1, n), rng.normal(size=n)


def transposed(a: Array, x: Array) -> float:
    """Sum of the squares of tanh(x @ a), taken column by column of a row-major matrix."""
    total = 0.0
    for j in range(a.shape[1]):
        y = 0.0
        for i in range(a.shape[0]):
            y += a[i, j] * x[i]
        total += math.tanh(y) ** 2
    return total


def transposed_args(size: str) -> Args:
    n, m = {"small": (11, 37), "bench": (500, 1000), "large": (1580, 3160)}[size]
    rng = np.random.default_rng(13)
    return rng.normal(size=(n, m)) / math.sqrt(n), rng.normal(size=n)


def flight(launch: Array, dt: float) -> float:
    """How far a ball flies, given its two speeds and its drag."""
    vx, vy, drag = launch[0], launch[1], launch[2]
    x = y = 0.0
    while y >= 0.0:
        slowing = 1.0 - dt * drag * math.sqrt(vx * vx + vy * vy)
        vx = slowing * vx
        vy = slowing * vy - dt * 9.81
        x += dt * vx
        y += dt * vy
    return x - y * vx / vy


def flight_args(size: str) -> Args:
    return np.array([20.0, 25.0, 0.01]), {"small": 0.1, "bench": 4e-5, "large": 4e-6}[size]


MORE_WORKLOADS = [
    Workload("nbody", nbody, nbody_args, (0, 1)),
    Workload("tridiagonal", tridiagonal, tridiagonal_args, (0, 1, 2, 3)),
    Workload("transposed", transposed, transposed_args, (0, 1)),
    Workload("flight", flight, flight_args, (0,)),
]

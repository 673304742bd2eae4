"""Recovers how well each part of a rod conducts heat, from how its temperature changes.

The model is a plain Python time-stepping loop that overwrites its arrays. Adjoin compiles it and
its gradient to native code, and gradient descent does the rest.
"""

import math
import time

import numpy as np
from numpy.typing import NDArray

import adjoin

Array = NDArray[np.float64]

CELLS, ZONES, STEPS = 48, 6, 300


def simulate(log_conductivity: Array, start: Array, history: Array) -> None:
    """Lets heat diffuse along the rod, and writes the temperatures at each step to `history`."""
    n = len(start)
    conductivity = np.empty(n - 1)
    for i in range(n - 1):
        conductivity[i] = math.exp(log_conductivity[i * len(log_conductivity) // (n - 1)])

    temperature, flow = start.copy(), np.zeros(n + 1)
    for step in range(len(history)):
        for i in range(n - 1):
            flow[i + 1] = conductivity[i] * (temperature[i] - temperature[i + 1])
        for i in range(n):
            temperature[i] += flow[i] - flow[i + 1]
            history[step, i] = temperature[i]


def misfit(log_conductivity: Array, start: Array, measured: Array) -> float:
    predicted = np.empty_like(measured)
    simulate(log_conductivity, start, predicted)
    total = 0.0
    for step in range(measured.shape[0]):
        for i in range(measured.shape[1]):
            total += (predicted[step, i] - measured[step, i]) ** 2
    return total / measured.size


def listed(values: Array) -> str:
    return " ".join(f"{value:.3f}" for value in values)


def main() -> None:
    truth = np.array([0.05, 0.20, 0.10, 0.30, 0.04, 0.15])
    start = np.sin(np.linspace(0.0, 8.0 * math.pi, CELLS))
    measured = np.empty((STEPS, CELLS))
    simulate(np.log(truth), start, measured)
    measured += np.random.default_rng(0).normal(scale=0.01, size=measured.shape)

    print(
        f"Fitting the conductivity of {ZONES} zones of a rod to {measured.size} noisy readings.\n"
    )
    guess = np.full(ZONES, math.log(0.1))
    misfit_and_gradient = adjoin.value_and_grad(misfit)
    began = time.perf_counter()
    misfit_and_gradient(guess, start, measured)
    compiling = time.perf_counter() - began

    print("step    misfit  conductivity")
    rounds, began = 200, time.perf_counter()
    for step in range(rounds + 1):
        value, gradient = misfit_and_gradient(guess, start, measured)
        if step in (0, 5, 10, 25, 50, 100, rounds):
            print(f"{step:4}  {value:8.6f}  {listed(np.exp(guess))}")
        guess -= 40.0 * gradient
    native = (time.perf_counter() - began) / (rounds + 1)
    print(f"truth           {listed(truth)}\n")

    began = time.perf_counter()
    misfit(guess, start, measured)
    plain = time.perf_counter() - began
    print(f"Compiling took {compiling * 1e3:.0f} ms, once.")
    print(f"The misfit and its gradient take {native * 1e3:.2f} ms together.")
    print(f"Plain Python takes {plain * 1e3:.0f} ms for the misfit alone.")


if __name__ == "__main__":
    main()

"""Fits the rates of a predator-prey model to noisy counts, and plots the fit.

    python examples/ode.py [PICTURE]

The solver is an ordinary Runge-Kutta loop, and SciPy's optimiser takes Adjoin's gradient as it is.
It needs SciPy and Matplotlib.
"""

import sys

import numpy as np
import scipy.optimize
from matplotlib.figure import Figure
from numpy.typing import NDArray

import adjoin

Array = NDArray[np.float64]

NAMES = "prey's birth", "predation", "predators' death", "conversion"


def lotka_volterra(state: Array, rates: Array) -> Array:
    prey, predators = state
    birth, predation, death, conversion = rates
    return np.array(
        [(birth - predation * predators) * prey, (conversion * prey - death) * predators]
    )


def solve(rates: Array, start: Array, times: Array, substeps: int = 10) -> Array:
    """The state at each of the times."""
    states = np.empty((len(times), len(start)))
    states[0] = state = start
    for i in range(1, len(times)):
        h = (times[i] - times[i - 1]) / substeps
        for _ in range(substeps):
            k1 = lotka_volterra(state, rates)
            k2 = lotka_volterra(state + h / 2 * k1, rates)
            k3 = lotka_volterra(state + h / 2 * k2, rates)
            k4 = lotka_volterra(state + h * k3, rates)
            state = state + h / 6 * (k1 + 2 * k2 + 2 * k3 + k4)
        states[i] = state
    return states


def misfit(logs: Array, times: Array, counts: Array) -> float:
    """`logs` has the logarithms of the four rates and of the starting state, which are positive."""
    unknowns = np.exp(logs)
    predicted = solve(unknowns[:4], unknowns[4:], times)
    return float(np.mean(np.log(predicted / counts) ** 2))


def plot(path: str, times: Array, counts: Array, unknowns: Array) -> None:
    fine = np.linspace(times[0], times[-1], 300)
    curves = solve(unknowns[:4], unknowns[4:], fine, substeps=2)
    figure = Figure(figsize=(7, 4), layout="constrained")
    axes = figure.subplots()
    for i, name in enumerate(("prey", "predators")):
        axes.plot(times, counts[:, i], "o", color=f"C{i}", label=f"{name}, counted")
        axes.plot(fine, curves[:, i], color=f"C{i}", label=f"{name}, fitted")
    axes.set(xlabel="years", ylabel="thousands")
    figure.legend(loc="outside upper center", ncols=4, frameon=False)
    figure.savefig(path)


def main() -> None:
    truth, times = np.array([1.1, 0.4, 0.8, 0.2]), np.linspace(0.0, 15.0, 31)
    counts = solve(truth, np.array([8.0, 2.0]), times)
    counts *= np.random.default_rng(0).lognormal(sigma=0.05, size=counts.shape)

    guess = np.log([1.0, 0.3, 1.0, 0.3, *counts[0]])
    fit = scipy.optimize.minimize(
        adjoin.value_and_grad(misfit), guess, args=(times, counts), jac=True, method="L-BFGS-B"
    )
    unknowns = np.exp(fit.x)
    print(f"{'rate':18} fitted  truth")
    for name, found, true in zip(NAMES, unknowns[:4], truth, strict=True):
        print(f"{name:18} {found:6.3f} {true:6.3f}")

    path = sys.argv[1] if len(sys.argv) > 1 else "ode.png"
    plot(path, times, counts, unknowns)
    print(f"\nThat took {fit.nfev} gradients. The plot is in {path}.")


if __name__ == "__main__":
    main()

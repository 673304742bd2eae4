"""Relaxes a chain molecule under a classical force field, and then lets it vibrate.

Only the energy is written down. The forces are its gradient with respect to the positions, and its
gradient with respect to the force field says how the energy depends on each constant.
The units are ångströms, kilocalories per mole and atomic masses. It needs SciPy.
"""

import math
from dataclasses import dataclass, fields

import numpy as np
import scipy.optimize
from numpy.typing import NDArray

import adjoin

Array = NDArray[np.float64]

ATOMS, MASS = 12, 14.0


@dataclass(frozen=True)
class ForceField:
    """Each site stands for a CH2 group."""

    bond_length: float = 1.54
    bond_stiffness: float = 260.0
    angle: float = math.radians(114.0)
    angle_stiffness: float = 62.0
    torsion_barrier: float = 1.5
    sigma: float = 3.95
    epsilon: float = 0.09


def cosine(u: Array, v: Array) -> float:
    return float(u @ v / (np.linalg.norm(u) * np.linalg.norm(v)))


def energy(positions: Array, field: ForceField) -> float:
    bonds = positions[1:] - positions[:-1]
    stretch = np.linalg.norm(bonds, axis=1) - field.bond_length
    total = field.bond_stiffness * float(np.sum(stretch**2))

    for i in range(len(bonds) - 1):
        angle = math.acos(cosine(-bonds[i], bonds[i + 1]))
        total += field.angle_stiffness * (angle - field.angle) ** 2

    for i in range(len(bonds) - 2):
        c = cosine(np.cross(bonds[i], bonds[i + 1]), np.cross(bonds[i + 1], bonds[i + 2]))
        total += field.torsion_barrier * (1 + 4 * c**3 - 3 * c)  # 1 + cos 3φ

    for i in range(len(positions)):
        for j in range(i + 4, len(positions)):
            s6 = (field.sigma**2 / np.sum((positions[i] - positions[j]) ** 2)) ** 3
            total += 4 * field.epsilon * (s6 * s6 - s6)
    return total


def vibrate(positions: Array, velocities: Array, field: ForceField, steps: int, dt: float) -> Array:
    """Velocity Verlet. It gives the total energy after each step."""
    energy_and_gradient = adjoin.value_and_grad(energy)
    gradient = energy_and_gradient(positions, field)[1]
    totals = np.empty(steps)
    for step in range(steps):
        velocities -= dt / 2 * gradient / MASS
        positions += dt * velocities
        potential, gradient = energy_and_gradient(positions, field)
        velocities -= dt / 2 * gradient / MASS
        totals[step] = potential + MASS / 2 * np.sum(velocities**2)
    return totals


def main() -> None:
    field, generator = ForceField(), np.random.default_rng(0)
    zigzag = np.array([[1.3 * i, 0.8 * (i % 2), 0.0] for i in range(ATOMS)])
    start = zigzag + generator.normal(scale=0.1, size=zigzag.shape)

    objective = adjoin.value_and_grad(lambda flat: energy(flat.reshape(-1, 3), field))
    fit = scipy.optimize.minimize(objective, start.ravel(), jac=True)
    relaxed = fit.x.reshape(-1, 3)
    print(f"Relaxing lowered the energy from {energy(start, field):.3f} to {fit.fun:.3f}.")
    print(f"The largest force left is {np.abs(fit.jac).max():.0e}.\n")

    slopes = adjoin.grad(energy, argnums=1)(relaxed, field)
    for each in fields(field):
        print(f"dE / d {each.name:16} {getattr(slopes, each.name):9.5f}")

    velocities = generator.normal(scale=0.2, size=relaxed.shape)
    totals = vibrate(relaxed, velocities, field, steps=2000, dt=0.01)
    drift = np.ptp(totals) / totals[0]
    print(f"\nOver {len(totals)} steps the total energy stays within {drift:.2%}.")


if __name__ == "__main__":
    main()

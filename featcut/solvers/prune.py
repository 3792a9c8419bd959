"""The fewest columns that reproduce a good model's fitted values.

Fitted values are a steadier goal than the noisy outcome. Forward selection minimises

    |x'(b - goal)|² + nearness |b - goal|²

whose second part stands for how new rows differ from these: without it, chance correlations
among far more columns than rows would pass for stand-ins.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from featcut.arrays import Floats, Indices
from featcut.outcomes.base import Outcome
from featcut.solvers.newton import linear
from featcut.solvers.subset import Subset, weighted

NEARNESS = 0.1


@dataclass(frozen=True)
class Step:
    members: Indices
    coef: Floats
    missed: float  # the share of the goal's variance, beyond the fixed columns, that is left


def row_weights(outcome: Outcome, eta: Floats) -> Floats:
    """Half even and half by curvature, which favours rows near a class boundary; mean 1."""
    curvature = outcome.quadratic(eta).weights + 1e-12 * outcome.weights
    return (outcome.weights + curvature / curvature.mean()) / 2


def forward(
    x: Floats, fixed: int, outcome: Outcome, goal: Floats, nearness: float, allowed: Floats
) -> Iterator[Step]:
    """Ever larger models, from the fixed columns alone. `allowed` may change between steps."""
    eta = linear(goal, x)
    weights = row_weights(outcome, eta)
    x, eta = weighted(x, weights), eta * np.sqrt(weights)
    # Spectra are fitted by huge coefficients that cancel; nearness must not outweigh the fit.
    spread = linear(goal[1:], x[1:]).var(axis=1).sum()
    nearness *= min(1.0, spread / (np.square(goal[1:]).sum() + 1e-300))
    ridge = nearness * outcome.rows * (np.arange(len(x)) >= fixed)
    pull = x @ eta.T.astype(x.dtype) + ridge[:, None] * goal
    subset = Subset(x, pull, ridge, np.arange(fixed))
    whole = None
    while True:
        missed = float(np.square(linear(subset.coef, x[subset.members]) - eta).sum())
        whole = whole or missed + 1e-300
        yield Step(subset.members, subset.coef, missed / whole)
        gains = subset.addition_gains() * allowed
        if gains.max() <= 0 or not goal[fixed:].any():
            return
        subset.add(int(gains.argmax()))

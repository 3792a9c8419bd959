"""Few columns that reproduce a good model's fitted values, which are steadier than the outcome."""

import numpy as np

from featcut.arrays import Floats
from featcut.families.base import Outcome
from featcut.solvers.gram import Gram


def row_weights(outcome: Outcome, eta: Floats) -> Floats:
    """Half even and half by curvature, which favours rows near a class boundary; mean 1."""
    curvature = outcome.quadratic(eta).weights + 1e-12 * outcome.weights
    return (outcome.weights + curvature / curvature.mean()) / 2


def project(x: Floats, outcome: Outcome, eta: Floats) -> Floats:
    """The coefficients of `x` that come closest to `eta`."""
    weights = row_weights(outcome, eta)
    gram = Gram.whole(x, weights)
    return gram.solve(np.arange(len(x)), x @ (eta * weights).T, 1e-10 * gram.diagonal)

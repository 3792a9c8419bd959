"""Few columns that reproduce a good model's fitted values, which are steadier than the outcome.

With the model's coefficients as the goal, it minimises

    |x'(b - goal)|² / rows + ridge |b - goal|²

The second part stands for how new rows differ from these: without it, chance correlations among
far more columns than rows would pass for stand-ins. All of it is float64, which spectra need.
"""

import numpy as np

from featcut.arrays import Floats, Indices
from featcut.families.base import Outcome
from featcut.solvers.newton import linear
from featcut.solvers.subset import Subset


def row_weights(outcome: Outcome, eta: Floats) -> Floats:
    """Half even and half by curvature, which favours rows near a class boundary; mean 1."""
    curvature = outcome.quadratic(eta).weights + 1e-12 * outcome.weights
    return (outcome.weights + curvature / curvature.mean()) / 2


class Projection:
    def __init__(self, x: Floats, fixed: int, outcome: Outcome, goal: Floats) -> None:
        eta = linear(goal, x)
        self._x, self._fixed, self._goal = x, fixed, goal
        self._roots = np.sqrt(row_weights(outcome, eta))
        self._eta = eta * self._roots
        # Spectra are fitted by huge coefficients that cancel; the ridge must not outweigh the fit.
        cancelling = eta.var(axis=1).sum() / (np.square(goal[fixed:]).sum() + 1e-300)
        self._ridge_unit = min(1.0, cancelling) * outcome.rows

    def _equations(self, columns: Indices, ridge: float) -> tuple[Floats, Floats, Floats]:
        x = self._x[columns] * self._roots
        ridges = ridge * self._ridge_unit * (columns >= self._fixed)
        return x, x @ self._eta.T + ridges[:, None] * self._goal[columns], ridges

    def forward_selection(self, columns: Indices, ridge: float) -> Subset:
        """Among these ascending `columns`, which start with the fixed ones."""
        return Subset(*self._equations(columns, ridge), np.arange(self._fixed))

    def coefficients(self, columns: Indices, ridge: float) -> Floats:
        x, right, ridges = self._equations(columns, ridge)
        return np.linalg.solve(x @ x.T + np.diag(ridges + 1e-12 * x.shape[1]), right)

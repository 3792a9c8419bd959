"""Few columns that reproduce a good model's fitted values, which are steadier than the outcome.

With the model's coefficients as the goal, it minimises

    |x'(b - goal)|² / rows + ridge |b - goal|²

The second part stands for how new rows differ from these: without it, chance correlations among
far more columns than rows would pass for stand-ins. All of it is float64, which spectra need.
"""

from collections.abc import Iterable, Iterator

import numpy as np

from featcut.arrays import Floats, Indices, gram, linear
from featcut.families.base import Outcome

_SPANNED = 10  # a column with under so many times the least ridge left adds nothing


def row_weights(outcome: Outcome, eta: Floats) -> Floats:
    """Half even and half by curvature, which favours rows near a class boundary; mean 1."""
    curvature = outcome.quadratic(eta).weights + 1e-12 * outcome.weights
    return (outcome.weights + curvature / curvature.mean()) / 2


class Projection:
    """Onto some of the ascending `columns` of `x`, which start with the fixed ones."""

    def __init__(
        self, x: Floats, columns: Indices, fixed: int, outcome: Outcome, goal: Floats
    ) -> None:
        eta = linear(goal, x)
        sums = gram(np.vstack([x[columns], eta], dtype=x.dtype), row_weights(outcome, eta))
        self._gram, self._fitted = np.hsplit(sums[: len(columns)], [len(columns)])
        self._columns, self._fixed, self._goal = columns, fixed, goal[columns]
        # Spectra are fitted by huge coefficients that cancel; the ridge must not outweigh the fit.
        cancelling = eta.var(axis=1).sum() / (np.square(goal[fixed:]).sum() + 1e-300)
        self._ridge_units = min(1.0, cancelling) * outcome.rows * (columns >= fixed)
        self._least_ridge = 1e-12 * outcome.rows

    def _equations(self, ridge: float) -> tuple[Floats, Floats]:
        """What is added to the diagonal, and the right-hand side."""
        ridges = ridge * self._ridge_units
        return ridges + self._least_ridge, self._fitted + ridges[:, None] * self._goal

    def forward_selection(self, stages: Iterable[Indices], ridge: float) -> Iterator[int]:
        """All that each stage's columns can add, best first, by a growing Cholesky factor."""
        ridges, unexplained = self._equations(ridge)
        left, factor = self._gram.diagonal() + ridges, np.empty_like(self._gram)
        floor, size = _SPANNED * self._least_ridge, 0
        for stage in (self._columns[: self._fixed], *stages):
            open_ = np.isin(self._columns, stage) & (self._gram.diagonal() > 0)
            while True:
                open_ &= left > floor
                gains = np.vecdot(unexplained, unexplained) / np.where(open_, left, np.inf)
                gains[: self._fixed] = open_[: self._fixed]  # they enter even if they gain nothing
                if not gains[best := int(gains.argmax())] > 0:
                    break
                row = self._gram[best] - factor[:size, best] @ factor[:size]
                row[best], root = left[best], np.sqrt(left[best])
                factor[size], size = (row := row / root), size + 1
                unexplained -= row[:, None] * (unexplained[best] / root)
                left -= row * row
                left[best] = 0
                if best >= self._fixed:
                    yield int(self._columns[best])

    def coefficients(self, members: Indices, ridge: float) -> Floats:
        (ridges, right), own = self._equations(ridge), self._columns.searchsorted(members)
        return np.linalg.solve(self._gram[own[:, None], own] + np.diag(ridges[own]), right[own])

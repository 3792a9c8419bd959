"""A quantity: least squares."""

import numpy as np

from featcut.arrays import Floats, Indices, gram
from featcut.families.base import Outcome
from featcut.families.columns import OutcomeColumns
from featcut.families.quantity import Quantity


class Regression(Quantity):
    """loss = (y - eta)² / 2."""

    task = "regression"
    metric = "R²"
    meaning = (
        "the share of the outcome's variance that is predicted: 0 is no better than the mean, and "
        "1 is perfect"
    )
    has_units = True
    prior_precision = 1e-6  # least squares cannot diverge; this only keeps it solvable

    @classmethod
    def encode(cls, columns: OutcomeColumns) -> Outcome:
        return cls(columns.numbers(cls.task)[None], columns.weights)

    def start(self) -> Floats:
        return np.array([self.mean()])

    def _link(self, means: Floats) -> Floats:
        return means

    def levelled(self, eta: Floats) -> Floats:
        if self.batches is None:
            return eta
        return self.y - self.batches.centred(self.y - eta, self.weights)

    def _losses(self, eta: Floats) -> Floats:
        return self.weights * (self.y[0] - eta[0]) ** 2 / 2

    def _derivatives(self, eta: Floats) -> tuple[Floats, Floats]:
        return self.weights * (self.y - eta), self.weights[None]

    def newton_matrix(self, eta: Floats, x: Floats, columns: Indices, outputs: Indices) -> Floats:
        """In float64, since no prior hides the rounding among the near-equal columns of spectra."""
        return gram(x, self.weights, columns=columns)

    def dispersion(self, eta: Floats) -> float:
        # What is left of a perfect fit is the store's rounding, which nothing should explain.
        return max(2 * float(self.losses(eta).sum()) / self.free_rows, 1e-9)

    def deviance(self, eta: Floats) -> float:
        return self.free_rows * float(np.log(self.dispersion(eta)))

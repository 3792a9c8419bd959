"""Counts: Poisson regression, with the dispersion estimated."""

import numpy as np
import polars as pl

from featcut.arrays import Floats
from featcut.families.base import MAX_LOG, Outcome
from featcut.families.columns import OutcomeColumns
from featcut.families.quantity import Quantity


class Count(Quantity):
    """loss = exp(eta) - y eta, less its least value."""

    task = "count"
    metric = "D²"
    meaning = (
        "the share of the Poisson deviance that is explained: 0 is no better than the mean, and 1 "
        "is perfect"
    )

    @classmethod
    def encode(cls, columns: OutcomeColumns) -> Outcome:
        return cls(columns.numbers(cls.task, least=0)[None], columns.weights)

    @classmethod
    def predictions(cls, eta: Floats, classes: list[str]) -> pl.DataFrame:
        return pl.DataFrame({"prediction": np.exp(np.minimum(eta[0], MAX_LOG))})

    def start(self) -> Floats:
        return np.log([max(self.mean(), 1e-9)])

    def _link(self, means: Floats) -> Floats:
        return np.log(means + 1e-9)

    def _losses(self, eta: Floats) -> Floats:
        y, log_mean = self.y[0], np.minimum(eta[0], MAX_LOG)
        return self.weights * (np.exp(log_mean) - y + y * (np.log(np.maximum(y, 1e-9)) - log_mean))

    def _derivatives(self, eta: Floats) -> tuple[Floats, Floats]:
        mean = np.exp(np.minimum(eta, MAX_LOG))
        return self.weights * (self.y - mean), self.weights * mean

    def dispersion(self, eta: Floats) -> float:
        """Real counts vary more than Poisson's; without this, chance would look like signal."""
        residual, curvature = self.derivatives(eta)
        return max(1.0, float((residual**2).sum() / curvature.sum()) * self.rows / self.free_rows)

    def deviance(self, eta: Floats) -> float:
        """Poisson's up to a mean deviance of 1, and with the dispersion profiled out above."""
        mean = 2 * float(self.losses(eta).sum()) / self.free_rows
        return self.free_rows * (mean if mean < 1 else 1 + float(np.log(mean)))

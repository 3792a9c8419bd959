"""Predictions for rows that their model never saw, beside the truth."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from featcut import tuning
from featcut.arrays import Floats, Indices
from featcut.families.base import Outcome


@dataclass(frozen=True)
class Predictions:
    """Each array has an entry per row, on its last axis."""

    outcome: Outcome
    eta: Floats  # for a quantity, in its own units
    units: Indices  # related rows share one
    thresholds: Floats  # for two classes: the probability from which a row counts as positive
    strata: Indices | None = None  # if set, the score compares rows only within one
    covariates_eta: Floats | None = None  # of the model of the --always columns alone

    def take(self, rows: Indices) -> Predictions:
        return Predictions(
            self.outcome.take(rows),
            self.eta[:, rows],
            self.units[rows],
            self.thresholds[rows],
            None if self.strata is None else self.strata[rows],
            None if self.covariates_eta is None else self.covariates_eta[:, rows],
        )

    def score(self, eta: Floats | None = None) -> float:
        """Of these predictions, or of others for the same rows."""
        eta = self.eta if eta is None else eta
        if self.strata is not None:
            parts = (np.flatnonzero(self.strata == each) for each in np.unique(self.strata))
            ratios = np.array([self._ratio(eta, part) for part in parts])
            numerator, denominator = ratios[ratios[:, 1] > 0].sum(axis=0)
            if denominator:
                return float(numerator / denominator)
        return self.outcome.score(eta)

    def _ratio(self, eta: Floats, rows: Indices) -> tuple[float, float]:
        own = replace(self.outcome.take(rows), weights=self.outcome.weights[rows])
        return own.score_ratio(eta[:, rows])

    def jackknife(self, seed: int) -> tuple[Iterator[Predictions], float]:
        """These rows without each block of whole units, and a factor for the variance found so.

        Of very many rows only a sample takes part, and the factor makes up for that.
        """
        _, unit = np.unique(self.units, return_inverse=True)
        count, units = tuning.JACKKNIFE_BLOCKS, int(unit.max()) + 1
        dealt = max(count, min(count * len(unit) // tuning.JACKKNIFE_ROWS, units))
        block = (np.random.default_rng([seed, 3]).permutation(units) % dealt)[unit]
        rests = (np.flatnonzero((block != n) & (block < count)) for n in range(min(count, units)))
        return (self.take(rest) for rest in rests if len(rest)), count / dealt

    def table(self) -> pl.DataFrame:
        predicted = self.outcome.predictions(self.eta, self.outcome.classes)
        batches = self.outcome.batches
        known = ({} if batches is None else {"batch": batches.numbers}) | self.outcome.truth()
        return pl.DataFrame(known).hstack(predicted)


def jackknife_variance(values: Floats) -> tuple[float, int]:
    """And its degrees of freedom. Both are 1 where too few of the values are defined."""
    values = values[np.isfinite(values)]
    freedom = len(values) - 1
    return (float(freedom * values.var()), freedom) if freedom > 0 else (1.0, 1)

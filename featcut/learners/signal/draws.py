"""Residuals that have lost their link to the features, but not that between related rows."""

from dataclasses import replace

import numpy as np

from featcut import tuning
from featcut.arrays import Floats, Indices
from featcut.learners.null import with_null_model
from featcut.learners.scans import Adjustment, whitening


class Shuffler:
    """Units trade their rows' residuals with units of about their size.

    Under a time order, what is traded are the innovations of an autoregression. Within batches,
    units keep their residuals and only turn their signs, so each row keeps its spread.
    """

    def __init__(self, null: Adjustment) -> None:
        training = null.training
        self._chronology = training.chronology
        order = np.arange(len(training.rows)) if self._chronology is None else self._chronology
        self._by_unit = order[training.units[order].argsort(kind="stable")]
        self._unit = training.units[self._by_unit]
        self._sizes = np.bincount(self._unit)
        self._starts = self._sizes.cumsum() - self._sizes
        self._peers = _of_like_size(self._sizes)
        # Many small units beside a few large ones add next to nothing to the ways to shuffle.
        self._are_few = len(order) ** 2 <= tuning.FEW_GROUPS * (self._sizes @ self._sizes)
        self._weights, self._units = training.outcome.weights, training.units
        self._batches = None if training.absorption is None else training.absorption.batches
        self._filter: Floats = np.ones(1)
        if self._chronology is not None:
            # The trend would absorb the slow part of a random walk, and hide how slow it is.
            trendless = Adjustment.of(with_null_model(replace(training, trend=training.trend[:0])))
            self._filter = _whitening_filter(trendless.residual[:, order])
        basis = self._filtered(null.basis.astype(float))
        self._basis = whitening(basis, self._weights).T @ basis
        self._innovations = self._residualised(self._filtered(null.residual / self._weights))

    def observed(self) -> Floats:
        return self._as_test_vector(self._innovations)

    def draw(self, rng: np.random.Generator) -> Floats:
        units, unit, rows = len(self._sizes), self._unit, self._by_unit
        if self._batches is not None:
            signs = rng.choice([-1.0, 1.0], len(rows))
            signs = signs if self._are_few else signs[self._units]
            return self._as_test_vector(self._innovations * signs)
        donors = np.empty(units, np.intp)
        donors[self._peers.argsort(kind="stable")] = np.lexsort((rng.random(units), self._peers))
        donor, place = donors[unit], np.arange(len(unit)) - self._starts[unit]
        source = self._starts[donor] + place * self._sizes[donor] // self._sizes[unit]
        if self._are_few:  # they can trade in too few ways, so their rows do too
            source = np.lexsort((rng.random(len(unit)), unit))[source]
        shuffled = np.empty_like(self._innovations)
        shuffled[:, rows] = self._innovations[:, rows[source]]
        return self._as_test_vector(shuffled)

    def _residualised(self, values: Floats) -> Floats:
        """What the model without features leaves of them."""
        values = values if self._batches is None else self._batches.centred(values, self._weights)
        return values - (values * self._weights) @ self._basis.T @ self._basis

    def _as_test_vector(self, innovations: Floats) -> Floats:
        vector = self._residualised(innovations) * self._weights
        vector *= np.linalg.norm(self._innovations * self._weights) / (
            np.linalg.norm(vector) + 1e-300
        )
        # Filtering it backwards in time has the effect of filtering every column forwards.
        return self._filtered(vector, direction=-1)

    def _filtered(self, series: Floats, direction: int = 1) -> Floats:
        if self._chronology is None:
            return series
        order, filtered = self._chronology[::direction], np.empty_like(series)
        filtered[:, order] = [
            np.convolve(each[order], self._filter)[: len(order)] for each in series
        ]
        return filtered


def _of_like_size(sizes: Indices) -> Indices:
    """Per unit, a class of enough units that have its size or the next sizes."""
    _, size_rank, counts = np.unique(sizes, return_inverse=True, return_counts=True)
    classes, current, filled = [], 0, 0
    for count, left in zip(counts.tolist(), counts[::-1].cumsum()[::-1].tolist(), strict=True):
        if min(filled, left) >= tuning.TRADING_UNITS:
            current, filled = current + 1, 0
        classes.append(current)
        filled += count
    return np.array(classes)[size_rank]


def _whitening_filter(series: Floats) -> Floats:
    """1, then minus the autoregression's coefficients, by Yule and Walker's equations."""
    lags = np.arange(1 + min(tuning.AUTOREGRESSION_LAGS, series.shape[1] // tuning.ROWS_PER_KNOT))
    covariances = np.array([np.vdot(series[:, lag:], series[:, : -lag or None]) for lag in lags])
    toeplitz = covariances[abs(lags[1:, None] - lags[1:])]
    return np.r_[1, -np.linalg.lstsq(toeplitz, covariances[1:])[0]]

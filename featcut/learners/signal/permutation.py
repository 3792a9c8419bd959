"""A permutation test of all columns at once, studentised so that unequal spread cannot fool it."""

import math
from dataclasses import replace

import numpy as np

from featcut import tuning
from featcut.arrays import Floats, Indices
from featcut.learners.null import with_null_model
from featcut.learners.scans import Adjustment, robust_statistics, scanned_bases
from featcut.learners.signal.draws import Shuffler
from featcut.learners.training import TrainingSet
from featcut.learners.trend import finer, trend_terms
from featcut.solvers.sandwich import sandwich_slack

_SCAN_CELLS = 1 << 23  # statistics held at once


def permutation_test(
    training: TrainingSet, columns: Indices, seed: int, level: float = tuning.PERMUTATION_LEVEL
) -> float:
    """The p-value of the null hypothesis that no column goes with the residual."""
    if training.chronology is not None:  # a test needs a trend, dates or not
        trend = training.trend
        trend = (
            trend if len(trend) else trend_terms(training.outcome, training.chronology.argsort())
        )
        training = with_null_model(replace(training, trend=finer(trend)))
    # Cox's own weights follow the outcome, and would favour the residual that is not shuffled.
    null, rng = Adjustment.of(training, training.outcome.weights), np.random.default_rng([seed, 1])
    shuffler = Shuffler(null)
    residuals = [shuffler.observed()]
    # A few draws settle most null tables, but are too few to estimate variances from.
    first = [tuning.FIRST_PERMUTATIONS] * (training.chronology is None)
    further = [math.ceil(2 / level)] * (
        2 / level > tuning.PERMUTATIONS + 1
    )  # a strict level needs them
    for draws in (*first, tuning.PERMUTATIONS, *further):
        residuals += [shuffler.draw(rng) for _ in range(1 + draws - len(residuals))]
        found = _summaries(null, residuals, columns)
        # Centring shifts the mean statistic by up to this share, which very many columns show.
        found[-1, 0] *= 1 - np.square(np.bincount(training.units) / len(training.rows)).sum()
        if (p_value := _p_value(found)) > tuning.HOPELESS_DRAWS / (1 + draws):
            break
    return p_value


def _summaries(null: Adjustment, residuals: list[Floats], columns: Indices) -> Floats:
    """Per residual, a statistic each for one strong column, for some, and for many weak ones."""
    freedom = null.training.outcome.freedom
    notable = freedom + tuning.USUAL_DEVIATIONS * np.sqrt(2 * freedom)
    largest, excess, plain, inflation = np.zeros((4, len(residuals)))
    catalog = null.training.catalog
    crowding = catalog.crowding(columns)
    parts = np.array_split(columns, 1 + len(columns) * len(residuals) // _SCAN_CELLS)
    for basis, own in (pair for part in parts for pair in scanned_bases(catalog, part)):
        statistics, inflations = robust_statistics(null, residuals, own, basis)
        robust = statistics / _variance_factors(statistics, inflations, len(null.training.rows))
        if null.training.chronology is not None:  # filtering changes each column's variance
            robust *= freedom / (robust.mean(axis=1, keepdims=True) + 1e-30)
            statistics = robust * inflations
        head_starts = -2 * np.log(crowding[catalog.block_of[own], None], dtype=np.float32)
        largest = np.maximum(largest, (robust + head_starts).max(axis=0))
        excess += np.maximum(robust - notable, 0).sum(axis=0, dtype=float)
        plain += statistics.sum(axis=0, dtype=float)
        inflation += inflations.sum(axis=0, dtype=float)
    return np.array([largest, excess, plain / (inflation + 1e-30)])


def _variance_factors(statistics: Floats, inflations: Floats, rows: int) -> Floats:
    """The average column's sandwich inflation, or a column's own where that is clearly more.

    A real effect with squared correlation r² inflates it by 1 + 2 r² even under equal spread.
    """
    own = inflations / (1 + 2 * np.minimum(statistics / rows, 1))
    return np.maximum(own / sandwich_slack(rows), own.mean(axis=0)) + 1e-30


def _p_value(summaries: Floats) -> float:
    """Of the first draw. Ranking each draw's best rank pays exactly for looking at several."""
    ranks = np.array([len(s) - np.sort(s).searchsorted(s * (1 - 1e-5)) for s in summaries])
    extremes = ranks.min(axis=0) + ranks.mean(axis=0) / (summaries.shape[1] + 1)
    return float(np.mean(extremes <= extremes[0]))

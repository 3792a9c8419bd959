"""How much more a coefficient varies than its family assumes."""

from dataclasses import dataclass

import numpy as np

from featcut import tuning
from featcut.arrays import Floats, Indices, autocorrelations, gram
from featcut.families.base import Outcome
from featcut.solvers.newton import prior


@dataclass(frozen=True)
class RowTraits:
    """What is known of the rows apart from their outcome."""

    spread: Floats  # the mean square of each one's features
    chronology: Indices | None  # earliest first, if time matters
    absorbed: int = 0  # the degrees of freedom that are spent without a column to show for it


def sandwich_slack(rows: int) -> float:
    """How far a column's own inflation can exceed 1 by chance."""
    return float(1 + tuning.SANDWICH_SLACK * 2 / np.sqrt(rows))


def average_inflation(outcome: Outcome, eta: Floats, rows: RowTraits) -> float:
    """Of the average column: above 1 where rows of wide features also have wide residuals."""
    residual, weights, _ = outcome.quadratic(eta)
    weightings = np.square(residual).sum(axis=0) + 1e-30, weights + 1e-30
    robust, plain = (np.average(rows.spread, weights=each) for each in weightings)
    return max(1.0, float(robust / plain))


def threshold_factors(x: Floats, outcome: Outcome, eta: Floats, rows: RowTraits) -> Floats:
    """Per column of a fit: the average inflation, or its own if that is clearly more."""
    own = variance_inflations(x, outcome, eta, rows.chronology) / sandwich_slack(outcome.rows)
    return np.maximum(own, average_inflation(outcome, eta, rows))


def variance_inflations(
    x: Floats, outcome: Outcome, eta: Floats, chronology: Indices | None
) -> Floats:
    """Per column of a fit: its HC3 variance over that under equal spread.

    In time, that is multiplied by Bartlett's factor for two autocorrelated series.
    """
    residual, weights, _ = outcome.quadratic(eta)
    weights = weights + 1e-30
    information = gram(x, weights) + np.diag(prior(len(x), outcome) + 1e-9 * weights.sum())
    influence = np.linalg.inv(information) @ x
    leverage = np.minimum(np.einsum("cr,cr->r", influence, x) * weights, 1 - 1 / outcome.rows)
    squares = np.square(residual).sum(axis=0) / (1 - leverage) ** 2 + 1e-30
    in_time = _bartlett_factors(influence, residual, chronology)
    np.square(influence, out=influence)
    robust, plain = (influence @ each / each.sum() for each in (squares, weights))
    return robust / (plain + 1e-300) * in_time


def score_inflations(x: Floats, outcome: Outcome, eta: Floats, rows: RowTraits) -> Floats:
    """As `threshold_factors`, for standardised columns that each might be added to a fit."""
    residual, weights, _ = outcome.quadratic(eta)
    weightings = np.array([np.square(residual).sum(axis=0), weights]) + 1e-30
    shares = weightings / weightings.sum(axis=1, keepdims=True)
    robust, plain = shares.astype(x.dtype) @ np.square(x).T + 1e-30
    own = robust / plain * _bartlett_factors(x, residual, rows.chronology)
    return np.maximum(own / sandwich_slack(outcome.rows), average_inflation(outcome, eta, rows))


def _bartlett_factors(x: Floats, residual: Floats, chronology: Indices | None) -> Floats | float:
    if chronology is None:
        return 1.0
    both = autocorrelations(x[:, chronology]) * autocorrelations(residual[:, chronology]).mean()
    return (1 + both) / (1 - both)

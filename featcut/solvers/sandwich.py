"""How much more a coefficient varies than its family assumes."""

from dataclasses import dataclass

import numpy as np

from featcut import tuning
from featcut.arrays import Floats, Indices, autocorrelations
from featcut.families.base import Outcome
from featcut.solvers.newton import prior


@dataclass(frozen=True)
class RowTraits:
    """What is known of the rows apart from their outcome."""

    spread: Floats  # the mean square of each one's features
    chronology: Indices | None  # earliest first, if time matters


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
    information = (x * weights) @ x.T + np.diag(prior(len(x), outcome) + 1e-9 * weights.sum())
    influence = np.linalg.inv(information) @ x
    leverage = np.minimum((influence * x).sum(axis=0) * weights, 1 - 1 / outcome.rows)
    squares = np.square(residual).sum(axis=0) / (1 - leverage) ** 2 + 1e-30
    robust, plain = (np.square(influence) @ each / each.sum() for each in (squares, weights))
    inflations = robust / (plain + 1e-300)
    if chronology is None:
        return inflations
    both = autocorrelations(influence[:, chronology])
    both *= autocorrelations(residual[:, chronology]).mean()
    return inflations * (1 + both) / (1 - both)

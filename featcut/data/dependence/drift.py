"""Whether the outcome and the features both wander along some order of the rows.

Arrays are (rows, columns), with the rows in that order. An outcome that may not be read has no
columns, and then the features decide alone.
"""

import numpy as np
import scipy.special

from featcut import tuning
from featcut.arrays import Floats, Indices, Mask, autocorrelations
from featcut.data.dependence.sketch import ranks, standardised, without_causes
from featcut.families.batches import Batches


def drift_in_time(x: Floats, outcome: Floats) -> float:
    """Along a date: the outcome's autocorrelation if the features drift too, else 0."""
    if not (strength := _outcome_drift(outcome)) or not x.size:
        return 0.0
    # What the outcome explains is no drift of a feature's own, as when cases came after controls.
    own = _autocorrelations_left(standardised(x), ranks(outcome))
    if _is_sort_key(outcome).any():
        return strength * bool(np.median(own) >= tuning.CLEAR_AUTOCORRELATION[1])
    pooled = own.mean() * np.sqrt(len(own))
    return strength * bool(max(own.max(), pooled) > _chance_autocorrelation(len(x), len(own)))


def drift_without_dates(x: Floats, outcome: Floats, categories: list[Indices]) -> float:
    """The same along an order that is more often a sort, or a list of batches, than it is time.

    Those move the columns along a few common directions, while in a series each wanders by itself.
    """
    weak, strong = tuning.CLEAR_AUTOCORRELATION
    if (strength := _outcome_drift(outcome)) < weak or not x.size:
        return 0.0
    x = standardised(Batches(_listed_by([*categories, *x.T], len(x))).centred(x.T).T)
    x = x[:, autocorrelations(x.T) > max(weak, _chance_autocorrelation(*x.shape))]
    is_key = _is_sort_key(x)
    keys, x = x[:, is_key][:, : tuning.COMMON_DIRECTIONS], x[:, ~is_key]
    if x.shape[1] < tuning.WANDERING_COLUMNS:
        return 0.0
    common = np.linalg.eigh(x.T @ x)[1][:, -min(tuning.COMMON_DIRECTIONS, x.shape[1] // 2) :]
    own = _autocorrelations_left(x, np.hstack([ranks(outcome), keys, x @ common]))
    return strength * bool(np.median(own) >= (strong if _is_sort_key(outcome).any() else weak))


def _outcome_drift(outcome: Floats) -> float:
    """Its autocorrelation, or 0 if chance explains that."""
    rows, outputs = outcome.shape
    if rows < tuning.DRIFT_ROWS or not outputs:
        return float(rows >= tuning.DRIFT_ROWS)
    by_lag = [autocorrelations(ranks(outcome).T, 1 + lag) for lag in range(tuning.DRIFT_LAGS)]
    # A slow drift under much noise shows better in several lags together.
    first, slow = by_lag[0].max(), np.sum(by_lag, axis=0).max() / np.sqrt(len(by_lag))
    beyond_chance = max(first, slow) >= _chance_autocorrelation(rows, outputs)
    return max(float(first), 1 / rows) * bool(beyond_chance)


def _chance_autocorrelation(rows: int, columns: int) -> float:
    """What the largest of so many columns of independent rows seldom reaches."""
    return float(-scipy.special.ndtri(tuning.INFERENCE_LEVEL / columns) / np.sqrt(rows))


def _is_sort_key(x: Floats) -> Mask:
    """A sort leaves an exact mark: its key turns back only where a new run of rows starts."""
    steps = np.diff(x, axis=0)
    turns = np.minimum((steps < 0).sum(axis=0), (steps > 0).sum(axis=0))
    return np.asarray(turns <= len(x) / tuning.RUN_ROWS)


def _listed_by(columns: list[Floats | Indices], rows: int) -> Indices:
    """Per row, its run in the finest column that has each of its few values in one run."""
    runs = np.zeros(rows, np.intp)
    for column in columns:
        own = np.r_[0, np.cumsum(np.diff(column) != 0)]
        if runs[-1] < own[-1] < rows / tuning.RUN_ROWS and len(np.unique(column)) > own[-1]:
            runs = own
    return runs


def _autocorrelations_left(x: Floats, causes: Floats) -> Floats:
    left = without_causes(x, causes)
    return autocorrelations(left.T) * (left.std(axis=0) > 1e-3)

"""Whether the outcome and the features both wander along some order of the rows."""

import numpy as np
import polars as pl
import scipy.special

from featcut import tuning
from featcut.arrays import Floats, Indices, autocorrelations
from featcut.data.dependence.sketch import Sketch
from featcut.families.base import Outcome


def drift(sketch: Sketch, outcome: Outcome, order: Indices, dated: bool) -> float:
    """The outcome's autocorrelation along `order` if the features drift too, else 0.

    A file's own order also reflects batches and sorting, so it must show far more than a date.
    """
    if len(order) < tuning.DRIFT_ROWS or not sketch.z.shape[1]:
        return 0.0
    ranks = pl.DataFrame(list(outcome.y[:, order])).select(pl.all().rank())
    y, noise = _standardised(ranks.to_numpy()), 1 / np.sqrt(len(order))
    strength = float(autocorrelations(y.T).max())
    # A slow drift under much noise shows better in several lags together.
    lags = range(1, 1 + tuning.DRIFT_LAGS)
    slow = sum(autocorrelations(y.T, lag) for lag in lags) / np.sqrt(len(lags))
    if (
        max(strength, np.max(slow))
        < -scipy.special.ndtri(tuning.INFERENCE_LEVEL / y.shape[1]) * noise
    ):
        return 0.0
    # What the outcome explains is no drift of a feature's own, as in a file sorted by class.
    x = _standardised(sketch.z[order])
    left = x - y @ np.linalg.lstsq(y, x, 1e-6)[0]
    own = autocorrelations(left.T) * (left.std(axis=0) > 1e-3)
    weak, strong = tuning.FILE_ORDER_AUTOCORRELATION
    if _is_sorted(outcome, order):
        return strength * bool(np.median(own) >= strong)
    if dated:
        least = -scipy.special.ndtri(tuning.INFERENCE_LEVEL / len(own)) * noise
        return max(strength, noise) * bool(max(own.max(), own.mean() * np.sqrt(len(own))) > least)
    widely = np.median(own) >= weak or np.mean(own >= strong) >= tuning.DRIFTING_SHARE
    return strength * bool(strength >= weak and widely)


def _is_sorted(outcome: Outcome, order: Indices) -> bool:
    steps = np.diff(outcome.y[:, order], axis=1)
    if outcome.classes:
        return int(steps.any(axis=0).sum()) < len(outcome.classes)
    return bool((steps[0] >= 0).all() or (steps[0] <= 0).all())


def _standardised(x: Floats) -> Floats:
    x = x - x.mean(axis=0)
    return x / np.maximum(x.std(axis=0), 1e-3)

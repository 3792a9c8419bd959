"""The outcome's own course in time, which no feature gets credit for.

It is a broken line through evenly spaced knots. Each knot but the last has a tent-shaped term, so
the intercept is the latest level, and later rows need no date.
"""

import numpy as np

from featcut import tuning
from featcut.arrays import Floats, Indices, linear
from featcut.families.base import Outcome
from featcut.solvers.newton import baseline


def trend_terms(outcome: Outcome, times: Indices) -> Floats:
    """Shaped (terms, rows), with the number of knots that Akaike's criterion prefers."""
    distinct, time = np.unique(times, return_inverse=True)
    sizes = np.bincount(time)
    position = (sizes.cumsum() - sizes)[time] / max(len(times) - int(sizes[-1]), 1)
    most = min(len(distinct) - 1, max(1, len(times) // tuning.ROWS_PER_KNOT))
    options = [_tents(position, count) for count in np.unique(np.minimum(tuning.TREND_TERMS, most))]

    def criterion(tents: Floats) -> float:
        x = np.vstack([np.ones(len(times)), tents])
        fitted = linear(baseline(x, outcome), x)
        return outcome.deviance(fitted) + 2 * len(tents) * outcome.freedom

    return min(options, key=criterion)


def _tents(position: Floats, count: int) -> Floats:
    return np.maximum(1 - abs(position * count - np.arange(count)[:, None]), 0)


def finer(tents: Floats) -> Floats:
    """With twice the knots, if the rows allow: what a fit may leave of a trend, a test may not."""
    count, rows = tents.shape
    if not count:
        return tents
    position = 1 - (1 - np.arange(count) / count) @ tents
    return _tents(position, max(count, min(2 * count, rows // tuning.ROWS_PER_KNOT)))

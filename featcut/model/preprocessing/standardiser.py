"""The last step: a training set's own mean and deviation, and its own limits for new values."""

from dataclasses import dataclass

import numpy as np

from featcut import tuning
from featcut.arrays import Floats, zero_missing
from featcut.families.batches import LEAST_WITHIN, Batches


@dataclass(frozen=True)
class Standardiser:
    """Per column: (x - mean) / sd, held between `low` and `high`, and 0 where x is missing."""

    mean: Floats
    sd: Floats  # infinite for a constant column
    low: Floats
    high: Floats

    @classmethod
    def fit_in_place(cls, x: Floats, batches: Batches | None = None) -> Standardiser:
        """Learns from `x`, shaped (columns, rows), and leaves it standardised.

        With `batches`, the deviation is that within them.
        """
        mean, absent = x.mean(axis=1), None
        if np.isnan(mean).any():
            x[:], absent = zero_missing(x)
            mean = x.sum(axis=1) / np.maximum(x.shape[1] - absent.sum(axis=1), 1)
        x -= mean[:, None]
        if absent is not None:
            x *= 1 - absent
        low, high = x.min(axis=1), x.max(axis=1)
        varies = high - low > 8 * np.finfo(x.dtype).eps * abs(mean)  # by more than rounding
        reach = np.where(varies, high - low, np.inf)
        x /= reach[:, None]  # first, so that the squares of an extreme unit cannot overflow
        spread = np.sqrt(np.vecdot(x, x) / x.shape[1]) + ~varies
        if batches is not None:
            rows = x.shape[1]
            between = np.square(batches.sums(x)) @ (1 / batches.sizes).astype(x.dtype)
            within = np.square(spread) * rows - between
            within[within < LEAST_WITHIN * between] = np.inf
            spread = np.sqrt(within / (rows - batches.count + 1))
        x /= spread[:, None]
        sd, margin = reach * spread, tuning.EXTRAPOLATION * (high - low)
        return cls(mean, sd, (low - margin) / sd, (high + margin) / sd)

    def apply(self, x: Floats) -> Floats:
        with np.errstate(over="ignore"):
            z = (x - self.mean[:, None]) / self.sd[:, None]
        return zero_missing(np.clip(z, self.low[:, None], self.high[:, None], out=z))[0]


def indicator(level_numbers: Floats, level: Floats | float) -> Floats:
    """1 at the level and 0 at the category's others. A missing cell stays missing."""
    return np.where(np.isnan(level_numbers), np.nan, level_numbers == level)

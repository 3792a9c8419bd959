"""A column's own scale: limits for its wild cells, then a logarithm or its ranks."""

from dataclasses import dataclass, fields, replace

import numpy as np

from featcut import tuning
from featcut.arrays import Floats, Indices
from featcut.model.preprocessing.order import Ordered
from featcut.settings import Preprocessing

RANK_KNOTS = 65


def signed_log(u: Floats) -> Floats:
    """sign(u) log(1 + |u|): a logarithm that keeps 0 at 0. `u` may be overwritten."""
    if np.fmin.reduce(u, axis=None, initial=0) < 0:
        return np.copysign(signed_log(abs(u)), u, out=u)
    u += 1
    return np.log(u, out=u)


@dataclass(frozen=True)
class Scales:
    """Per column: x is held between `low` and `high`, and becomes signed_log((x - center) / unit).

    A column whose `unit` is 0 keeps its own scale.
    """

    low: Floats
    high: Floats
    center: Floats
    unit: Floats

    @classmethod
    def none(cls, columns: int) -> Scales:
        return cls(np.full(columns, -np.inf), np.full(columns, np.inf), *np.zeros((2, columns)))

    def take(self, columns: Indices) -> Scales:
        return Scales(*(getattr(self, each.name)[columns] for each in fields(self)))

    def for_cells(self, shift: Floats, scale: Floats) -> Scales:
        """The same for values that are given as (x - shift) / scale."""
        places = ((each - shift) / scale for each in (self.low, self.high, self.center))
        return Scales(*places, self.unit / scale)  # type: ignore[call-arg]

    def apply(self, x: Floats) -> Floats:
        """`x` is overwritten."""
        low, high, center, unit = (
            getattr(self, f.name).astype(x.dtype)[:, None] for f in fields(self)
        )
        if np.isfinite(low).any() or np.isfinite(high).any():
            np.clip(x, low, high, out=x)
        if not (logged := unit[:, 0] > 0).any():
            return x
        own = slice(None) if logged.all() else np.flatnonzero(logged)
        u = x[own]
        u -= center[own]
        u /= unit[own]
        x[own] = signed_log(u)
        return x


def learn_scales(ordered: Ordered, mode: Preprocessing) -> Scales:
    """From the values alone."""
    center, unit = _log_parameters(ordered, mode)
    scales = replace(Scales.none(len(center)), center=center, unit=unit)
    points = np.column_stack(
        [ordered.least, *ordered.inner_range(0.05), ordered.most, ordered.median]
    )
    least, lower, upper, most, median = scales.apply(points).T
    # A column that is mostly one value has no spread to call the others wild by.
    spread = np.where((lower < median) & (median < upper), upper - lower, np.inf)
    limits = np.array([lower - tuning.WILD_LIMIT * spread, upper + tuning.WILD_LIMIT * spread])
    wild = np.array([lower - least, most - upper]) > tuning.WILD_FENCE * spread
    limits = np.where(wild, limits, 0)
    limits = np.where(
        unit > 0, center + unit * np.copysign(np.expm1(abs(limits) * (unit > 0)), limits), limits
    )
    low, high = np.where(wild, limits, [[-np.inf], [np.inf]])
    return replace(scales, low=low, high=high)


def _log_parameters(ordered: Ordered, mode: Preprocessing) -> tuple[Floats, Floats]:
    """From 0 for amounts that are skewed, and from the median for other long tails."""
    second = ordered.at(ordered.count_up_to(ordered.least))
    zeros = ordered.count_up_to(10.0**-6 * abs(second))
    is_amount = ordered.least >= -(10.0**-6) * abs(ordered.most)
    least_positive = ordered.at(zeros)
    # With zeros, the customary half of the least value is added. Without, next to nothing is.
    offset = least_positive / np.where(zeros > 0, 2, 64)
    lower, upper = ordered.inner_range(0.25)
    lowest, highest = _trimmed_range(ordered)
    width = np.where(upper > lower, upper - lower, highest - lowest)
    skewness, kurtosis = ordered.shape_within(lowest, highest)
    # Two or three values, such as a genotype's, are a coding and have no scale to mend.
    graded = ordered.at(ordered.count_up_to(second)) < ordered.most
    from_zero = is_amount & graded & (skewness > tuning.SKEWED) & (highest > 2 * least_positive)
    long_tailed = graded & ((abs(skewness) > 2 * tuning.SKEWED) | (kurtosis > tuning.LONG_TAILED))
    if mode in ("log", "logcpm", "clr"):
        from_zero, long_tailed = is_amount & (least_positive > 0), ~is_amount
    center = np.where(long_tailed & ~from_zero, ordered.median, 0)
    return np.nan_to_num(center), np.nan_to_num(
        np.select([from_zero, long_tailed], [offset, width])
    )


def _trimmed_range(ordered: Ordered) -> tuple[Floats, Floats]:
    """Without the few cells that could be wild. Ties at the median do not count towards them."""
    ties = ordered.count_up_to(ordered.median) - ordered.count_below(ordered.median)
    cut = np.ceil(tuning.TRIMMED_SHARE * (ordered.count - ties))
    return ordered.at(cut), ordered.at(ordered.count - 1 - cut)


def rank_knots(ordered: Ordered) -> Floats:
    """Per column, some of its quantiles and then their mid-ranks as shares."""
    knots = [ordered.at(share * (ordered.count - 1)) for share in np.linspace(0, 1, RANK_KNOTS)]
    ranks = [(ordered.count_up_to(k) + ordered.count_below(k)) / 2 for k in knots]
    return np.nan_to_num(np.column_stack([*knots, *(ranks / ordered.count)]))


def to_ranks(x: Floats, knots: Floats) -> Floats:
    """`x` is overwritten."""
    for row, own in zip(x, knots, strict=True):
        row[:] = np.interp(row, *own.reshape(2, -1))
    return x

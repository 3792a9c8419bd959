"""A column's own scale: limits for its wild cells, then a logarithm or its ranks."""

from dataclasses import dataclass, fields, replace

import numpy as np

from featcut import tuning
from featcut.arrays import Floats, Indices, zero_missing
from featcut.data.matrix.tally import Tally
from featcut.model.preprocessing.order import Ordered
from featcut.settings import Preprocessing

RANK_KNOTS = 65


def signed_log(u: Floats) -> Floats:
    """sign(u) log(1 + |u|): a logarithm that keeps 0 at 0, and takes negative values."""
    size = abs(u)
    size += 1
    return np.copysign(np.log(size, out=size), u, out=size)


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
    def none(cls, columns: int) -> "Scales":
        return cls(np.full(columns, -np.inf), np.full(columns, np.inf), *np.zeros((2, columns)))

    def take(self, columns: Indices) -> "Scales":
        return Scales(*(getattr(self, each.name)[columns] for each in fields(self)))

    def for_cells(self, shift: Floats, scale: Floats) -> "Scales":
        """The same for values that are given as (x - shift) / scale."""
        places = ((each - shift) / scale for each in (self.low, self.high, self.center))
        return Scales(*places, self.unit / scale)  # type: ignore[call-arg]

    def without_logs(self) -> "Scales":
        return replace(self, unit=np.zeros_like(self.unit))

    def apply(self, x: Floats) -> Floats:
        """`x` is overwritten."""
        low, high, center, unit = (
            getattr(self, f.name).astype(x.dtype)[:, None] for f in fields(self)
        )
        if np.isfinite(low).any() or np.isfinite(high).any():
            np.clip(x, low, high, out=x)
        logged = unit[:, 0] > 0
        own = slice(None) if logged.all() else np.flatnonzero(logged)
        u = x[own]
        u -= center[own]
        u /= unit[own]
        x[own] = signed_log(u)
        return x


def learn_scales(tally: Tally, mode: Preprocessing) -> Scales:
    """From the values alone."""
    ordered = Ordered(tally)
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
    zeros = ordered.count_up_to(10.0**-6 * abs(ordered.at(ordered.count_up_to(ordered.least))))
    is_amount = ordered.least >= -(10.0**-6) * abs(ordered.most)
    least_positive = ordered.at(zeros)
    # With zeros, the customary half of the least value is added. Without, next to nothing is.
    offset = least_positive / np.where(zeros > 0, 2, 64)
    lower, upper = ordered.inner_range(0.25)
    lowest, highest = _trimmed_range(ordered)
    width = np.where(upper > lower, upper - lower, highest - lowest)
    skewness, kurtosis = _shape(np.clip(ordered.values, lowest[:, None], highest[:, None]), ordered)
    # Two or three values, such as a genotype's, are a coding and have no scale to mend.
    graded = (np.diff(ordered.values, axis=1) > 0).sum(axis=1) > 2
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
    varying = ordered.count - ordered.tally.total(ordered.values == ordered.median[:, None])
    cut = np.ceil(tuning.TRIMMED_SHARE * varying)
    return ordered.at(cut), ordered.at(ordered.count - 1 - cut)


def _shape(x: Floats, ordered: Ordered) -> tuple[Floats, Floats]:
    """Skewness and excess kurtosis."""
    reach = ordered.most - ordered.least
    x, absent = zero_missing((x - ordered.median[:, None]) / np.where(reach > 0, reach, 1)[:, None])
    x -= (ordered.tally.total(x) / ordered.count)[:, None] * (1 - absent)
    squares = x * x
    weighted = ordered.tally.weighted(squares)
    variance = weighted.sum(axis=1) / ordered.count + 1e-100
    third, fourth = (np.vecdot(weighted, each) / ordered.count for each in (x, squares))
    return third / variance**1.5, fourth / variance**2 - 3


def rank_knots(tally: Tally) -> Floats:
    """Per column, some of its quantiles and then their mid-ranks as shares."""
    ordered = Ordered(tally)
    knots = [ordered.at(share * (ordered.count - 1)) for share in np.linspace(0, 1, RANK_KNOTS)]
    ranks = [(ordered.count_up_to(k) + tally.total(tally.values < k[:, None])) / 2 for k in knots]
    return np.nan_to_num(np.column_stack([*knots, *(ranks / ordered.count)]))


def to_ranks(x: Floats, knots: Floats) -> Floats:
    """`x` is overwritten."""
    for row, own in zip(x, knots, strict=True):
        row[:] = np.interp(row, *own.reshape(2, -1))
    return x

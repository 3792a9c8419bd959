"""Order statistics of many columns at once."""

import numpy as np

from featcut.arrays import Floats, Indices, central_moments, zero_missing
from featcut.data.matrix.tally import Tally


class Ordered:
    """Columns with their values in ascending order. Missing cells go last, and do not count.

    A value is a cell times `scale`, plus `shift`. It is the cells that are sorted, since float32
    sorts twice as fast.
    """

    def __init__(
        self, tally: Tally, shift: Floats | float = 0.0, scale: Floats | float = 1.0
    ) -> None:
        self._shift, self._scale = shift, scale
        self._ends: Indices | None = None  # of each value's run of cells
        if tally.counts is None:
            self._tally = Tally(np.sort(tally.values, axis=1))
        else:
            order = np.arange(len(tally.values))[:, None], tally.values.argsort(axis=1)
            self._tally = Tally(tally.values[order], tally.counts[order])
            self._ends = self._tally.weighted(~np.isnan(self._tally.values)).cumsum(axis=1)
        self._cells = self._tally.values
        self._firsts = np.arange(len(self._cells)) * self._cells.shape[1]
        self.present = self.count_up_to(np.inf)
        self.count = np.maximum(self.present, 1)
        self.least, self.most = self.at(0), self.at(self.count - 1)
        self.median = self.at(self.count // 2)

    def at(self, places: Indices | Floats | int) -> Floats:
        """Each column's value at its own place; NaN for an empty column."""
        own = np.minimum(np.maximum(places, 0), self.count - 1).astype(int)
        if self._ends is not None:
            own = (self._ends > own[:, None]).argmax(axis=1)
        return self._cells.take(self._firsts + own).astype(float) * self._scale + self._shift

    def inner_range(self, share: float) -> tuple[Floats, Floats]:
        """Without this share of the cells at each end, and at least one."""
        cut = np.ceil(share * self.count)
        return self.at(cut), self.at(self.count - 1 - cut)

    def count_up_to(self, limits: Floats | float) -> Indices:
        return self._bisect(self._as_cells(limits))

    def count_below(self, limits: Floats) -> Indices:
        return self._bisect(np.nextafter(self._as_cells(limits), -np.inf))

    def _as_cells(self, values: Floats | float) -> Floats:
        with np.errstate(over="ignore"):
            return np.asarray((values - self._shift) / self._scale).astype(self._cells.dtype)

    def _bisect(self, limits: Floats) -> Indices:
        places, width = self._firsts.copy(), self._cells.shape[1]
        while half := width // 2:
            places += half * (self._cells.take(places + (half - 1)) <= limits)
            width -= half
        places += self._cells.take(places) <= limits
        if self._ends is None:
            return places - self._firsts
        return self._ends.take(places - 1) * (places > self._firsts)

    def shape_within(self, low: Floats, high: Floats) -> tuple[Floats, Floats]:
        """Skewness and excess kurtosis, of the values when they are held between these."""
        low, high, median = (self._as_cells(each)[:, None] for each in (low, high, self.median))
        x = np.clip(self._cells, low, high)
        x -= median
        x /= np.where(high > low, high - low, 1)
        x = zero_missing(x)[0] if np.isnan(x[:, -1]).any() else x
        squares, weighted = np.square(x), self._tally.weighted
        factors = (np.ones(x.shape[1], x.dtype), x), (x, x), (squares, x), (squares, squares)
        sums = np.array([np.vecdot(first, weighted(second)) for first, second in factors], float)
        variance, third, fourth = central_moments(*sums / self.count)
        variance = np.maximum(variance, 0) + 1e-100
        return third / variance**1.5, fourth / variance**2 - 3

    def without(self, values: Floats, tolerances: Floats) -> Ordered:
        """With the cells missing that are so near to one of these values."""
        cells = self._cells.copy()
        for value, tolerance in zip(values, tolerances, strict=True):
            low, high = (self._as_cells(value + side * tolerance)[..., None] for side in (-1, 1))
            cells[(cells >= low) & (cells <= high)] = np.nan
        return Ordered(Tally(cells, self._tally.counts), self._shift, self._scale)


class Negated:
    """The order statistics of minus the values."""

    def __init__(self, ordered: Ordered) -> None:
        self._ordered, self.count = ordered, ordered.count
        self.least, self.most = -ordered.most, -ordered.least

    def at(self, places: Indices | Floats | int) -> Floats:
        return -self._ordered.at(self.count - 1 - np.floor(places))

    def count_up_to(self, limits: Floats) -> Indices:
        return self._ordered.present - self._ordered.count_below(-limits)

"""Order statistics of many columns at once."""

import numpy as np

from featcut.arrays import Floats, Indices
from featcut.data.matrix.tally import Tally


class Ordered:
    """A tally with its values in ascending order. Missing cells go last, and do not count."""

    def __init__(self, tally: Tally) -> None:
        self._ends: Indices | None = None  # of each value's run of cells
        if tally.counts is None:
            self.tally = Tally(np.sort(tally.values, axis=1))
        else:
            order = np.arange(len(tally.values))[:, None], tally.values.argsort(axis=1)
            self.tally = Tally(tally.values[order], tally.counts[order])
            self._ends = self.tally.weighted(~np.isnan(self.tally.values)).cumsum(axis=1)
        self.values = self.tally.values
        self.count = np.maximum(self.tally.total(~np.isnan(self.values)), 1)
        self.least, self.most = self.at(0), self.at(self.count - 1)
        self.median = self.at(self.count // 2)

    def at(self, places: Indices | Floats | int) -> Floats:
        """Each column's value at its own place; NaN for an empty column."""
        own = np.clip(places, 0, self.count - 1).astype(int)
        if self._ends is not None:
            own = (self._ends > own[:, None]).argmax(axis=1)
        return self.values[np.arange(len(own)), own]

    def inner_range(self, share: float) -> tuple[Floats, Floats]:
        """Without this share of the cells at each end, and at least one."""
        cut = np.ceil(share * self.count)
        return self.at(cut), self.at(self.count - 1 - cut)

    def count_up_to(self, limits: Floats) -> Floats:
        return self.tally.total(self.values <= limits[:, None])

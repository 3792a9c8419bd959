"""Columns as the values that they hold, for all that does not depend on the order of the rows."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from featcut.arrays import Floats, Indices, Mask, zero_missing


@dataclass(frozen=True)
class Tally:
    values: Floats  # (columns, any); NaN where missing, and where the count is 0
    counts: Indices | None = None  # how many cells have each value; None: one each

    def weighted(self, per_value: Floats | Mask) -> NDArray[Any]:
        return per_value if self.counts is None else per_value * self.counts

    def total(self, per_value: Floats | Mask) -> Floats:
        """Per column, the sum over its cells."""
        return self.weighted(per_value).sum(axis=1)

    def missing(self) -> Floats:
        return self.total(np.isnan(self.values))

    def mean(self) -> Floats:
        filled, absent = zero_missing(self.values)
        return self.total(filled) / np.maximum(self.total(1 - absent), 1)

    def central_sums(self) -> tuple[Floats, Floats, Floats]:
        """Of the second, third and fourth powers; exactly 0 for a constant column."""
        varies = np.fmax.reduce(self.values, axis=1) > np.fmin.reduce(self.values, axis=1)
        centred = zero_missing(self.values - self.mean()[:, None])[0] * varies[:, None]
        squares = centred * centred
        return self.total(squares), self.total(squares * centred), self.total(squares * squares)

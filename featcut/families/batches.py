"""Rows in batches: sites, plates, matched sets. Arrays have the rows on their last axis."""

from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from featcut.arrays import Floats, Indices

# With less than this share of its variance within batches, a column has only float32's rounding.
LEAST_WITHIN = 1e-5
_MOST_DENSE = 64  # indicators; more are multiplied faster as a sparse matrix


def batch_names(column: pl.Series) -> pl.Series:
    """Alike in every format: a spreadsheet turns plate 01 into 1, and pandas into 1.0."""
    text = column.cast(pl.String).str.strip_chars().fill_null("")
    return text.str.replace(r"^0*(\d+)(\.0*)?$", "$1")


class Batches:
    def __init__(self, numbers: Indices) -> None:
        self.numbers = numbers  # per row, as the whole table counts the batches
        self.present, self.of_rows, self.sizes = np.unique(
            numbers, return_inverse=True, return_counts=True
        )

    @property
    def count(self) -> int:
        return len(self.present)

    def take(self, rows: Indices) -> Batches:
        return Batches(self.numbers[rows])

    @cached_property
    def indicators(self) -> Any:
        """Shaped (rows, batches)."""
        rows = len(self.of_rows)
        if self.count <= _MOST_DENSE:
            return np.eye(self.count, dtype=np.float32)[self.of_rows]
        from scipy.sparse import csr_array  # `predict` seldom needs SciPy, which is slow to load

        return csr_array((np.ones(rows, np.float32), self.of_rows, np.arange(rows + 1)))

    def sums(self, x: Floats) -> Floats:
        return np.asarray(x @ self.indicators)

    def means(self, x: Floats, weights: Floats | None = None) -> Floats:
        if weights is None or (weights == 1).all():
            return self.sums(x) / self.sizes.astype(x.dtype)
        shares = weights / self.per_row(self.sums(weights))
        return self.sums(x * shares.astype(x.dtype))

    def per_row(self, per_batch: Floats) -> Floats:
        return per_batch.take(self.of_rows, axis=-1)

    def centred(self, x: Floats, weights: Floats | None = None) -> Floats:
        return x - self.per_row(self.means(x, weights))

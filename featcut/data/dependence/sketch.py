"""A sample of the table's columns, small enough to compare its rows with each other."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from featcut import tuning
from featcut.arrays import Floats, Indices, Mask, zero_missing
from featcut.data.matrix.protocol import Matrix


def sample_of(columns: Indices, rows: int) -> Indices:
    """`columns` come in the order of their names, so the file's order changes nothing."""
    width = int(np.clip(tuning.SKETCH_CELLS // rows, *tuning.SKETCH_COLUMNS))
    return columns[:: max(1, -(-len(columns) // width))]


def row_ranks(matrix: Matrix, columns: Indices, rows: Indices) -> Indices:
    """An order of the rows that follows from their values, whatever their units and their places.

    Random choices start from it, so a table gives the same folds sorted, tiled or shuffled. It
    has a rank for each of the table's rows, and these come first.
    """
    x, absent = zero_missing(matrix.take(sample_of(columns, len(rows)), rows).astype(float))
    count = np.maximum((1 - absent).sum(axis=1, keepdims=True), 1)
    x = (x - x.sum(axis=1, keepdims=True) / count) * (1 - absent)
    sums = (x / (x.std(axis=1, keepdims=True) + 1e-300)).sum(axis=0)
    others = np.setdiff1d(np.arange(matrix.rows), rows)
    return np.r_[rows[sums.argsort(kind="stable")], others].argsort()


@dataclass(frozen=True)
class Sketch:
    z: Floats  # (rows, columns): standardised, with tails drawn in and 0 for a missing cell
    telling: Mask  # per row, whether enough of its cells differ from the usual to compare it by

    @classmethod
    def of(cls, matrix: Matrix, columns: Indices, rows: Indices) -> Sketch:
        columns = sample_of(columns[matrix.scale[columns] > 0], len(rows))
        x, absent = zero_missing(matrix.take(columns, rows))
        present = 1 - absent
        count = np.maximum(present.sum(axis=1, keepdims=True), 1)
        x = (x - x.sum(axis=1, keepdims=True) / count) * present
        unusual = x != np.median(
            x[:, :: 1 + len(rows) // tuning.SAMPLED_ROWS], axis=1, keepdims=True
        )
        x = np.copysign(np.log1p(abs(x) / (abs(x).sum(axis=1, keepdims=True) / count + 1e-30)), x)
        x = (x - x.sum(axis=1, keepdims=True) / count) * present
        x /= x.std(axis=1, keepdims=True) + 1e-30
        telling = (unusual * present).sum(axis=0) >= tuning.TELLING_CELLS
        return cls(np.ascontiguousarray(x.T), telling)

    def directions(self) -> Floats:
        """Rows of length 1, whose products are their correlations."""
        return self.z / (np.linalg.norm(self.z, axis=1, keepdims=True) + 1e-30)


def standardised(x: Floats) -> Floats:
    """`x` is (rows, columns), here and below."""
    x = x - x.mean(axis=0)
    return x / np.maximum(x.std(axis=0), 1e-3)


def ranks(x: Floats) -> Floats:
    return standardised(pl.DataFrame(list(x.T)).select(pl.all().rank()).to_numpy()) if x.size else x


def amounts(column: pl.Series) -> Floats:
    """A number and its rank, centred."""
    both = [column.cast(pl.Float64), column.rank()]
    return np.array([(each - each.mean()).fill_null(0).to_numpy() for each in both]).T


def without_causes(x: Floats, causes: Floats) -> Floats:
    """What a regression on the `causes` leaves of `x`."""
    causes = causes / (np.linalg.norm(causes, axis=0) + 1e-30)
    return (x - causes @ (np.linalg.pinv(causes, 1e-6) @ x)).astype(x.dtype)

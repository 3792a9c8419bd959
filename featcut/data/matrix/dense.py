"""The dense kind of matrix: float32, a column after a column, in memory or in a mapped file."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np

from featcut.arrays import Floats, Indices, central_moments, row_sums, runs, zero_missing
from featcut.data.matrix.products import Products, Vectors
from featcut.data.matrix.protocol import Block, Moments, View
from featcut.data.matrix.tally import Tally

COPY_CELLS = 1 << 17  # a copy of this size stays in the inner cache, through several passes
_NARROW, _TALL_BLOCK_CELLS = 32, 8_000_000
_TALLY_CELLS = 2_000_000  # order statistics take many small steps, which many columns must share


class Dense(ABC):
    """How a matrix works on all its cells. A compact kind does so where it has no shorter way."""

    rows: int
    shift: Floats
    scale: Floats
    missing: Indices

    @abstractmethod
    def take(self, columns: Indices, rows: Indices | None) -> Floats: ...

    @property
    def column_work(self) -> int:
        return self.rows

    def values(self, columns: Indices, rows: Indices | None = None) -> Floats:
        return self.take(columns, rows) * self.scale[columns, None] + self.shift[columns, None]

    def blocks(self, columns: Indices, size: int, view: View | None = None) -> Iterator[Block]:
        # A product copies its vectors anew for each block, so a tall table's are not too narrow.
        narrowest = 16 if self.rows * _NARROW > _TALL_BLOCK_CELLS else _NARROW
        for own in runs(columns, max(narrowest, size // self.rows // 16 * 16)):
            if view is None:
                yield DenseBlock(self._to_read(own), bool(self.missing[own].any()))
            else:
                cells = view.read(self, own, None)
                yield DenseBlock(cells, bool(np.isnan(cells.max())))

    def _to_read(self, columns: Indices) -> Floats:
        return self.take(columns, None)

    def tallies(
        self, columns: Indices, rows: Indices, view: View
    ) -> Iterator[tuple[Indices, Tally]]:
        for own in runs(columns, _TALLY_CELLS // len(rows)):
            yield own, Tally(view.read(self, own, None if len(rows) == self.rows else rows))


@dataclass(eq=False)
class DenseMatrix(Dense):
    rows: int
    cells: Floats
    shift: Floats
    scale: Floats
    missing: Indices
    file: Path | None = None

    @classmethod
    def mapped(
        cls, file: Path, rows: int, shift: Floats, scale: Floats, missing: Indices
    ) -> DenseMatrix:
        return DenseMatrix(rows, map_cells(file, rows, len(shift)), shift, scale, missing, file)

    def __reduce__(self) -> tuple[Any, ...]:
        """A cluster's worker gets the path, and maps the cells itself."""
        if self.file is None:
            return DenseMatrix, (self.rows, self.cells, self.shift, self.scale, self.missing)
        described = self.file.resolve(), self.rows, self.shift, self.scale, self.missing
        return DenseMatrix.mapped, described

    def take(self, columns: Indices, rows: Indices | None) -> Floats:
        if rows is None:
            return self.cells[columns]
        if 16 * len(rows) < self.rows:  # so few rows are not worth reading whole columns for
            return self.cells[np.ix_(columns, rows)]
        taken = np.empty((len(columns), len(rows)), np.float32)
        step = max(1, COPY_CELLS // self.rows)
        for at in range(0, len(columns), step):
            self.cells[columns[at : at + step]].take(rows, 1, taken[at : at + step], mode="clip")
        return taken

    def _to_read(self, columns: Indices) -> Floats:
        adjacent = columns[-1] - columns[0] == len(columns) - 1
        return self.cells[columns[0] : columns[-1] + 1] if adjacent else self.cells[columns]


@dataclass(frozen=True)
class DenseBlock:
    cells: Floats
    has_missing: bool

    def moments(self, rows: Indices | None) -> Moments:
        cells = self.cells if rows is None else self.cells.take(rows, axis=1)
        ones = np.ones(cells.shape[1], np.float32)
        filled, absent = zero_missing(cells) if self.has_missing else (cells, None)
        missing = np.zeros(len(cells), np.float32) if absent is None else np.vecdot(absent, ones)
        present = np.maximum(len(ones) - missing, 1)
        powers = np.square(filled)
        sums = [filled @ ones, powers @ ones, np.vecdot(powers, filled), np.vecdot(powers, powers)]
        mean, second, third, fourth = np.array(sums, float) / present
        variance, third, fourth = central_moments(mean, second, third, fourth)
        # Where those differences cancel, only the cells can tell; constant means min == max.
        for column in np.flatnonzero((variance < 0.05 * second) & (second > 0)):
            values = cells[column][~np.isnan(cells[column])].astype(float)
            centred = (values - values.mean()) * (np.ptp(values) > 0)
            squares = centred * centred
            central = squares.sum(), squares @ centred, squares @ squares
            variance[column], third[column], fourth[column] = np.array(central) / len(values)
        spread = variance + 1e-100
        shape = third / spread**1.5, fourth / spread**2 - 3
        fingerprint = np.vecdot(filled, probe(len(ones)))
        return Moments(variance * present, missing, mean, *shape, fingerprint)

    def products(self, request: Products) -> tuple[Floats, Floats]:
        filled, absent = zero_missing(self.cells) if self.has_missing else (self.cells, None)
        spare = filled if self.has_missing else None
        return request.of(
            partial(_times, filled),
            lambda weights: _times(np.square(filled, out=spare), weights),
            None if absent is None else partial(_times, absent),
        )

    def row_sums(self) -> Floats:
        return row_sums(self.cells)


def _times(cells: Floats, vectors: Vectors) -> Floats:
    return vectors.multiplied(lambda by_row: cells @ by_row)


@cache
def probe(rows: int) -> Floats:
    """Its product with a column is that column's fingerprint."""
    return np.random.default_rng(0).standard_normal(rows, np.float32)


def map_cells(file: Path, rows: int, columns: int, mode: Any = "r") -> Floats:
    if not rows * columns:
        return np.empty((columns, rows), np.float32)
    return np.asarray(np.memmap(file, np.float32, mode, shape=(columns, rows)))

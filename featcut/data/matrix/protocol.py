"""What any kind of matrix must do. tests/data/test_matrix_contract.py holds each kind to it.

Arrays are shaped (columns, rows), and a missing cell is NaN. Fast operations work on float32
*cells*: (value - shift) / scale, with a shift and a scale per column that keep float32 accurate.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal, NamedTuple, Protocol

import numpy as np

from featcut.arrays import Floats, Indices
from featcut.data.matrix.products import Products
from featcut.data.matrix.tally import Tally


class Moments(NamedTuple):
    squares: Floats  # the sum of squared deviations; exactly 0 for a constant column
    missing: Floats
    mean: Floats
    skewness: Floats
    kurtosis: Floats  # in excess of the normal distribution's
    fingerprint: Floats  # equal for equal columns

    @classmethod
    def of(cls, tally: Tally, fingerprint: Floats) -> Moments:
        tally = Tally(tally.values.astype(float), tally.counts)
        squares, third, fourth = tally.central_sums()
        present = np.maximum(tally.total(~np.isnan(tally.values)), 1)
        spread = squares / present + 1e-100
        shape = third / present / spread**1.5, fourth / present / spread**2 - 3
        return cls(squares, tally.missing(), tally.mean(), *shape, fingerprint)


class Cells(Protocol):
    """All that a view needs of a matrix."""

    shift: Floats
    scale: Floats  # 0 for a column that never varies

    def take(self, columns: Indices, rows: Indices | None) -> Floats:
        """A copy of these cells."""


# What a viewed cell depends on: its own value; also a factor of its row, so that 0 stays 0; more.
Reach = Literal["cell", "row factor", "row"]


class View(Protocol):
    """Preprocessing, as a matrix sees it. A compact kind applies it to a repeated value once."""

    def reach(self, columns: Indices) -> Reach: ...

    def read(self, cells: Cells, columns: Indices, rows: Indices | None) -> Floats:
        """For an `Excerpt`, `rows` is shaped like the result."""


@dataclass
class Excerpt:
    """Cells that are at hand already, for a view that does not reach beyond its row's factor."""

    cells: Floats
    shift: Floats
    scale: Floats

    def take(self, columns: Indices, rows: Indices | None) -> Floats:
        return self.cells.copy()


class Block(Protocol):
    """Some columns' cells, few enough to stay in the processor's cache."""

    def moments(self, rows: Indices | None) -> Moments:
        """Over these rows, or over all."""

    def products(self, request: Products) -> tuple[Floats, Floats]:
        """A missing cell counts as the column's mean in the training set that asks."""

    def row_sums(self) -> Floats:
        """Per row: how many cells are not missing, their sum, and the sum of their squares."""


class Matrix(Cells, Protocol):
    rows: int
    missing: Indices  # per column, how many cells

    def values(self, columns: Indices, rows: Indices | None = None) -> Floats:
        """What `take` gives, in the file's own units, as float64."""

    @property
    def column_work(self) -> int:
        """What it costs to scan an average column, in dense cells."""

    def blocks(self, columns: Indices, size: int, view: View | None = None) -> Iterator[Block]:
        """The ascending `columns`, about `size` cells' worth at a time."""

    def tallies(
        self, columns: Indices, rows: Indices, view: View
    ) -> Iterator[tuple[Indices, Tally]]:
        """Each of the ascending `columns` once, in any order: some of them, and their tally."""

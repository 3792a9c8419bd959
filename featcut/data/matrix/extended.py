"""A sparse or packed matrix with a few dense columns after its own: the covariates."""

from collections.abc import Iterator

import numpy as np

from featcut.arrays import Floats, Indices
from featcut.data.matrix.dense import Dense
from featcut.data.matrix.protocol import Block, Matrix, View
from featcut.data.matrix.tally import Tally


class ExtendedMatrix(Dense):
    def __init__(self, first: Matrix, added: Matrix) -> None:
        self.first, self.added, self._width = first, added, len(first.shift)
        self.rows = first.rows
        self.shift = np.r_[first.shift, added.shift]
        self.scale = np.r_[first.scale, added.scale]
        self.missing = np.r_[first.missing, added.missing]

    @property
    def column_work(self) -> int:
        return self.first.column_work

    def take(self, columns: Indices, rows: Indices | None) -> Floats:
        if not (added := columns >= self._width).any():
            return self.first.take(columns, rows)
        taken = np.empty((len(columns), self.rows if rows is None else len(rows)), np.float32)
        taken[~added] = self.first.take(columns[~added], rows)
        taken[added] = self.added.take(columns[added] - self._width, rows)
        return taken

    def blocks(self, columns: Indices, size: int, view: View | None = None) -> Iterator[Block]:
        yield from self.first.blocks(columns[columns < self._width], size, view)
        yield from super().blocks(columns[columns >= self._width], size, view)

    def tallies(
        self, columns: Indices, rows: Indices, view: View
    ) -> Iterator[tuple[Indices, Tally]]:
        if len(own := columns[columns < self._width]):
            yield from self.first.tallies(own, rows, view)
        yield from super().tallies(columns[columns >= self._width], rows, view)

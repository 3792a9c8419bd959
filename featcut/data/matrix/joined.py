"""Matrices of any kinds side by side. Each keeps its own cells, in its own order of rows."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import cast

import numpy as np

from featcut.arrays import Floats, Indices
from featcut.data.matrix.dense import Dense, DenseMatrix
from featcut.data.matrix.products import Multiplier, Products, Vectors
from featcut.data.matrix.protocol import Block, Cells, Matrix, Moments, Reach, View
from featcut.data.matrix.tally import Tally


@dataclass(frozen=True, eq=False)
class Part:
    matrix: Matrix
    places: Indices  # per row of the whole, its row here; -1 if this part lacks it

    @classmethod
    def whole(cls, matrix: Matrix) -> Part:
        return cls(matrix, np.arange(matrix.rows))

    @cached_property
    def is_whole(self) -> bool:
        return np.array_equal(self.places, np.arange(self.matrix.rows))

    @cached_property
    def lacking(self) -> Indices:
        return np.flatnonzero(self.places < 0)

    @cached_property
    def in_whole(self) -> Indices:
        """Per row here, its row of the whole; -1 if it has none."""
        rows = np.full(self.matrix.rows, -1)
        rows[self.places[self.places >= 0]] = np.flatnonzero(self.places >= 0)
        return rows

    def own(self, rows: Indices | None) -> Indices:
        """Of these rows of the whole, those that it has. No statistic can do without any."""
        places = self.places if rows is None else self.places[rows]
        return places[places >= 0] if (places >= 0).any() else self.places.max(keepdims=True)


class JoinedMatrix(Dense):
    def __init__(self, parts: list[Part]) -> None:
        self.parts, self.rows = parts, len(parts[0].places)
        self.shift = np.concatenate([part.matrix.shift for part in parts])
        self.scale = np.concatenate([part.matrix.scale for part in parts])
        self.missing = np.concatenate([p.matrix.missing + len(p.lacking) for p in parts])
        self._starts = np.cumsum([0, *(len(part.matrix.shift) for part in parts)])

    @property
    def column_work(self) -> int:
        works = [part.matrix.column_work for part in self.parts]
        return int(np.average(works, weights=np.diff(self._starts)))

    def _by_part(self, columns: Indices) -> Iterator[tuple[Part, int, Indices]]:
        """Each part that has some of the columns, where it starts, and their positions."""
        owners = self._starts.searchsorted(columns, "right") - 1
        for owner in np.unique(owners).tolist():
            yield self.parts[owner], int(self._starts[owner]), np.flatnonzero(owners == owner)

    def take(self, columns: Indices, rows: Indices | None) -> Floats:
        taken = np.empty((len(columns), self.rows if rows is None else len(rows)), np.float32)
        for part, start, own in self._by_part(columns):
            places = part.places if rows is None else part.places[rows]
            cells = part.matrix.take(columns[own] - start, np.maximum(places, 0))
            cells[:, places < 0] = np.nan
            if len(own) == len(columns):
                return cells
            taken[own] = cells
        return taken

    def blocks(self, columns: Indices, size: int, view: View | None = None) -> Iterator[Block]:
        for part, start, own in self._by_part(columns):
            seen = None if view is None else _PartView(view, self, part, start)
            for block in part.matrix.blocks(columns[own] - start, size, seen):
                yield block if part.is_whole else _AlignedBlock(block, part)

    def tallies(
        self, columns: Indices, rows: Indices, view: View
    ) -> Iterator[tuple[Indices, Tally]]:
        for part, start, own in self._by_part(columns):
            seen = _PartView(view, self, part, start)
            for some, tally in part.matrix.tallies(columns[own] - start, part.own(rows), seen):
                yield some + start, tally


@dataclass(frozen=True)
class _PartView:
    """A view counts columns and rows as the whole does, and a part counts its own."""

    view: View
    whole: JoinedMatrix
    part: Part
    start: int

    def reach(self, columns: Indices) -> Reach:
        return self.view.reach(columns + self.start)

    def read(self, cells: Cells, columns: Indices, rows: Indices | None) -> Floats:
        seen = _PartCells(self.whole.shift, self.whole.scale, cells, self.start, rows)
        if not self.part.is_whole:
            rows = np.maximum(self.part.in_whole if rows is None else self.part.in_whole[rows], 0)
        return self.view.read(seen, columns + self.start, rows)


@dataclass
class _PartCells:
    shift: Floats
    scale: Floats
    cells: Cells
    start: int
    rows: Indices | None

    def take(self, columns: Indices, rows: Indices | None) -> Floats:
        return self.cells.take(columns - self.start, self.rows)


@dataclass(frozen=True)
class _AlignedBlock:
    """A row that the part lacks has missing cells. It is the vectors that are put in its order."""

    block: Block
    part: Part

    def moments(self, rows: Indices | None) -> Moments:
        found = self.block.moments(own := self.part.own(rows))
        lacking = len(self.part.places if rows is None else rows) - len(own)
        return found._replace(missing=found.missing + lacking)

    def products(self, request: Products) -> tuple[Floats, Floats]:
        return self.block.products(cast(Products, _AlignedRequest(request, self.part)))

    def row_sums(self) -> Floats:
        return self.block.row_sums()[:, self.part.places] * (self.part.places >= 0)


@dataclass
class _AlignedRequest:
    request: Products
    part: Part
    columns: int = 0  # of the block, once its first product has shown that

    def of(
        self, filled: Multiplier, squared: Multiplier, absent: Multiplier | None
    ) -> tuple[Floats, Floats]:
        def aligned(times: Multiplier) -> Multiplier:
            def times_own_rows(vectors: Vectors) -> Floats:
                self.columns = len(found := times(vectors.on_rows(self.part.in_whole)))
                return found

            return times_own_rows

        def absent_or_lacking(vectors: Vectors) -> Floats:
            of_lacking = np.tile(vectors.on_rows(self.part.lacking).totals, (self.columns, 1))
            return of_lacking if absent is None else of_lacking + aligned(absent)(vectors)

        has_gaps = absent is not None or len(self.part.lacking)
        gaps = absent_or_lacking if has_gaps else None
        return self.request.of(aligned(filled), aligned(squared), gaps)


def held_bytes(matrix: Matrix) -> int:
    """Of the dense cells that are in memory, and not in a file."""
    if isinstance(matrix, JoinedMatrix):
        return sum(held_bytes(part.matrix) for part in matrix.parts)
    return matrix.cells.nbytes if isinstance(matrix, DenseMatrix) and matrix.file is None else 0

"""The sparse kind of matrix: each column's cells that are not 0, with their rows."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import pairwise, starmap
from pathlib import Path
from typing import Any

import numpy as np
from scipy.sparse import csc_array, csr_array

from featcut.arrays import Floats, Indices, runs, zero_missing
from featcut.data.matrix import ragged
from featcut.data.matrix.dense import COPY_CELLS, Dense, probe
from featcut.data.matrix.products import Products, Vectors
from featcut.data.matrix.protocol import Block, Excerpt, Moments, View
from featcut.data.matrix.tally import Tally

_WORK = 4  # a listed cell takes about as long as so many dense ones
_MOST_LISTED = 1 << 21  # in a block: enough that each row's vectors are fetched for many cells


class SparseMatrix(Dense):
    """A column has a shift only if it lists all rows, so a cell that is not listed is 0."""

    def __init__(
        self,
        rows: int,
        starts: Indices,
        shift: Floats,
        scale: Floats,
        missing: Indices,
        stored: Indices | Path,
    ) -> None:
        """`stored` has the bits of all cells, and then their rows. Columns begin at `starts`."""
        self.rows, self.starts, self.stored = rows, starts, stored
        self.shift, self.scale, self.missing = shift, scale, missing
        if isinstance(stored, Path):
            stored = np.asarray(np.memmap(stored, np.int32, "r")).reshape(2, -1)
        self.cells, self.places = stored[0].view(np.float32), stored[1]

    def __reduce__(self) -> tuple[Any, ...]:
        """A cluster's worker gets the path, and maps the cells itself."""
        stored = self.stored.resolve() if isinstance(self.stored, Path) else self.stored
        return SparseMatrix, (self.rows, self.starts, self.shift, self.scale, self.missing, stored)

    @property
    def column_work(self) -> int:
        return 1 + _WORK * len(self.cells) // len(self.shift)

    def take(self, columns: Indices, rows: Indices | None) -> Floats:
        taken = np.empty((len(columns), self.rows if rows is None else len(rows)), np.float32)
        for own in self._runs(columns, _MOST_LISTED):
            listed = self._block(columns[own]).listed
            (listed if rows is None else listed[:, rows]).toarray(out=taken[own])
        return taken

    def blocks(self, columns: Indices, size: int, view: View | None = None) -> Iterator[Block]:
        if view is not None and view.reach(columns) == "row":
            yield from super().blocks(columns, size, view)
            return
        for own in self._runs(columns, min(_WORK * size, _MOST_LISTED)):
            block = self._block(columns[own])
            yield block if view is None else self._viewed(block, columns[own], view)

    def tallies(
        self, columns: Indices, rows: Indices, view: View
    ) -> Iterator[tuple[Indices, Tally]]:
        if (reach := view.reach(columns)) == "row":
            yield from super().tallies(columns, rows, view)
            return
        for own in (columns[run] for run in self._runs(columns, _MOST_LISTED)):
            block = self._block(own)
            block = block if reach == "cell" else self._viewed(block, own, view)
            for places, tally in block.tallies(rows):
                if reach == "cell":
                    seen = view.read(self._excerpt(tally.values), own[places], None)
                    tally = Tally(seen, tally.counts)
                yield own[places], tally

    def _runs(self, columns: Indices, listed: int) -> Iterator[slice]:
        """Of columns that list about so many cells together."""
        sizes = self.starts[columns + 1] - self.starts[columns]
        firsts = np.flatnonzero(np.diff((sizes.cumsum() - sizes) // listed, prepend=-1)).tolist()
        return starmap(slice, pairwise([*firsts, len(columns)]))

    def _block(self, columns: Indices) -> SparseBlock:
        starts, stops = self.starts[columns], self.starts[columns + 1]
        apart = starts[1:] != stops[:-1]
        spans = list(map(slice, starts[np.r_[True, apart]], stops[np.r_[apart, True]], strict=True))
        cells, places = (np.concatenate([a[s] for s in spans]) for a in (self.cells, self.places))
        bounds = ragged.starts_of(stops - starts).astype(np.int32)
        return SparseBlock(self.rows, bounds, cells, places, np.zeros(len(columns), np.float32))

    def _excerpt(self, cells: Floats) -> Excerpt:
        return Excerpt(cells, self.shift, self.scale)

    def _viewed(self, block: SparseBlock, columns: Indices, view: View) -> SparseBlock:
        any_row = np.zeros((len(columns), 1), np.intp)
        other = view.read(self._excerpt(block.other[:, None]), columns, any_row)[:, 0]
        owners, firsts, lengths, width = ragged.strips(block.starts)
        cells, places = ragged.windows(block.cells, width), ragged.windows(block.places, width)
        by_row, seen = view.reach(columns) != "cell", [other[:0]]
        for own in runs(np.arange(len(owners)), COPY_CELLS // width):
            # The end of a column's last strip holds other columns' cells, and is dropped.
            real = ragged.filled(lengths[own], width)
            excerpt, rows = (
                self._excerpt(cells[firsts[own]]),
                places[firsts[own]] if by_row else None,
            )
            seen.append(view.read(excerpt, columns[owners[own]], rows)[real])
        return replace(block, cells=np.concatenate(seen), other=other)


@dataclass(frozen=True)
class SparseBlock:
    rows: int
    starts: Indices
    cells: Floats
    places: Indices  # the row of each cell, ascending within a column
    other: Floats  # per column, its cell in the rows that it does not list

    @cached_property
    def listed(self) -> csr_array:
        return csr_array((self.cells, self.places, self.starts), (len(self.other), self.rows))

    def tallies(self, rows: Indices | None) -> Iterator[tuple[Indices, Tally]]:
        own = self._within(rows)
        return ragged.tallied(own.data, own.indptr, self.other, own.shape[1] - np.diff(own.indptr))

    def _within(self, rows: Indices | None) -> csr_array:
        return self.listed if rows is None or len(rows) == self.rows else self.listed[:, rows]

    def moments(self, rows: Indices | None) -> Moments:
        own, found = self._within(rows), np.empty((len(Moments._fields), len(self.other)))
        filled = csr_array((zero_missing(own.data)[0], own.indices, own.indptr), own.shape)
        fingerprint = filled @ probe(own.shape[1]).astype(float)
        for places, tally in self.tallies(rows):
            found[:, places] = Moments.of(tally, fingerprint[places])
        return Moments(*found)

    def products(self, request: Products) -> tuple[Floats, Floats]:
        # Taken row by row, the vectors are read in order and the sums stay in the cache.
        by_row = self.listed.tocsc()
        cells, other, absent = by_row.data, self.other, None
        if np.isnan(cells).any() or np.isnan(other).any():
            (cells, gaps), (other, other_gaps) = zero_missing(cells), zero_missing(other)
            absent = partial(_times, by_row, gaps, other_gaps)
        squared = partial(_times, by_row, np.square(cells), np.square(other))
        return request.of(partial(_times, by_row, cells, other), squared, absent)

    def row_sums(self) -> Floats:
        (cells, gaps), (other, other_gaps) = zero_missing(self.cells), zero_missing(self.other)
        powers = (1 - gaps, 1 - other_gaps), (cells, other), (cells**2, other**2)
        lengths, places = np.diff(self.starts), self.places.astype(np.intp)
        return np.array(
            [
                usual.sum() + np.bincount(places, own - usual.repeat(lengths), self.rows)
                for own, usual in powers
            ]
        )


def _times(pattern: csc_array, cells: Floats, other: Floats, vectors: Vectors) -> Floats:
    """A column is its `other` cell in all rows, plus a difference in those that it lists."""
    differences = cells - other.take(pattern.indices) if other.any() else cells
    listed = csc_array((differences, pattern.indices, pattern.indptr), pattern.shape)
    return vectors.multiplied(listed.__matmul__) + other[:, None] * vectors.totals

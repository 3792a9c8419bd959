"""A dense matrix while a reader fills it.

A cell holds (value - shift) / scale, with a float64 shift and a power-of-two scale per column,
so a column with a huge offset or an extreme unit loses nothing that matters. Missing is NaN.
"""

import os
import shutil
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from featcut import memory
from featcut.arrays import Floats, Indices
from featcut.data.matrix.dense import DenseMatrix, map_cells
from featcut.data.matrix.preallocation import Preallocation
from featcut.errors import DataError

MAX_COLUMNS = 20_000_000
CELL_BYTES = 4
# Cells stay within this factor of 1, so that sums of their squares fit float32.
_RANGE = 2.0**20
SHIFT_SAMPLE = 8
_LEAST_SHARE = 2.0**-8  # of its shift; a value of that size keeps five digits
# Rows become columns a tile at a time, so that the work stays in the processor's cache.
# A power of two as the width would send all its rows to the same cache lines.
_TILE_COLUMNS, _TILE_CELLS = 2_000, 1 << 23

Spread = Callable[[Callable[[int], None], Iterable[int]], Iterable[None]]
Cluster = Callable[[Callable[[Any], Any], list[Any]], Iterator[Any]]  # a `map` on its workers


@dataclass(frozen=True)
class Placement:
    """A store is in memory if it fits `memory` bytes or has no `file`; else it is in `file`."""

    memory: int = 0
    file: Path | None = None
    preallocation: Preallocation | None = None
    cluster: Cluster | None = None  # its workers can read the input, and write the `file`

    @property
    def folder(self) -> Path | None:
        """Where other temporary files may go."""
        return self.file.parent if self.file else None

    def expecting(self, size: int) -> Placement:
        """Starts to claim memory for a store of about `size` bytes, if there is plenty."""
        plenty = 2 * (memory.BASE_BYTES + size) <= self.memory
        return replace(self, preallocation=Preallocation(size // CELL_BYTES)) if plenty else self

    def _fits(self, size: int, rows: int, columns: int) -> bool:
        return 2 * memory.BASE_BYTES + memory.for_run(rows, columns) + size <= self.memory

    def file_for(self, size: int, rows: int, columns: int) -> Path | None:
        """Where so many bytes of a table of this shape go; None for the memory."""
        return None if self._fits(size, rows, columns) else self.file

    def create(self, rows: int, columns: int) -> Store:
        fits = self._fits(columns * rows * CELL_BYTES, rows, columns)
        store = Store(rows, None if fits else self.file, self.cluster)
        if self.preallocation is not None:
            store.use(self.preallocation.take(_with_spare(columns) * fits, rows))
        store.resize(columns)
        return store


class Store(DenseMatrix):
    """A column's shift is NaN until it has had a value, and its scale 0 until it has varied."""

    def __init__(self, rows: int, file: Path | None = None, cluster: Cluster | None = None) -> None:
        self.cluster = cluster
        self._room: Floats = np.empty((0, rows), np.float32)
        self.infinite: Indices = np.empty(0, np.int64)  # also counted as missing
        super().__init__(rows, self._room, np.empty(0), np.empty(0), np.empty(0, np.int64), file)

    @property
    def columns(self) -> int:
        return len(self.shift)

    def use(self, room: Floats) -> None:
        """Move the cells into `room`, which has as many rows and at least as many columns."""
        room[: self.columns], self._room = self.cells, room

    def resize(self, columns: int) -> None:
        """Add or drop columns at the end. No other thread may be using the store."""
        refuse_too_wide(columns)
        if self.file is not None:
            reserve(self.file, columns * self.rows * CELL_BYTES)
            self.cells = map_cells(self.file, self.rows, columns, "r+")
        else:
            if columns > len(self._room):
                self.use(np.empty((_with_spare(columns), self.rows), np.float32))
            self.cells = self._room[:columns]
        added = np.zeros(max(0, columns - self.columns), np.int64)
        self.shift = np.append(self.shift[:columns], added + np.nan)
        self.scale = np.append(self.scale[:columns], added)
        self.missing = np.append(self.missing[:columns], added)
        self.infinite = np.append(self.infinite[:columns], added)

    def put(self, block: NDArray[Any], column: int = 0) -> None:
        """Encode whole columns, shaped (columns, rows). Threads may put different ones at once."""
        span = slice(column, column + len(block))
        cells = np.empty(block.shape, np.float32) if self.file else self.cells[span]
        self._encode(block, span, cells, cells[:, :0])
        if self.file:
            _write(self.file, cells, column * self.rows)

    def adopt(self, written: Written) -> None:
        """Takes over columns that another process has put into the file."""
        span = slice(written.column, written.column + len(written.shift))
        self.shift[span], self.scale[span] = written.shift, written.scale
        self.missing[span], self.infinite[span] = written.missing, written.infinite

    def put_rows(self, runs: list[NDArray[Any]], row: int, spread: Spread = map) -> None:
        """Encode the next rows of all columns, given as runs shaped (rows, columns).

        Rows must come in order, at first best `SHIFT_SAMPLE` or more, and the columns can be
        used once the last has come. `spread` may hand the tiles of columns to threads.
        """
        stop = row + sum(map(len, runs))
        step = max(1, min(_TILE_COLUMNS, _TILE_CELLS // self.rows))

        def put_tile(column: int) -> None:
            span = slice(column, column + step)
            block, tile = np.concatenate([run[:, span] for run in runs]).T, self.cells[span]
            if not self.file:
                self._encode(block, span, tile[:, row:stop], tile[:, :row])
                return
            # Until it is complete, a tile lies in the file by rows. Otherwise every call would
            # touch every page, and the whole file would go to the disk again and again.
            by_rows, cells = tile.reshape(self.rows, -1), np.empty_like(block, np.float32, "F")
            self._encode(block, span, cells, by_rows[:row].T)
            _write(self.file, cells.T, column * self.rows + row * len(tile))
            if stop == self.rows:
                _write(self.file, by_rows.T.copy(), column * self.rows)

        list(spread(put_tile, range(0, self.columns, step)))

    def _encode(self, block: NDArray[Any], span: slice, cells: Floats, earlier: Floats) -> None:
        """Fill `cells`. Columns without `earlier` cells start afresh."""
        if not block.size:
            return
        if not earlier.size:
            self.shift[span], self.scale[span] = np.nan, 0
            self.missing[span] = self.infinite[span] = 0
        block = block.astype(np.promote_types(block.dtype, np.float32), copy=False)
        block, low, high = self._finite_range(block, span)
        shift = self._settle_shift(block, low, span)
        self._drop_harmful_shifts(block, low, high, span, earlier)
        reach = np.fmax(high / 2 - shift / 2, shift / 2 - low / 2)
        scale = self._settle_scale(reach, span, earlier)
        odd = np.flatnonzero(scale != 1)
        with np.errstate(over="ignore"):  # only in odd columns, which are redone
            np.subtract(block, shift.astype(block.dtype)[:, None], out=cells, casting="same_kind")
        cells[odd] = block[odd] / scale[odd, None] - (shift / scale)[odd, None]

    def _finite_range(self, block: Floats, span: slice) -> tuple[Floats, Floats, Floats]:
        """The block with infinite cells made missing, and each column's least and greatest."""
        low, high = np.fmin.reduce(block, axis=1), block.max(axis=1)
        if not (np.isfinite(low).all() and np.isfinite(high).all()):
            infinite = np.isinf(block)
            if infinite.any():
                self.infinite[span] += np.count_nonzero(infinite, axis=1)
                block = np.where(infinite, np.nan, block)
                low = np.fmin.reduce(block, axis=1)
            self.missing[span] += np.isnan(block).sum(axis=1, dtype=np.int32)
            high = np.fmax.reduce(block, axis=1)
        return block, low.astype(float), high.astype(float)

    def _settle_shift(self, block: Floats, low: Floats, span: slice) -> Floats:
        """An early value near zero: it removes an offset, and an outlier cannot become one."""
        shift = self.shift[span]
        unset = np.flatnonzero(np.isnan(shift))
        if len(unset):
            early = block[unset, :SHIFT_SAMPLE]
            nearest = np.fmin(np.abs(early), np.inf).argmin(axis=1)
            chosen = early[np.arange(len(unset)), nearest]
            chosen[np.minimum((early < 0).sum(axis=1), (early > 0).sum(axis=1)) > 1] = 0
            shift[unset] = np.where(np.isnan(chosen), low[unset], chosen)
        return shift

    def _drop_harmful_shifts(
        self, block: Floats, low: Floats, high: Floats, span: slice, earlier: Floats
    ) -> None:
        """A column with values far smaller than its shift has no offset, and would lose them."""
        shift, scale = self.shift[span], self.scale[span]
        near = np.flatnonzero(np.where(shift > 0, low, -high) < abs(shift) * _LEAST_SHARE)
        near = near[shift[near] != 0]
        with np.errstate(over="ignore"):
            shares = block[near] / shift[near, None]
        harmed = near[((shares > 0) & (shares < _LEAST_SHARE)).any(axis=1)]
        fresh = np.fmax(scale[harmed], scale_for(abs(shift[harmed])))
        as_given = earlier[harmed] * scale[harmed, None] + shift[harmed, None]
        earlier[harmed] = as_given / fresh[:, None]
        shift[harmed], scale[harmed] = 0, fresh

    def _settle_scale(self, reach: Floats, span: slice, earlier: Floats) -> Floats:
        """Scales that hold cells within `reach` of the shift; earlier rows follow a change."""
        scale = self.scale[span]
        outgrown = np.flatnonzero(reach / _RANGE > scale)
        fresh = scale_for(reach[outgrown])
        earlier[outgrown] *= (scale[outgrown] / fresh)[:, None]
        scale[outgrown] = fresh
        return np.where(scale > 0, scale, 1.0)


@dataclass(frozen=True)
class Written:
    """Whole columns that are in a store's file, and what the store must know of them."""

    column: int
    shift: Floats
    scale: Floats
    missing: Indices
    infinite: Indices

    @classmethod
    def of(cls, block: NDArray[Any], column: int, file: Path) -> Written:
        own = Placement().create(block.shape[1], len(block))
        own.put(block)
        _write(file, own.cells, column * own.rows)
        return cls(column, own.shift, own.scale, own.missing, own.infinite)


def _write(file: Path, cells: Floats, start: int) -> None:
    """One write is far cheaper than the page faults of writing through the map."""
    with file.open("r+b") as stream:
        stream.seek(start * CELL_BYTES)
        stream.write(cells.data)


def scale_for(reach: Floats) -> Floats:
    """For values within `reach` of their shift: 0 if that is 0, else 1 unless it is extreme."""
    ordinary = (reach > 1 / _RANGE) & (reach <= _RANGE)
    with np.errstate(divide="ignore"):
        return np.where(ordinary, 1.0, np.exp2(np.floor(np.log2(reach))))


def refuse_too_wide(columns: int) -> None:
    if columns > MAX_COLUMNS:
        raise DataError(
            f"The table has {columns:,} columns, past the limit of {MAX_COLUMNS:,}. "
            "Cut it into several, and keep the best columns of each with featcut screen."
        )


def _with_spare(columns: int) -> int:
    """Pages that are never touched cost nothing, and spare a copy when columns are added."""
    return columns + columns // 8 + 16


def reserve(file: Path, size: int) -> None:
    """Cells are written, never mapped for a first write, so a disk that fills is a plain error."""
    file.touch(mode=0o600)
    free = shutil.disk_usage(file.parent).free
    if size - file.stat().st_size > free:
        raise DataError(
            f"The copy of the table needs {size / 1e6:,.1f} MB in {file.parent}, and "
            f"{free / 1e6:,.1f} MB is free. Free some space, or put --out on another disk."
        )
    os.truncate(file, size)

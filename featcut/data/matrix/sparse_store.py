"""A sparse matrix while a reader fills it, from pieces that may come in any order."""

import io
import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csc_array, csr_array

from featcut.arrays import Floats, Indices
from featcut.data.matrix import ragged
from featcut.data.matrix.sparse import SparseMatrix
from featcut.data.matrix.store import Placement, reserve, scale_for
from featcut.resources import Resources

_LISTED_BYTES = 8  # a cell and its row
_MERGED_CELLS = 1 << 21


@dataclass(frozen=True)
class _Piece:
    column: int
    starts: Indices  # of its columns, from that one on
    values: int  # where they lie in the spool
    rows: int
    dtype: np.dtype[Any]

    def span(self, first: int, stop: int) -> Indices:
        """Its `starts` for these columns of the table."""
        return self.starts.take(np.arange(first, stop + 1) - self.column, mode="clip")


class Spool(AbstractContextManager["Spool"]):
    """The pieces wait in the `folder` if there is one, or the table would be in memory twice."""

    def __init__(self, shape: tuple[int, int], folder: Path | None) -> None:
        self.rows, self.lengths = shape[0], np.zeros(shape[1], np.int64)
        self._file = TemporaryFile(dir=folder) if folder else io.BytesIO()  # noqa: SIM115
        self._pieces: list[_Piece] = []
        self._reading = threading.Lock()

    def __exit__(self, *_: object) -> None:
        self._file.close()

    def add(self, cells: csc_array, row: int, column: int) -> None:
        """Floats, whose corner is at this row and column. Cells that come twice add up."""
        at, values = self._file.tell(), cells.data
        self._pieces.append(_Piece(column, cells.indptr, at, at + values.nbytes, values.dtype))
        self._file.write(values.data)
        self._file.write((cells.indices + row).astype(np.int32, copy=False).data)
        self.lengths[column : column + cells.shape[1]] += np.diff(cells.indptr)

    def _read(self, offset: int, dtype: Any, span: Indices) -> NDArray[Any]:
        found = np.empty(span[-1] - span[0], dtype)
        with self._reading:
            self._file.seek(offset + int(span[0]) * found.itemsize)
            self._file.readinto(found.data)
        return found

    def merged(self, resources: Resources) -> Iterator[csr_array]:
        """Runs of whole columns, shaped (columns, rows), without zeros."""
        sizes = (self.lengths + len(self._pieces)).cumsum() // _MERGED_CELLS
        bounds = pairwise([*np.flatnonzero(np.diff(sizes, prepend=-1)), len(sizes)])
        return resources.map(lambda own: self._run(*own), bounds)

    def _run(self, first: int, stop: int) -> csr_array:
        spans = [(piece, piece.span(first, stop)) for piece in self._pieces]
        values = np.concatenate([self._read(p.values, p.dtype, span) for p, span in spans])
        rows = np.concatenate([self._read(p.rows, np.int32, span) for p, span in spans])
        starts = ragged.starts_of(np.concatenate([np.diff(span) for _, span in spans]))
        parts = csr_array((values, rows, starts.astype(np.int32)), (len(starts) - 1, self.rows))
        parts = parts[np.arange(len(starts) - 1).reshape(len(spans), -1).T.ravel()]
        whole = parts.data, parts.indices, parts.indptr[:: len(spans)].copy()
        run = csr_array(whole, (stop - first, self.rows))
        run.sum_duplicates()
        run.eliminate_zeros()
        return run


def sparse_matrix(
    spool: Spool, placement: Placement, resources: Resources
) -> tuple[SparseMatrix, int]:
    """Also how many cells were infinite, and are now missing."""
    most, columns = int(spool.lengths.sum()), len(spool.lengths)
    # The learners' dense columns need the other half.
    file = placement.file_for(2 * most * _LISTED_BYTES, spool.rows, columns) if most else None
    stored = np.empty((2, 0 if file else most), np.int32)
    if file:
        reserve(file, most * _LISTED_BYTES)
    described, at, infinite = [], 0, 0
    for run in spool.merged(resources):
        infinite += int(np.isinf(run.data).sum())
        cells, *per_column = _encode(run.data, run.indptr, spool.rows)
        described.append((np.diff(run.indptr), *per_column))
        if file:
            with file.open("r+b") as stream:
                for start, part in ((at, cells), (most + at, run.indices)):
                    stream.seek(start * part.itemsize)
                    stream.write(part.data)
        else:
            stored[0, at : at + len(cells)] = cells.view(np.int32)
            stored[1, at : at + len(cells)] = run.indices
        at += len(cells)
    lengths, shift, scale, missing = map(np.concatenate, zip(*described, strict=True))
    parts = spool.rows, ragged.starts_of(lengths), shift, scale, missing
    return SparseMatrix(*parts, file or stored), infinite


def _encode(values: Floats, starts: Indices, rows: int) -> tuple[Any, ...]:
    """The cells, and each column's shift, scale and count of missing cells."""
    lengths, gaps = np.diff(starts), ~np.isfinite(values)
    values[gaps] = np.nan
    listing = np.flatnonzero(lengths)
    low, high = np.zeros((2, len(lengths)))
    low[listing] = np.fmin.reduceat(values, starts[listing])
    high[listing] = np.fmax.reduceat(values, starts[listing])
    full = lengths == rows
    low, high = np.where(full, low, np.fmin(low, 0)), np.where(full, high, np.fmax(high, 0))
    shift = np.nan_to_num(np.clip(0, low, high))  # an offset goes, and an outlier cannot be one
    scale = scale_for(np.nan_to_num(np.fmax(high / 2 - shift / 2, shift / 2 - low / 2)))
    for column in np.flatnonzero((shift != 0) | ((scale != 0) & (scale != 1))):
        own, unit = values[starts[column] : starts[column + 1]], scale[column] or np.float64(1)
        own[:] = own / unit - shift[column] / unit
    missing = np.diff(np.flatnonzero(gaps).searchsorted(starts))
    return values.astype(np.float32, copy=False), shift, scale, missing

"""A file's numbers, a piece at a time, whichever way the file holds them."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from featcut.arrays import Indices
from featcut.data.matrix.store import SHIFT_SAMPLE
from featcut.errors import DataError

PIECE_CELLS = 1 << 22


class Piece(NamedTuple):
    row: int
    column: int
    cells: Any  # (rows, columns). An array has whole rows or whole columns; sparse pieces add up.


@dataclass(frozen=True)
class Grid:
    shape: tuple[int, int]  # rows, columns
    pieces: Callable[[], Iterator[Piece]]
    listed: int | None = None  # how many cells a sparse file lists
    by_rows: bool = False  # the pieces are runs of whole rows, in order
    by_columns: bool = False

    def transposed(self) -> Grid:
        def pieces() -> Iterator[Piece]:
            return (Piece(column, row, cells.T) for row, column, cells in self.pieces())

        return Grid(self.shape[::-1], pieces, self.listed, self.by_columns, self.by_rows)


def dense_grid(shape: tuple[int, int], read: Callable[[slice], Any]) -> Grid:
    """`read` gives a run of rows."""
    step = max(SHIFT_SAMPLE, PIECE_CELLS // max(1, shape[1]))

    def pieces() -> Iterator[Piece]:
        for start in range(0, shape[0], step):
            yield Piece(start, 0, read(slice(start, min(start + step, shape[0]))))

    return Grid(shape, pieces, by_rows=True)


def compressed_grid(
    title: str, shape: tuple[int, int], data: Any, indices: Any, starts: Indices
) -> Grid:
    """Of compressed rows, whose `data` and `indices` need only give an array for a slice."""
    damaged = DataError(f"{title} has a damaged sparse matrix. Write or copy it again.")
    starts = starts.astype(np.int64)
    whole = len(starts) == shape[0] + 1 and starts[-1] <= len(data) == len(indices)
    if not whole or starts[0] != 0 or (np.diff(starts) < 0).any():
        raise damaged

    def pieces() -> Iterator[Piece]:
        firsts = np.flatnonzero(np.diff(starts[:-1] // PIECE_CELLS, prepend=-1)).tolist()
        for first, stop in pairwise([*firsts, shape[0]]):
            span, bounds = slice(starts[first], starts[stop]), starts[first : stop + 1]
            places = indices[span]
            if places.min(initial=0) < 0 or places.max(initial=0) >= shape[1]:
                raise damaged
            places, bounds = (a.astype(np.int32, copy=False) for a in (places, bounds - bounds[0]))
            cells = as_floats(data[span]), places, bounds
            yield Piece(first, 0, sparse.csr_array(cells, (stop - first, shape[1])))

    return Grid(shape, pieces, int(starts[-1]), by_rows=True)


def sparse_grid(title: str, matrix: Any) -> Grid:
    """Of any of SciPy's sparse matrices."""
    require_numbers(title, matrix.dtype, matrix.shape)
    if matrix.format == "csc":
        return sparse_grid(title, matrix.T).transposed()
    if (
        matrix.format == "coo"
    ):  # compressing it takes memory by the row, so that waits for the checks
        return Grid(
            matrix.shape, lambda: sparse_grid(title, matrix.tocsr()).pieces(), matrix.nnz, True
        )
    rows = matrix.tocsr()
    return compressed_grid(title, rows.shape, rows.data, rows.indices, rows.indptr)


def as_floats(numbers: Any) -> Any:
    """Float32 where that is exact."""
    if (
        numbers.dtype.kind in "iu"
        and max(-int(numbers.min(initial=0)), numbers.max(initial=0)) < 2**24
    ):
        return numbers.astype(np.float32)
    exact = numbers.dtype.kind in "fb" and numbers.itemsize <= 4
    return numbers.astype(np.float32 if exact else np.float64, copy=False)


def require_numbers(title: str, dtype: np.dtype[Any], shape: tuple[int, ...]) -> None:
    if dtype.kind not in "fiub" or len(shape) != 2:
        raise DataError(
            f"{title} must hold real numbers in rows and columns, not {dtype} of shape {shape}."
        )

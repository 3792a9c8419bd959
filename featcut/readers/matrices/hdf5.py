"""What the formats share that are kept in HDF5."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from featcut.errors import DataError
from featcut.readers.matrices.grid import Grid, Piece, compressed_grid, dense_grid, require_numbers


@contextmanager
def decoding(title: str) -> Iterator[None]:
    try:
        yield
    except DataError:
        raise
    except (OSError, KeyError, IndexError, ValueError, RuntimeError, TypeError) as error:
        cause = str(error).partition("\n")[0]
        raise DataError(
            f"{title} is not a whole, readable file of its kind ({cause}). Copy it again, or "
            "write it with gzip or no compression."
        ) from error


def series(values: Any) -> pl.Series:
    """Of a data set with one dimension."""
    values = np.asarray(values)
    if values.dtype.kind not in "OSU":
        return pl.Series(values.astype(values.dtype.newbyteorder("=")))
    words = (cell.decode() if isinstance(cell, bytes) else cell for cell in values.tolist())
    return pl.Series(list(words), dtype=pl.String)


def dense(title: str, cells: Any) -> Grid:
    require_numbers(title, cells.dtype, cells.shape)
    return _guarded(title, dense_grid(cells.shape, cells.__getitem__))


def compressed(title: str, group: Any, rows: int, columns: int) -> Grid:
    """Of a group that holds compressed rows."""
    shape, data = (int(rows), int(columns)), group["data"]
    require_numbers(title, data.dtype, shape)
    return _guarded(
        title, compressed_grid(title, shape, data, group["indices"], group["indptr"][:])
    )


def _guarded(title: str, grid: Grid) -> Grid:
    def pieces() -> Iterator[Piece]:
        with decoding(title):
            yield from grid.pieces()

    return replace(grid, pieces=pieces)

"""NumPy arrays, pandas and polars frames, and Arrow tables."""

from typing import Any

import numpy as np
import polars as pl
import pyarrow as pa

from featcut.errors import DataError
from featcut.readers.source import Leftovers
from featcut.readers.typed.arrow import ArrowSource
from featcut.resources import Resources
from featcut.settings import Settings

_TITLE = "The data"


class _ArraySource(ArrowSource):
    """A numeric block of an array or a pandas frame is stored without a visit to each column."""

    array: Any  # or a frame's `iloc`

    def decode(self, positions: list[int]) -> tuple[Any, Leftovers]:
        block = self.array[:, positions[0] : positions[-1] + 1]
        types = set(block.dtypes if hasattr(block, "iloc") else [block.dtype])
        if not all(isinstance(each, np.dtype) and each.kind in "fiu" for each in types):
            return super().decode(positions)
        # Row-major data is gathered first: turning it in place would miss the cache at each cell.
        return np.ascontiguousarray(np.array(block, order="K").T), Leftovers()


def open_frame(data: Any, settings: Settings, resources: Resources) -> ArrowSource:
    if isinstance(data, pa.Table):
        source = ArrowSource(_TITLE, data.column_names, len(data), data.select, settings, resources)
        source.format = "array"
        return source
    is_frame = isinstance(data, pl.DataFrame) or hasattr(data, "iloc")
    data = data if is_frame else np.asarray(data)
    if len(data.shape) != 2:
        raise DataError(f"The data must have rows and columns, not the shape {data.shape}.")
    rows, width = data.shape
    names = [str(name) for name in data.columns] if is_frame else [f"x{n}" for n in range(width)]
    columns = data.get_columns() if isinstance(data, pl.DataFrame) else None

    def read(positions: list[int]) -> pa.Table:
        if columns is not None:
            arrays = [columns[n].to_arrow() for n in positions]
        elif is_frame:
            arrays = [_arrow_column(column) for _, column in data.iloc[:, positions].items()]
        else:
            arrays = [_arrow_column(data[:, n]) for n in positions]
        return pa.Table.from_arrays(arrays, names=[str(n) for n in positions])

    kind = _ArraySource if columns is None else ArrowSource
    source = kind(_TITLE, names, rows, read, settings, resources)
    if isinstance(source, _ArraySource):
        source.array = data.iloc if is_frame else data
    source.format = "array"
    return source


def _arrow_column(column: Any) -> pa.Array:
    if column.dtype.name == "category":  # its levels can be anything, such as intervals
        column = column.astype(object)
    try:
        return pa.array(column, from_pandas=True)
    except pa.ArrowException, TypeError, OverflowError:  # numbers mixed with words
        return pa.array([None if cell is None else str(cell) for cell in column], pa.string())

"""A BIOM table of taxa by samples, as HDF5 or as JSON."""

import re
from typing import Any, Literal

import msgspec
import numpy as np
import polars as pl

from featcut.errors import DataError
from featcut.readers.request import Request
from featcut.readers.source import Source

_JSON_MARK = re.compile(rb'"matrix_type"|Biological Observation Matrix|biom-format')


class _Entry(msgspec.Struct):
    id: str | int
    metadata: dict[str, Any] | None = None


class _Table(msgspec.Struct):
    rows: list[_Entry]
    columns: list[_Entry]
    matrix_type: Literal["sparse", "dense"]
    data: list[list[float]]


def recognises(request: Request) -> bool:
    if request.is_hdf5:
        return "observation/ids" in request.hdf5
    content, ends = request.content, 1 << 16
    is_json = content[:ends].lstrip().startswith(b"{")
    return is_json and bool(".biom" in request.path.suffixes or _JSON_MARK.search(content[:ends]))


def open_table(request: Request) -> Source:
    source = _open_hdf5(request) if request.is_hdf5 else _open_json(request)
    source.features_in_rows = True
    return source


def _open_hdf5(request: Request) -> Source:
    from featcut.readers.matrices import hdf5
    from featcut.readers.matrices.source import GridSource

    with hdf5.decoding(title := str(request.path)):
        file = request.hdf5
        taxa, samples = (hdf5.series(file[f"{side}/ids"]) for side in ("observation", "sample"))
        grid = hdf5.compressed(title, file["sample/matrix"], len(samples), len(taxa))
        source = GridSource(title, grid, taxa.cast(pl.String), request.resources)
        about = file.get("sample/metadata", {}).items()
        flat = {name: each for name, each in about if getattr(each, "ndim", 0) == 1}
        source.name_samples(
            samples, {n.replace("@@SLASH@@", "/"): hdf5.series(each) for n, each in flat.items()}
        )
        return source


def _open_json(request: Request) -> Source:
    from scipy.sparse import coo_array

    from featcut.readers.matrices.grid import sparse_grid
    from featcut.readers.matrices.source import GridSource

    title = str(request.path)
    try:
        table = msgspec.json.decode(request.content[:], type=_Table)
        cells, shape = np.array(table.data), (len(table.rows), len(table.columns))
        if table.matrix_type == "dense":
            matrix = coo_array(cells.reshape(shape))
        else:
            rows, columns, values = cells.reshape(len(cells), 3).T
            matrix = coo_array((values, (rows.astype(int), columns.astype(int))), shape)
    except (msgspec.MsgspecError, ValueError) as error:
        raise DataError(f"{title} is not a whole BIOM table ({error}). Write it again.") from error
    taxa, samples = (_text([e.id for e in side]) for side in (table.rows, table.columns))
    source = GridSource(title, sparse_grid(title, matrix.T), taxa, request.resources)
    about = [entry.metadata or {} for entry in table.columns]
    keys = dict.fromkeys(key for each in about for key in each)
    source.name_samples(samples, {key: _text([each.get(key) for each in about]) for key in keys})
    return source


def _text(values: list[Any]) -> pl.Series:
    return pl.Series([None if value is None else str(value) for value in values], dtype=pl.String)

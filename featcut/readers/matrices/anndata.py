"""AnnData's layouts in HDF5, from its first releases on. Only the matrix in use is read."""

from typing import Any

import numpy as np
import polars as pl

from featcut.errors import DataError
from featcut.readers.columns.names import quoted, some
from featcut.readers.matrices import hdf5
from featcut.readers.matrices.cells import cell_source
from featcut.readers.matrices.grid import Grid
from featcut.readers.source import Source
from featcut.resources import Resources

_SYMBOLS = r"(?i)^(gene[ _.]?)?(symbol|name|short_name)s?$|^(feature_name|hgnc_symbol|mgi_symbol)$"
_ACCESSION = r"^(ENS[A-Z]*G|FBgn|WBGene)?\d+(\.\d+)?$"
# Cells of one cluster or type are alike and may share an outcome, yet they are no subject.
_KIND_OF_CELL = (
    r"(?i)leiden|louvain|clust|snn_res|cell.?(type|state|class)|subtype|subclass|annot|label"
    r"|lineage|idents$"
)


def open_anndata(title: str, file: Any, layer: str, resources: Resources) -> Source:
    matrix, genes = _layer(title, file, layer)
    ids, var, _ = _frame(genes)
    kinds = var.get("feature_types")
    source = cell_source(title, _grid(title, matrix), _symbols(ids, var), kinds, resources)
    cells, obs, source.categorical = _frame(file["obs"])
    source.name_samples(cells, obs)
    for name, column in obs.items():
        if column.dtype.is_numeric() or pl.Series([name]).str.contains(_KIND_OF_CELL).item():
            source.measured.add(name)
    return source


def _layer(title: str, file: Any, layer: str) -> tuple[Any, Any]:
    """The matrix, and the table of its genes."""
    places = {name: (f"layers/{name}", "var") for name in file.get("layers", ())}
    if raw := next((start for start in ("raw/", "raw.") if f"{start}X" in file), None):
        places["raw"] = f"{raw}X", f"{raw}var"
    if "X" in file and file["X"].attrs.get("encoding-type") != "null":
        places["X"] = "X", "var"
    if layer not in places:
        remedy = f"Pass --layer with one of {some(sorted(places), 8)}" if places else "It has none"
        raise DataError(f"{title} has no matrix {quoted(layer)}. {remedy}.")
    return file[places[layer][0]], file[places[layer][1]]


def _grid(title: str, matrix: Any) -> Grid:
    if hasattr(matrix, "dtype"):
        return hdf5.dense(title, matrix)
    about = matrix.attrs
    rows, columns = about.get("shape", about.get("h5sparse_shape"))
    if "csr" in str(about.get("encoding-type", about.get("h5sparse_format"))):
        return hdf5.compressed(title, matrix, rows, columns)
    return hdf5.compressed(title, matrix, columns, rows).transposed()


def _symbols(ids: pl.Series, var: dict[str, pl.Series]) -> pl.Series:
    """The index, unless it holds accession numbers and a column has the symbols."""
    named = pl.Series(list(var), dtype=pl.String)
    named = named.filter(named.str.contains(_SYMBOLS))
    if named.is_empty() or 2 * ids.str.contains(_ACCESSION).sum() <= len(ids):
        return ids
    symbols = var[named[0]].cast(pl.String).fill_null("")
    return ids.zip_with(symbols.is_in(["", "nan"]), symbols)


def _frame(node: Any) -> tuple[pl.Series, dict[str, pl.Series], set[str]]:
    """The index, the columns, and the names of those that are categories."""
    if hasattr(node, "dtype"):  # one array of records, with the categories elsewhere
        records, index = node[:], node.dtype.names[0]
        flat = (name for name in node.dtype.names if records[name].ndim == 1)
        found = {n: (records[n], node.file.get(f"uns/{n}_categories")) for n in flat}
    else:
        index, *names = hdf5.series([node.attrs["_index"], *np.ravel(node.attrs["column-order"])])
        found = {name: _codes_and_levels(node[name]) for name in (index, *names)}
    columns = {name: _column(*parts) for name, parts in found.items()}
    categories = {name for name, (_, levels) in found.items() if levels is not None}
    return columns.pop(index).cast(pl.String).fill_null(""), columns, categories - {index}


def _codes_and_levels(node: Any) -> tuple[Any, Any]:
    if hasattr(node, "dtype"):
        return node, node.file[node.attrs["categories"]] if "categories" in node.attrs else None
    return (node["codes"], node["categories"]) if "codes" in node else (node, None)


def _column(values: Any, levels: Any = None) -> pl.Series:
    if not hasattr(values, "dtype"):
        return hdf5.series(values["values"]).set(hdf5.series(values["mask"]), None)
    column = hdf5.series(values)
    if levels is None:
        return column
    return _column(levels).cast(pl.String).gather(column.cast(pl.Int64).set(column < 0, None))

"""Cell Ranger's counts, with genes in rows: a MatrixMarket folder, or one HDF5 file."""

import csv
import io
from pathlib import Path
from typing import Any

import polars as pl

from featcut.errors import DataError
from featcut.readers.files.companions import companions, matrices_in, only_matrix
from featcut.readers.files.content import encoding_error
from featcut.readers.files.unpacking import file_content
from featcut.readers.request import Request
from featcut.readers.source import Source


def recognises(request: Request) -> bool:
    if request.path.is_dir():
        return bool(matrices_in(request.path))
    if request.is_hdf5:
        return bool(_matrix_groups(request.hdf5))
    return request.content[:14] == b"%%MatrixMarket"


def open_table(request: Request) -> Source:
    in_one_file = not request.path.is_dir() and request.is_hdf5
    source = _open_hdf5(request) if in_one_file else _open_folder(request)
    source.features_in_rows = True
    return source


def _matrix_groups(file: Any) -> list[Any]:
    """One named `matrix`, or before Cell Ranger 3 one for each genome."""
    return [file[name] for name in file if f"{name}/barcodes" in file and f"{name}/indptr" in file]


def _open_hdf5(request: Request) -> Source:
    from featcut.readers.matrices import hdf5
    from featcut.readers.matrices.cells import cell_source

    with hdf5.decoding(title := str(request.path)):
        if len(groups := _matrix_groups(request.hdf5)) != 1:
            raise DataError(
                f"{title} has {len(groups)} matrices of Cell Ranger, and featcut reads one. "
                "In Python: scanpy.read_10x_h5(FILE, genome=NAME).write('cells.h5ad')."
            )
        (group,) = groups
        grid = hdf5.compressed(title, group, *group["shape"][:][::-1])
        genes = hdf5.series(group["features/name" if "features" in group else "gene_names"])
        kinds = hdf5.series(group["features/feature_type"]) if "features" in group else None
        source = cell_source(title, grid, genes, kinds, request.resources)
        source.name_samples(hdf5.series(group["barcodes"]), {})
        return source


def _open_folder(request: Request) -> Source:
    from featcut.readers.matrices.cells import cell_source
    from featcut.readers.matrices.matrix_market import matrix_market

    file = only_matrix(request.path)
    features, barcodes = (_fields(each, request) for each in companions(file, "matrix.mtx"))
    content = request.content if file == request.path else file_content(file, request.scratch)
    # A line has the ID, then the symbol, then the kind; some programs write only the symbol.
    genes = pl.Series([line[:2][-1] or line[0] for line in features], dtype=pl.String)
    kinds = pl.Series(["".join(line[2:3]) for line in features], dtype=pl.String)
    grid = matrix_market(content).transposed()
    source = cell_source(str(request.path), grid, genes, kinds, request.resources)
    source.name_samples(pl.Series([line[0] for line in barcodes], dtype=pl.String), {})
    return source


def _fields(file: Path, request: Request) -> list[list[str]]:
    text = io.TextIOWrapper(file_content(file, request.scratch).stream(), "utf-8-sig")
    try:
        return [line for line in csv.reader(text, delimiter="\t") if any(line)]
    except (UnicodeError, csv.Error) as error:
        raise encoding_error(str(file)) from error

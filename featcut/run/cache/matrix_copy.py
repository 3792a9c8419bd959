"""Any kind of matrix in a folder: its cells where its reader put them, and the rest beside them."""

from pathlib import Path
from typing import Any

import numpy as np

from featcut.data.matrix.dense import DenseMatrix
from featcut.data.matrix.extended import ExtendedMatrix
from featcut.data.matrix.packed import PackedMatrix
from featcut.data.matrix.protocol import Matrix
from featcut.readers.files.content import Content
from featcut.readers.genotypes.packed_file import PackedFile

CELLS, _ARRAYS = "cells", "arrays.npz"
_PER_COLUMN = ("shift", "scale", "missing")
_ADDED = ("cells", *_PER_COLUMN)


def keep_matrix(matrix: Matrix, place: Path) -> bool:
    """False for one that is scanned from the user's own file, and so needs no copy."""
    arrays: dict[str, Any] = {"rows": matrix.rows}
    if isinstance(matrix, ExtendedMatrix):
        arrays |= {f"added {name}": getattr(matrix.added, name) for name in _ADDED}
        matrix = matrix.first
    if isinstance(matrix, PackedMatrix):
        matrix.genotypes.for_workers(place / CELLS)
    names = (name for name in (*_PER_COLUMN, "starts", "counts") if hasattr(matrix, name))
    np.savez(place / _ARRAYS, **arrays, **{name: getattr(matrix, name) for name in names})
    return (place / CELLS).exists()


def load_matrix(place: Path) -> Matrix:
    with np.load(place / _ARRAYS) as stored:
        arrays = dict(stored)
    file, rows, per_column = place / CELLS, int(arrays["rows"]), [arrays[n] for n in _PER_COLUMN]
    matrix: Matrix
    if "counts" in arrays:
        content = Content(file, file.open("rb"), is_copy=False)
        start = len(content) - len(arrays["counts"]) * -(-rows // 4)
        matrix = PackedMatrix(PackedFile(content, start, rows), arrays["counts"])
    elif "starts" in arrays:
        from featcut.data.matrix.sparse import SparseMatrix  # a dense table need not load SciPy's

        shift, scale, missing = per_column
        matrix = SparseMatrix(rows, arrays["starts"], shift, scale, missing, file)
    else:
        matrix = DenseMatrix.mapped(file, rows, *per_column)
    if "added cells" not in arrays:
        return matrix
    return ExtendedMatrix(matrix, DenseMatrix(rows, *(arrays[f"added {n}"] for n in _ADDED)))

"""Any kind of matrix in a folder: its cells where its reader put them, and the rest beside them."""

from pathlib import Path
from typing import Any

import numpy as np

from featcut.data.matrix.dense import DenseMatrix
from featcut.data.matrix.joined import JoinedMatrix, Part
from featcut.data.matrix.packed import PackedMatrix
from featcut.data.matrix.protocol import Matrix
from featcut.readers.files.content import Content
from featcut.readers.genotypes.packed_file import PackedFile

CELLS, _ARRAYS = "cells", "arrays.npz"  # the name of each file of cells starts with the first
_PER_COLUMN = ("shift", "scale", "missing")


def keep_matrix(matrix: Matrix, place: Path) -> bool:
    """False for one that is scanned from the user's own file, and so needs no copy."""
    arrays = _arrays(matrix, place, "")
    np.savez(place / _ARRAYS, **arrays)
    return all((place / arrays[name]).exists() for name in arrays if name.endswith("path"))


def _arrays(matrix: Matrix, place: Path, key: str) -> dict[str, Any]:
    """Their names start with `key`, which tells a part of a joined matrix."""
    if isinstance(matrix, JoinedMatrix):
        found: dict[str, Any] = {f"{key}parts": len(matrix.parts)}
        for number, part in enumerate(matrix.parts):
            found[f"{key}{number}-places"] = part.places
            found |= _arrays(part.matrix, place, f"{key}{number}-")
        return found
    names = (name for name in ("rows", *_PER_COLUMN, "starts", "counts") if hasattr(matrix, name))
    found = {key + name: getattr(matrix, name) for name in names}
    if isinstance(matrix, PackedMatrix):
        matrix.genotypes.for_workers(file := place / f"{CELLS}{key}packed")
        return found | {f"{key}path": file.name}
    own = vars(matrix)
    stored = (matrix.file or matrix.cells) if isinstance(matrix, DenseMatrix) else own["stored"]
    if isinstance(stored, Path):
        return found | {f"{key}path": stored.name}
    return found | {f"{key}cells": stored}


def load_matrix(place: Path) -> Matrix:
    with np.load(place / _ARRAYS) as stored:
        return _matrix(dict(stored), place)


def _matrix(arrays: dict[str, Any], place: Path) -> Matrix:
    if "parts" in arrays:
        starts = (f"{number}-" for number in range(int(arrays["parts"])))
        own = ({n.removeprefix(s): a for n, a in arrays.items() if n.startswith(s)} for s in starts)
        return JoinedMatrix([Part(_matrix(each, place), each["places"]) for each in own])
    rows, (shift, scale, missing) = int(arrays["rows"]), (arrays[name] for name in _PER_COLUMN)
    stored = arrays["cells"] if "cells" in arrays else place / str(arrays["path"])
    if "counts" in arrays:
        content = Content(stored, stored.open("rb"), is_copy=False)
        start = len(content) - len(arrays["counts"]) * -(-rows // 4)
        return PackedMatrix(PackedFile(content, start, rows), arrays["counts"])
    if "starts" in arrays:
        from featcut.data.matrix.sparse import SparseMatrix  # a dense table need not load SciPy's

        return SparseMatrix(rows, arrays["starts"], shift, scale, missing, stored)
    if "cells" in arrays:
        return DenseMatrix(rows, arrays["cells"], shift, scale, missing)
    return DenseMatrix.mapped(stored, rows, shift, scale, missing)

"""NumPy's .npy, and SciPy's sparse .npz. Nothing in them is ever unpickled."""

import math
from typing import Any
from zipfile import BadZipFile
from zlib import error as zlib_error

import numpy as np
import polars as pl

from featcut.errors import DataError
from featcut.readers.files.unpacking import is_sparse_archive
from featcut.readers.request import Request
from featcut.readers.source import Source


def recognises(request: Request) -> bool:
    return request.content[:6] == b"\x93NUMPY" or is_sparse_archive(request.content)


def open_table(request: Request) -> Source:
    try:
        return _open_sparse(request) if is_sparse_archive(request.content) else _open_dense(request)
    except DataError:
        raise
    except (ValueError, KeyError, EOFError, BadZipFile, zlib_error) as error:
        raise DataError(
            f"{request.path} is not a whole, readable array ({error}). Save it again."
        ) from error


def _open_sparse(request: Request) -> Source:
    from scipy.sparse import load_npz

    from featcut.readers.matrices.grid import sparse_grid
    from featcut.readers.matrices.source import UnnamedSource

    title = str(request.path)
    grid = sparse_grid(title, load_npz(request.content.stream()))
    return UnnamedSource(title, grid, request.resources)


def _open_dense(request: Request) -> Source:
    from featcut.readers.matrices.grid import dense_grid, require_numbers
    from featcut.readers.matrices.source import UnnamedSource

    title, content, npy = str(request.path), request.content, np.lib.format
    stream = content.stream()
    is_first_version = npy.read_magic(stream) == (1, 0)
    header = npy.read_array_header_1_0 if is_first_version else npy.read_array_header_2_0
    (shape, by_columns, dtype), start = header(stream), stream.tell()
    if dtype.hasobject:
        raise DataError(
            f"{title} holds Python objects, which are not safe to load. Save ARRAY.astype(float), "
            "or for words ARRAY.astype(str)."
        )
    if len(content) < start + math.prod(shape) * dtype.itemsize:
        raise EOFError("it is cut off")
    if len(shape) == 1 or (shape[1:] == (1,) and request.is_labels):
        return _open_vector(request, np.load(content.stream()).ravel())
    require_numbers(title, dtype, shape)
    lines, width = shape[::-1] if by_columns else shape

    def read(span: slice) -> Any:
        size = width * dtype.itemsize
        cells = content[start + span.start * size : start + span.stop * size]
        return np.frombuffer(cells, dtype).reshape(-1, width)

    grid = dense_grid((lines, width), read)
    return UnnamedSource(title, grid.transposed() if by_columns else grid, request.resources)


def _open_vector(request: Request, values: Any) -> Source:
    """Records have names. A plain vector is an outcome, and answers to any."""
    from featcut.readers.typed.frames import open_frame

    outcome = request.settings.target or "label"
    columns = {name: values[name] for name in values.dtype.names or ()} or {outcome: values}
    text = {name: own.astype(str) for name, own in columns.items() if own.dtype.kind == "S"}
    source = open_frame(pl.DataFrame(columns | text), request.settings, request.resources)
    source.title, source.outcome = str(request.path), None if values.dtype.names else outcome
    return source

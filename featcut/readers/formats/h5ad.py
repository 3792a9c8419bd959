"""An AnnData file: cells in rows, with their annotations in `obs`."""

from featcut.readers.request import Request
from featcut.readers.source import Source


def recognises(request: Request) -> bool:
    return request.is_hdf5 and "obs" in request.hdf5 and "var" in request.hdf5


def open_table(request: Request) -> Source:
    from featcut.readers.matrices.anndata import open_anndata
    from featcut.readers.matrices.hdf5 import decoding

    with decoding(title := str(request.path)):
        return open_anndata(title, request.hdf5, request.settings.layer or "X", request.resources)

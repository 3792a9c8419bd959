"""The private copy of the table, through which piped stages parse a file only once."""

from typing import get_type_hints

import polars as pl
import psutil

from featcut.data.matrix.store import Cluster, Placement
from featcut.data.table import Table
from featcut.results.folder import Folder
from featcut.run.cache.keys import digest
from featcut.run.cache.matrix_copy import CELLS, keep_matrix, load_matrix
from featcut.run.cache.packing import pack, unpack
from featcut.run.cache.shelf import Shelf

_FRAMES = ("roles", "outcomes", "descriptors", "variants")
_PLAIN = {
    name: kind
    for name, kind in get_type_hints(Table).items()
    if name not in (*_FRAMES, "matrix", "names", "origin")
}


class TableCopy:
    def __init__(self, folder: Folder, key: str) -> None:
        self._shelf, self._draft = Shelf(folder, "table", (CELLS,)), folder.scratch / "table"
        # Gigabytes are not forced to the disk, so a copy is not trusted after a restart.
        self._key = digest(key, psutil.boot_time() // 10)

    def load(self) -> Table | None:
        if (place := self._shelf.find(self._key)) is None:
            return None
        packed = unpack((place / "about").read_bytes(), dict[str, bytes])
        about = {name: unpack(packed[name], kind) for name, kind in _PLAIN.items()}
        about |= {name: pl.read_ipc(packed[name]) for name in _FRAMES}
        return Table(load_matrix(place), pl.read_ipc(packed["names"]).to_series(), **about)

    def placement(self, memory: int, cluster: Cluster | None = None) -> Placement:
        """Preallocation for a new copy, in place of any old one."""
        self._shelf.discard(self._shelf.entries())
        self._draft.mkdir()
        return Placement(memory, self._draft / CELLS, cluster=cluster)

    def keep(self, table: Table) -> None:
        if not keep_matrix(table.matrix, self._draft):
            return
        frames = {name: getattr(table, name) for name in _FRAMES} | {
            "names": table.names.to_frame()
        }
        packed = {name: frame.write_ipc(None).getvalue() for name, frame in frames.items()}
        packed |= {name: pack(getattr(table, name)) for name in _PLAIN}
        (self._draft / "about").write_bytes(pack(packed))
        table.matrix = load_matrix(self._shelf.keep(self._key, self._draft))

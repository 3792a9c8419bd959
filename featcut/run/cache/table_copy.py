"""The private copy of the table, through which piped stages parse a file only once."""

import msgspec
import polars as pl
import psutil

from featcut.data.matrix.store import Cluster, Placement
from featcut.data.table import Table
from featcut.results.folder import Folder
from featcut.run.cache.keys import digest
from featcut.run.cache.matrix_copy import CELLS, keep_matrix, load_matrix
from featcut.run.cache.shelf import Shelf

_PLAIN = (
    "target",
    "levels",
    "set_aside",
    "dates",
    "id_column",
    "format",
    "features_in_rows",
    "notes",
)


class TableCopy:
    def __init__(self, folder: Folder, key: str) -> None:
        self._shelf, self._draft = Shelf(folder, "table", [CELLS]), folder.scratch / "table"
        # Gigabytes are not forced to the disk, so a copy is not trusted after a restart.
        self._key = digest(key, psutil.boot_time() // 10)

    def load(self) -> Table | None:
        if (place := self._shelf.find(self._key)) is None:
            return None
        about = msgspec.msgpack.decode((place / "about").read_bytes())
        columns, roles, about["descriptors"], about["variants"] = (
            pl.read_ipc((place / name).read_bytes())
            for name in ("columns", "roles", "descriptors", "variants")
        )
        matrix = load_matrix(place)
        return Table(matrix, columns["name"], columns["usable"].to_numpy(), roles, **about)

    def placement(self, memory: int, cluster: Cluster | None = None) -> Placement:
        """Preallocation for a new copy, in place of any old one."""
        self._shelf.discard(self._shelf.entries())
        self._draft.mkdir()
        return Placement(memory, self._draft / CELLS, cluster=cluster)

    def keep(self, table: Table) -> None:
        if not keep_matrix(table.matrix, self._draft):
            return
        columns = {"name": table.names, "usable": table.usable}
        frames = {
            "columns": pl.DataFrame(columns),
            "roles": table.roles,
            "variants": table.variants,
        }
        for name, frame in (frames | {"descriptors": table.descriptors}).items():
            # Through memory, since polars reads patterns into a path and hides a full disk.
            (self._draft / name).write_bytes(frame.write_ipc(None).getbuffer())
        about = {name: getattr(table, name) for name in _PLAIN}
        (self._draft / "about").write_bytes(msgspec.msgpack.encode(about))
        table.matrix = load_matrix(self._shelf.keep(self._key, self._draft))

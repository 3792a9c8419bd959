"""The private copy of the table, through which piped stages parse a file only once."""

import shutil
from pathlib import Path

import msgspec
import polars as pl
import psutil

from featcut.data.matrix.store import Cluster, Placement
from featcut.data.table import Table
from featcut.results.folder import Folder
from featcut.run.checksums import is_intact, seal
from featcut.run.keys import digest
from featcut.run.matrix_copy import CELLS, keep_matrix, load_matrix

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
        self._folder, self._home = folder, folder.private / "table"
        # Gigabytes are not forced to the disk, so a copy is not trusted after a restart.
        self._place = self._home / digest(key, psutil.boot_time() // 10)

    def load(self) -> Table | None:
        if not is_intact(self._place, by_size=[CELLS]):
            return None
        about = msgspec.msgpack.decode((self._place / "about").read_bytes())
        columns, roles, about["descriptors"], about["variants"] = (
            pl.read_ipc((self._place / name).read_bytes())
            for name in ("columns", "roles", "descriptors", "variants")
        )
        matrix = load_matrix(self._place)
        return Table(matrix, columns["name"], columns["usable"].to_numpy(), roles, **about)

    def placement(self, memory: int, cluster: Cluster | None = None) -> Placement:
        """Preallocation for a new copy, in place of any old one."""
        if self._home.exists():
            shutil.rmtree(self._home.rename(self._folder.scratch / "old-table"))
        self._draft.mkdir()
        return Placement(memory, self._draft / CELLS, cluster=cluster)

    @property
    def _draft(self) -> Path:
        return self._folder.scratch / "table"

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
        seal(self._draft, by_size=[CELLS])
        self._home.mkdir()
        self._draft.rename(self._place)
        table.matrix = load_matrix(self._place)

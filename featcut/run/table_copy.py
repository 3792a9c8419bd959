"""The private copy of the table, through which piped stages parse a file only once."""

import shutil
from pathlib import Path

import msgspec
import polars as pl
import psutil

from featcut.data.matrix.dense import DenseMatrix
from featcut.data.matrix.store import Cluster, Placement
from featcut.data.table import Table
from featcut.results.folder import Folder
from featcut.run.checksums import is_intact, seal
from featcut.run.keys import digest

_CELLS = "cells"
_PER_COLUMN = ("shift", "scale", "missing")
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
        if not is_intact(self._place, by_size=[_CELLS]):
            return None
        about = msgspec.msgpack.decode((self._place / "about").read_bytes())
        columns, roles, about["descriptors"], about["variants"] = (
            pl.read_ipc((self._place / name).read_bytes())
            for name in ("columns", "roles", "descriptors", "variants")
        )
        per_column = (columns[name].to_numpy() for name in _PER_COLUMN)
        matrix = DenseMatrix.mapped(self._place / _CELLS, about.pop("rows"), *per_column)
        return Table(matrix, columns["name"], columns["usable"].to_numpy(), roles, **about)

    def placement(self, memory: int, cluster: Cluster | None = None) -> Placement:
        """Preallocation for a new copy, in place of any old one."""
        if self._home.exists():
            shutil.rmtree(self._home.rename(self._folder.scratch / "old-table"))
        self._draft.mkdir()
        return Placement(memory, self._draft / _CELLS, cluster=cluster)

    @property
    def _draft(self) -> Path:
        return self._folder.scratch / "table"

    def keep(self, table: Table) -> None:
        matrix = table.matrix
        if not isinstance(matrix, DenseMatrix):
            return
        columns = {"name": table.names, "usable": table.usable}
        columns |= {name: getattr(matrix, name) for name in _PER_COLUMN}
        frames = {
            "columns": pl.DataFrame(columns),
            "roles": table.roles,
            "variants": table.variants,
        }
        for name, frame in (frames | {"descriptors": table.descriptors}).items():
            # Through memory, since polars reads patterns into a path and hides a full disk.
            (self._draft / name).write_bytes(frame.write_ipc(None).getbuffer())
        about = {name: getattr(table, name) for name in _PLAIN} | {"rows": matrix.rows}
        (self._draft / "about").write_bytes(msgspec.msgpack.encode(about))
        seal(self._draft, by_size=[_CELLS])
        self._home.mkdir()
        self._draft.rename(self._place)
        matrix.file = self._place / _CELLS

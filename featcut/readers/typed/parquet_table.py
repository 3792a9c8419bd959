"""The parts of a Parquet table, one below the other."""

import threading
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from uuid import UUID, uuid4

import polars as pl
import pyarrow as pa

from featcut.data.matrix.store import Store, Written
from featcut.errors import DataError
from featcut.phrases import counted
from featcut.readers.columns.names import some
from featcut.readers.files import folders
from featcut.readers.files.unpacking import file_content
from featcut.readers.request import Request
from featcut.readers.source import Leftovers
from featcut.readers.typed.arrow import ArrowSource, as_series
from featcut.readers.typed.delta import live_parts
from featcut.readers.typed.parquet_part import Part, decoding
from featcut.resources import Resources
from featcut.settings import Settings

_MOST_OPEN_PARTS = 64  # macOS allows a process 256 files
_TASK_BLOCKS = 32
_OPENING = threading.Lock()


class ParquetSource(ArrowSource):
    def __init__(self, request: Request) -> None:
        self._path, notes = request.path, list[str]()
        parts = (
            _folder_parts(request, notes) if self._path.is_dir() else [Part(request.content, {})]
        )
        self._parts = [part for part in parts if part.rows] or parts[:1]
        first, index = self._parts[0], _index_columns(self._parts)
        for part in self._parts[1:]:
            part.follow(first)
        rows, settings, resources = sum(p.rows for p in parts), request.settings, request.resources
        super().__init__(str(self._path), first.names, rows, self._read, settings, resources)
        self.index += list(self.positions(index))
        self.notes += notes

    def fill(self, store: Store, watched: list[int]) -> Iterator[Leftovers]:
        """On a cluster, each worker decodes its own ranges of columns into the store's file."""
        in_place = all(part.is_in_place for part in self._parts)
        if store.cluster is None or store.file is None or not in_place:
            yield from super().fill(store, watched)
            return
        work = _Decoding(self._path.absolute(), self.settings, store.file.absolute(), uuid4())
        blocks = self.blocks()
        tasks = [blocks[at : at + _TASK_BLOCKS] for at in range(0, len(blocks), _TASK_BLOCKS)]
        for done, results in enumerate(store.cluster(work, tasks), 1):
            for written, found in results:
                store.adopt(written)
                yield found
            self.resources.progress("reading", done / len(tasks))

    def _read(self, positions: list[int]) -> pa.Table:
        return self._stacked([part.read(positions) for part in self._parts])

    def _stacked(self, tables: list[pa.Table]) -> pa.Table:
        if len(tables) == 1:
            return tables[0]
        with decoding(self._path):
            return pa.concat_tables(tables, promote_options="permissive")

    def chunks(self, positions: list[int], rows: int) -> Iterator[list[pl.Series]]:
        # Every batch gets the types that all the parts together call for.
        empty = self._stacked([next(p.chunks(positions, 1)).slice(0, 0) for p in self._parts])
        for part in self._parts:
            for table in part.chunks(positions, rows):
                yield as_series(self._stacked([empty, table]), self.title)


@dataclass(frozen=True)
class _Decoding:
    path: Path
    settings: Settings
    file: Path  # the store's
    job: UUID  # a later job must not get this one's open file

    def __call__(self, blocks: list[range]) -> list[tuple[Written, Leftovers]]:
        with _OPENING:
            source = _opened(self)
        decoded = ((block[0], *source.decode(list(block))) for block in blocks)
        return [(Written.of(values, first, self.file), found) for first, values, found in decoded]


@lru_cache(1)
def _opened(work: _Decoding) -> ParquetSource:
    """A worker parses the footer once."""
    return ParquetSource(Request(work.path, work.settings, Resources(1, 0), (), None))


def _folder_parts(request: Request, notes: list[str]) -> list[Part]:
    folder = request.path
    if (folder / folders.DELTA_LOG).is_dir():
        partitions = live_parts(folder)
    else:
        files = folders.visible_files(folder)
        partitions = {f: folders.partition_of(f, folder) for f in files if folders.is_part(f)}
        folders.refuse_versioned_tables(folder, list(partitions))
        if others := [_name(file, folder) for file in files if file not in partitions]:
            notes.append(f"Skipped {counted(len(others), 'other file')}: {some(others)}.")
    if not partitions:
        raise DataError(f"{folder} is a folder without Parquet files. Name the table's file.")
    return [
        Part(file_content(file, request.scratch), partition, number < _MOST_OPEN_PARTS)
        for number, (file, partition) in enumerate(partitions.items())
    ]


def _name(file: Path, folder: Path) -> str:
    return str(file.relative_to(folder))


def _index_columns(parts: list[Part]) -> list[str]:
    """pandas stores no column for a range. Unless it just counts from 0, it becomes one."""
    index = parts[0].pandas_index()
    if not (described := next((each for each in index if isinstance(each, dict)), None)):
        return index
    if (described["name"], described["start"], described["step"]) == (None, 0, 1):
        return []
    name = str(described["name"] or "__index_level_0__")
    ranges = {
        part: range(each["start"], each["stop"], each["step"])
        for part in parts
        for each in part.pandas_index()
        if isinstance(each, dict)
    }
    # A partitioned table repeats the whole frame's range in every part.
    if any(len(ranges.get(part, ())) != part.rows and name not in part.names for part in parts):
        return []
    for part, values in ranges.items():
        part.imply(name, values)
    return [name]

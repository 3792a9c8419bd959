"""One Parquet file, alone or as a part of a folder."""

import json
import re
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import accumulate
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from featcut.errors import DataError
from featcut.readers.columns.names import some
from featcut.readers.files.content import Content, Cursor
from featcut.readers.files.folders import Partition

_THRIFT_LIMIT = 2**31 - 1  # the default refuses a million columns
_STREAM_BUFFER = 1 << 14  # for each column; without one, a whole row group is held
_INDEX_KEY = re.compile(rb'"index_columns": *')


@contextmanager
def decoding(path: Path) -> Iterator[None]:
    try:
        yield
    except (OSError, pa.ArrowException, UnicodeDecodeError) as error:
        cause = str(error).strip().partition("\n")[0]
        raise DataError(
            f"{path} is not a whole, readable Parquet file ({cause}). Write or copy it again."
        ) from error


class _Reopened:
    """A file that is open only while it is read, since a process may hold few."""

    def __init__(self, content: Content) -> None:
        self._path, self._size = content.path, len(content)

    def __len__(self) -> int:
        return self._size

    def __getitem__(self, span: slice) -> bytes:
        with self._path.open("rb", buffering=0) as stream:
            stream.seek(span.start)
            return stream.read(span.stop - span.start)


class Part:
    """Threads share one reader: without pre-buffering, a read changes nothing in it."""

    def __init__(self, content: Content, partition: Partition, stays_open: bool = True) -> None:
        self.path, self.is_in_place = content.path, not content.is_copy
        with decoding(self.path):
            if stays_open and not content.is_copy:
                self._file = pa.OSFile(str(self.path))
            else:
                source = content if content.is_copy else _Reopened(content)
                self._file = pa.PythonFile(Cursor(source), "r")
            self._reader = self._open()
            self.schema = self._reader.schema_arrow
            self.names: list[str] = self.schema.names
        self.rows: int = self._reader.metadata.num_rows
        self._stored = len(self.names)
        self._implied: list[str | range | None] = []  # the columns that follow the stored ones
        self._order: list[int] | None = None  # its position of each of the first part's columns
        self._leaves: list[int] | None = None  # where each column starts, if any is nested
        if self._reader.metadata.num_columns != self._stored:
            self._leaves = [0, *accumulate(map(_leaf_count, self.schema.types))]
        for name, value in partition.items():
            self.imply(name, value)

    def _open(self, **options: Any) -> pq.ParquetReader:
        reader = pq.ParquetReader()
        reader.open(
            self._file,
            pre_buffer=False,
            page_checksum_verification=True,
            thrift_string_size_limit=_THRIFT_LIMIT,
            thrift_container_size_limit=_THRIFT_LIMIT,
            **options,
        )
        return reader

    def imply(self, name: str, values: str | range | None) -> None:
        """Adds a column that is not stored: a partition's value, or pandas' range index."""
        if name not in self.names:
            self.names.append(name)
            self._implied.append(values)

    def follow(self, first: Part) -> None:
        if self.names == first.names:
            return
        if differing := sorted(set(self.names) ^ set(first.names)):
            raise DataError(
                f"Only one of {first.path} and {self.path} has {some(differing)}. "
                "The parts in a folder must have the same columns."
            )
        position = {name: n for n, name in enumerate(self.names)}
        self._order = [position[name] for name in first.names]

    def read(self, positions: list[int]) -> pa.Table:
        own, leaves = self._locate(positions)
        with decoding(self.path):
            table = self._reader.read_all(column_indices=leaves, use_threads=False)
        if table.num_rows != self.rows:
            raise DataError(f"{self.path} has fewer rows than it declares. Write it again.")
        return self._completed(table, own, range(self.rows))

    def chunks(self, positions: list[int], rows: int) -> Iterator[pa.Table]:
        own, leaves = self._locate(positions)
        start = 0
        with decoding(self.path):
            reader = self._open(metadata=self._reader.metadata, buffer_size=_STREAM_BUFFER)
            for group in range(reader.num_row_groups):
                for batch in reader.iter_batches(rows, [group], leaves or [0], use_threads=False):
                    table = pa.Table.from_batches([batch if leaves else batch.select([])])
                    yield self._completed(table, own, range(start, start := start + len(batch)))

    def _locate(self, positions: list[int]) -> tuple[list[int], list[int]]:
        own = [self._order[n] for n in positions] if self._order else positions
        leaves = [n for n in own if n < self._stored] if self._implied else own
        if self._leaves:
            leaves = [leaf for n in leaves for leaf in range(self._leaves[n], self._leaves[n + 1])]
        return own, leaves

    def _completed(self, table: pa.Table, own: list[int], rows: range) -> pa.Table:
        for place, position in enumerate(own if self._implied else []):
            if position < self._stored:
                continue
            values = self._implied[position - self._stored]
            if isinstance(values, range):
                column = pa.array(values.start + values.step * np.arange(rows.start, rows.stop))
            else:
                column = pa.repeat(pa.scalar(values, pa.string()), len(rows))
            table = table.add_column(place, self.names[position], column)
        return table

    def pandas_index(self) -> list[Any]:
        return pandas_index(self.schema, self.path)


def pandas_index(schema: pa.Schema, path: Path) -> list[Any]:
    """Names of columns, or a range. The rest of pandas' record is slow to parse."""
    record = (schema.metadata or {}).get(b"pandas", b"")
    if not (key := _INDEX_KEY.search(record)):
        return []
    try:
        return list(json.JSONDecoder().raw_decode(record[key.end() :].decode())[0])
    except (ValueError, TypeError) as error:
        raise DataError(f"{path} has damaged pandas metadata. Write it again.") from error


def _leaf_count(type_: pa.DataType) -> int:
    type_ = getattr(type_, "storage_type", type_)
    return sum(_leaf_count(type_.field(n).type) for n in range(type_.num_fields)) or 1

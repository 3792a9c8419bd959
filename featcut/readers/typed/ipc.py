"""An Arrow file, read in as few ranges of columns as the memory allows."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import groupby

import pyarrow as pa

from featcut.errors import DataError
from featcut.readers.files.content import Cursor
from featcut.readers.request import Request
from featcut.readers.typed.arrow import ArrowSource
from featcut.readers.typed.parquet_part import pandas_index

_BUDGET_PER_CELL = 64  # two ranges of float64 are held, in a quarter of the memory
_MOST_CELLS = 1 << 26


class IpcSource(ArrowSource):
    """Each reading walks over all the columns' metadata, so a range is kept for the next blocks."""

    def __init__(self, request: Request) -> None:
        self._content, self._lock = request.content, threading.Lock()
        self._ranges: dict[int, pa.Table] = {}
        with self._opened([0]) as reader:
            rows = reader.read_all().num_rows
        with self._opened([]) as reader:
            schema = reader.schema
        title, resources = str(request.path), request.resources
        super().__init__(title, schema.names, rows, self._read, request.settings, resources)
        cells = min(_MOST_CELLS, resources.memory // _BUDGET_PER_CELL)
        self._step = max(1, cells // max(1, rows))
        stored = (each for each in pandas_index(schema, request.path) if isinstance(each, str))
        self.index += list(self.positions(stored))

    @contextmanager
    def _opened(self, positions: list[int]) -> Iterator[pa.RecordBatchReader]:
        """For these columns, or for all."""
        is_file = self._content[:6] == b"ARROW1"
        options = pa.ipc.IpcReadOptions(included_fields=positions, use_threads=False)
        try:
            stream = pa.PythonFile(Cursor(self._content), "r")
            yield (pa.ipc.open_file if is_file else pa.ipc.open_stream)(stream, options=options)
        except (OSError, pa.ArrowException) as error:
            raise DataError(
                f"{self._content.path} is not a whole, readable Arrow file ({error}). "
                "Write or copy it again."
            ) from error

    def _exactly(self, positions: list[int]) -> pa.Table:
        place = {position: n for n, position in enumerate(sorted(set(positions)))}
        with self._opened(list(place)) as reader:
            return reader.read_all().select([place[position] for position in positions])

    def _range(self, number: int) -> pa.Table:
        with self._lock:
            if number not in self._ranges:
                self._ranges = dict(list(self._ranges.items())[-1:])
                columns = range(len(self.names))[number * self._step :][: self._step]
                self._ranges[number] = self._exactly(list(columns))
            return self._ranges[number]

    def _read(self, positions: list[int]) -> pa.Table:
        if positions != list(range(positions[0], positions[-1] + 1)):
            return self._exactly(positions)
        parts = [
            self._range(number).select([position % self._step for position in own])
            for number, own in groupby(positions, lambda position: position // self._step)
        ]
        if len(parts) == 1:
            return parts[0]
        columns = [column for part in parts for column in part.columns]
        return pa.Table.from_arrays(columns, names=list(map(str, positions)))

"""One block-wise pass over chosen columns. Threads and Dask are two ways to run it."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from featcut.arrays import Floats, Indices
from featcut.data.matrix.protocol import Matrix
from featcut.resources import Resources

_CHUNK_CELLS = 1 << 24  # one task. It depends on neither threads nor memory, so no result does.

Kernel = Callable[[Matrix, Indices], Floats]  # gives a row of results for each of the columns


class Scanner:
    def __init__(self, matrix: Matrix, resources: Resources) -> None:
        self.matrix = matrix
        self.resources = resources

    def __reduce__(self) -> tuple[Any, ...]:
        """A worker scans by itself, on one thread."""
        return Scanner, (self.matrix, Resources(1, self.resources.memory))

    def scan(self, kernel: Kernel, columns: Indices, work: str) -> Floats:
        """The kernel's row for each of the ascending `columns`."""
        chunks, results = self.chunks(columns), []
        for result in self._run(kernel, chunks):
            results.append(result)
            self.resources.progress(work, len(results) / len(chunks))
        return np.concatenate(results)

    def chunks(self, columns: Indices) -> list[Indices]:
        """The columns of each task."""
        width = int(np.clip(_CHUNK_CELLS // self.matrix.column_work // 16 * 16, 16, 4096))
        return np.split(columns, range(width, len(columns), width))

    def _run(self, kernel: Kernel, chunks: list[Indices]) -> Iterator[Floats]:
        return self.resources.map(lambda chunk: kernel(self.matrix, chunk), chunks)

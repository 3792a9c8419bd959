"""One block-wise scan over chosen columns of the store. Threads and Dask are two ways to run it."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from featcut.arrays import Floats, Indices, Mask
from featcut.matrix.store import Store
from featcut.resources import Resources

# Neither depends on threads or memory, so neither can change a result.
_BLOCK_CELLS = 1 << 21  # stays in the processor's cache, yet NumPy lets other threads run
_CHUNK_CELLS = 1 << 24  # one task

Blocks = Iterator[tuple[Floats, bool]]  # cells as (columns, rows), and whether any is missing
Kernel = Callable[[Blocks], Floats]  # gives a row of results per column


@dataclass(frozen=True)
class Chunk:
    columns: Indices  # ascending
    gappy: Mask

    def blocks(self, cells: Floats) -> Blocks:
        width = max(16, _BLOCK_CELLS // cells.shape[1] // 16 * 16)
        for start in range(0, len(self.columns), width):
            columns = self.columns[start : start + width]
            adjacent = columns[-1] - columns[0] == len(columns) - 1
            block = cells[columns[0] : columns[-1] + 1] if adjacent else cells[columns]
            yield block, bool(self.gappy[start : start + width].any())


class Matrix:
    def __init__(self, store: Store, resources: Resources) -> None:
        self.store = store
        self.resources = resources

    def scan(self, kernel: Kernel, columns: Indices, work: str) -> Floats:
        """The kernel's row for each of the ascending `columns`."""
        width = int(np.clip(_CHUNK_CELLS // self.store.rows // 16 * 16, 16, 4096))
        parts = np.split(columns, range(width, len(columns), width))
        chunks = [Chunk(part, self.store.missing[part] > 0) for part in parts]
        results = []
        for result in self._run(kernel, chunks):
            results.append(result)
            self.resources.progress(work, len(results) / len(chunks))
        return np.concatenate(results)

    def _run(self, kernel: Kernel, chunks: list[Chunk]) -> Iterator[Floats]:
        return self.resources.map(lambda chunk: kernel(chunk.blocks(self.store.cells)), chunks)

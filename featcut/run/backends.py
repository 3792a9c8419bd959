"""Which backend works on a table's training sets. No result depends on it."""

from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module

from featcut import memory
from featcut.data.matrix.dense import DenseMatrix
from featcut.data.table import Table
from featcut.executors import Backend, on_processes, on_threads
from featcut.learners.lasso.trees import TREE_MODULE
from featcut.resources import Resources
from featcut.settings import Settings

# A worker gets a copy of the table. On a larger one, NumPy's steps are long enough for threads.
_COPIED_CELLS, _COPIED_ROWS = 20_000_000, 3_000
_MOST_WORKERS = 10  # one for each fold


@contextmanager
def backend_for(table: Table, settings: Settings, resources: Resources) -> Iterator[Backend]:
    matrix, columns = table.matrix, len(table.names)
    held = memory.beside_cells(matrix.rows, columns)
    if isinstance(matrix, DenseMatrix) and matrix.file is None:
        held += matrix.cells.nbytes
    fitting = (resources.memory - held) // memory.WORKER_BYTES
    workers = min(resources.threads - 1, fitting - 1, _MOST_WORKERS)
    is_small = matrix.rows <= _COPIED_ROWS and matrix.rows * columns <= _COPIED_CELLS
    if workers > 0 and is_small and table.variants.is_empty():
        with on_processes(workers, ["featcut.learners.lasso.selection"]) as backend:
            yield backend
        return
    if resources.threads > 1 and not settings.linear:
        import_module(TREE_MODULE)  # two threads that import at once can deadlock
    yield on_threads(resources, held)

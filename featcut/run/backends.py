"""Which backend works on a table's training sets. No result depends on it."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from importlib import import_module

from featcut import memory
from featcut.data.matrix.joined import held_bytes
from featcut.executors import Backend, on_threads
from featcut.learners.lasso import selection
from featcut.learners.lasso.trees import TREE_MODULE
from featcut.processes import Worker, on_processes
from featcut.resources import Resources
from featcut.settings import Settings
from featcut.stages.study import Study

# A worker gets a copy of the table. On a larger one, NumPy's steps are long enough for threads.
_COPIED_BYTES, _COPIED_ROWS = 80_000_000, 3_000
_MOST_WORKERS = 10  # one for each fold


@contextmanager
def started_workers(size: int, settings: Settings, resources: Resources) -> Iterator[list[Worker]]:
    """For an input of so many bytes. They load their libraries while it is read."""
    fitting = resources.memory // memory.WORKER_BYTES - 1
    count = min(resources.threads - 1, fitting, _MOST_WORKERS) * (size <= _COPIED_BYTES)
    modules = [selection.__name__] + [TREE_MODULE] * (not settings.linear)
    workers = [Worker(modules) for _ in range(count)]
    try:
        yield workers
    finally:
        for worker in workers:
            worker.stop()


def backend_for(study: Study, workers: list[Worker]) -> Backend:
    table, settings, resources = study.table, study.settings, study.scanner.resources
    matrix, columns = table.matrix, len(table.names)
    is_small = matrix.rows <= _COPIED_ROWS and 4 * matrix.rows * columns <= _COPIED_BYTES
    if workers and is_small and table.variants.is_empty():
        return partial(on_processes, workers)
    for worker in workers:
        worker.stop()
    if resources.threads > 1 and not settings.linear:
        import_module(TREE_MODULE)  # two threads that import at once can deadlock
    held = memory.beside_cells(matrix.rows, columns, study.catalog.outputs)
    return on_threads(resources, held + held_bytes(matrix))

"""The same work on a Dask cluster, whose workers reach the files on a shared file system."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

from threadpoolctl import threadpool_limits

from featcut.arrays import Floats, Indices
from featcut.data.matrix.protocol import Matrix
from featcut.data.matrix.scanner import Kernel, Scanner
from featcut.data.matrix.store import Cluster
from featcut.errors import DataError, FeatcutError, UsageError
from featcut.executors import Backend
from featcut.resources import Resources

_CONNECT_SECONDS = 5
_WORKER_SECONDS = 30  # time for a lost worker to be replaced


@contextmanager
def connect(address: str) -> Iterator[Cluster]:
    try:
        from distributed import Client
    except ImportError as error:
        raise UsageError(
            "--scheduler needs Dask: install featcut with its [dask] extra."
        ) from error
    logging.getLogger("distributed").setLevel(logging.CRITICAL)
    try:
        client = Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise DataError(
            f"No Dask scheduler answers at {address} ({error}). "
            "Start one with `dask scheduler`, or leave out --scheduler."
        ) from error
    with client:
        yield partial(on_workers, client)


def on_workers[Item, Result](
    client: Any, work: Callable[[Item], Result], items: list[Item]
) -> Iterator[Result]:
    """Like `map`. `work` is sent to each worker once."""
    from dask import delayed

    # A node of the graph, unlike scattered data, survives a worker's death.
    shared = delayed(work, traverse=False)
    tasks = [delayed(_task)(shared, delayed(item, traverse=False)) for item in items]
    try:
        for future in client.compute(tasks):
            yield _result(client, future)
    except FeatcutError:
        raise
    except Exception as error:
        raise DataError(
            f"The work on the Dask cluster failed ({type(error).__name__}: {error}). It needs "
            "running workers that have featcut installed and can reach the data and the results "
            "folder."
        ) from error


def _task[Item, Result](work: Callable[[Item], Result], item: Item) -> Result:
    threadpool_limits(1, "blas")  # a worker's threads are its parallelism
    return work(item)


def _result(client: Any, future: Any) -> Any:
    while True:
        try:
            return future.result(timeout=1)
        except TimeoutError:
            client.wait_for_workers(1, timeout=_WORKER_SECONDS)


def as_backend(cluster: Cluster) -> Backend:
    return lambda work, sets, tasks: enumerate(cluster(partial(work, sets), tasks))


class ClusterScanner(Scanner):
    def __init__(self, matrix: Matrix, resources: Resources, cluster: Cluster) -> None:
        super().__init__(matrix, resources)
        self._cluster = cluster

    def _run(self, kernel: Kernel, chunks: list[Indices]) -> Iterator[Floats]:
        return self._cluster(partial(kernel, self.matrix), chunks)

"""Worker processes, for tasks whose steps are too short for threads to share Python's lock.

A worker is a fresh interpreter at the end of a socket. So it never runs the caller's script again,
needs no semaphore that a kill could leak, and ends the moment that the socket closes.
"""

import os
import pickle
import subprocess
import sys
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import suppress
from multiprocessing import Pipe
from typing import Any

from featcut.errors import DataError

_ONE_THREAD = dict.fromkeys(
    ("OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS", "POLARS_MAX_THREADS"), "1"
)


class Worker:
    def __init__(self, modules: list[str]) -> None:
        """It starts to import the `modules` at once."""
        self._connection, theirs = Pipe()
        with theirs:
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-m", "featcut.worker", str(theirs.fileno()), *modules],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                pass_fds=[theirs.fileno()],
                env=os.environ | _ONE_THREAD | {"PYTHONPATH": os.pathsep.join(map(str, sys.path))},
                process_group=0,  # Ctrl-C is for this process, which then stops its workers
            )
        self._thread = ThreadPoolExecutor(1)
        self._sets: Any = None
        self._ready = Future[None]()

    def holding(self, sets: Any) -> Future[None]:
        """Done when it can take tasks on these sets."""
        if sets is not self._sets:
            self._sets = sets
            self._ready = self._thread.submit(self._ask, pickle.dumps((None, sets)))
        return self._ready

    def run(self, work: Callable[[Any, Any], Any], task: Any) -> Any:
        self._ready.result()
        return self._ask(pickle.dumps((work, task)))

    def _ask(self, message: bytes) -> Any:
        try:
            self._connection.send_bytes(message)
            answer = self._connection.recv()
        except (EOFError, OSError) as error:
            raise DataError(
                "A worker process was killed, perhaps for lack of memory. Pass --threads 1."
            ) from error
        if isinstance(answer, Exception):
            raise answer
        return answer

    def stop(self) -> None:
        self._process.kill()
        self._process.wait()
        self._thread.shutdown()


def on_processes(
    workers: list[Worker], work: Callable[[Any, Any], Any], sets: Any, tasks: list[Any]
) -> Iterator[tuple[int, Any]]:
    """Whoever is free takes the next task, this process too: no job waits for a worker to start."""
    waiting, finished = deque(enumerate(tasks)), Future[None]()

    def serve(worker: Worker, ready: Future[None], first: list[Any]) -> list[tuple[int, Any]]:
        wait([ready, finished], return_when=FIRST_COMPLETED)
        return [(place, worker.run(work, task)) for place, task in _drained(waiting, first)]

    threads, serving = ThreadPoolExecutor(len(workers)), []
    try:
        for worker in workers:
            # The first task is the longest, and a worker has already imported what it needs.
            first = (
                [waiting.popleft()] if (ready := worker.holding(sets)).done() and waiting else []
            )
            serving.append(threads.submit(serve, worker, ready, first))
        for place, task in _drained(waiting, []):
            yield place, work(sets, task)
    finally:
        waiting.clear()
        finished.set_result(None)
        threads.shutdown(wait=False)
    for each in serving:
        yield from each.result()


def _drained[Item](waiting: deque[Item], first: list[Item]) -> Iterator[Item]:
    yield from first
    with suppress(IndexError):
        while True:
            yield waiting.popleft()

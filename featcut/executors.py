"""Where the work on training sets runs: on threads, in worker processes, or on a cluster.

A task is a function of one training set and some plain data, so its result is the same in each.
"""

import os
import signal
import threading
from collections import deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from importlib import import_module
from typing import Any

import loky
import psutil

from featcut.allocator import tune_allocator
from featcut.errors import DataError
from featcut.memory import NoRoomError, Room
from featcut.resources import Resources

# Gives the place of each task with work(sets, task), in any order.
type Backend = Callable[[Callable[[Any, Any], Any], Any, list[Any]], Iterator[tuple[int, Any]]]

_ONE_THREAD = dict.fromkeys(
    ("OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS", "POLARS_MAX_THREADS"), "1"
)


@dataclass(frozen=True)
class Executor[Set]:
    sets: Sequence[Set]  # a worker gets them once, and a task names one by its place
    backend: Backend
    resources: Resources

    def each[Result](
        self, label: str, work: Callable[..., Result], *arguments: Mapping[Set, Any]
    ) -> dict[Set, Result]:
        """`work(set, *its arguments)`, for each set that the first of the `arguments` has."""
        tasks = [(self.sets.index(s), *(each[s] for each in arguments)) for s in arguments[0]]
        results = {}
        for place, result in self.backend(partial(_on_its_set, work), self.sets, tasks):
            results[place] = result
            self.resources.progress(label, len(results) / len(tasks))
        return {own: results[place] for place, own in enumerate(arguments[0])}


def _on_its_set(work: Callable[..., Any], sets: Sequence[Any], task: tuple[Any, ...]) -> Any:
    return work(sets[task[0]], *task[1:])


def on_threads(resources: Resources, held: int = 0) -> Backend:
    """So much of the memory is `held`. A task too large for its share of the rest runs alone."""

    def run(work: Callable[[Any, Any], Any], sets: Any, tasks: list[Any]) -> Iterator[Any]:
        def beside_others(task: Any) -> Any:
            room = Room(resources.memory, held, min(resources.threads, len(tasks)))
            with room.binding(), suppress(NoRoomError):
                return work(sets, task)
            return NoRoomError

        too_large = []
        for place, result in enumerate(resources.map(beside_others, tasks)):
            if result is NoRoomError:
                too_large.append(place)
            else:
                yield place, result
        for place in too_large:
            with Room(resources.memory, held).binding():
                result = work(sets, tasks[place])
            yield place, result

    return run


@contextmanager
def on_processes(count: int, modules: list[str]) -> Iterator[Backend]:
    """This process and `count` others, which start to import the `modules` at once."""
    workers = [_Worker(modules) for _ in range(count)]
    try:
        yield partial(_shared_out, workers)
    finally:
        for worker in workers:
            worker.stop()


class _Worker:
    def __init__(self, modules: list[str]) -> None:
        self._pool = loky.ProcessPoolExecutor(1, env=_ONE_THREAD)
        self._sets: Any = None
        self._ready = self._pool.submit(_start, os.getpid(), modules)

    def holding(self, sets: Any) -> Future[None]:
        """Done when it can take tasks on these sets."""
        if sets is not self._sets:
            self._sets, self._ready = sets, self._pool.submit(_hold, sets)
        return self._ready

    def run(self, work: Callable[[Any, Any], Any], task: Any) -> Any:
        try:
            return self._pool.submit(_run, work, task).result()
        except loky.BrokenProcessPool as error:
            raise DataError(
                "A worker process was killed, perhaps for lack of memory. Lower --threads."
            ) from error

    def stop(self) -> None:
        self._pool.shutdown(kill_workers=True)


def _shared_out(
    workers: list[_Worker], work: Callable[[Any, Any], Any], sets: Any, tasks: list[Any]
) -> Iterator[Any]:
    """Whoever is free takes the next task, so a short job never waits for a worker to start."""
    waiting, done = deque(enumerate(tasks)), deque[tuple[int, Any]]()
    finished = Future[None]()

    def serve(worker: _Worker, ready: Future[None]) -> None:
        wait([ready, finished], return_when=FIRST_COMPLETED)
        done.extend([(place, worker.run(work, task)) for place, task in _drained(waiting)])

    threads = ThreadPoolExecutor(len(workers))
    try:
        serving = [threads.submit(serve, each, each.holding(sets)) for each in workers]
        for place, task in _drained(waiting):
            yield place, work(sets, task)
    finally:
        waiting.clear()
        finished.set_result(None)
        threads.shutdown(wait=False)
    for each in serving:
        each.result()
    yield from done


def _drained[Item](waiting: deque[Item]) -> Iterator[Item]:
    with suppress(IndexError):
        while True:
            yield waiting.popleft()


# The rest runs in a worker process.

_held: list[Any] = [None]


def _start(parent: int, modules: list[str]) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent answers Ctrl-C, and stops its workers
    threading.Thread(target=_end_with, args=[parent], daemon=True).start()
    tune_allocator()
    for module in modules:
        import_module(module)


def _end_with(parent: int) -> None:
    """A parent that is killed cannot stop its workers."""
    while psutil.Process().ppid() == parent:
        threading.Event().wait(0.2)
    os._exit(1)


def _hold(sets: Any) -> None:
    _held[0] = sets


def _run(work: Callable[[Any, Any], Any], task: Any) -> Any:
    return work(_held[0], task)

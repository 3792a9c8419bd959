"""What a job may use of the machine, and where it reports progress."""

import os
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextvars import ContextVar
from dataclasses import dataclass
from operator import length_hint
from pathlib import Path

import psutil

from featcut.settings import Settings, byte_count

Progress = Callable[[str, float], None]  # what is being done, and the share of it that is done

_SHARING = ContextVar("sharing", default=1)  # threads at work, when one of them maps in its turn
_CGROUPS = Path("/sys/fs/cgroup")


def silent(work: str, share: float) -> None:
    """Progress that nobody watches."""


@dataclass(frozen=True)
class Resources:
    threads: int
    memory: int
    progress: Progress = silent

    @classmethod
    def allowed(cls, settings: Settings, progress: Progress = silent) -> Resources:
        memory = byte_count(settings.memory) if settings.memory else _available_memory()
        return cls(settings.threads or _available_cores(), memory, progress)

    def map[Item, Result](
        self, work: Callable[[Item], Result], items: Iterable[Item]
    ) -> Iterator[Result]:
        """Results in order. Few items are in flight, which bounds memory."""
        if (threads := self.threads // _SHARING.get()) <= 1:
            yield from map(work, items)
            return
        busy = min(threads, length_hint(items, threads)) * _SHARING.get()
        pool = ThreadPoolExecutor(threads, initializer=_SHARING.set, initargs=(busy,))
        try:
            yield from pool.map(work, items, buffersize=2 * threads)
        finally:
            pool.shutdown(wait=False, cancel_futures=True)  # Ctrl-C must not wait for long work


def _cgroup_limits(name: str) -> Iterator[list[int]]:
    """The numbers in each cgroup file of this name that binds the process."""
    membership = Path("/proc/self/cgroup")
    lines = membership.read_text().splitlines() if membership.exists() else []
    for _, controller, group in (line.split(":", 2) for line in lines):
        own = Path(group.lstrip("/"))
        for file in (_CGROUPS / controller / level / name for level in (own, *own.parents)):
            if file.exists() and all(map(str.isdigit, words := file.read_text().split())):
                yield [int(word) for word in words]


def _available_memory() -> int:
    caps = [*_cgroup_limits("memory.max"), *_cgroup_limits("memory.limit_in_bytes")]
    return min([psutil.virtual_memory().available, *(cap for (cap,) in caps)])


def _available_cores() -> int:
    quotas = [-(-quota // period) for quota, period in _cgroup_limits("cpu.max")]
    return min([os.process_cpu_count() or 1, *quotas])

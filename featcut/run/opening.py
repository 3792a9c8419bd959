"""A job's table, with what scans it and what works on its training sets."""

from collections.abc import Callable, Collection
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial

from featcut.data.matrix.scanner import Scanner
from featcut.data.matrix.store import Cluster
from featcut.data.table import Table
from featcut.data_files import Data, paths_in
from featcut.executors import Backend
from featcut.readers import read_table
from featcut.resources import Progress, Resources
from featcut.results.folder import Folder
from featcut.run.backends import backend_for, started_workers
from featcut.run.cache.kept_scans import KeptScans
from featcut.run.cache.keys import digest, require_unchanged
from featcut.run.cache.table_copy import TableCopy
from featcut.settings import STAGES, Settings
from featcut.stages.study import Keeper, Study, keep_nothing


@dataclass(frozen=True)
class Opened:
    table: Table
    scanner: Scanner
    cached: Keeper
    backend: Callable[[Study], Backend]


def open_table(
    data: Data,
    settings: Settings,
    folder: Folder,
    keys: tuple[str, str],
    stages: Collection[str],
    exits: ExitStack,
    progress: Progress,
) -> Opened:
    """`keys` are those of the data and the labels. A lone stage leaves a copy for the next."""
    resources, is_piped = Resources.allowed(settings, progress), len(stages) == 1
    cached: Keeper = keep_nothing
    if is_piped:
        cached = KeptScans(folder, digest(*keys, settings.of("file", "study")))

    def table(in_file: bool, cluster: Cluster | None = None) -> Table:
        named = settings.roles, settings.targets, settings.exclude, settings.always, settings.block
        copy = TableCopy(folder, digest(*keys, settings.of("file"), named, settings.missing))
        if (found := copy.load()) is not None:
            return found
        placement = copy.placement(0 if in_file else resources.memory, cluster)
        found = read_table(data, settings, placement, resources, {*stages} != {STAGES[0]})
        require_unchanged(data, keys[0])
        require_unchanged(settings.labels, keys[1])
        if is_piped:
            copy.keep(found)
        return found

    if settings.scheduler is not None:
        from featcut.data.matrix.cluster import ClusterScanner, as_backend, connect

        cluster = exits.enter_context(connect(settings.scheduler))
        read = table(in_file=True, cluster=cluster)
        scanner = ClusterScanner(read.matrix, resources, cluster)
        return Opened(read, scanner, cached, lambda _: as_backend(cluster))
    workers = []
    if {"swap", "lasso"}.intersection(stages):  # the others have too few tasks to pay for one
        size = sum(path.stat().st_size for path in paths_in(data))
        workers = exits.enter_context(started_workers(size, settings, resources))
    read = table(in_file=is_piped)
    return Opened(
        read, Scanner(read.matrix, resources), cached, partial(backend_for, workers=workers)
    )

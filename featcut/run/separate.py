"""--separate: a results folder for each outcome, from one reading of the table."""

import re
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from typing import Any

import polars as pl

import featcut.report.page  # noqa: F401  # threads must not be the first to import it
from featcut.allocator import release_memory
from featcut.errors import DataError, FeatcutError
from featcut.results.folder import Folder
from featcut.run.cache.keys import file_key
from featcut.run.job import Job
from featcut.run.opening import Opened, open_table
from featcut.settings import STAGES, Settings
from featcut.stages.outcomes import for_outcome

_NO_FOLDER = r"^\.|^\s*$|[/\\\x00-\x1f]"
_LONGEST_NAME = 255  # bytes


@dataclass
class _Latest:
    """Keeps what involves no outcome, for the next outcome that has the same rows."""

    kept: dict[str, tuple[bytes, Any]] = field(default_factory=dict)

    def __call__[Kept](
        self, name: str, kind: Any, compute: Callable[[], Kept], of: bytes = b""
    ) -> Kept:
        if name not in ("moments", "preprocessing"):
            return compute()
        if (latest := self.kept.get(name)) is None or latest[0] != of:
            latest = self.kept[name] = of, compute()
        found: Kept = latest[1]
        return found


def run_separately(job: Job) -> tuple[bytes, list[str]]:
    """The lines `outcome<TAB>feature`, and the outcomes that failed. Those spare the others."""
    settings, folder = Settings(**job.given), Folder(job.out)
    keys = file_key(job.data), file_key(settings.labels)
    with folder.locked(job.say), ExitStack() as exits:
        opened = open_table(job.data, settings, folder, keys, STAGES, exits, job.progress)
        table = opened.table
        if not table.outcomes.width:
            table = replace(
                table, outcomes=pl.DataFrame({str(table.target): table.roles["target"]})
            )
        _require_folder_names(names := table.outcomes.columns)
        opened = replace(opened, table=table, cached=_Latest())

        def run(name: str) -> bytes | None:
            try:
                return _job_for(job, opened, settings, name).run(STAGES)
            except FeatcutError as error:
                job.warn(f"{name}: {error}")
                return None
            finally:
                release_memory()

        # One outcome has too few tasks to fill a cluster.
        pool = ThreadPoolExecutor(opened.scanner.resources.threads)
        exits.callback(pool.shutdown, wait=False, cancel_futures=True)
        lists = list((pool.map if settings.scheduler else map)(run, names))
    found = dict(zip(names, lists, strict=True))
    lines = (
        name.encode() + b"\t" + line
        for name, listed in found.items()
        for line in (listed or b"").splitlines(keepends=True)
    )
    return b"".join(lines), [name for name, listed in found.items() if listed is None]


def _job_for(job: Job, opened: Opened, settings: Settings, name: str) -> Job:
    table, own = for_outcome(opened.table, settings, name)
    job.say(f"outcome: {name}")
    return replace(job, out=job.out / name, given=vars(own), opened=replace(opened, table=table))


def _require_folder_names(names: list[str]) -> None:
    folded = [name.casefold() for name in names]  # as some disks compare them
    for name in names:
        too_long = len(name.encode()) > _LONGEST_NAME
        if re.search(_NO_FOLDER, name) or too_long or folded.count(name.casefold()) > 1:
            raise DataError(
                f"--separate makes a folder for each outcome, and {name[:80]!r} cannot be the name "
                "of one. Rename that column."
            )

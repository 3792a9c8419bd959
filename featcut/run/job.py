"""Runs stages on a data file and a results folder, reusing whatever is already finished."""

import warnings
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from featcut.data.matrix.scanner import Scanner
from featcut.data.matrix.store import Cluster
from featcut.data.table import Table
from featcut.readers import read_table, spelled_as
from featcut.resources import Progress, Resources
from featcut.results.folder import Folder
from featcut.results.layout import FEATURES, MODEL, REPORT, SUMMARY
from featcut.results.manifest import published
from featcut.results.saved import Saved
from featcut.run.backends import backend_for, started_workers
from featcut.run.cache.kept_scans import KeptScans
from featcut.run.cache.keys import digest, file_key, require_unchanged
from featcut.run.cache.records import Records, StageRecord
from featcut.run.cache.table_copy import TableCopy
from featcut.run.chain import run_stage
from featcut.run.handover import Handover, hand_over
from featcut.run.output.writing import write_stage
from featcut.settings import STAGES, Settings, names_in
from featcut.stages.plan import make_plan
from featcut.stages.study import Keeper, Study, keep_nothing, prepare
from featcut.stages.values import Value


@dataclass
class Job:
    data: Path
    out: Path
    given: dict[str, Any]  # the settings that the user named; an earlier stage supplies the rest
    progress: Progress
    announce: Callable[[StageRecord, bool], None]  # a finished stage, and whether it was reused
    warn: Callable[[str], None] = warnings.warn
    say: Callable[[str], None] = warnings.warn  # of a wait

    def run(self, stages: tuple[str, ...], incoming: bytes | None = None) -> bytes:
        """Publishes the stages' files, and returns the last one's list."""
        source, folder = file_key(self.data), Folder(self.out)
        with folder.locked(self.say), ExitStack() as exits:
            records = Records(folder)
            if incoming is not None:
                self._remake_damaged(folder, records, source, stages[0])
            handover = hand_over(records, source, stages[0], incoming, self.given)
            handover.settings.require_room_for_features()
            folder.refuse_foreign_files([SUMMARY, MODEL, FEATURES, REPORT])
            runner = _Runner(self, folder, records, handover, source, exits, stages)
            done = [runner.advance(stage) for stage in stages]
            listed = done[-1].list_file.read_bytes()
            if not listed:  # no signal ends a run, wherever a pipe stops
                done += map(runner.advance, STAGES[STAGES.index(stages[-1]) + 1 :])
            after = done[0].earlier if not done[0].summary.foreign else None
            folder.publish({record.stage: (record.entry, record.place) for record in done}, after)
            records.forget_others(source)
        return listed

    def _remake_damaged(self, folder: Folder, records: Records, source: str, stage: str) -> None:
        """Runs the published stages before `stage` again, if a record of theirs is damaged."""
        earlier, shown = STAGES[: STAGES.index(stage)], published(folder.path)
        if not any(records.is_damaged(shown[name].key) for name in earlier if name in shown):
            return
        summary = Saved([folder.path]).summary
        running = {name: self.given[name] for name in names_in("running") if name in self.given}
        handover = Handover(Settings(**summary.settings.of("file", "study", *STAGES), **running))
        stages = [each.name for each in summary.stages if each.name in earlier]
        with ExitStack() as exits:
            runner = _Runner(self, folder, records, handover, source, exits, tuple(stages[-1:]))
            for name in () if summary.foreign else stages:
                runner.advance(name)


class _Runner:
    """Stage after stage. The table is read only when a stage has no record."""

    def __init__(
        self,
        job: Job,
        folder: Folder,
        records: Records,
        handover: Handover,
        source: str,
        exits: ExitStack,
        stages: tuple[str, ...],
    ) -> None:
        self._job, self._folder, self._records, self._exits = job, folder, records, exits
        self._handover, self._settings = handover, handover.settings
        self._keeps_table, self._needs_target = len(stages) == 1, stages != ("variance",)
        self._stages = set(stages)
        self._source, self._labels = source, file_key(handover.settings.labels)
        self._key, self._last = handover.key, handover.record
        self._value: Value | None = None
        self._study: Study | None = None
        self._fresh = True

    def advance(self, stage: str) -> StageRecord:
        groups = ("file", "study", *STAGES[: STAGES.index(stage) + 1])
        self._key = digest(self._key, self._source, self._labels, stage, self._settings.of(*groups))
        record = self._records.get(self._key)
        reused = record is not None
        if record is None:
            record = self._compute(stage)
        else:
            self._value = None
        self._last, self._fresh = record, False
        self._job.announce(record, reused)
        return record

    def _compute(self, stage: str) -> StageRecord:
        self._study = study = self._study or self._open_study()
        incoming: Value | None
        if self._fresh or self._last is None:
            incoming = self._handover.value(study)
        else:
            incoming = self._value or self._last.value()
        result = run_stage(study, stage, incoming)
        self._value = result.value
        (draft := self._folder.scratch / stage).mkdir()
        before = self._last.summary if self._last else None
        summary = write_stage(draft, before, study, result, self._job.data)
        earlier = [*self._last.earlier, self._last.key] if self._last else []
        if summary.finished:
            others = [record.place for key in earlier if (record := self._records.get(key))]
            self._draw(draft, others)
        return self._records.save(
            draft,
            result.value,
            stage=stage,
            key=self._key,
            source=self._source,
            labels=self._labels,
            listed=digest((draft / f"{stage}.txt").read_bytes()),
            earlier=earlier,
            summary=summary,
        )

    def _draw(self, draft: Path, others: list[Path]) -> None:
        try:
            from featcut.report.page import render_report  # earlier stages need not load it

            page = render_report([draft, *others])
        except Exception as error:  # whatever goes wrong in drawing, the model is kept
            self._job.warn(
                f"{REPORT} could not be drawn ({error!r}). All other results are saved; "
                f"`featcut report {self._job.out}` tries again."
            )
        else:
            (draft / REPORT).write_bytes(page.encode())

    def _open_study(self) -> Study:
        settings = self._settings
        resources = Resources.allowed(settings, self._job.progress)
        key = digest(self._source, self._labels, settings.of("file", "study"))
        cached: Keeper = KeptScans(self._folder, key) if self._keeps_table else keep_nothing
        if settings.scheduler is None:
            # Only these two stages have tasks enough to pay for a worker.
            workers = []
            if {"swap", "lasso"} & self._stages:
                size = self._job.data.stat().st_size
                workers = self._exits.enter_context(started_workers(size, settings, resources))
            table = self._table(resources, in_file=self._keeps_table)
            scanner, cluster = Scanner(table.matrix, resources), None
        else:
            from featcut.data.matrix.cluster import ClusterScanner, as_backend, connect

            cluster = self._exits.enter_context(connect(settings.scheduler))
            table = self._table(resources, in_file=True, cluster=cluster)
            scanner = ClusterScanner(table.matrix, resources, cluster)
        study = prepare(table, spelled_as(table, settings), scanner, cached)
        if not self._needs_target:
            return study
        if cluster is not None:
            return make_plan(study, as_backend(cluster))
        return make_plan(study, backend_for(study, workers))

    def _table(self, resources: Resources, in_file: bool, cluster: Cluster | None = None) -> Table:
        settings, data = self._settings, self._job.data
        reading = (
            settings.of("file"),
            settings.roles,
            settings.exclude,
            settings.always,
            settings.missing,
        )
        copy = TableCopy(self._folder, digest(self._source, self._labels, reading))
        if (table := copy.load()) is not None:
            return table
        placement = copy.placement(0 if in_file else resources.memory, cluster)
        table = read_table(data, settings, placement, resources, self._needs_target)
        require_unchanged(data, self._source)
        require_unchanged(settings.labels, self._labels)
        if self._keeps_table:
            copy.keep(table)
        return table

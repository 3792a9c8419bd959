"""Runs stages on a data file and a results folder, reusing whatever is already finished."""

import warnings
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from featcut.data_files import Data
from featcut.readers import spelled_as
from featcut.resources import Progress
from featcut.results.folder import Folder
from featcut.results.layout import FEATURES, MODEL, REPORT, SUMMARY
from featcut.results.manifest import published
from featcut.results.saved import Saved
from featcut.run.cache.keys import digest, file_key
from featcut.run.cache.records import Records, StageRecord
from featcut.run.chain import run_for_each
from featcut.run.handover import Handover, hand_over
from featcut.run.opening import Opened, open_table
from featcut.run.output.writing import write_stage
from featcut.settings import STAGES, Settings, names_in
from featcut.stages.outcomes import prepare_each
from featcut.stages.plan import make_plan
from featcut.stages.study import Study
from featcut.stages.values import Value


@dataclass
class Job:
    data: Data
    out: Path
    given: dict[str, Any]  # the settings that the user named; an earlier stage supplies the rest
    progress: Progress
    announce: Callable[[StageRecord, bool], None]  # a finished stage, and whether it was reused
    warn: Callable[[str], None] = warnings.warn
    say: Callable[[str], None] = warnings.warn  # of a wait
    opened: Opened | None = None  # if the table has been read for other jobs too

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
        self._stages = stages
        self._source, self._labels = source, file_key(handover.settings.labels)
        self._key, self._last = handover.key, handover.record
        self._values: list[Value] | None = None  # like the studies, one for each outcome
        self._studies: list[Study] = []
        self._fresh = True

    def advance(self, stage: str) -> StageRecord:
        groups = ("file", "study", *STAGES[: STAGES.index(stage) + 1])
        self._key = digest(self._key, self._source, self._labels, stage, self._settings.of(*groups))
        record = self._records.get(self._key)
        reused = record is not None
        if record is None:
            record = self._compute(stage)
        else:
            self._values = None
        self._last, self._fresh = record, False
        self._job.announce(record, reused)
        return record

    def _compute(self, stage: str) -> StageRecord:
        self._studies = studies = self._studies or self._open_studies()
        if self._fresh or self._last is None:
            incoming = self._handover.values(studies)
        else:
            incoming = self._values or self._last.values()
        results = run_for_each(studies, stage, incoming)
        self._values = [result.value for result in results]
        (draft := self._folder.scratch / stage).mkdir()
        before = self._last.summary if self._last else None
        settings = replace(self._settings, always=studies[0].settings.always)
        summary = write_stage(draft, before, studies, results, self._job.data, settings)
        earlier = [*self._last.earlier, self._last.key] if self._last else []
        if summary.finished:
            others = [record.place for key in earlier if (record := self._records.get(key))]
            self._draw(draft, others)
        return self._records.save(
            draft,
            self._values,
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

    def _open_studies(self) -> list[Study]:
        job, keys = self._job, (self._source, self._labels)
        opened = job.opened or open_table(
            job.data, self._settings, self._folder, keys, self._stages, self._exits, job.progress
        )
        settings = spelled_as(opened.table, self._settings)
        studies = prepare_each(opened.table, settings, opened.scanner, opened.cached)
        if self._stages == ("variance",):
            return studies
        return [make_plan(study, opened.backend(study)) for study in studies]

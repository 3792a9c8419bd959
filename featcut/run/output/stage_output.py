"""A stage's result as a `Summary`, with its list, its tables and any model."""

import shlex
from dataclasses import dataclass, fields

import numpy as np
import polars as pl
from msgspec import structs

from featcut.data_files import Data, as_words
from featcut.families.labels import Labels
from featcut.model.panel import Panel
from featcut.model.preprocessing.wording import in_all
from featcut.model.saved import Model
from featcut.phrases import counted
from featcut.results.performance import Score
from featcut.results.summary import Summary, TableFacts
from featcut.run.output.finishing import finish
from featcut.settings import STAGES, Settings, flag
from featcut.stages.plan import Plan
from featcut.stages.study import Layout, Study
from featcut.stages.values import Fitted, StageResult, Value
from featcut.validation.explanations import explanation_notes
from featcut.validation.held_out import held_out
from featcut.validation.score import estimate
from featcut.version import __version__


def describe(study: Study) -> TableFacts:
    table, columns = study.table, np.flatnonzero(study.table.usable)
    rows, task, classes, batching = table.matrix.rows, None, {}, None
    if (layout := study.layout) is not None:
        batching = layout.structure.batching
        known = layout.target.outcome.take(np.flatnonzero(layout.target.known))
        rows, task = known.rows, known.task
        if isinstance(known, Labels):
            counts = np.bincount(known.class_numbers()).tolist()
            classes = dict(zip(known.classes, counts, strict=True))
    return TableFacts(
        format=table.format,
        features_in_rows=table.features_in_rows,
        rows=rows,
        rows_dropped=table.matrix.rows - rows,
        columns=len(columns),
        categorical=int(table.usable[list(table.levels)].sum()),
        missing_cells=int(table.matrix.missing[columns].sum()),
        id_column=table.id_column,
        task=task,
        classes=classes,
        set_aside=table.set_aside,
        notes=table.notes + ([] if layout is None else layout.notes + _holdout_notes(layout)),
        preprocessing=in_all(study.preprocessing, columns),
        inferred=None if layout is None else layout.structure.inferred,
        positive=list(classes)[1] if task == "binary" else None,
        batch=None if batching is None else batching.column,
    )


def _holdout_notes(layout: Layout) -> list[str]:
    held, known = layout.splits.final.test, layout.target.known.sum()
    if not len(held) or layout.structure.groups is None:
        return []
    groups = counted(len(np.unique(layout.structure.groups[held])), "whole group")
    return [f"The holdout is {groups}: {len(held):,} of {known:,} rows ({len(held) / known:.0%})."]


@dataclass(frozen=True)
class Output:
    data: Data
    summary: Summary
    names: list[str]
    tables: dict[str, pl.DataFrame]  # by the file's name
    model: Model | Panel | None


def stage_output(
    before: Summary | None, study: Study, result: StageResult[Value], data: Data
) -> Output:
    """Its summary has the stages `before`, and this one."""
    stage, value, names = result.facts.name, result.value, study.catalog.names(result.kept)
    tables = {f"{stage}.{ending}": table for ending, table in result.tables.items()}
    score, finished = Score(method="none: no model yet"), None
    if isinstance(value, Fitted) and isinstance(study, Plan):
        score = estimate(study, held := held_out(study, value))
        finished = finish(study, value, result.kept, held) if stage == STAGES[-1] else None
    facts = result.facts
    if finished is not None:
        facts = structs.replace(facts, notes=facts.notes + finished.notes)
        if len(result.kept):
            facts.notes += explanation_notes(study, score)
    summary = Summary(
        **structs.asdict(describe(study)),
        featcut_version=__version__,
        data=" ".join(as_words(data)),
        target=study.settings.target,
        stages=[*(before.stages if before else []), facts],
        score=score,
        validated=value.candidates.can_be_scored,
        edited=value.candidates.has_holdout,
        finished=finished is not None,
        features=names if finished else None,
        evidence=finished.evidence if finished else [],
        performance=finished.performance if finished else None,
        markers=finished.markers if finished else {},
        batch_effects=finished.batch_effects if finished else [],
        settings=study.settings,
        blocks=finished.blocks if finished else [],
        command=command_of(data, study.settings),
    )
    if finished is None:
        return Output(data, summary, names, tables, None)
    return Output(data, summary, names, tables | finished.tables, finished.model)


def command_of(data: Data, settings: Settings) -> str:
    words = ["featcut", "run", *as_words(data)]
    for setting in fields(settings):
        value = getattr(settings, setting.name)
        if value == setting.default or setting.metadata["group"] == "running":
            continue
        for each in value if isinstance(value, tuple) else [value]:
            words += [flag(setting.name)] + ([] if each is True else [str(each)])
    return shlex.join(words)

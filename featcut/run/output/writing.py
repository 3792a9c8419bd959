"""A stage's result as a `Summary`, and as the files that it leaves."""

import shlex
from dataclasses import fields
from pathlib import Path

import numpy as np
from msgspec import structs

from featcut.families.labels import Labels
from featcut.model.preprocessing.wording import in_all
from featcut.phrases import counted
from featcut.results.files import as_text_cells, lines, write_table
from featcut.results.layout import FEATURES, MODEL, SUMMARY
from featcut.results.performance import Score
from featcut.results.summary import Summary, TableFacts
from featcut.results.versioned import encode_json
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


def write_stage(
    place: Path, before: Summary | None, study: Study, result: StageResult[Value], data: Path
) -> Summary:
    """Returns the summary of the stages `before`, with this one."""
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
        data=str(data),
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
        command=_command(data, study.settings),
    )
    (place / f"{stage}.txt").write_bytes(lines(names))
    (place / SUMMARY).write_bytes(encode_json(summary))
    if finished is not None:
        tables |= finished.tables
        (place / MODEL).write_bytes(encode_json(finished.model))
        (place / FEATURES).write_bytes(lines(names))
    for name, table in tables.items():
        parquet = name.endswith(".parquet")
        write_table(table if parquet else as_text_cells(table), place / name, parquet)
    return summary


def _command(data: Path, settings: Settings) -> str:
    words = ["featcut", "run", str(data)]
    for setting in fields(settings):
        value = getattr(settings, setting.name)
        if value == setting.default or setting.metadata["group"] == "running":
            continue
        for each in value if isinstance(value, tuple) else [value]:
            words += [flag(setting.name)] + ([] if each is True else [str(each)])
    return shlex.join(words)

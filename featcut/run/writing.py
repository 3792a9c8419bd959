"""A stage's result as a `Summary`, and as the files that it leaves."""

import shlex
from dataclasses import fields
from pathlib import Path

import numpy as np
import polars as pl
from msgspec import structs

from featcut.model.preprocessing.wording import in_all
from featcut.phrases import counted
from featcut.results.files import as_text_cells, lines, write_table
from featcut.results.layout import FEATURES, HELD_OUT, MODEL, SUMMARY
from featcut.results.summary import Evidence, Score, Summary, TableFacts
from featcut.results.versioned import encode_json
from featcut.run.export import export_model
from featcut.settings import STAGES, Settings, flag
from featcut.stages.study import Study
from featcut.stages.values import Fitted, StageResult, Value
from featcut.validation.evidence import feature_evidence, frequencies
from featcut.validation.held_out import HeldOut
from featcut.validation.score import estimate
from featcut.version import __version__


def describe(study: Study) -> TableFacts:
    table, columns = study.table, np.flatnonzero(study.table.usable)
    rows, task, classes = table.matrix.rows, None, {}
    if study.has_target:
        known = study.outcome.take(np.flatnonzero(study.target.known))
        rows, task = known.rows, known.task
        if known.classes:
            counts = np.bincount(known.strata().astype(int)).tolist()
            classes = dict(zip(known.classes, counts, strict=True))
    return TableFacts(
        format=table.format,
        features_in_rows=table.features_in_rows,
        rows=rows,
        rows_dropped=table.matrix.rows - rows,
        columns=len(columns),
        categorical=len(table.levels),
        missing_cells=int(table.matrix.missing[columns].sum()),
        id_column=table.id_column,
        task=task,
        classes=classes,
        set_aside=table.set_aside,
        notes=table.notes + study.outcome_notes + _holdout_notes(study),
        preprocessing=in_all(study.preprocessing, columns),
        inferred=study.structure.inferred,
    )


def _holdout_notes(study: Study) -> list[str]:
    if not (study.has_target and study.settings.holdout) or study.structure.groups is None:
        return []
    held, known = study.splits.final.test, study.target.known.sum()
    groups = counted(len(np.unique(study.structure.groups[held])), "whole group")
    return [f"The holdout is {groups}: {len(held):,} of {known:,} rows ({len(held) / known:.0%})."]


def summarise(
    before: Summary | None, study: Study, result: StageResult[Value], data: Path
) -> Summary:
    """The summary of the stages `before`, with one more."""
    value, finished = result.value, result.facts.name == STAGES[-1]
    score, evidence = Score(method="none: no model yet"), []
    if isinstance(value, Fitted):
        score = estimate(study, value)
        if finished:
            model = export_model(study, value.final.fit, result.kept)
            evidence = feature_evidence(study, value, result.kept, model.scales_in_words())
    return Summary(
        **structs.asdict(describe(study)),
        featcut_version=__version__,
        data=str(data),
        target=study.settings.target,
        stages=[*(before.stages if before else []), result.facts],
        score=score,
        validated=value.candidates.can_be_scored,
        edited=value.candidates.has_holdout,
        finished=finished,
        features=study.catalog.names(result.kept) if finished else None,
        evidence=evidence,
        settings=study.settings,
        command=_command(data, study.settings),
    )


def _command(data: Path, settings: Settings) -> str:
    words = ["featcut", "run", str(data)]
    for setting in fields(settings):
        value = getattr(settings, setting.name)
        if value == setting.default or setting.metadata["group"] == "running":
            continue
        for each in value if isinstance(value, tuple) else [value]:
            words += [flag(setting.name)] + ([] if each is True else [str(each)])
    return shlex.join(words)


def write_stage(place: Path, study: Study, result: StageResult[Value], summary: Summary) -> None:
    stage, listed = result.facts.name, lines(study.catalog.names(result.kept))
    tables = {f"{stage}.{ending}": table for ending, table in result.tables.items()}
    (place / f"{stage}.txt").write_bytes(listed)
    (place / SUMMARY).write_bytes(encode_json(summary))
    if summary.finished and isinstance(fitted := result.value, Fitted):
        tables["features.csv"] = _feature_table(summary.evidence)
        if fitted.subsamples:
            tables["stability.csv"] = _stability_table(study, fitted)
        if summary.validated:
            tables[HELD_OUT] = HeldOut(study, fitted).table()
        (place / MODEL).write_bytes(encode_json(export_model(study, fitted.final.fit, result.kept)))
        (place / FEATURES).write_bytes(listed)
    for name, table in tables.items():
        parquet = name.endswith(".parquet")
        write_table(table if parquet else as_text_cells(table), place / name, parquet)


def _feature_table(evidence: list[Evidence]) -> pl.DataFrame:
    rows = [
        structs.asdict(each)
        | {"stand_ins": "; ".join(f"{s.column} ({s.correlation:.2f})" for s in each.stand_ins)}
        for each in evidence
    ]
    numbers = (float, float | None)
    types = {
        f.name: pl.Float64 if f.type in numbers else pl.String for f in structs.fields(Evidence)
    }
    return pl.DataFrame(rows, types)


def _stability_table(study: Study, fitted: Fitted) -> pl.DataFrame:
    found = frequencies(fitted.subsamples)
    columns = {"feature": study.catalog.names(found), "frequency": list(found.values())}
    table = pl.DataFrame(columns, {"feature": pl.String, "frequency": pl.Float64})
    return table.sort("frequency", "feature", descending=[True, False])

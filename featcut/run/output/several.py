"""The outputs of several outcomes as one."""

from collections import defaultdict

import numpy as np
import polars as pl
from msgspec import structs

from featcut.model.panel import Panel, shared_list
from featcut.model.saved import Model
from featcut.results.layout import OUTCOME
from featcut.results.performance import mean_score
from featcut.results.summary import Evidence, Summary
from featcut.run.output.stage_output import Output, command_of
from featcut.settings import STAGES, Settings


def together(outputs: dict[str, Output], before: Summary | None, settings: Settings) -> Output:
    """Each table gets a first column with the outcome. `variance` saw none, and has one table."""
    summaries = {name: output.summary for name, output in outputs.items()}
    first, names = (
        next(iter(outputs.values())),
        shared_list([each.names for each in outputs.values()]),
    )
    stages = [each.stages[-1] for each in summaries.values()]
    notes = [f"{n}: {note}" for n, each in summaries.items() for note in each.stages[-1].notes]
    entered = stages[0].entered if before is None else before.stages[-1].kept
    facts = structs.replace(stages[0], entered=entered, kept=len(names), task=None, notes=notes)
    summary = structs.replace(
        first.summary,
        rows=max(each.rows for each in summaries.values()),
        rows_dropped=min(each.rows_dropped for each in summaries.values()),
        task=None,
        classes={},
        positive=None,
        target=None,
        notes=list(dict.fromkeys(note for each in summaries.values() for note in each.notes)),
        stages=[*(before.stages if before else []), facts],
        score=mean_score([each.score for each in summaries.values()]),
        features=names if first.summary.finished else None,
        evidence=_surest(summaries, names) if first.summary.finished else [],
        performance=None,
        markers={},
        batch_effects=[],
        blocks=[],
        outcomes=summaries,
        settings=settings,
        command=command_of(first.data, settings),
    )
    models = {n: each.model for n, each in outputs.items() if isinstance(each.model, Model)}
    tables = first.tables if facts.name == STAGES[0] else _stacked(outputs)
    panel = Panel(features=names, outcomes=models) if models else None
    return Output(first.data, summary, names, tables, panel)


def _surest(summaries: dict[str, Summary], names: list[str]) -> list[Evidence]:
    """Per feature, its evidence for the outcome where its q-value is least."""
    found = (each for summary in summaries.values() for each in summary.evidence)
    ranked = sorted(found, key=lambda each: np.inf if each.q_value is None else each.q_value)
    surest = {each.feature: each for each in reversed(ranked)}
    return [surest[name] for name in names]


def _stacked(outputs: dict[str, Output]) -> dict[str, pl.DataFrame]:
    parts = defaultdict(list)
    for name, output in outputs.items():
        for file, table in output.tables.items():
            parts[file].append(table.select(pl.lit(name).alias(OUTCOME), pl.all()).head(len(table)))
    return {file: pl.concat(own, how="diagonal_relaxed") for file, own in parts.items()}

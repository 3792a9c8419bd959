"""What the last stage leaves besides its list: the model, and all that is known about it."""

from dataclasses import dataclass, field

import numpy as np
import polars as pl
from msgspec import structs

from featcut.arrays import Indices
from featcut.data.dependence.batches import are_sets
from featcut.model.saved import Model
from featcut.results.layout import BATCHES, BLOCKS, CLASSES, HELD_OUT, TRAINING_ROWS
from featcut.results.performance import Performance
from featcut.results.summary import BatchEffect, BlockFacts, Evidence, Marker
from featcut.run.comparison import block_facts
from featcut.run.output.export import export_model
from featcut.run.output.export_checks import training_fingerprints
from featcut.settings import Settings
from featcut.stages.plan import Plan
from featcut.stages.values import Fitted
from featcut.validation.evidence import feature_evidence, frequencies
from featcut.validation.held_out import HeldOut
from featcut.validation.markers import class_markers
from featcut.validation.performance import by_level, performance
from featcut.validation.replication import batch_effects

_SHOWN_MARKERS = 5  # per class, in the summary and the report
_SHOWN_FEATURES, _SHOWN_BATCHES = 6, 12


@dataclass(frozen=True)
class Finished:
    model: Model
    evidence: list[Evidence]
    performance: Performance | None
    markers: dict[str, list[Marker]]
    tables: dict[str, pl.DataFrame]
    notes: list[str]
    blocks: list[BlockFacts]
    batch_effects: list[BatchEffect] = field(default_factory=list)


def finish(plan: Plan, fitted: Fitted, kept: Indices, held: HeldOut | None) -> Finished:
    """`held` is None where no score is claimed."""
    fit, model = fitted.final.fit, export_model(plan, fitted.final.fit, kept)
    evidence = feature_evidence(plan, fitted, kept, model.scales_in_words(), held)
    tables = {"features.csv": _feature_table(evidence)}
    if fitted.subsamples:
        tables["stability.csv"] = _stability_table(plan, fitted)
    if held is not None:
        tables[HELD_OUT] = held.table()
    if blocks := block_facts(plan, fitted, kept, held):
        table = pl.DataFrame(list(map(structs.asdict, blocks)))
        tables[BLOCKS] = table if plan.settings.compare_blocks else table[:, :3]
    if not len(kept):
        return Finished(model, evidence, None, {}, tables, [], blocks)
    markers = {}
    if plan.outcome.classes:
        tables[CLASSES] = class_markers(plan, fit, kept)
        markers = _best_markers(tables[CLASSES])
    fingerprint, sums = training_fingerprints(plan, kept)
    marked = plan.table.variants_among([mark.column for mark in fingerprint.marks])
    model = structs.replace(model, fingerprint=fingerprint, variants=model.variants | marked)
    tables[TRAINING_ROWS] = pl.DataFrame(sums[np.lexsort(sums.T)], orient="row")
    found = None if held is None else _performance(plan, held)
    effects = []
    if plan.outcome.batches is not None:
        effects = batch_effects(plan, fit, kept)
        types = dict(zip(BatchEffect.__struct_fields__, [str, str, *[float] * 3], strict=True))
        tables[BATCHES] = pl.DataFrame(list(map(structs.astuple, effects)), types, orient="row")
    notes = _notes(model, plan.settings)
    return Finished(model, evidence, found, markers, tables, notes, blocks, _leading(effects))


def _leading(effects: list[BatchEffect]) -> list[BatchEffect]:
    features = list(dict.fromkeys(each.feature for each in effects))[:_SHOWN_FEATURES]
    batches = list(dict.fromkeys(each.batch for each in effects))[:_SHOWN_BATCHES]
    return [each for each in effects if each.feature in features and each.batch in batches]


def _notes(model: Model, settings: Settings) -> list[str]:
    if not model.row_maps or settings.preprocess != "auto":
        return []
    count = sum(len(each.columns) for each in model.row_maps)
    return [
        f"The model uses shares of each row's total, so new rows need all {count:,} count columns. "
        "With --preprocess log, the features are enough."
    ]


def _performance(plan: Plan, held: HeldOut) -> Performance:
    settings, roles = plan.settings, plan.table.roles
    found = performance(held.predictions, settings.seed)
    batching, batches = plan.layout.structure.batching, held.predictions.outcome.batches
    if batching is not None and batches is not None and not are_sets(batches):
        return by_level(found, held.predictions, batching.names_of(held.rows), settings.seed)
    if "folds" not in roles or settings.holdout:
        return found
    cohorts = roles["folds"].gather(held.rows).rename(str(settings.folds))
    return by_level(found, held.predictions, cohorts, settings.seed)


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


def _stability_table(plan: Plan, fitted: Fitted) -> pl.DataFrame:
    found = frequencies(fitted.subsamples)
    columns = {"feature": plan.catalog.names(found), "frequency": list(found.values())}
    table = pl.DataFrame(columns, {"feature": pl.String, "frequency": pl.Float64})
    return table.sort("frequency", "feature", descending=[True, False])


def _best_markers(table: pl.DataFrame) -> dict[str, list[Marker]]:
    """Those that count in the class's favour, and are at least half as much higher as its best."""
    lead = pl.col("auc") - 0.5
    marking = (lead > 0) & (lead >= lead.max() / 2) & (pl.col("coefficient") > 0)
    columns = list(Marker.__struct_fields__)
    return {
        str(label): [Marker(*row) for row in own.filter(marking)[:_SHOWN_MARKERS, columns].rows()]
        for (label,), own in table.group_by("class", maintain_order=True)
    }

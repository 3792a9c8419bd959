"""A study for each of several outcomes. They share their folds, so one list can serve them all."""

from dataclasses import replace
from functools import cache

import numpy as np
import polars as pl

from featcut import tuning
from featcut.arrays import Mask
from featcut.budget import Budget
from featcut.data.matrix.scanner import Scanner
from featcut.data.splits import Split, Splits
from featcut.data.table import Table
from featcut.errors import DataError
from featcut.families.positive import place_of
from featcut.settings import Settings
from featcut.stages.study import (
    Keeper,
    Layout,
    NoCandidatesError,
    Study,
    candidate_columns,
    completed,
    keep_nothing,
    prepare,
    read_target,
)


def for_outcome(table: Table, settings: Settings, name: str) -> tuple[Table, Settings]:
    """As for a run on that outcome, with the others excluded. --event is the first one's."""
    names, labels = table.outcomes.columns, table.outcomes[name].drop_nulls().unique()
    others = [other for other in names if other != name]
    own = replace(settings, target=name, targets=(), exclude=(*settings.exclude, *others))
    if settings.event is not None and name != names[0]:
        own, table = (
            replace(own, event=None, task=None),
            replace(table, roles=table.roles.drop("event")),
        )
    if own.positive is not None and (
        len(labels) > 2 or place_of(own.positive, labels.cast(pl.String).to_list()) is None
    ):
        own = replace(own, positive=None)
    return table.for_outcome(name, aside=others), own


def prepare_each(
    table: Table, settings: Settings, scanner: Scanner, cached: Keeper = keep_nothing
) -> list[Study]:
    """The outcome that most rows have stratifies the folds, and shows what ties the rows."""
    if not table.outcomes.width:
        return [prepare(table, settings, scanner, cached)]
    if not len(candidate_columns(table, settings)):
        raise NoCandidatesError(table)
    own = [for_outcome(table, settings, name) for name in table.outcomes.columns]
    if settings.positive is not None and not any(each.positive for _, each in own):
        raise DataError(f"--positive {settings.positive} is a class of no two-class outcome.")
    targets = [read_target(*each, scanner) for each in own]
    known = [target.known for target, _, _ in targets]
    lead = min(range(len(own)), key=lambda place: (-known[place].sum(), own[place][1].target))
    joint = prepare(*own[lead], scanner, cached, learning=np.any(known, axis=0))
    assert joint.layout is not None
    structure, splits, catalog = joint.layout.structure, joint.layout.splits, joint.catalog
    catalog_for, studies = cache(catalog.for_outputs), []
    for (its_table, its_settings), (target, codes, notes) in zip(own, targets, strict=True):
        its_splits = _restricted(splits, target.known, target.outcome.outputs, its_settings)
        layout = Layout(target, codes, structure, its_splits, notes)
        studies.append(
            replace(
                joint,
                table=replace(joint.table, roles=its_table.roles, set_aside=_aside(joint, table)),
                settings=replace(its_settings, exclude=settings.exclude),
                cached=keep_nothing,
                layout=completed(layout, its_table, its_settings, scanner),
                learning_rows=its_splits.final.train,
                catalog=catalog_for(target.outcome.outputs),
                outcomes=len(own),
            )
        )
    return studies


def _aside(joint: Study, table: Table) -> dict[str, str]:
    outcomes = set(table.outcomes.columns)
    return {name: why for name, why in joint.table.set_aside.items() if name not in outcomes}


def _restricted(splits: Splits, known: Mask, outputs: int, settings: Settings) -> Splits:
    """To the rows that have the outcome."""

    def restricted(split: Split) -> Split:
        train, test = split.train[known[split.train]], split.test[known[split.test]]
        if len(train) < tuning.MIN_ROWS // 2 or (len(split.test) and not len(test)):
            raise DataError(
                f"Only {known.sum():,} rows have '{settings.target}', and the folds that the "
                "outcomes share leave it too few. Leave it out, or pass --separate."
            )
        return Split(train, test, tuple(map(restricted, split.inner)))

    final, halves = restricted(splits.final), list(map(restricted, splits.subsamples))
    return Splits(final, halves, splits.units, Budget.of(len(final.train), outputs))

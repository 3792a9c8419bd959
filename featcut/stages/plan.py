"""The second step of a run: a training set for each split, and an executor to work on them."""

from dataclasses import dataclass, replace
from hashlib import blake2b

import numpy as np

from featcut import memory
from featcut.arrays import Floats, Indices, Mask
from featcut.data.dependence.sketch import sample_of
from featcut.data.splits import Split
from featcut.errors import NO_TARGET, UsageError
from featcut.executors import Backend, Executor
from featcut.families.base import Outcome
from featcut.learners.absorption import Absorption
from featcut.learners.null import with_null_model
from featcut.learners.rows import Rows
from featcut.learners.training import InnerFold, NullModel, TrainingSet
from featcut.learners.trend import trend_terms
from featcut.model.preprocessing.outcome import OutcomeScale, is_skewed, winsorised
from featcut.model.preprocessing.standardiser import Standardiser
from featcut.model.terms import Basis, variable
from featcut.stages.outcome_values import slips
from featcut.stages.study import Layout, Study


@dataclass(frozen=True)
class Plan(Study):
    layout: Layout
    sets: list[TrainingSet]  # the final one first; splits with the same training rows share one
    folds: list[TrainingSet]  # those that select a model for the score; none with --skip-score
    subsamples: list[TrainingSet]
    executor: Executor[TrainingSet]

    @property
    def final(self) -> TrainingSet:
        return self.sets[0]

    @property
    def outcome(self) -> Outcome:
        return self.layout.target.outcome

    def rows(self, numbers: Indices) -> Rows:
        return _rows(self, self.layout, numbers)


def _rows(study: Study, layout: Layout, numbers: Indices) -> Rows:
    batching = layout.structure.batching
    batches = None if batching is None else batching.of_rows[numbers]
    return Rows(study.scanner, study.preprocessing, numbers, batches)


def make_plan(study: Study, backend: Backend) -> Plan:
    if (layout := study.layout) is None:
        raise UsageError(NO_TARGET)
    outcome = layout.target.outcome
    needed = memory.for_run(len(study.learning_rows), len(study.table.names), outcome.outputs)
    memory.require(needed, study.scanner.resources.memory)
    splits, unique = layout.splits, dict[str, Split]()
    inner = (each for fold in splits.folds for each in fold.inner)
    for split in (splits.final, *splits.folds, *inner, *splits.subsamples):
        unique.setdefault(_key(split), split)
    rows = [split.train for split in unique.values()]
    wild = slips(study.table, study.scanner, study.candidates, outcome, rows)
    spread, built = _row_spread(study, layout), dict[str, TrainingSet]()
    # The smallest first, so that a set's inner folds are there before it.
    for split, own in sorted(
        zip(unique.values(), wild, strict=True), key=lambda s: len(s[0].train)
    ):
        built[_key(split)] = _training_set(study, layout, split, own, spread, built)
    sets = [built[key] for key in unique]
    return Plan(
        **vars(study),
        sets=sets,
        folds=[built[_key(fold)] for fold in splits.folds if fold.inner],
        subsamples=[built[_key(half)] for half in splits.subsamples],
        executor=Executor(sets, backend, study.scanner.resources),
    )


def _key(split: Split) -> str:
    return blake2b(split.train.tobytes(), digest_size=8).hexdigest()


def _row_spread(study: Study, layout: Layout) -> Floats:
    """Of the rows outside the holdout, from a sample of the columns."""
    rows, columns = study.learning_rows, study.catalog.by_name(study.candidates)
    cells = Rows(study.scanner, study.preprocessing, rows)
    z = cells.read(variable(sample_of(columns, len(rows))), precise=False)
    batches = layout.target.outcome.take(rows).batches
    Standardiser.fit_in_place(z, batches)
    z = z if batches is None else batches.centred(z)
    return np.square(z).mean(axis=0) + 1e-12


def _training_set(
    study: Study,
    layout: Layout,
    split: Split,
    wild: Mask,
    spread: Floats,
    built: dict[str, TrainingSet],
) -> TrainingSet:
    catalog, times, batching = study.catalog, layout.structure.times, layout.structure.batching
    rows, observed = _rows(study, layout, split.train), layout.target.outcome.take(split.train)
    observed = winsorised(observed, wild) if wild.any() else observed
    positions = [split.train.searchsorted(inner.test) for inner in split.inner]
    from_last = np.cumsum([len(each) for each in reversed(positions)])
    enough = max(2, 1 + int(from_last.searchsorted(layout.splits.budget.validation_rows)))
    inner_folds = [
        InnerFold(built[_key(inner)], rows.take(at), at)
        for inner, at in zip(split.inner, positions, strict=True)
    ]
    units = np.unique(layout.splits.units[split.train], return_inverse=True)[1]

    def on_scale(logged: bool) -> TrainingSet:
        scale = OutcomeScale.learn(observed, logged)
        outcome, absorption = replace(observed, y=scale.forward(observed.y)), None
        if batching is not None:
            absorption = Absorption(batching.of_rows[split.train], len(batching.names), outcome)
        elif (column := catalog.absorbed) is not None:
            (levels,) = rows.read(variable(np.array([column]), Basis.EFFECT), precise=True)
            absorption = Absorption(levels, len(catalog.levels[column]), outcome)
        trend: Floats = np.empty((0, len(rows)))
        if times is not None and layout.structure.dated:
            trend = trend_terms(outcome, times[split.train])
        training = TrainingSet(
            _key(split),
            catalog,
            layout.splits.budget,
            rows,
            units,
            spread=spread[study.learning_rows.searchsorted(split.train)],
            chronology=None if times is None else times[split.train].argsort(kind="stable"),
            observed=observed,
            scale=scale,
            outcome=outcome,
            trend=trend,
            absorption=absorption,
            names_batches=batching is not None and batching.column is not None,
            null=NullModel(np.empty(0), 1.0),
            unlogged=on_scale(logged=False) if logged else None,
            inner_folds=inner_folds[-enough:],
        )
        return with_null_model(training)

    return on_scale(logged=study.settings.preprocess != "none" and is_skewed(observed))

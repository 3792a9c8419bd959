"""The rows that the score rests on, each predicted by a model that never saw it."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from featcut.arrays import Floats, Indices
from featcut.data.splits import Split
from featcut.learners.fit import Fit, Tuned
from featcut.learners.null import null_fit
from featcut.learners.training import TrainingSet
from featcut.stages.plan import Plan
from featcut.stages.values import Fitted
from featcut.validation.predictions import Predictions


@dataclass(frozen=True)
class Part:
    """A fold's test rows, or the holdout."""

    training: TrainingSet
    model: Tuned
    rows: Indices
    eta: Floats  # in the outcome's own units


def covariates_alone(training: TrainingSet, beside: Fit) -> Fit:
    return null_fit(training.on_scale(beside.log_outcome))


@dataclass(frozen=True)
class HeldOut:
    plan: Plan
    parts: list[Part]
    rows: Indices
    fold: Indices  # per row, its part
    predictions: Predictions

    def table(self) -> pl.DataFrame:
        """Folds count from 1, in the order of their column's values; the holdout is fold 0."""
        places = {"row": self.rows + 1, "fold": self.fold + (not self.plan.settings.holdout)}
        table = pl.DataFrame(places).hstack(self.predictions.table())
        if (batching := self.plan.layout.structure.batching) is not None:
            table = table.with_columns(batch=batching.names_of(self.rows))
        return table.sort("row")


def held_out(plan: Plan, fitted: Fitted) -> HeldOut | None:
    """None where no score is claimed."""
    if not fitted.candidates.can_be_scored or plan.settings.skip_score:
        return None
    splits = plan.layout.splits
    scored = list(zip(plan.folds, fitted.folds, splits.folds, strict=True))
    if plan.settings.holdout:
        scored = [(plan.final, fitted.final, splits.final)]

    def part(training: TrainingSet, model: Tuned, split: Split) -> Part:
        return Part(training, model, split.test, model.fit.predict(training, plan.rows(split.test)))

    def of_covariates(part: Part) -> Floats:
        fit = covariates_alone(part.training, part.model.fit)
        return fit.predict(part.training, plan.rows(part.rows))

    parts = list(plan.scanner.resources.map(lambda each: part(*each), scored))
    rows = np.concatenate([part.rows for part in parts])
    fold = np.repeat(range(len(parts)), [len(part.rows) for part in parts])
    # Stretches of time differ in level, which a model gets right only by being refitted. And a
    # fold that predicts a constant would rank its rows by its base rate, against others'.
    constant = any(not np.ptp(part.eta) for part in parts if len(part.rows) > 1)
    by_fold = plan.layout.structure.dated or (constant and plan.outcome.ranks_rows)
    by_fold |= plan.outcome.batches is not None  # each fold has its own guess at a batch's level
    predictions = Predictions(
        plan.outcome.take(rows),
        np.hstack([part.eta for part in parts]),
        splits.units[rows],
        np.array([part.training.observed.threshold() or 0 for part in parts])[fold],
        fold if by_fold else None,
        np.hstack(list(map(of_covariates, parts))) if len(plan.catalog.always) else None,
    )
    return HeldOut(plan, parts, rows, fold, predictions)

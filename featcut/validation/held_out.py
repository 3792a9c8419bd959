"""The rows that the score rests on, each predicted by a model that never saw it."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from featcut.arrays import Floats, Indices
from featcut.data.splits import Split
from featcut.learners.design import Design, Fit, Tuned
from featcut.learners.training import TrainingSet
from featcut.stages.study import Study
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
    return Fit.without_features(Design(training.on_scale(beside.log_outcome), []))


class HeldOut:
    def __init__(self, study: Study, fitted: Fitted) -> None:
        self.study = study
        tests = zip(study.folds, fitted.folds, study.splits.folds, strict=True)
        holdout = [(study.final, fitted.final, study.splits.final)]

        def part(training: TrainingSet, model: Tuned, split: Split) -> Part:
            eta = model.fit.predict(training, study.rows(split.test))
            return Part(training, model, split.test, eta)

        scored = holdout if study.settings.holdout else list(tests)
        self.parts = list(study.resources.map(lambda each: part(*each), scored))
        self.rows = np.concatenate([part.rows for part in self.parts])
        self._fold = np.repeat(range(len(self.parts)), [len(part.rows) for part in self.parts])
        # Stretches of time differ in level, which a model gets right only by being refitted. And
        # a fold that predicts a constant would rank its rows by its base rate, against others'.
        constant = any(not np.ptp(part.eta) for part in self.parts if len(part.rows) > 1)
        in_time = study.structure.dated
        self.predictions = Predictions(
            study.outcome.take(self.rows),
            np.hstack([part.eta for part in self.parts]),
            study.splits.units[self.rows],
            np.array([part.training.observed.threshold() or 0 for part in self.parts])[self._fold],
            self._fold if in_time or (constant and study.outcome.ranks_rows) else None,
            self._covariates_eta() if len(study.catalog.always) else None,
        )

    def _covariates_eta(self) -> Floats:
        fits = (covariates_alone(part.training, part.model.fit) for part in self.parts)
        pairs = zip(fits, self.parts, strict=True)
        return np.hstack([fit.predict(p.training, self.study.rows(p.rows)) for fit, p in pairs])

    def table(self) -> pl.DataFrame:
        """Folds count from 1, in the order of their column's values; the holdout is fold 0."""
        places = {"row": self.rows + 1, "fold": self._fold + (not self.study.settings.holdout)}
        return pl.DataFrame(places).hstack(self.predictions.table()).sort("row")


def held_out(study: Study, fitted: Fitted) -> HeldOut | None:
    is_scored = fitted.candidates.can_be_scored and not study.settings.skip_score
    return HeldOut(study, fitted) if is_scored else None

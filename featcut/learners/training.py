"""A training set: all that a learner is handed. It holds no other row's outcome."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from featcut.arrays import Floats, Indices
from featcut.budget import Budget
from featcut.families.base import Outcome
from featcut.learners.absorption import Absorption
from featcut.learners.catalog import Catalog
from featcut.learners.rows import Rows
from featcut.model.preprocessing.outcome import OutcomeScale
from featcut.solvers.sandwich import RowTraits


class NullModel(NamedTuple):
    """The fit without features: the intercept, any trend, and the covariates."""

    coef: Floats
    design_effect: float  # how much unequal weights and related rows inflate a statistic's variance


@dataclass(frozen=True, eq=False)
class TrainingSet:
    key: str  # names it in the stages' values
    catalog: Catalog
    budget: Budget
    rows: Rows
    units: Indices  # per row, from 0: its group, its stretch of time, or else itself
    spread: Floats  # per row, the mean square of its standardised features
    chronology: Indices | None  # the rows' positions, earliest first, if time matters
    observed: Outcome  # in its own units, with no wild values
    scale: OutcomeScale
    outcome: Outcome  # on that scale, as it is fitted
    trend: Floats  # (terms, rows); none unless the rows have dates
    absorption: Absorption | None
    names_batches: bool  # whether new rows can say which batch they are of
    null: NullModel
    unlogged: TrainingSet | None  # if the scale is a logarithm, the same set without it
    inner_folds: Sequence[InnerFold]

    @property
    def log_outcome(self) -> bool:
        return self.scale.log_origin is not None

    def on_scale(self, logged: bool) -> TrainingSet:
        return self if logged else self.unlogged or self

    @property
    def traits(self) -> RowTraits:
        absorbed = 0 if self.absorption is None else self.absorption.freedom
        return RowTraits(self.spread, self.chronology, absorbed)

    @property
    def inner_sets(self) -> list[TrainingSet]:
        return [fold.training for fold in self.inner_folds]

    @property
    def validated(self) -> Indices:
        """The positions of the inner folds' validation rows, fold after fold."""
        return np.concatenate([fold.positions for fold in self.inner_folds])

    def pooled(self, etas: Sequence[Floats]) -> Floats:
        """The inner folds' predictions, from own units to the scale of `outcome`."""
        return self.scale.forward(np.hstack(etas), least=float(self.observed.y.min()))


class InnerFold(NamedTuple):
    """A part of a training set to fit on, and other rows of that set to validate on."""

    training: TrainingSet
    validation: Rows
    positions: Indices  # of the validation rows, in the set that holds both

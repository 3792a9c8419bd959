"""A training set: all that a learner is handed. It holds no other row's outcome."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from featcut import tuning
from featcut.arrays import Floats, Indices
from featcut.families.base import Outcome
from featcut.learners.absorption import Absorption
from featcut.learners.catalog import Catalog
from featcut.learners.rows import Rows
from featcut.model.preprocessing.outcome import OutcomeScale
from featcut.model.terms import Basis, variable
from featcut.solvers.sandwich import RowTraits


@dataclass(frozen=True, eq=False)
class TrainingSet:
    key: str  # names it in the stages' values
    catalog: Catalog
    rows: Rows
    observed: Outcome  # in its own units, with no wild values
    log_outcome: bool
    units: Indices  # per row, from 0: its group, its stretch of time, or else itself
    spread: Floats  # per row, the mean square of its standardised features
    chronology: Indices | None  # the rows' positions, earliest first, if time matters
    trend: Floats  # (terms, rows); none unless the rows have dates
    inner_folds: list[InnerFold] = field(default_factory=list)

    @cached_property
    def scale(self) -> OutcomeScale:
        return OutcomeScale.learn(self.observed, self.log_outcome)

    @cached_property
    def outcome(self) -> Outcome:
        """As it is fitted."""
        return replace(self.observed, y=self.scale.forward(self.observed.y))

    @property
    def is_telling(self) -> bool:
        return len(self.rows) >= tuning.TELLING_ROWS

    @property
    def is_tall(self) -> bool:
        return len(self.rows) >= tuning.TALL_ROWS

    @cached_property
    def absorption(self) -> Absorption | None:
        if (column := self.catalog.absorbed) is None:
            return None
        (levels,) = self.rows.read(variable(np.array([column]), Basis.EFFECT), precise=True)
        return Absorption(levels, len(self.catalog.levels[column]), self.outcome)

    @property
    def traits(self) -> RowTraits:
        absorbed = 0 if self.absorption is None else self.absorption.freedom
        return RowTraits(self.spread, self.chronology, absorbed)

    @cached_property
    def scout(self) -> TrainingSet | None:
        """Of a very tall set, evenly spaced rows that show its strong columns at little cost."""
        if len(self.rows) < tuning.SCOUTED_ROWS:
            return None
        # Steps of the golden ratio cannot fall in with a period of the rows.
        turns = np.arange(tuning.TELLING_ROWS) * (5**0.5 - 1) / 2 % 1
        some = np.unique((turns * len(self.rows)).astype(np.intp))
        if not np.ptp(self.observed.y[0, some]):  # the outcome is too rare to show in them
            return None
        return replace(
            self,
            rows=self.rows.take(some),
            observed=self.observed.take(some),
            units=np.unique(self.units[some], return_inverse=True)[1],
            spread=self.spread[some],
            chronology=None
            if self.chronology is None
            else self.chronology.argsort()[some].argsort(),
            trend=self.trend[:, some],
            inner_folds=[],
        )

    def on_scale(self, logged: bool) -> TrainingSet:
        return self if logged == self.log_outcome else self._on_other_scale

    @cached_property
    def _on_other_scale(self) -> TrainingSet:
        return replace(self, log_outcome=not self.log_outcome)

    def design_effect(self, residual: Floats) -> float:
        """How much unequal weights and related rows inflate a statistic's variance."""
        by_unit = sum(np.square(np.bincount(self.units, each)).sum() for each in residual)
        clustering = max(1.0, float(by_unit / (np.square(residual).sum() + 1e-300)))
        return float(np.mean(self.outcome.weights**2)) * clustering

    @cached_property
    def validated(self) -> Indices:
        """The positions of the inner folds' validation rows, fold after fold."""
        return np.concatenate([fold.positions for fold in self.inner_folds])

    @cached_property
    def validation_outcome(self) -> Outcome:
        return self.outcome.take(self.validated)

    def pooled(self, etas: Sequence[Floats]) -> Floats:
        """The inner folds' predictions, from own units to the scale of `validation_outcome`."""
        return self.scale.forward(np.hstack(etas), least=float(self.observed.y.min()))


@dataclass(frozen=True, eq=False)
class InnerFold:
    """A part of a training set to fit on, and other rows of that set to validate on."""

    training: TrainingSet
    validation: Rows
    positions: Indices  # of the validation rows, in the set that holds both

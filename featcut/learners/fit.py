"""A fitted model of one training set, as plain data."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
from msgspec.structs import astuple

from featcut.arrays import Floats, Indices, linear
from featcut.families.batches import Batches
from featcut.learners.catalog import Catalog
from featcut.learners.design import Design
from featcut.learners.rows import Rows
from featcut.learners.training import TrainingSet
from featcut.model.forest import Forest
from featcut.model.preprocessing.outcome import from_log
from featcut.model.saved import LogOutcome
from featcut.model.terms import Term, column_of, columns_of


@dataclass(frozen=True)
class Group:
    """Near-alike variables that enter a model as their first principal component."""

    members: list[int]
    loadings: Floats
    explained: float

    def name(self, catalog: Catalog) -> str:
        return f"pc1({'+'.join(catalog.names(map(column_of, self.members)))})"


@dataclass(frozen=True)
class Trees:
    forest: Forest  # on the inputs of the fit's own design
    importances: Floats  # per input, its share of what the splits gain


@dataclass(frozen=True)
class Fit:
    """A model of one training set. The intercept and the covariates are among its terms."""

    terms: list[Term]
    coef: Floats  # (terms, outputs), on the standardised terms
    log_outcome: bool
    groups: list[Group] = field(default_factory=list)
    trees: Trees | None = None
    shifts_from: int | None = None  # a new batch of so many rows loses its shift

    @classmethod
    def of(cls, design: Design, members: Indices, coef: Floats) -> Fit:
        return cls([design.terms[member] for member in members], coef, design.training.log_outcome)

    def features(self, training: TrainingSet) -> Indices:
        """Its columns, without the covariates."""
        return training.catalog.without_always(columns_of(self.terms))

    def on(self, design: Design) -> Floats:
        """The coefficients of all the design's terms."""
        coef = np.zeros((len(design.terms), self.coef.shape[1]))
        coef[design.positions(self.terms)] = self.coef
        return coef

    def design(self, training: TrainingSet, precise: bool = True) -> Design:
        return Design(training.on_scale(self.log_outcome), self.terms, precise)

    def predict(self, training: TrainingSet, rows: Rows) -> Floats:
        """The linear predictor in the outcome's own units."""
        design = self.design(training)
        eta = self.eta(design, *design.with_inputs(rows, self.shifts_from))
        return self.in_own_units(design, eta, rows)

    def eta(self, design: Design, x: Floats, inputs: Floats) -> Floats:
        """On the fitted scale, for the fit's own design, and without the batches' levels."""
        eta = linear(self.on(design), x)
        return eta if self.trees is None else eta + self.trees.forest.predict(inputs)

    def level_when_new(self, design: Design) -> Floats:
        """Per output: what suits the training rows best, were each of their batches a new one."""
        training = design.training
        x, inputs = design.with_inputs(training.rows, self.shifts_from, as_new=True)
        x[1 : 1 + len(training.trend)] = training.trend
        as_one = Batches(np.zeros(len(training.rows), np.intp))
        return design.outcome.across_batches.levels(self.eta(design, x, inputs), as_one)

    def levels(self, design: Design) -> Floats:
        """Per output and batch of the table: its own level, or else that of a new one."""
        absorption, outcome = design.training.absorption, design.outcome.across_batches
        assert absorption is not None
        eta = self.eta(design, design.x, design.inputs)
        own = outcome.levels(eta, absorption.batches, outcome.prior_precision)
        return np.where(absorption.known, absorption.per_level(own), self.level_when_new(design))

    def _with_levels(self, design: Design, eta: Floats, rows: Rows) -> Floats:
        return eta if rows.batches is None else eta + self.levels(design)[:, rows.batches]

    def in_own_units(self, design: Design, eta: Floats, rows: Rows) -> Floats:
        """From `eta` of these rows. From a log scale, it is their mean."""
        scale, eta = design.training.scale, self._with_levels(design, eta, rows)
        if (log := self.retransformation(design)) is None:
            return scale.backward(eta)
        return from_log(scale.unstandardised(eta), *astuple(log))

    def retransformation(self, design: Design) -> LogOutcome | None:
        """The factor makes the training rows' predictions add up to their outcomes."""
        scale, outcome = design.training.scale, design.outcome
        if scale.log_origin is None:
            return None
        observed = scale.unstandardised(outcome.y[0])
        eta = self.eta(design, design.x, design.inputs)
        eta = self._with_levels(design, eta, design.training.rows)
        fitted = np.minimum(scale.unstandardised(eta[0]), observed.max())
        totals = (outcome.weights @ np.exp(each - observed.max()) for each in (observed, fitted))
        return LogOutcome(scale.log_origin, float(np.divide(*totals)), float(observed.max()))


@dataclass(frozen=True)
class Tuned:
    """A training set's model, and the models that the same choices give on its inner folds."""

    fit: Fit
    inner: list[Fit]  # they never have trees
    treeless: Fit | None = None  # if the fit has trees, its like of the inner models


def out_of_fold(training: TrainingSet, inner: Sequence[Fit]) -> Floats:
    """What the inner folds' models predict for the training set's `validated` rows."""
    etas = []
    for fold, fit in zip(training.inner_folds, inner, strict=True):
        design = fit.design(fold.training)
        eta = fit.eta(design, *design.with_inputs(fold.validation))
        etas.append(design.training.scale.backward(eta))
    return training.pooled(etas)

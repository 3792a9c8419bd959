"""The design matrix of some terms on one training set, and a model fitted on it."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np
from msgspec.structs import astuple

from featcut.arrays import Floats, Indices, linear
from featcut.learners.catalog import Catalog
from featcut.learners.rows import Rows
from featcut.learners.training import TrainingSet
from featcut.model.forest import Forest
from featcut.model.preprocessing.level_effects import level_effects, look_up
from featcut.model.preprocessing.outcome import from_log
from featcut.model.preprocessing.standardiser import Standardiser
from featcut.model.saved import LogOutcome
from featcut.model.terms import (
    Basis,
    Term,
    basis_of,
    column_of,
    columns_in,
    curve_of,
    distinct,
    inputs_of,
    is_curve,
    multiply,
    singles,
    squash_for,
    trend_ids,
    variables_of,
)
from featcut.solvers.newton import baseline


class Design:
    """`x` holds the intercept, any trend and the covariates (all `fixed`), then the features.

    `inputs` holds the standardised `variables` that the terms are made of. If a covariate is
    absorbed, `x` is centred within its levels, and `inputs` is not.
    A `precise` one is float64, and its standardisers are in the file's units.
    """

    def __init__(self, training: TrainingSet, terms: Iterable[Term], precise: bool = False) -> None:
        self.training, self.outcome, self._precise = training, training.outcome, precise
        catalog = training.catalog
        leading = [(), *trend_ids(len(training.trend))]
        fixed = [*leading, *singles(catalog.covariates)]
        free = set(terms).difference(fixed)
        single = np.array([term[0] for term in free if len(term) == 1], np.intp)
        plain, bent = single[~is_curve(single)], single[is_curve(single)]
        derived = [*singles(bent), *(term for term in free if len(term) > 1)]
        plain = np.r_[catalog.covariates, plain[catalog.sort_key(plain).argsort()]]
        derived.sort(key=lambda term: list(map(catalog.sort_key, term)))
        self.fixed, self._derived, self._plain = len(fixed), derived, len(plain)
        self.terms: list[Term] = [*leading, *singles(plain.tolist()), *derived]
        self.place = {term: position for position, term in enumerate(self.terms)}
        self.variables = distinct(plain, variables_of(map(inputs_of, derived)))
        self.slot = {each: slot for slot, each in enumerate(self.variables.tolist())}
        self._absorbed = np.flatnonzero(column_of(catalog.covariates) == catalog.absorbed)  # slots

        self.x, z, computed = self._layout(len(training.rows))
        self.x[1 : len(leading)] = training.trend
        self.effects = self._learn_effects(training.rows.read(self.variables, precise, z))
        self.standardiser = Standardiser.fit_in_place(z)
        self._complete(self.x, z)
        self.derived_standardiser = Standardiser.fit_in_place(computed)
        self.inputs = z
        if (absorption := training.absorption) is not None:
            self.inputs, self.level_means = z.copy(), absorption.means(self.x)
            self.level_means[[0, *self.positions(singles(self.variables[self._absorbed]))]] = 0
            self.x -= self.level_means.take(absorption.of_rows, axis=1)

    def _layout(self, rows: int) -> tuple[Floats, Floats, Floats]:
        """Room for `x`, for the inputs (inside it if they are all terms), and its derived part."""
        x = np.empty((len(self.terms), rows), float if self._precise else np.float32)
        first, count = 1 + len(self.training.trend), len(self.variables)
        x[0], x[1:first] = 1, 0
        z = x[first : first + count] if count == self._plain else np.empty((count, rows), x.dtype)
        return x, z, x[first + self._plain :]

    def on(self, rows: Rows) -> Floats:
        """The same columns for other rows."""
        return self.with_inputs(rows)[0]

    def with_inputs(self, rows: Rows) -> tuple[Floats, Floats]:
        """`x` and `inputs` for other rows."""
        x, z, computed = self._layout(len(rows))
        rows.read(self.variables, self._precise, z)
        levels = z[self._absorbed[:1]]
        for slot, effects in self.effects.items():
            z[slot] = look_up(effects, z[slot])
        z[:] = self.standardiser.apply(z)
        self._complete(x, z)
        computed[:] = self.derived_standardiser.apply(computed)
        if (absorption := self.training.absorption) is not None:
            x = x - self.level_means.take(absorption.places(levels[0]), axis=1)
        return x, z

    def standardised(self, variables: Indices) -> Floats:
        return self.inputs[[self.slot[each] for each in variables.tolist()]]

    def absorbed_effects(self, coef: Floats) -> Floats:
        """Per level and output: the coefficients of plain indicators that would do the same."""
        effects = np.zeros((len(self.variables), self.level_means.shape[1] - 1))
        effects[self._absorbed] = [self.effects[slot] for slot in self._absorbed.tolist()]
        own = coef[self.positions(singles(self.variables[self._absorbed]))]
        standardised = self.standardiser.apply(effects)[self._absorbed]
        return standardised.T @ own - self.level_means[:, :-1].T @ coef

    def _learn_effects(self, x: Floats) -> dict[int, Floats]:
        """Per slot, the effects of a category's levels. They replace its level numbers in `x`."""
        outputs = basis_of(self.variables) - Basis.EFFECT
        slots = np.flatnonzero((outputs >= 0) & (outputs < Basis.LEVEL - Basis.EFFECT)).tolist()
        training, found = self.training, {}
        if training.absorption is not None:
            found = dict(zip(self._absorbed.tolist(), training.absorption.effects, strict=True))
            for slot, effects in found.items():
                x[slot] = look_up(effects, x[slot])
        if not (slots := [slot for slot in slots if slot not in found]):
            return found
        null = Design(training, [])
        eta = linear(null.baseline, null.x)
        residual, weights, _ = self.outcome.quadratic(eta)
        residual = residual / np.sqrt(self.outcome.dispersion(eta))
        for slot in slots:
            levels = training.catalog.level_counts[column_of(self.variables[slot])]
            own = residual[outputs[slot]]
            found[slot], x[slot] = level_effects(x[slot], levels, own, weights, training.units)
        return found

    def _complete(self, x: Floats, z: Floats) -> None:
        """Gives `x` the plain terms among the standardised `z`, the curves and the products."""
        first = 1 + len(self.training.trend)
        if len(z) > self._plain:
            x[first : first + self._plain] = z[: self._plain]
        for row, term in zip(x[first + self._plain :], self._derived, strict=True):
            inputs, curve = z[[self.slot[each] for each in inputs_of(term)]], curve_of(term)
            row[:] = curve.apply(inputs[0]) if curve else multiply(inputs, squash_for(len(term)))

    @cached_property
    def baseline(self) -> Floats:
        """The coefficients of the model without features."""
        return np.pad(_null_fit(self.training).coef, ((0, len(self.x) - self.fixed), (0, 0)))

    @property
    def freedom_left(self) -> int:
        """The rows, less what the model without features spends."""
        return self.outcome.rows - self.fixed - self.training.traits.absorbed

    @property
    def design_effect(self) -> float:
        return _null_fit(self.training).design_effect

    @cached_property
    def by_column(self) -> dict[int, list[int]]:
        """The positions of the terms that need each column."""
        places, first = defaultdict(list), 1 + len(self.training.trend)
        for place, column in enumerate(column_of(self.variables[: self._plain]).tolist(), first):
            places[column].append(place)
        for place, term in enumerate(self._derived, first + self._plain):
            for column in columns_in(term):
                places[column].append(place)
        return dict(places)

    def positions(self, terms: Iterable[Term]) -> Indices:
        return np.array([self.place[term] for term in terms], np.intp)


class _NullFit(NamedTuple):
    coef: Floats
    design_effect: float


_NULL_FITS: WeakKeyDictionary[TrainingSet, _NullFit] = WeakKeyDictionary()


def _null_fit(training: TrainingSet) -> _NullFit:
    """All of a training set's designs share it."""
    if training not in _NULL_FITS:
        x, outcome = Design(training, [], precise=True).x, training.outcome
        coef = baseline(x, outcome)
        residual, _ = outcome.derivatives(linear(coef, x))
        _NULL_FITS[training] = _NullFit(coef, training.design_effect(residual))
    return _NULL_FITS[training]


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

    @classmethod
    def of(cls, design: Design, members: Indices, coef: Floats) -> Fit:
        return cls([design.terms[member] for member in members], coef, design.training.log_outcome)

    @classmethod
    def without_features(cls, design: Design) -> Fit:
        return cls.of(design, np.arange(design.fixed), design.baseline[: design.fixed])

    def on(self, design: Design) -> Floats:
        """The coefficients of all the design's terms."""
        coef = np.zeros((len(design.terms), self.coef.shape[1]))
        coef[design.positions(self.terms)] = self.coef
        return coef

    def design(self, training: TrainingSet, precise: bool = True) -> Design:
        return Design(training.on_scale(self.log_outcome), self.terms, precise)

    def predict(self, training: TrainingSet, rows: Rows, mean: bool = True) -> Floats:
        """The linear predictor in the outcome's own units; from a log scale, a mean or a median."""
        design = self.design(training)
        return self.in_own_units(design, self.eta(design, *design.with_inputs(rows)), mean)

    def eta(self, design: Design, x: Floats, inputs: Floats) -> Floats:
        """On the fitted scale, for the fit's own design."""
        eta = linear(self.on(design), x)
        return eta if self.trees is None else eta + self.trees.forest.predict(inputs)

    def in_own_units(self, design: Design, eta: Floats, mean: bool = True) -> Floats:
        scale = design.training.scale
        if not mean or (log := self.retransformation(design)) is None:
            return scale.backward(eta)
        return from_log(scale.unstandardised(eta), *astuple(log))

    def retransformation(self, design: Design) -> LogOutcome | None:
        """The factor makes the training rows' predictions add up to their outcomes."""
        scale, outcome = design.training.scale, design.outcome
        if scale.log_origin is None:
            return None
        observed = scale.unstandardised(outcome.y[0])
        fitted = np.minimum(
            scale.unstandardised(self.eta(design, design.x, design.inputs)[0]), observed.max()
        )
        totals = (outcome.weights @ np.exp(each - observed.max()) for each in (observed, fitted))
        return LogOutcome(scale.log_origin, float(np.divide(*totals)), float(observed.max()))


@dataclass(frozen=True)
class Tuned:
    """A training set's model, and the models that the same choices give on its inner folds."""

    fit: Fit
    inner: list[Fit]


def out_of_fold(training: TrainingSet, inner: Sequence[Fit]) -> Floats:
    """What the inner folds' models predict for the training set's `validation_outcome`."""
    folds = zip(training.inner_folds, inner, strict=True)
    return training.pooled(
        [fit.predict(fold.training, fold.validation, mean=False) for fold, fit in folds]
    )

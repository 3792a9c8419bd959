"""The design matrix of some terms on one training set."""

from collections import defaultdict
from collections.abc import Iterable
from functools import cached_property

import numpy as np

from featcut.arrays import Floats, Indices, linear
from featcut.families.batches import Batches
from featcut.learners.rows import Rows
from featcut.learners.training import TrainingSet
from featcut.memory import claim_design
from featcut.model.batches import shifts_of, tally
from featcut.model.preprocessing.level_effects import level_effects, look_up
from featcut.model.preprocessing.standardiser import Standardiser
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


class Design:
    """`x` holds the intercept, any trend and the covariates (all `fixed`), then the features.

    `inputs` holds the standardised `variables` that the terms are made of. With an absorption,
    `x` is centred within its levels, and `inputs` is not.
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

        claim_design(len(training.rows), len(self.terms))
        self.x, z, computed = self._layout(len(training.rows))
        self.x[1 : len(leading)] = training.trend
        self.effects = self._learn_effects(training.rows.read(self.variables, precise, z))
        self.standardiser = Standardiser.fit_in_place(z, self.outcome.batches)
        self._complete(self.x, z)
        self.derived_standardiser = Standardiser.fit_in_place(computed, self.outcome.batches)
        self.inputs = z
        if (absorption := training.absorption) is not None:
            self.inputs, self.level_means = z.copy(), absorption.means(self.x)
            self.level_means[[0, *self.positions(singles(self.variables[self._absorbed]))]] = 0
            self.x -= self.level_means.take(absorption.batches.numbers, axis=1)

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

    def with_inputs(
        self, rows: Rows, least_rows: int | None = 2, as_new: bool = False
    ) -> tuple[Floats, Floats]:
        """`x` and `inputs` for other rows.

        A new batch of at least so many rows loses its shift. With `as_new`, every batch is new.
        """
        x, z, computed = self._layout(len(rows))
        rows.read(self.variables, self._precise, z)
        levels = z[self._absorbed[:1]]
        for slot, effects in self.effects.items():
            z[slot] = look_up(effects, z[slot])
        absorption = self.training.absorption
        if least_rows and absorption is not None and rows.batches is not None:
            new = np.flatnonzero(as_new | ~absorption.known[rows.batches])
            batches, cells = Batches(rows.batches[new]), np.ix_(self.shifted, new)
            tallied = tally(z[cells] - self.standardiser.mean[self.shifted, None], batches)
            z[cells] -= batches.per_row(shifts_of(tallied, least_rows))
        z[:] = self.standardiser.apply(z)
        self._complete(x, z)
        computed[:] = self.derived_standardiser.apply(computed)
        if absorption is not None and not as_new:
            places = absorption.places(levels[0]) if rows.batches is None else rows.batches
            x = x - self.level_means.take(places, axis=1)
        return x, z

    @cached_property
    def shifted(self) -> Indices:
        """The slots that a batch can shift: measurements, but neither levels nor covariates."""
        is_feature = ~np.isin(column_of(self.variables), self.training.catalog.always)
        return np.flatnonzero(is_feature & (basis_of(self.variables) < Basis.MISSING))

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
        residual, weights = Design(training, []).working_residual()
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

    @property
    def baseline(self) -> Floats:
        """The coefficients of the model without features."""
        coef = np.zeros((len(self.x), self.outcome.outputs))
        coef[: self.fixed] = self.training.null.coef
        return coef

    def working_residual(self, coef: Floats | None = None) -> tuple[Floats, Floats]:
        """What these coefficients, or the null model, leave; and the rows' weights there.

        It is in units of the noise, so that its squared products are on the chi-square scale.
        """
        eta = linear(self.baseline if coef is None else coef, self.x)
        residual, weights, _ = self.outcome.quadratic(eta)
        return residual / np.sqrt(self.outcome.dispersion(eta)), weights + 1e-12

    @property
    def freedom_left(self) -> int:
        """The rows, less what the model without features spends."""
        return self.outcome.free_rows - self.fixed - self.training.traits.absorbed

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

    @cached_property
    def columns(self) -> Indices:
        """Per term, a column that it needs; any for the intercept and the trend."""
        return column_of(np.array([max((0, *term)) for term in self.terms]))

    def positions(self, terms: Iterable[Term]) -> Indices:
        return np.array([self.place[term] for term in terms], np.intp)

"""From the average to models of few columns. With its coefficients as the goal, they minimise

    |x'(b - goal)|² / rows + ridge |b - goal|²

The second part stands for how new rows differ from these: without it, chance correlations among
far more columns than rows would pass for stand-ins. All of it is float64, which spectra need.
"""

from collections.abc import Iterable, Iterator
from itertools import islice

import numpy as np

from featcut import tuning
from featcut.arrays import Floats, Indices, Mask, linear
from featcut.learners.design import Design
from featcut.learners.fit import Fit
from featcut.learners.lasso.averaging import Average
from featcut.model.terms import column_of, columns_in, columns_of
from featcut.solvers.gram import Gram
from featcut.solvers.projection import row_weights
from featcut.solvers.subset import Subset


class Projection:
    """Of the `goal` onto some of the design's terms at these `places`."""

    def __init__(
        self, design: Design, goal: Floats, places: Indices, unexplained: float, ridge: float
    ) -> None:
        """The `ridge` in choosing favours the goal's own terms over any that could stand in."""
        eta = linear(goal, design.x)
        weights = row_weights(design.outcome, eta)
        self._design, self._places = design, places
        self._gram = Gram.whole(design.x[places], weights)
        # Spectra are fitted by huge coefficients that cancel; the ridge must not outweigh the fit.
        cancelling = eta.var(axis=1).sum() / (np.square(goal[design.fixed :]).sum() + 1e-300)
        unit = min(1.0, cancelling) * design.outcome.rows * (places >= design.fixed)
        choosing = ridge * unexplained**2 * unit
        self._fitting = tuning.PROJECTION_RIDGE * unexplained * unit
        fitted, goal = design.x[places] @ (eta * weights).T, goal[places]
        self._right = fitted + self._fitting[:, None] * goal
        self.subset = Subset(
            self._gram, fitted + choosing[:, None] * goal, choosing, places[: design.fixed]
        )

    def losses_within(self, members: Indices) -> Floats:
        """What each of these terms brings beside the others."""
        return Subset(self._gram, self._right, self._fitting, members).removal_losses()

    def fit(self, members: Indices) -> Fit:
        coef = self._gram.solve(members, self._right, self._fitting)
        return Fit.of(self._design, self._places[members], coef)


def pruned(
    design: Design, searched: Fit, goal: Floats, average: Average, sizes: Iterable[int]
) -> Iterator[Fit]:
    """One for each of the ascending numbers of columns, until no column is left to add."""
    first = design.positions(searched.terms if average.search_is_proven else [])
    places = _candidates(design, goal, first)
    projection = Projection(design, goal, places, average.unexplained, tuning.SELECTION_RIDGE)
    terms = [design.terms[place] for place in places]
    chosen = (terms[each] for each in _forward_selection(projection.subset, np.isin(places, first)))
    columns = set(design.training.catalog.always.tolist())
    more = (c for term in chosen for c in map(column_of, term) if c not in columns)
    needs, before = list(map(columns_in, terms)), -1
    for size in sizes:
        columns.update(islice(more, max(0, size - len(columns))))
        if len(columns) == before:
            return
        # All the terms that need only these columns: more of them cost the user nothing.
        before = len(columns)
        yield projection.fit(np.flatnonzero([each <= columns for each in needs]))


def _candidates(design: Design, goal: Floats, first: Indices) -> Indices:
    """The fixed terms, the searched ones, and the average's terms of its largest columns."""
    sizes = np.square(goal).sum(axis=1)
    largest = np.argsort(-sizes, kind="stable")[: tuning.MOST_TERMS]
    columns = columns_of(design.terms[place] for place in np.r_[first, largest]).tolist()
    own = np.array([place for column in columns for place in design.by_column[column]], np.intp)
    return np.unique(np.r_[: design.fixed, first, own[sizes[own] > 0]])


def _forward_selection(subset: Subset, first: Mask) -> Iterator[int]:
    """The searched terms, then whichever best reproduces the rest of the average."""
    for allowed in (first, 1):
        while (gains := subset.addition_gains() * allowed).max() > 0:
            subset.add(best := int(gains.argmax()))
            yield best

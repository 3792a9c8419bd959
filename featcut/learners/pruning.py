"""From the average of the rivals to a model of few columns."""

from collections.abc import Iterator
from itertools import islice

import numpy as np

from featcut import tuning
from featcut.arrays import Floats, Indices
from featcut.learners.averaging import Average
from featcut.learners.design import Design, Fit
from featcut.learners.paths import Rivals
from featcut.model.terms import Term, column_of, columns_in
from featcut.solvers.newton import linear
from featcut.solvers.projection import Projection, row_weights


class Pruner:
    """One training set's average, projected onto its best columns."""

    def __init__(self, rivals: Rivals, average: Average) -> None:
        self.design, self.goal = design, goal = rivals.design(), average.coefficients(rivals)
        self._noise = average.unexplained
        self._projection = Projection(design.x, design.fixed, design.outcome, goal)
        self._sizes = np.square(goal).sum(axis=1)
        self._sizes[: design.fixed] = np.inf
        first = design.positions(rivals.searched.terms if average.search_is_proven else [])
        self._order = dict.fromkeys(design.training.catalog.always.tolist())
        ridge = tuning.SELECTION_RIDGE * self._noise**2
        # No method's generator: that would be a cycle, and keep its float64 columns alive.
        terms = _forward_selection(design, self._projection, self._sizes, first, ridge)
        self._more = _new_columns(terms, self._order)

    def reach(self, size: int) -> int:
        """How many columns it has to offer, up to `size`."""
        for _ in islice(self._more, max(0, size - len(self._order))):
            pass
        return min(size, len(self._order))

    def fit(self, size: int) -> Fit:
        """On all the terms that need only the first `size` columns: more cost the user nothing."""
        design, count = self.design, self.reach(size)
        columns = set(islice(self._order, count))
        places = {place for column in columns for place in design.by_column[column]}
        kept = [p for p in places if self._sizes[p] > 0 and columns_in(design.terms[p]) <= columns]
        members = np.union1d(np.arange(design.fixed), kept).astype(np.intp)
        coef = self._projection.coefficients(members, tuning.PROJECTION_RIDGE * self._noise)
        return Fit.of(design, members, coef)

    def missed(self, size: int) -> float:
        """The share of the average's variance that so many columns miss on their own rows."""
        design, pruned = self.design, self.fit(size).on(self.design)
        weights = row_weights(design.outcome, linear(self.goal, design.x))
        left, whole = (linear(self.goal - coef, design.x) for coef in (pruned, design.baseline))
        return weighted_variance(left, weights) / weighted_variance(whole, weights)


def _forward_selection(
    design: Design, projection: Projection, sizes: Floats, first: Indices, ridge: float
) -> Iterator[Term]:
    """The searched model's terms, then whichever best reproduces the rest of the average."""
    largest = np.argsort(-sizes, kind="stable")[: design.fixed + tuning.PRUNING_CANDIDATES]
    places = np.union1d(largest[sizes[largest] > 0], first).astype(np.intp)
    subset = projection.forward_selection(places, ridge)
    for allowed in (np.isin(places, first), True):
        while (gains := subset.addition_gains() * allowed).max() > 0:
            subset.add(best := int(gains.argmax()))
            yield design.terms[places[best]]


def _new_columns(terms: Iterator[Term], order: dict[int, None]) -> Iterator[int]:
    """Each joins the `order` as it is found."""
    for column in (column_of(variable) for term in terms for variable in term):
        if column not in order:
            order[column] = None
            yield column


def weighted_variance(eta: Floats, weights: Floats) -> float:
    if len(eta) > 1:  # what all classes share changes no probability
        eta = eta - eta.mean(axis=0)
    return float((np.square(eta - eta.mean(axis=1, keepdims=True)) * weights).sum()) + 1e-300

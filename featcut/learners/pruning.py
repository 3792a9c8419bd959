"""From the average of the rivals to a model of few columns."""

from collections.abc import Iterable, Iterator
from itertools import islice

import numpy as np

from featcut import tuning
from featcut.arrays import Floats, Indices, linear
from featcut.learners.averaging import Average
from featcut.learners.design import Fit
from featcut.learners.paths import Rivals
from featcut.model.terms import Term, column_of, columns_in, columns_of
from featcut.solvers.projection import Projection, row_weights


class Pruner:
    """One training set's average, projected onto its best columns."""

    def __init__(self, rivals: Rivals, average: Average) -> None:
        self.design, self.goal = design, goal = rivals.design(), average.coefficients(rivals)
        self._noise = average.unexplained
        sizes = np.square(goal).sum(axis=1)
        sizes[: design.fixed] = np.inf
        first = design.positions(rivals.searched.terms if average.search_is_proven else [])
        largest = np.argsort(-sizes, kind="stable")[: design.fixed + tuning.PRUNING_CANDIDATES]
        candidates = np.union1d(largest[sizes[largest] > 0], first).astype(np.intp)
        self._used = sizes > 0
        columns = columns_of(design.terms[place] for place in candidates).tolist()
        places = np.union1d(candidates, self._terms_of(columns))
        self._projection = Projection(design.x, places, design.fixed, design.outcome, goal)
        self._order = dict.fromkeys(design.training.catalog.always.tolist())
        # The searched model's terms, then whichever best reproduces the rest of the average.
        ridge = tuning.SELECTION_RIDGE * self._noise**2
        chosen = self._projection.forward_selection([first, candidates], ridge)
        self._more = _new_columns(map(design.terms.__getitem__, chosen), self._order)

    def _terms_of(self, columns: Iterable[int]) -> Indices:
        """The fixed terms, and those of the average that need only these columns."""
        design, allowed = self.design, set(columns)
        places = {p for column in allowed for p in design.by_column[column] if self._used[p]}
        own = (
            p for p in places if len(design.terms[p]) == 1 or columns_in(design.terms[p]) <= allowed
        )
        return np.array(sorted({*range(design.fixed), *own}), np.intp)

    def reach(self, size: int) -> int:
        """How many columns it has to offer, up to `size`."""
        for _ in islice(self._more, max(0, size - len(self._order))):
            pass
        return min(size, len(self._order))

    def fit(self, size: int) -> Fit:
        """On all the terms that need only the first `size` columns: more cost the user nothing."""
        count = self.reach(size)
        members = self._terms_of(islice(self._order, count))
        coef = self._projection.coefficients(members, tuning.PROJECTION_RIDGE * self._noise)
        return Fit.of(self.design, members, coef)

    def missed(self, size: int) -> float:
        """The share of the average's variance that so many columns miss on their own rows."""
        design, pruned = self.design, self.fit(size).on(self.design)
        weights = row_weights(design.outcome, linear(self.goal, design.x))
        left, whole = (linear(self.goal - coef, design.x) for coef in (pruned, design.baseline))
        return weighted_variance(left, weights) / weighted_variance(whole, weights)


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

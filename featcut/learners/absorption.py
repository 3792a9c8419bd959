"""The batch, or a covariate of many levels, without an indicator for each level.

All terms are centred within the levels. For least squares that gives the very fit of the
indicators (Frisch, Waugh and Lovell). A batch's level is then left to the conditional loss, and a
covariate's effects on the outcome become one term.
"""

import numpy as np

from featcut.arrays import Floats, Indices
from featcut.families.base import Outcome
from featcut.families.batches import Batches


class Absorption:
    """A missing cell counts as a further, last level, whose effect and means are 0."""

    def __init__(self, level_numbers: Floats | Indices, levels: int, outcome: Outcome) -> None:
        self._levels, self._weights = levels, outcome.weights
        self.batches = Batches(self.places(level_numbers))
        self.known = np.isin(np.arange(levels + 1), self.batches.present)
        self.known[-1], self.freedom = False, 0
        self.effects: Floats = np.empty((0, levels))
        if outcome.batches is None:
            start = np.repeat(outcome.start()[:, None], outcome.rows, axis=1)
            effects = outcome.levels(start, self.batches, outcome.prior_precision)
            self.effects = self.per_level(effects)[:, :-1]
            self.freedom = max(0, int(self.known.sum()) - 1 - outcome.outputs)  # beyond its terms

    def places(self, level_numbers: Floats | Indices) -> Indices:
        return np.nan_to_num(level_numbers, nan=self._levels).astype(np.intp)

    def per_level(self, of_present: Floats) -> Floats:
        """With 0 for the levels that these rows lack."""
        full = np.zeros((len(of_present), self._levels + 1), of_present.dtype)
        full[:, self.batches.present] = of_present
        full[:, -1] = 0
        return full

    def means(self, x: Floats) -> Floats:
        """Per column of `x` and level."""
        return self.per_level(self.batches.means(x, self._weights))

"""A covariate of many levels without an indicator for each.

Its levels' effects on the outcome become one term, and all other terms are centred within the
levels. For least squares that gives the very fit of the indicators (Frisch, Waugh and Lovell).
"""

import numpy as np
import scipy.sparse

from featcut.arrays import Floats, Indices
from featcut.families.base import Outcome

_MOST_STEPS, _LONGEST_STEP, _TOLERANCE = 100, 2.0, 1e-6


class Absorption:
    """A missing cell counts as a further, last level, whose effect and means are 0."""

    def __init__(self, level_numbers: Floats, levels: int, outcome: Outcome) -> None:
        self._levels = levels
        self.of_rows = self.places(level_numbers)
        known = np.flatnonzero(self.of_rows < levels)
        cells = np.ones(len(known)), (self.of_rows[known], known)
        self._summing = scipy.sparse.csr_array(cells, shape=(levels + 1, outcome.rows))
        sizes = self._summing @ outcome.weights
        self._present = np.flatnonzero(sizes)
        shares = outcome.weights / np.where(sizes > 0, sizes, 1)[self.of_rows]
        self._averaging = self._summing.multiply(shares).tocsr()
        self.effects = self._fitted_effects(outcome)
        self.freedom = max(0, len(self._present) - 1 - outcome.outputs)  # beyond its own terms

    def places(self, level_numbers: Floats) -> Indices:
        return np.nan_to_num(level_numbers, nan=self._levels).astype(np.intp)

    def means(self, x: Floats) -> Floats:
        """Per column of `x` and level."""
        return np.ascontiguousarray((self._averaging @ x.T).T, x.dtype)

    def indicators(self) -> Floats:
        return (self._present[:, None] == self.of_rows).astype(np.float32)

    def _fitted_effects(self, outcome: Outcome) -> Floats:
        """Per output and level, by Newton's method on each. A weak prior keeps them finite."""
        start, prior = outcome.start()[:, None], outcome.prior_precision
        effects = np.zeros((outcome.outputs, self._levels + 1))
        for _ in range(_MOST_STEPS):
            derivatives = outcome.derivatives(start + effects[:, self.of_rows])
            slope, curvature = ((self._summing @ each.T).T for each in derivatives)
            step = (slope - prior * effects) / (curvature + prior)
            # Two classes that both step towards their shares would overshoot twofold.
            effects += step.clip(-_LONGEST_STEP, _LONGEST_STEP) / min(outcome.outputs, 2)
            if abs(step).max() < _TOLERANCE:
                break
        return effects[:, :-1]

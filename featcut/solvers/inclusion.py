"""How likely each column is to belong in a linear model, over all subsets of the columns.

A subset of k columns that leaves the share u of the sum of squares has the posterior weight

    (u + 1 / g) ^ (-observations / 2) · exp(-its columns' penalties) · k!

which is Zellner's g-prior under a beta-binomial prior on k. Subsets are drawn by weighted tempered
Gibbs sampling: every step flips one column, most often one that is in doubt.
"""

from dataclasses import dataclass

import numpy as np
import scipy.special

from featcut.arrays import Floats, Indices, Mask
from featcut.solvers.gram import Gram
from featcut.solvers.subset import Subset

_EXPLORATION = 2.0  # the weight, shared by all columns, of flips that look hopeless
_RIDGE = 1e-7  # keeps thousands of updates accurate among the near-equal columns of a spectrum
_SURE = 300  # log odds; beyond it, a chance would round to 0
_WARM_UP = 0.1  # of the steps
_NO_DOUBT = 1e-6  # if no set has more after as many steps again, further ones could change nothing


@dataclass(frozen=True)
class Posterior:
    x: Floats  # (columns, rows), with any row weights applied
    y: Floats  # (outputs, rows), with the fixed columns already taken out
    total: float  # its sum of squares
    fixed: int
    observations: float
    g: float
    penalties: Floats  # per column, minus the logarithm of its prior odds in an empty model
    most: int  # free members

    def chances(self, sets: Mask, start: Indices, steps: int, rng: np.random.Generator) -> Floats:
        """Per row of `sets`, the chance that the model has at least one of those columns."""
        x, fixed = self.x.astype(float), self.fixed
        negative_gradient, ridge = x @ self.y.T, _RIDGE * np.vecdot(x, x) + 1e-12
        subset = Subset(Gram.by_rows(x, np.ones(x.shape[1])), negative_gradient, ridge, start)
        total, sums, weight = self.total + 1e-300, np.zeros(len(sets)), 0.0
        owner, member = np.nonzero(sets)
        for step in range(steps):
            inside = np.zeros(len(x), bool)
            inside[subset.members] = True
            left = 1 - np.vdot(subset.coef, negative_gradient[subset.members]) / total
            log_odds = self._log_odds(subset.merits() / total, inside, max(left, 0.0))
            chance = scipy.special.expit(log_odds)
            staying = np.where(inside, chance, scipy.special.expit(-log_odds))
            flips = (chance + _EXPLORATION / len(x)) / staying * np.isfinite(log_odds)
            flips[:fixed] = 0
            cumulative = flips.cumsum()
            if not cumulative[-1]:
                break
            if step >= _WARM_UP * steps:
                sums += _any_inside(owner, inside[member], chance[member]) / cumulative[-1]
                weight += 1 / cumulative[-1]
            if step == int(2 * _WARM_UP * steps) and sums.min() > (1 - _NO_DOUBT) * weight:
                break
            column = int(cumulative.searchsorted(rng.random() * cumulative[-1], "right"))
            if inside[column]:
                subset.remove(int(np.flatnonzero(subset.members == column)[0]))
            else:
                subset.add(column)
        return sums / (weight + 1e-300)

    def _log_odds(self, merits: Floats, inside: Mask, left: float) -> Floats:
        """Of each column being in, given all the others. Minus infinity where it cannot enter."""
        size, left = int(inside.sum()) - self.fixed, left + 1 / self.g
        change = np.where(inside, merits.clip(0), -merits.clip(0, left - 1 / self.g))
        evidence = self.observations / 2 * abs(np.log1p(change / left))
        prior = np.log(np.maximum(size + ~inside, 1)) - self.penalties
        log_odds = (evidence + prior).clip(-_SURE, _SURE)
        return np.where(inside | ((merits > 0) & (size < self.most)), log_odds, -np.inf)


def _any_inside(owner: Indices, inside: Mask, chance: Floats) -> Floats:
    """Per set, the mean over its columns of the chance that it is met, given all other columns."""
    others = np.bincount(owner, inside)[owner] - inside
    return np.bincount(owner, np.where(others > 0, 1, chance)) / np.bincount(owner)

"""From a good but large model of one row set to a small one, and what each size would score."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from featcut.arrays import Floats, Indices
from featcut.design import Design
from featcut.outcomes.numeric import Quantity
from featcut.selection import Fit
from featcut.solvers.newton import linear
from featcut.solvers.prune import NEARNESS, forward
from featcut.study import Study

_FAITHFUL = 0.002  # missing this share of the fit costs nothing that can be measured
# `--prefer small` stops at this missed share, or at this share of the LASSO's size if not few,
_SMALL, _OF_LASSO, _FEW = 0.015, 0.6, 8
_OF_NOISE = 0.15  # but never adds more than this share to the noise
_MOST_TERMS = 500

Enough = Callable[[int, float], bool]  # of a size in input columns, and a missed share of the fit


@dataclass(frozen=True)
class Pruned:
    fit: Fit
    by_size: dict[int, Floats]  # input columns to the linear predictor on the test rows


def enough_for(study: Study, lasso_size: int, gained: float) -> Enough:
    """When pruning may stop, given the LASSO's size and the deviance that the best model gained."""
    if study.settings.prefer == "accuracy":
        return lambda size, missed: False
    # Where a quantity is predicted almost exactly, a sliver of the fit is much of the error.
    signal_to_noise = np.expm1(max(gained, 1e-9) / len(study.split.tested))
    tolerable = _OF_NOISE / signal_to_noise if isinstance(study.outcome, Quantity) else 1.0
    limit = max(_FEW, int(_OF_LASSO * lasso_size))
    return lambda size, missed: missed <= tolerable and (missed <= _SMALL or size >= limit)


def prune(study: Study, design: Design, goal: Floats, first: Indices, enough: Enough) -> Pruned:
    """Take the `first` terms, then add those that best reproduce the goal until it is `enough`."""
    input_of = study.input_of
    needs = [frozenset(input_of[list(term)].tolist()) for term in design.terms]
    widest, most = max(map(len, needs)), study.settings.max_features or len(input_of)
    allowed = np.ones(len(needs))
    used: set[int] = set()
    chosen, by_size, shown = None, {}, 0

    def within(count: int) -> Floats:
        if len(used) + widest <= count:
            return np.ones(len(needs))
        return np.array([len(used) + len(need - used) <= count for need in needs], float)

    steps = forward(design.x, design.fixed, design.outcome, goal, NEARNESS, allowed)
    for step in steps:
        used.update(*(needs[member] for member in step.members[-1 if used else 0 :]))
        by_size[len(used)] = linear(step.coef, design.test[step.members])
        allowed[:] = within(most)
        allowed[step.members] = 0
        done = step.missed <= _FAITHFUL or len(step.members) > _MOST_TERMS
        if chosen is None:
            owed = np.isin(np.arange(len(needs)), first) * allowed
            if owed.any():
                allowed[:] = owed
                continue
            if done or enough(len(used), step.missed):
                # Further levels and products of the columns in use cost the user nothing.
                free = within(len(used)) * allowed if widest > 1 or study.table.levels else owed
                if free.any() and not done:
                    allowed[:] = free
                    continue
                chosen, shown = step, 2 * len(used)
        if chosen is not None and (done or len(used) >= shown):
            break
    chosen = chosen or step
    return Pruned(Fit.of(design, chosen.members, chosen.coef), by_size)

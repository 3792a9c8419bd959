"""For a chosen feature, the other columns that say most nearly the same."""

import numpy as np

from featcut.arrays import Indices
from featcut.learners.scans import correlations
from featcut.model.terms import column_of
from featcut.results.summary import StandIn
from featcut.stages.plan import Plan

_SHOWN = 3
_SCAN_CELLS = 1 << 25  # correlations held at once


def stand_ins(plan: Plan, variables: Indices) -> list[list[StandIn]]:
    catalog, found = plan.catalog, []
    columns = plan.candidates[catalog.level_counts[plan.candidates] <= 2]
    if not len(columns):
        return [[] for _ in variables]
    step = max(1, _SCAN_CELLS // len(columns))
    for start in range(0, len(variables), step):
        some = variables[start : start + step]
        for variable, own in zip(some, correlations(plan.final, some, columns).T, strict=True):
            nearness = np.abs(own) * (columns != column_of(variable))
            best = [n for n in catalog.best_first(columns, nearness, _SHOWN) if nearness[n] > 0]
            names = catalog.names(columns[best])
            found.append(
                [
                    StandIn(name, round(float(own[n]), 3))
                    for name, n in zip(names, best, strict=True)
                ]
            )
    return found

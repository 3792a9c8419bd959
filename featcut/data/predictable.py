"""Whether other columns predict which rows have some odd outcome. If they do, it is real."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import scipy.special

from featcut import tuning
from featcut.arrays import Floats, Indices, Mask
from featcut.data.matrix.kernels import Correlations
from featcut.data.matrix.products import Products
from featcut.data.matrix.scanner import Scanner
from featcut.data.table import Table


class Suspects(NamedTuple):
    rows: Indices  # all that may be read
    odd: Mask  # which of them have the odd outcome


def are_predictable(
    table: Table, scanner: Scanner, columns: Indices, cases: list[Suspects]
) -> list[bool]:
    """One scan shortlists the ascending `columns` for all cases, and ranks then judge them."""
    if not cases or not len(columns):
        return [False] * len(cases)
    vectors = np.zeros((1 + len(cases), table.matrix.rows), np.float32)
    vectors[0] = 1
    for vector, (rows, odd) in zip(vectors[1:], cases, strict=True):
        vector[rows] = odd - odd.mean()
    request = Products(vectors, vectors[:1], vectors[:1], np.zeros(len(vectors) + 1, np.intp))
    nearness = abs(scanner.scan(Correlations(request), columns, "outcome"))
    # The numbers of a category's levels have no order, so a correlation says nothing of it.
    categories = columns[np.isin(columns, list(table.levels))][: tuning.MOST_DESCRIPTORS]
    tests = 2 * (len(columns) + sum(len(table.levels[each]) for each in categories.tolist()))

    def is_predictable(suspects: Suspects, own: Floats) -> bool:
        best = np.union1d(columns[np.argsort(-own)[: tuning.LEAK_SUSPECTS]], categories)
        readings = _readings(table, best, suspects)
        p_value = min((_p_value(each, suspects.odd) for each in readings), default=1)
        return p_value * tests < tuning.REAL_VALUE_LEVEL

    return list(map(is_predictable, cases, nearness.T, strict=True))


def _readings(table: Table, columns: Indices, suspects: Suspects) -> Iterator[Floats]:
    """Each number both ways up; and of a category, the levels that most suspects have."""
    for column in columns.tolist():
        (values,) = table.matrix.values(np.array([column]), suspects.rows)
        if column in table.levels:
            levels, counts = np.unique(values[suspects.odd], return_counts=True)
            common = levels[np.argsort(-counts)[: tuning.FEW_LEVELS]]
            yield from ((values == level).astype(float) for level in common)
        else:
            yield from (np.nan_to_num(side * values, nan=-np.inf) for side in (1, -1))


def _p_value(values: Floats, odd: Mask) -> float:
    """Of so many odd rows lying so high, at the most telling cut. It holds for any distribution."""
    at_least = 1 - np.sort(values).searchsorted(values[odd]) / len(values)
    count = len(at_least)
    return count * float(scipy.special.bdtrc(np.arange(count), count, np.sort(at_least)).min())

"""Columns that name the unit a row belongs to: a patient, a donor, a customer.

A name is only a hint. A subject's rows are alike, and a column that predicts without that is a
feature.
"""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl
import scipy.special

from featcut import tuning
from featcut.arrays import Floats, Indices
from featcut.data.dependence.sketch import Sketch, amounts, without_causes


def level_numbers(column: pl.Series) -> Indices:
    """From 0; a row without a value is a level of its own."""
    ranks = column.rank("dense").fill_null(0).to_numpy().astype(np.intp)
    return np.unique(np.where(ranks, ranks, -np.arange(len(ranks))), return_inverse=True)[1]


@dataclass(frozen=True)
class RowEvidence:
    """What a column of labels is held against."""

    sketch: Sketch
    outcome: Floats  # (any, rows); NaN where it may not be read

    def shows_unit(self, column: pl.Series, is_named: bool) -> bool:
        """Each level has one outcome throughout, or its rows are alike."""
        level = level_numbers(column)
        sizes = np.bincount(level)
        recur = len(sizes) <= 0.9 * len(level)
        many = recur and column.drop_nulls().n_unique() >= tuning.MANY_LEVELS
        if not (many or is_named):
            return False
        # Without a name to say otherwise, large sets of like rows are sites or cell types.
        small = is_named or bool(sizes.mean() <= tuning.SMALL_REPLICATE_SET)
        return self._has_one_outcome_each(level) or (small and self._are_alike(column, level))

    def _has_one_outcome_each(self, level: Indices) -> bool:
        seen = ~np.isnan(self.outcome[0])
        y, (later, first) = self.outcome[:, seen], _pairs(level[seen])
        if not len(later) or (y[:, later] != y[:, first]).any():
            return False
        shares = np.unique(y, axis=1, return_counts=True)[1] / y.shape[1]
        return bool(len(later) * np.log(shares @ shares) < np.log(tuning.INFERENCE_LEVEL))

    def _are_alike(self, column: pl.Series, level: Indices) -> bool:
        z, (later, first) = self.sketch.z, _pairs(level)
        if len(later) < tuning.MIN_ROWS:
            return False
        if column.dtype.is_numeric():  # rows of one age are alike in all that goes with age
            z = without_causes(z, amounts(column))
        directions = replace(self.sketch, z=z).directions()
        likeness = np.vecdot(directions[later], directions[first])
        chance = 3 * likeness.std() / np.sqrt(len(later))
        return bool(likeness.mean() > tuning.SUBJECT_LIKENESS + chance)

    def predicts(self, column: pl.Series, as_category: bool) -> bool:
        """By an F-test on the outcome's ranks: of the column's levels, or else of its own ranks."""
        seen = np.flatnonzero(~np.isnan(self.outcome[0]) & column.is_not_null().to_numpy())
        level = level_numbers(column.gather(seen))
        sizes = np.bincount(level)
        freedom = len(sizes) - 1 if as_category else 1
        if len(sizes) < 2 or (as_category and sizes.mean() <= tuning.SMALL_REPLICATE_SET):
            return False
        y = np.array([pl.Series(each).rank().to_numpy() for each in self.outcome[:, seen]])
        y = y - y.mean(axis=1, keepdims=True)
        x = column.gather(seen).rank().to_numpy() - (len(seen) + 1) / 2
        between = [np.bincount(level, each) ** 2 @ (1 / sizes) for each in y]
        shares = (between if as_category else (y @ x) ** 2 / (x @ x)) / (np.vecdot(y, y) + 1e-30)
        left = max(len(seen) - 1 - freedom, 1)
        p_value = scipy.special.betainc(left / 2, freedom / 2, 1 - min(shares.max(), 1))
        return bool(p_value * len(y) < tuning.INFERENCE_LEVEL)


def _pairs(level: Indices) -> tuple[Indices, Indices]:
    """A chain through each level's rows, at random: neighbours in a file may share a batch."""
    order = np.lexsort((np.random.default_rng(0).random(len(level)), level))
    same = np.flatnonzero(np.diff(level[order]) == 0)
    return order[same + 1], order[same]


def could_name_units(column: pl.Series) -> bool:
    present = column.drop_nulls()
    if present.dtype.is_float() and not (present == present.round()).all():
        return False
    plain = present.dtype.is_numeric() or present.dtype == pl.String
    return plain and 1 < present.n_unique() < len(present)

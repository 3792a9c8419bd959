"""Which column is a table's batch: as the flags say, or else as the table shows."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import polars as pl

from featcut import tuning
from featcut.arrays import Floats, Indices, Mask
from featcut.data.dependence.batches import (
    Batching,
    are_matched,
    are_sets,
    differ,
)
from featcut.data.dependence.names import is_named_like_batch
from featcut.data.dependence.sketch import Sketch, amounts, ranks, without_causes
from featcut.data.dependence.subjects import could_name_units
from featcut.data.table import Table
from featcut.errors import DataError
from featcut.families.base import Outcome
from featcut.families.batches import Batches
from featcut.families.labels import Labels
from featcut.settings import Settings


@dataclass(frozen=True)
class Choice:
    batching: Batching | None = None
    reason: str | None = None  # for the user, if no flag said so
    confounded: pl.Series | None = None  # named like a batch, with one outcome in each


@dataclass
class BatchEvidence:
    table: Table
    columns: Indices  # the candidates, by name
    rows: Indices
    outcome: Outcome | None  # of those rows; None if it may not be read

    def choice(self, settings: Settings) -> Choice:
        roles = {
            role: self.table.roles[role].alias(name)
            for role, name in settings.roles.items()
            if role in ("batch", "folds", "groups")
        }
        twice = (column for column in roles.values() if column.name in settings.always)
        if (named := roles.get("batch", next(twice, None))) is not None:
            return Choice(self._checked(Batching.of(named)))
        if not settings.infers_batch:
            return Choice()
        if "folds" in roles and settings.order_by is None:
            folds = Batching.of(roles["folds"])
            differs = self._outcomes_differ(folds) or self._features_differ(roles["folds"])
            if differs and self.informative(folds).any():
                return Choice(folds, f"the folds of '{folds.column}' differ like cohorts")
        for column in self._categories_among(settings.always):
            if are_sets(self._batches(own := Batching.of(column))) and self.are_matched(own):
                return Choice(own, f"the values of '{column.name}' are matched sets")
        return self._by_name([*self.table.descriptors, *roles.values()])

    def _by_name(self, columns: list[pl.Series]) -> Choice:
        """Of several, the one that goes most with the outcome, since it misleads most."""
        found, confounded = [], None
        for column in columns:
            if not (is_named_like_batch(column.name) and could_name_units(column)):
                continue
            batches = self._batches(own := Batching.of(column))
            if batches.count < 2 or np.median(batches.sizes[batches.of_rows]) < 2:
                continue
            if not self.informative(own).any():
                confounded = column if self._outcomes_differ(own) else confounded
            elif are_sets(batches) and self.are_matched(own):
                found.append(Choice(own, f"the values of '{column.name}' are matched sets"))
            elif self._features_differ(column):
                found.append(Choice(own, f"the features differ by '{column.name}'"))
        best = max(found, key=self._share_of_outcome, default=Choice())
        return replace(best, confounded=confounded)

    def _checked(self, batching: Batching) -> Batching:
        if not self.informative(batching).any():
            what = "class" if isinstance(self.outcome, Labels) else "outcome"
            raise DataError(
                f"Each batch of '{batching.column}' holds one {what} only, so the batch and "
                f"'{self.table.target}' cannot be told apart: any feature may only reflect the "
                f"batch. With many batches, --groups {batching.column} shows whether a model holds "
                "in new ones."
            )
        return batching

    def _batches(self, batching: Batching) -> Batches:
        return Batches(batching.of_rows[self.rows])

    def informative(self, batching: Batching) -> Mask:
        """Which of the rows have another outcome in their batch to be compared with."""
        batches = self._batches(batching)
        if self.outcome is None:
            return np.ones(len(self.rows), bool)
        first = np.unique(batches.of_rows, return_index=True)[1][batches.of_rows]
        differs = (self.outcome.y != self.outcome.y[:, first]).any(axis=0)
        return batches.per_row(batches.sums(differs.astype(float))) > 0

    def are_matched(self, batching: Batching) -> bool:
        if not isinstance(self.outcome, Labels):
            return False
        return are_matched(self.outcome.class_numbers(), self._batches(batching))

    def _categories_among(self, names: tuple[str, ...]) -> list[pl.Series]:
        table = self.table
        return [
            pl.Series(table.names[place], table.levels[place]).gather(
                pl.Series(table.matrix.values(np.array([place]))[0]).fill_nan(None).cast(pl.Int64)
            )
            for place in table.names.is_in(list(names)).arg_true()
            if place in table.levels
        ]

    @cached_property
    def _ranks(self) -> Floats:
        return np.empty((len(self.rows), 0)) if self.outcome is None else ranks(self.outcome.y.T)

    @cached_property
    def _features(self) -> Floats:
        """Without what the outcome explains: more cases on one plate are no shift of that plate."""
        table = self.table
        labels = table.names.is_in(table.descriptors.columns).arg_true()
        numeric = self.columns[~np.isin(self.columns, [*table.levels, *labels])]
        return without_causes(Sketch.of(table.matrix, numeric, self.rows).z, self._ranks)

    def _features_differ(self, column: pl.Series) -> bool:
        z, own = self._features, column.gather(self.rows)
        if own.dtype.is_numeric() and own.n_unique() > tuning.FEW_LEVELS:  # it may be an amount
            z = without_causes(z, amounts(own))
        return differ(z, self._batches(Batching.of(column)))

    def _outcomes_differ(self, batching: Batching) -> bool:
        return differ(self._ranks, self._batches(batching))

    def _share_of_outcome(self, choice: Choice) -> tuple[float, int, str]:
        assert choice.batching is not None
        batches = self._batches(choice.batching)
        between = np.square(batches.means(self._ranks.T)).sum(axis=0) @ batches.sizes
        return round(float(between), 6), batches.count, str(choice.batching.column)

"""Which rows belong together and which come later: as the flags say, or else as the table shows."""

from dataclasses import dataclass, field

import numpy as np
import polars as pl
from scipy.sparse import coo_array, csgraph

from featcut import tuning
from featcut.arrays import Indices
from featcut.data.dependence.drift import drift
from featcut.data.dependence.replicates import Links, copies, links_of, replicates
from featcut.data.dependence.sketch import Sketch
from featcut.data.dependence.subjects import level_numbers, subject_columns
from featcut.data.dependence.times import declared_times, possible_times
from featcut.data.table import Table
from featcut.errors import DataError
from featcut.families.base import Outcome
from featcut.families.encode import Target
from featcut.phrases import counted
from featcut.settings import Settings

_OVERRULE = "--groups COL, --order-by COL or --independent-rows overrules this"


@dataclass(frozen=True)
class Structure:
    groups: Indices | None = None  # per row of the table
    times: Indices | None = None
    inferred: str | None = None  # in one line, for the user
    subjects: list[str] = field(default_factory=list)  # columns that are no candidates any more


def row_structure(table: Table, columns: Indices, target: Target, settings: Settings) -> Structure:
    """`columns` are the candidates, in the order of their names."""
    roles = table.roles
    if not settings.independent_rows and not {"groups", "order_by", "folds"} & set(roles.columns):
        return _Inference(table, columns, target).structure()
    groups = level_numbers(roles["groups"]) if "groups" in roles else None
    if settings.order_by is None:
        return Structure(groups)
    return Structure(groups, declared_times(roles["order_by"], settings.order_by))


class _Inference:
    def __init__(self, table: Table, columns: Indices, target: Target) -> None:
        self._table, self._rows = table, np.flatnonzero(target.known)
        self._columns = columns
        self._outcome = target.outcome.take(self._rows)
        numeric = columns[~np.isin(columns, list(table.levels))]
        self._sketch = Sketch.of(table.matrix, numeric, self._rows)
        self._unit: Indices = np.arange(len(self._rows))
        self._ties: list[str] = []  # what has tied rows together
        self._remarks: list[str] = []

    def structure(self) -> Structure:
        subjects = self._join_subjects()
        others = self._columns[~self._table.names.gather(self._columns).is_in(subjects).to_numpy()]
        self._join(copies(self._table.matrix, others, self._rows, self._sketch), "copied rows")
        self._join(replicates(self._sketch), "rows that are far more alike than the others")
        groups, times, said = None, None, []
        if self._ties:
            groups, units = self._per_table_row(self._unit), counted(self._units, "group")
            said.append(f"{' and '.join(self._ties)} make {units}, each kept in one fold")
        if (found := self._time_order()) is not None:
            times = self._per_table_row(found[1])
            said.append(f"the data drifts along {found[0]}, so validation runs forward in time")
        said += self._remarks
        return Structure(groups, times, "; ".join([*said, _OVERRULE]) if said else None, subjects)

    @property
    def _units(self) -> int:
        return int(self._unit.max()) + 1

    def _per_table_row(self, values: Indices) -> Indices:
        full = np.zeros(self._table.matrix.rows, np.intp)
        full[self._rows] = values
        return full

    def _join_subjects(self) -> list[str]:
        table = self._table
        columns = [column.gather(self._rows) for column in table.descriptors]
        many = [n for n, levels in table.levels.items() if len(levels) >= tuning.MANY_LEVELS]
        for number in self._columns[np.isin(self._columns, many)][: tuning.MOST_DESCRIPTORS]:
            if (name := table.names[int(number)]) not in table.descriptors:
                values = table.matrix.values(np.array([number]), self._rows)[0]
                columns.append(pl.Series(name, values).fill_nan(None))
        columns = [each for each in columns if table.set_aside.get(each.name) != "date"]
        ids = {name for name, reason in table.set_aside.items() if reason == "ID"}
        annotations = {name for name, reason in table.set_aside.items() if reason == "annotation"}
        found = list(subject_columns(columns, ids, annotations, self._sketch, self._outcome.y))
        for column in sorted(found, key=pl.Series.n_unique, reverse=True):
            links = links_of(level_numbers(column), np.arange(len(column)))
            self._join(links, f"the values of '{column.name}'")
        return [column.name for column in found]

    def _join(self, links: Links, cause: str) -> None:
        """Ties these rows together too, unless that leaves nothing to validate."""
        one, other = self._unit[links]
        if (one == other).all():
            return
        graph = coo_array((np.ones(len(one)), (one, other)), (self._units, self._units))
        count, merged = csgraph.connected_components(graph, directed=False)
        unit = merged[self._unit].astype(np.intp)
        first = np.unique(unit, return_index=True)[1][unit]
        one_outcome_each = (self._outcome.y == self._outcome.y[:, first]).all()
        if one_outcome_each and _one_unit_per_class(self._outcome, count):
            self._remarks.append(
                f"{cause} make groups that are the classes themselves, so the score is for new "
                "rows of the same groups"
            )
        elif count >= tuning.MIN_GROUPS:
            self._unit = unit
            self._ties.append(cause)
        elif one_outcome_each:
            raise DataError(
                f"{cause.capitalize()} make only {count} groups, each with one outcome: too few to "
                "tell the outcome from the group. If the rows are unrelated, pass "
                "--independent-rows."
            )
        else:
            self._remarks.append(
                f"{cause} make only {counted(count, 'group')}, too few to hold any out, so the "
                "score is for new rows of the same groups"
            )

    def _time_order(self) -> tuple[str, Indices] | None:
        """The order with the most drift, judged by the first row of each group."""
        table, rows = self._table, self._rows
        orders = [
            (f"'{column.name}'", times, table.set_aside.get(column.name) != "row counter")
            for column in table.descriptors
            if column.name in table.dates
            for times in possible_times(column.gather(rows))
        ]
        orders.append(("the file's own order", np.arange(len(rows)), False))
        # Rows of one time are shuffled, or the file's order within it would pass for drift.
        shuffle, found = np.random.default_rng(0).random(len(rows)), []
        for name, times, dated in orders:
            order = np.lexsort((shuffle, times))
            order = order[np.sort(np.unique(self._unit[order], return_index=True)[1])]
            strength = drift(self._sketch, self._outcome, order, dated)
            if strength and len(np.unique(times)) >= tuning.MANY_LEVELS:
                found.append((dated, strength, name, times))
        if not found:
            return None
        *_, name, times = max(found, key=lambda each: each[:2])
        later = times > np.median(times)
        if np.isin(self._unit[~later], self._unit[later]).mean() > 0.5:
            self._remarks.append(
                f"the data also drifts along {name}, but the groups span it, so the score is for "
                "new groups in the same period"
            )
            return None
        return name, times


def _one_unit_per_class(outcome: Outcome, units: int) -> bool:
    return len(outcome.classes) == units

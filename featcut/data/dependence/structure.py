"""Which rows belong together and which come later: as the flags say, or else as the table shows."""

from dataclasses import dataclass, field, replace

import numpy as np
import polars as pl
from scipy.sparse import coo_array, csgraph

from featcut import tuning
from featcut.arrays import Indices, Mask
from featcut.data.dependence.batch_choice import BatchEvidence, Choice
from featcut.data.dependence.batches import Batching, are_sets
from featcut.data.dependence.drift import drift_in_time, drift_without_dates
from featcut.data.dependence.names import Hint, subject_hint
from featcut.data.dependence.replicates import Links, copies, links_of, replicates
from featcut.data.dependence.sketch import Sketch
from featcut.data.dependence.subjects import RowEvidence, could_name_units, level_numbers
from featcut.data.dependence.times import declared_times, possible_times
from featcut.data.table import Table
from featcut.errors import DataError
from featcut.families.batches import Batches
from featcut.families.encode import Target
from featcut.phrases import counted
from featcut.settings import Settings

_OVERRULE = "--groups COL, --order-by COL or --independent-rows overrules this"
_OVERRULE_BATCH = "--batch COL or --batch none overrules this"


@dataclass(frozen=True)
class Structure:
    groups: Indices | None = None  # per row of the table
    times: Indices | None = None
    dated: bool = False  # the times are real ones, and not only the order of the file's rows
    inferred: str | None = None  # in one line, for the user
    subjects: list[str] = field(default_factory=list)  # columns that are no candidates any more
    features: list[str] = field(default_factory=list)  # named like IDs, and candidates after all
    batching: Batching | None = None  # rows are compared only within their batch
    cohorts: Indices | None = None  # per row, a few large sets of batches to leave out in turn


def row_structure(
    table: Table, columns: Indices, target: Target, readable: Mask, settings: Settings
) -> Structure:
    """`columns` are the candidates, by name. Only the outcomes of `readable` rows are evidence."""
    rows = np.flatnonzero(readable if readable.any() else target.known)
    outcome = target.outcome.take(rows) if readable.any() else None
    evidence, roles = BatchEvidence(table, columns, rows, outcome), table.roles
    choice = evidence.choice(settings)
    if not settings.independent_rows and not {"groups", "order_by", "folds"} & set(roles.columns):
        found = _Inference(table, columns, target, readable, choice).structure()
    else:
        found = Structure(level_numbers(roles["groups"]) if "groups" in roles else None)
    if settings.order_by is not None:
        times = declared_times(roles["order_by"], settings.order_by)
        found = replace(found, times=times, dated=True)
    if choice.batching is None and found.groups is not None and settings.infers_batch:
        groups = _as_batching(found, table, rows, settings)
        if evidence.are_matched(groups):
            choice = replace(choice, batching=groups, reason="the groups are matched sets")
    found = replace(found, batching=choice.batching, inferred=_in_words(choice, found.inferred))
    return _with_whole_batches(found, evidence, np.flatnonzero(target.known), settings)


def _as_batching(found: Structure, table: Table, rows: Indices, settings: Settings) -> Batching:
    """The groups under their column's names, if one column makes them all."""
    assert found.groups is not None
    if settings.groups is not None:
        return Batching.of(table.roles["groups"].alias(settings.groups))
    for name in sorted(set(found.subjects).intersection(table.descriptors.columns)):
        own = Batching.of(table.descriptors[name])
        if (links_of(own.of_rows[rows], rows) == links_of(found.groups[rows], rows)).all():
            return own
    return replace(Batching.of(pl.Series(found.groups + 1)), column=None)


def _in_words(choice: Choice, of_rows: str | None) -> str | None:
    said = [of_rows] if of_rows else []
    if choice.reason is not None:
        said.append(f"{choice.reason}, so rows are compared within them; {_OVERRULE_BATCH}")
    if choice.confounded is not None:
        said.append(
            f"each batch of '{choice.confounded.name}' holds one outcome only, so the two cannot "
            "be told apart, and any feature may only reflect the batch"
        )
    return ". Also, ".join(said) or None


def _with_whole_batches(
    found: Structure, evidence: BatchEvidence, known: Indices, settings: Settings
) -> Structure:
    """No fold tears a batch, unless time, the user's folds or one dominant batch demand it."""
    if found.batching is None or found.times is not None:
        return found
    rows, whole = evidence.rows, found.batching.of_rows
    if found.groups is not None:
        whole = _joined(whole, links_of(found.groups[known], known))
    if "folds" in (roles := evidence.table.roles):
        folds, first = level_numbers(roles["folds"]), links_of(whole[rows], rows)[1]
        if (folds[rows] != folds[first]).any():
            return found
    units, sizes = (
        Batches(whole[rows]),
        np.bincount(whole[rows][evidence.informative(found.batching)]),
    )
    if "folds" in roles and not are_sets(units):
        return replace(found, cohorts=folds)
    if sizes.max() > tuning.LARGEST_COHORT * sizes.sum():
        return found
    large = units.present[units.sizes > tuning.SMALL_REPLICATE_SET]
    if len(large) > tuning.BLOCKS or (are_sets(units) and units.count >= tuning.MIN_GROUPS):
        return replace(found, groups=whole)
    if units.count > tuning.BLOCKS:  # stray rows beside a few cohorts are left out together
        whole = np.where(np.isin(whole, large), whole, whole.max() + 1)
    return replace(found, cohorts=whole if settings.folds is None else None)


def _joined(unit: Indices, links: Links) -> Indices:
    """Each row's unit, once the units of linked rows are one."""
    (one, other), count = unit[links], int(unit.max()) + 1
    graph = coo_array((np.ones(len(one)), (one, other)), (count, count))
    return np.asarray(csgraph.connected_components(graph, directed=False)[1][unit], np.intp)


class _Inference:
    def __init__(
        self, table: Table, columns: Indices, target: Target, readable: Mask, choice: Choice
    ) -> None:
        self._choice, self._batch = choice, choice.batching and choice.batching.column
        self._table, self._rows = table, np.flatnonzero(target.known)
        self._columns, self._classes = columns, len(target.outcome.classes)
        self._readable = readable[self._rows]
        self._y = np.where(self._readable, target.outcome.y[:, self._rows], np.nan)
        numeric = columns[~np.isin(columns, list(table.levels))]
        self._sketch = Sketch.of(table.matrix, numeric, self._rows)
        self._unit: Indices = np.arange(len(self._rows))
        self._ties: list[str] = []  # what has tied rows together
        self._remarks: list[str] = []

    def structure(self) -> Structure:
        subjects, features = self._subjects_and_features()
        for column in sorted(subjects, key=pl.Series.n_unique, reverse=True):
            links = links_of(level_numbers(column), np.arange(len(column)))
            self._join(links, f"the values of '{column.name}'")
        names = [column.name for column in subjects]
        others = self._columns[~self._table.names.gather(self._columns).is_in(names).to_numpy()]
        self._join(copies(self._table.matrix, others, self._rows, self._sketch), "copied rows")
        self._join(replicates(self._sketch), "rows that are far more alike than the others")
        groups, times, dated, said = None, None, False, []
        if self._ties:
            groups, units = self._per_table_row(self._unit), counted(self._units, "group")
            said.append(f"{' and '.join(self._ties)} make {units}, each kept in one fold")
        if (found := self._time_order()) is not None:
            name, times, dated = found[0], self._per_table_row(found[1]), found[2]
            effect = "validation runs forward in time" if dated else "neighbours share a fold"
            said.append(f"the data drifts along {name}, so {effect}")
        said += self._remarks
        inferred = "; ".join([*said, _OVERRULE]) if said else None
        return Structure(groups, times, dated, inferred, names, features)

    @property
    def _units(self) -> int:
        return int(self._unit.max()) + 1

    def _per_table_row(self, values: Indices) -> Indices:
        full = np.zeros(self._table.matrix.rows, np.intp)
        full[self._rows] = values
        return full

    def _categories(self, least_levels: int) -> list[pl.Series]:
        """The level numbers, as text, of the first candidates that have so many."""
        table = self._table
        enough = [n for n, levels in table.levels.items() if len(levels) >= least_levels]
        numbers = self._columns[np.isin(self._columns, enough)][: tuning.MOST_DESCRIPTORS]
        pairs = zip(
            table.names.gather(numbers), table.matrix.values(numbers, self._rows), strict=True
        )
        return [pl.Series(name, own).fill_nan(None).cast(pl.String) for name, own in pairs]

    def _subjects_and_features(self) -> tuple[list[pl.Series], list[str]]:
        """Those that are named for a subject, or else the finest column that acts as one."""
        table, evidence = self._table, RowEvidence(self._sketch, self._y)
        columns = [column.gather(self._rows) for column in table.descriptors]
        columns += [
            c for c in self._categories(tuning.MANY_LEVELS) if c.name not in table.descriptors
        ]
        named: list[pl.Series] = []
        others: list[pl.Series] = []
        features: list[str] = []
        if (confounded := self._choice.confounded) is not None:
            named.append(confounded.gather(self._rows))
        taken = [self._batch, *(column.name for column in named)]
        for column in (c for c in columns if c.name not in taken and could_name_units(c)):
            reason, place = table.set_aside.get(column.name), table.names.index_of(column.name)
            hint = subject_hint(column, reason == "annotation")
            is_plain = hint is Hint.PLAIN or reason == "ID"
            as_category = place in table.levels
            could_be_feature = place is not None and (
                reason is None or (reason == "ID" and as_category)
            )
            if reason == "date":
                continue
            if evidence.shows_unit(column, is_named=is_plain or hint is Hint.FAINT):
                (others if hint is Hint.NONE else named).append(column)
            elif is_plain and could_be_feature and evidence.predicts(column, as_category):
                features.append(column.name)
            elif is_plain:
                (others if hint is Hint.NONE else named).append(column)
        return named or sorted(others, key=pl.Series.n_unique)[-1:], features

    def _join(self, links: Links, cause: str) -> None:
        """Ties these rows together too, unless that leaves nothing to validate."""
        unit = _joined(self._unit, links)
        if (count := int(unit.max()) + 1) == self._units:
            return
        y, read = self._y[:, self._readable], unit[self._readable]
        first = links_of(read, np.arange(len(read)))[1]
        one_outcome_each = y.size and (y == y[:, first]).all()
        if one_outcome_each and count == self._classes:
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

    def _time_order(self) -> tuple[str, Indices, bool] | None:
        """The order with the most drift: its name, each row's time, and whether those are dates."""
        table, rows = self._table, self._rows
        orders = [
            (f"'{column.name}'", times, table.set_aside.get(column.name) != "row counter")
            for column in table.descriptors
            if column.name in table.dates
            for times in possible_times(column.gather(rows))
        ]
        orders.append(("the file's own order", np.arange(len(rows)), False))
        found = [
            (dated, strength, name, times)
            for name, times, dated in orders
            if len(np.unique(times)) >= tuning.MANY_LEVELS
            and (strength := self._drift(times, dated))
        ]
        if not found:
            return None
        dated, _, name, times = max(found, key=lambda each: each[:2])
        later = times > np.median(times)
        if np.isin(self._unit[~later], self._unit[later]).mean() > 0.5:
            self._remarks.append(
                f"the data also drifts along {name}, but the groups span it, so the score is for "
                "new groups in the same period"
            )
            return None
        return name, times, dated

    def _drift(self, times: Indices, dated: bool) -> float:
        """Judged by the first row of each group."""
        # Rows of one time are shuffled, or the file's order within it would pass for drift.
        order = np.lexsort((np.random.default_rng(0).random(len(times)), times))
        order = order[np.sort(np.unique(self._unit[order], return_index=True)[1])]
        if self._readable.any():
            order = order[self._readable[order]]
        x, y = self._sketch.z[order], self._y[: len(self._y) * self._readable.any(), order].T
        if (batching := self._choice.batching) is not None:  # their steps are no drift
            batches = Batches(batching.of_rows[self._rows[order]])
            x, y = (batches.centred(each.T).T for each in (x, y))
        if dated:
            return drift_in_time(x, y)
        labels = [*self._categories(2), *(c.gather(self._rows) for c in self._table.descriptors)]
        return drift_without_dates(x, y, [level_numbers(column)[order] for column in labels])

"""A saved model, and a file's rows as it needs them: what predict, transform and evaluate share."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import polars as pl

from featcut.errors import DataError, LackingColumnsError, NoFeaturesError, UsageError
from featcut.model.saved import ROW_SUMS, Model, Shifts
from featcut.phrases import counted
from featcut.readers import NewRows, RowSums
from featcut.resources import Progress, Resources, silent
from featcut.results.layout import MODEL, PREVIOUS, finished_run
from featcut.run.cache.keys import file_key, require_unchanged
from featcut.settings import Settings
from featcut.validation.drift import Drift, DriftWatch

_NAMED_COLUMNS = 10


@dataclass(frozen=True)
class NewTable:
    path: Path
    settings: Settings
    absent_as_zero: bool = False
    progress: Progress = silent


def load_model(folder: Path) -> tuple[Model, Path]:
    """And the folder that holds it."""
    place = finished_run(folder)
    model = Model.load(place / MODEL)
    if model.features:
        return model, place
    message = f"The run in {folder} found no signal, so its model has no features."
    if (folder / PREVIOUS / MODEL).is_file():
        message += f" The last model that had some is in {folder / PREVIOUS}."
    raise NoFeaturesError(message)


def checked_threshold(model: Model, threshold: float | None) -> float | None:
    if threshold is not None and not 0 < threshold < 1:
        raise UsageError(f"--threshold must be between 0 and 1, not {threshold}.")
    if threshold is not None and model.task != "binary":
        raise UsageError(f"--threshold is for two classes, and this model's task is {model.task}.")
    return threshold


class ModelRows:
    """`optional` columns are read if the file has them."""

    def __init__(self, model: Model, place: Path, table: NewTable, optional: list[str]) -> None:
        self._model, self._place, self._table = model, place, table
        self._source, given = file_key(table.path), table.settings
        settings = replace(given, id=given.id or model.id_column, layer=given.layer or model.layer)
        counts, whole = model.counted_columns, model.row_map
        try:
            self._rows = NewRows(
                table.path,
                settings,
                Resources.allowed(settings, table.progress),
                model.numeric_columns,
                model.categories,
                optional,
                model.variants,
                zero_if_absent=counts if table.absent_as_zero else (),
                covariates=model.covariates.features if model.covariates else (),
                sums=None
                if whole is None
                else RowSums(whole.alike_columns, whole.sums, ROW_SUMS, model.features),
                batch=None if model.batches is None else model.batches.column,
            )
        except LackingColumnsError as error:
            if table.absent_as_zero or not counts.issuperset(error.names):
                raise
            totals = " It works on each count's share of the row's total." * (whole is not None)
            raise DataError(
                f"{error}{totals} If the file leaves out columns that are all zero, as tables of "
                "counts often do, pass --absent-as-zero."
            ) from error
        self.ids, self._watch = self._rows.ids, DriftWatch(model, self._rows.count)
        self._sizes: Counter[str] = Counter()  # of the batches that the rows name

    def _read(self) -> Iterator[pl.DataFrame]:
        return self._rows.batches(outputs=len(self._model.classes) + len(self._model.inputs))

    @cached_property
    def shifts(self) -> Shifts:
        """They take a pass of their own, since a batch's rows can lie anywhere in the file."""
        return self._model.shifts(self._read())

    def batches(self) -> Iterator[pl.DataFrame]:
        done = 0
        for rows in self._read():
            self._watch.see(rows)
            if (names := self._model.batch_of(rows)) is not None:
                self._sizes.update(names)
            yield rows
            done += len(rows)
            self._table.progress("applying the model", done / self._rows.count)
        require_unchanged(self._table.path, self._source)

    @cached_property
    def drift(self) -> Drift:
        """Once the batches have been read, as are the notes."""
        return self._watch.drift()

    @property
    def notes(self) -> list[str]:
        notes = self._rows.notes + [
            f"Read {cells.total():,} unseen categories of '{name}' as missing, such as "
            f"{cells.most_common(1)[0][0]!r}."
            for name, cells in self._watch.unseen.items()
        ]
        notes += [f"A shift in {each}." for each in listed(self.drift.mild)]
        if self._place.name == PREVIOUS and not (self._place.parent / MODEL).is_file():
            notes.append(
                f"The newest run in {self._place.parent} is unfinished; this is the last model "
                "that had features."
            )
        return notes

    @property
    def batch_notes(self) -> list[str]:
        if (known := self._model.batches) is None:
            return []
        if not self._sizes.keys() - {""}:
            return [
                f"The rows name no '{known.column}', so each is predicted as in an average batch. "
                "With that column, in the table or in --labels, the model allows for its batch."
            ]
        new = [size for name, size in self._sizes.items() if name and name not in known.levels]
        what = "Each gets the average level, as the folds found no gain in taking out its shift."
        if known.shifted:
            what = "Each one's shift was taken out, by its own rows' features."
            if min(new, default=known.least_rows) < known.least_rows:
                what += f" Fewer than {known.least_rows} rows show none, and are taken as they are."
        return [f"'{known.column}' has {counted(len(new), 'new value')}. {what}"] * bool(new)


def listed(reasons: dict[str, str]) -> list[str]:
    lines = [f"'{name}': {reason}" for name, reason in reasons.items()]
    if len(lines) > _NAMED_COLUMNS:
        rest = ", ".join(f"'{name}'" for name in list(reasons)[_NAMED_COLUMNS:])
        lines[_NAMED_COLUMNS:] = [f"further columns: {rest}"]
    return lines

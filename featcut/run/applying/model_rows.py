"""A saved model, and a file's rows as it needs them: what predict, transform and evaluate share."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path

import polars as pl

from featcut.arrays import Floats
from featcut.data_files import Data, as_words, table_name
from featcut.errors import NoFeaturesError, UsageError
from featcut.model.panel import Panel
from featcut.model.saved import Adjustments, Model
from featcut.phrases import counted
from featcut.readers import JoinedRows, Needs, NewRows, RowSums
from featcut.resources import Progress, Resources, silent
from featcut.results.layout import MODEL, PREVIOUS, finished_run
from featcut.run.applying.absent import cost_note, estimating_for, refusal
from featcut.run.cache.keys import file_key, require_unchanged
from featcut.settings import Settings
from featcut.validation.drift import Drift, DriftWatch

_NAMED_COLUMNS = 10


@dataclass(frozen=True)
class NewTable:
    data: Data
    settings: Settings
    absent_as_zero: bool = False
    progress: Progress = silent
    allow_absent: bool = False

    @property
    def title(self) -> str:
        return " ".join(as_words(self.data))


def load_panel(folder: Path) -> tuple[Panel, Path]:
    """And the folder that holds it."""
    place = finished_run(folder)
    panel = Panel.load(place / MODEL)
    if panel.features:
        return panel, place
    message = f"The run in {folder} found no signal, so its model has no features."
    if (folder / PREVIOUS / MODEL).is_file():
        message += f" The last model that had some is in {folder / PREVIOUS}."
    raise NoFeaturesError(message)


def checked_threshold(panel: Panel, threshold: float | None) -> float | None:
    tasks = [model.task for model in panel.outcomes.values()]
    if threshold is not None and not 0 < threshold < 1:
        raise UsageError(f"--threshold must be between 0 and 1, not {threshold}.")
    if threshold is not None and "binary" not in tasks:
        raise UsageError(f"--threshold is for two classes, and this model's task is {tasks[0]}.")
    return threshold


def _needs(models: list[Model], optional: list[str], absent_as_zero: bool) -> Needs:
    own = {name for model in models for name in model.own_columns}
    row_maps = {whole.sums_column: whole for model in models for whole in model.row_maps}
    return Needs(
        list(dict.fromkeys(name for model in models for name in model.numeric_columns)),
        {name: levels for model in models for name, levels in model.categories.items()},
        optional,
        list({model.batches.column for model in models if model.batches is not None}),
        {name: variant for model in models for name, variant in model.variants.items()},
        {name for model in models if absent_as_zero for name in model.counted_columns},
        [name for model in models if model.covariates for name in model.covariates.features],
        [RowSums(each.alike_columns, each.sums, name, own) for name, each in row_maps.items()],
    )


class ModelRows:
    """`optional` columns are read if the file has them."""

    def __init__(self, panel: Panel, place: Path, table: NewTable, optional: list[str]) -> None:
        self._models, self._place, self._table = panel.models, place, table
        models, given, data = list(panel.outcomes.values()), table.settings, table.data
        self._source, first = file_key(data), models[0]
        settings = replace(given, id=given.id or first.id_column, layer=given.layer or first.layer)
        needs = _needs(models, optional, table.absent_as_zero)
        resources = Resources.allowed(settings, table.progress)
        open_rows = partial(_opened, settings=settings, resources=resources)
        if isinstance(data, Path) and table_name(data) in first.tables:
            data = {table_name(data): data}
        self._rows: NewRows | JoinedRows
        if isinstance(data, Path):
            self._rows = open_rows(data, needs)
        else:
            self._rows = JoinedRows(data, first.tables, needs, open_rows)
        self.absent = absent = self._rows.absent
        if absent and (not table.allow_absent or len(absent) == len(needs.needed)):
            known = self._rows.known if isinstance(self._rows, NewRows) else None
            raise refusal(table.title, models, absent, known, table.absent_as_zero)
        self.ids, self._sizes = self._rows.ids, Counter[str]()  # of the batches that rows name
        self._watches = [DriftWatch(model, self._rows.count) for model in models]

    def _read(self) -> Iterator[pl.DataFrame]:
        return self._rows.chunks(sum(len(m.classes) + len(m.inputs) for m in self._models.values()))

    @cached_property
    def estimating(self) -> dict[str, Floats | None]:
        return {key: estimating_for(model, self.absent) for key, model in self._models.items()}

    @cached_property
    def adjustments(self) -> dict[str, Adjustments]:
        """Shifts take a pass of their own, since a batch's rows can lie anywhere in the file."""
        return {
            key: Adjustments(model.shifts(self._read()), self.estimating[key])
            for key, model in self._models.items()
        }

    def chunks(self) -> Iterator[pl.DataFrame]:
        done, first = 0, next(iter(self._models.values()))
        for rows in self._read():
            for watch in self._watches:
                watch.see(rows)
            if (names := first.batch_of(rows)) is not None:
                self._sizes.update(names)
            yield rows
            done += len(rows)
            self._table.progress("applying the model", done / self._rows.count)
        require_unchanged(self._table.data, self._source)

    @cached_property
    def drift(self) -> Drift:
        """Once the chunks have been read, as are the notes."""
        found, absent = [watch.drift() for watch in self._watches], set(self.absent)
        absent |= {n for m in self._models.values() for n, own in m.gaps.items() if own in absent}
        severe = {n: why for each in found for n, why in each.severe.items() if n not in absent}
        mild = {n: why for each in found for n, why in each.mild.items() if n not in absent}
        return Drift(severe, mild)

    @property
    def notes(self) -> list[str]:
        unseen = {name: cells for watch in self._watches for name, cells in watch.unseen.items()}
        notes = self._rows.notes + [
            f"Read {cells.total():,} unseen categories of '{name}' as missing, such as "
            f"{cells.most_common(1)[0][0]!r}."
            for name, cells in unseen.items()
        ]
        notes += [f"A shift in {each}." for each in listed(self.drift.mild)]
        if self.absent:
            notes.append(cost_note(self._models, self.absent))
        if self._place.name == PREVIOUS and not (self._place.parent / MODEL).is_file():
            notes.append(
                f"The newest run in {self._place.parent} is unfinished; this is the last model "
                "that had features."
            )
        return notes

    @property
    def batch_notes(self) -> list[str]:
        notes = (_batch_note(model, self._sizes) for model in self._models.values())
        return list(dict.fromkeys(filter(None, notes)))


def _opened(path: Path, needs: Needs, settings: Settings, resources: Resources) -> NewRows:
    return NewRows(path, settings, resources, needs)


def _batch_note(model: Model, sizes: Counter[str]) -> str | None:
    if (known := model.batches) is None or not model.features:
        return None
    if not sizes.keys() - {""}:
        return (
            f"The rows name no '{known.column}', so each is predicted as in an average batch. "
            "With that column, in the table or in --labels, the model allows for its batch."
        )
    if not (new := [size for name, size in sizes.items() if name and name not in known.levels]):
        return f"The model knows each '{known.column}' by name, and gives it its own level."
    what = "Each gets the average level, as the folds found no gain in taking out its shift."
    if known.shifted:
        what = "Each one's shift was taken out, by its own rows' features."
        if min(new) < known.least_rows:
            what += f" Fewer than {known.least_rows} rows show none, and are taken as they are."
    return f"'{known.column}' has {counted(len(new), 'new value')}. {what}"


def listed(reasons: dict[str, str]) -> list[str]:
    lines = [f"'{name}': {reason}" for name, reason in reasons.items()]
    if len(lines) > _NAMED_COLUMNS:
        rest = ", ".join(f"'{name}'" for name in list(reasons)[_NAMED_COLUMNS:])
        lines[_NAMED_COLUMNS:] = [f"further columns: {rest}"]
    return lines

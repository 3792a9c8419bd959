"""A saved model on a file of new rows."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import polars as pl

from featcut.errors import DataError, NoFeaturesError
from featcut.model.saved import Model
from featcut.readers import NewRows
from featcut.resources import Progress, Resources
from featcut.results.layout import MODEL, PREVIOUS, finished_run
from featcut.run.keys import file_key, require_unchanged
from featcut.settings import Settings


class Application:
    """The predictions or the reduced table, a batch of rows at a time."""

    def __init__(
        self, folder: Path, data: Path, settings: Settings, transform: bool, progress: Progress
    ) -> None:
        place = finished_run(folder)
        self._model = model = Model.load(place / MODEL)
        if not model.features:
            raise NoFeaturesError(_without_features(folder))
        self._folder, self._is_previous = folder, place != folder
        self._data, self._source, self._transform = data, file_key(data), transform
        self._outcome = model.outcome_columns if transform else []
        settings = replace(
            settings, id=settings.id or model.id_column, layer=settings.layer or model.layer
        )
        resources = Resources.allowed(settings, progress)
        self._progress = progress
        self._rows = NewRows(
            data,
            settings,
            resources,
            model.numeric_columns,
            model.categories,
            self._outcome,
            model.variants,
        )
        self._unseen_cells: Counter[str] = Counter()
        self._unseen_examples: dict[str, str] = {}

    def batches(self) -> Iterator[pl.DataFrame]:
        model, ids, start = self._model, self._rows.ids, 0
        for rows in self._rows.batches(outputs=len(model.classes) + len(model.inputs)):
            self._count_unseen(rows)
            if self._transform:
                columns = model.transform(rows) + [rows[n] for n in self._outcome if n in rows]
            else:
                columns = model.predict(rows).get_columns()
            columns = columns if ids is None else [ids.slice(start, len(rows)), *columns]
            name, count = Counter(column.name for column in columns).most_common(1)[0]
            if count > 1:
                raise DataError(
                    f"Two output columns would be named {name!r}. Rename it in {self._data}."
                )
            yield pl.DataFrame(columns)
            start += len(rows)
            self._progress("applying the model", start / self._rows.count)
        require_unchanged(self._data, self._source)

    def _count_unseen(self, rows: pl.DataFrame) -> None:
        for name, levels in self._model.categories.items():
            if len(cells := rows[name].filter(~rows[name].is_in(levels))):
                self._unseen_cells[name] += len(cells)
                self._unseen_examples.setdefault(name, cells[0])

    @property
    def notes(self) -> list[str]:
        """What the user should know. Complete once the batches have been read."""
        notes = self._rows.notes + [
            f"Read {cells:,} unseen categories of '{name}' as missing, such as "
            f"{self._unseen_examples[name]!r}."
            for name, cells in self._unseen_cells.items()
        ]
        if self._is_previous:
            notes.append(
                f"The newest run in {self._folder} is unfinished; this is the last model that "
                "had features."
            )
        return notes


def _without_features(folder: Path) -> str:
    message = f"The run in {folder} found no signal, so its model has no features."
    if (folder / PREVIOUS / MODEL).is_file():
        return f"{message} The last model that had some is in {folder / PREVIOUS}."
    return message

"""`predict` and `transform`: a saved model on a file of new rows."""

from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import polars as pl

from featcut.errors import DataError, DriftError
from featcut.run.applying.model_rows import (
    ModelRows,
    NewTable,
    checked_threshold,
    listed,
    load_panel,
)


class Application:
    """The predictions or the reduced table, a chunk of rows at a time."""

    def __init__(
        self,
        folder: Path,
        table: NewTable,
        transform: bool,
        allow_drift: bool = False,
        threshold: float | None = None,
    ) -> None:
        self._panel, place = load_panel(folder)
        self._threshold = checked_threshold(self._panel, threshold)
        self._data, self._transform, self._allow_drift = table.title, transform, allow_drift
        models = self._panel.outcomes.values()
        self._outcome = [name for model in models if transform for name in model.outcome_columns]
        self._rows = ModelRows(self._panel, place, table, self._outcome)

    def chunks(self) -> Iterator[pl.DataFrame]:
        """Drift shows only after the last, so none may be published before that."""
        ids, start = self._rows.ids, 0
        adjustments = {} if self._transform else self._rows.adjustments
        for rows in self._rows.chunks():
            if self._transform:
                columns = self._terms(rows) + [rows[n] for n in self._outcome if n in rows]
            else:
                columns = self._panel.predict(rows, adjustments, self._threshold).get_columns()
            columns = columns if ids is None else [ids.slice(start, len(rows)), *columns]
            name, count = Counter(column.name for column in columns).most_common(1)[0]
            if count > 1:
                raise DataError(
                    f"Two output columns would be named {name!r}. Rename it in {self._data}."
                )
            yield pl.DataFrame(columns)
            start += len(rows)
        if (severe := self._rows.drift.severe) and not self._allow_drift:
            reasons = "".join(f"\n  {line}" for line in listed(severe))
            raise DriftError(
                f"The rows of {self._data} are unlike the training rows, so nothing was written."
                f"{reasons}\nCheck the units and the export, or pass --allow-drift."
            )

    def _terms(self, rows: pl.DataFrame) -> list[pl.Series]:
        """A feature comes once, however many outcomes use it."""
        found: dict[str, pl.Series] = {}
        for prefix, model in self._panel.models.items():
            for column in model.transform(rows, self._rows.estimating[prefix]):
                name = column.name if column.name in model.features else prefix + column.name
                found.setdefault(name, column.alias(name))
        return list(found.values())

    @property
    def notes(self) -> list[str]:
        """What the user should know. Complete once the chunks have been read."""
        allowed = [f"Allowed the drift in {each}." for each in listed(self._rows.drift.severe)]
        return self._rows.notes + allowed + ([] if self._transform else self._rows.batch_notes)

"""`predict` and `transform`: a saved model on a file of new rows."""

from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import polars as pl

from featcut.errors import DataError, DriftError
from featcut.model.saved import Shifts
from featcut.run.applying.model_rows import (
    ModelRows,
    NewTable,
    checked_threshold,
    listed,
    load_model,
)


class Application:
    """The predictions or the reduced table, a batch of rows at a time."""

    def __init__(
        self,
        folder: Path,
        table: NewTable,
        transform: bool,
        allow_drift: bool = False,
        threshold: float | None = None,
    ) -> None:
        self._model, place = load_model(folder)
        self._threshold = checked_threshold(self._model, threshold)
        self._data, self._transform, self._allow_drift = table.path, transform, allow_drift
        self._outcome = self._model.outcome_columns if transform else []
        self._rows = ModelRows(self._model, place, table, self._outcome)

    def batches(self) -> Iterator[pl.DataFrame]:
        """Drift shows only after the last, so none may be published before that."""
        model, ids, start = self._model, self._rows.ids, 0
        shifts = {} if self._transform else self._rows.shifts
        for rows in self._rows.batches():
            if self._transform:
                columns = model.transform(rows) + [rows[n] for n in self._outcome if n in rows]
            else:
                columns = self._predictions(rows, shifts).get_columns()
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

    def _predictions(self, rows: pl.DataFrame, shifts: Shifts) -> pl.DataFrame:
        found, classes = self._model.predict(rows, shifts), self._model.classes
        if self._threshold is None:
            return found
        is_positive = found[f"probability_{classes[1]}"] >= self._threshold
        return found.with_columns(prediction=pl.Series(classes).gather(is_positive.cast(pl.UInt32)))

    @property
    def notes(self) -> list[str]:
        """What the user should know. Complete once the batches have been read."""
        allowed = [f"Allowed the drift in {each}." for each in listed(self._rows.drift.severe)]
        return self._rows.notes + allowed + ([] if self._transform else self._rows.batch_notes)

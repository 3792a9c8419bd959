"""`evaluate`: how a saved model does on a table that has the outcome."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl
from msgspec import structs

from featcut.arrays import Floats, Indices, Mask
from featcut.data.dependence.batches import Batching, are_sets
from featcut.data.dependence.subjects import level_numbers
from featcut.errors import DataError
from featcut.families.encode import encode_for_model
from featcut.model.preprocessing.outcome import is_never_measured, possible_codes, without_codes
from featcut.phrases import counted
from featcut.readers.columns.missing_codes import without_codes as without_named_codes
from featcut.results.layout import SUMMARY, TRAINING_ROWS
from featcut.results.performance import Evaluation
from featcut.results.saved import Saved, read_parquet
from featcut.run.applying.model_rows import ModelRows, NewTable, checked_threshold, load_model
from featcut.settings import Settings
from featcut.validation.performance import by_level, performance
from featcut.validation.predictions import Predictions
from featcut.validation.score import score_of, with_outliers

_MOST_LEVELS = 200
_SEED = 0


class Evaluator:
    def __init__(
        self, folder: Path, table: NewTable, by: str | None, threshold: float | None
    ) -> None:
        self._model, self._place = model, place = load_model(folder)
        self._table, self._by = table, by
        self._threshold = checked_threshold(model, threshold) or model.threshold or 0.5
        # The run's own weights and groups count here too, if the table has them.
        run = Saved([place]).settings if (place / SUMMARY).is_file() else Settings()
        outcome = dict(zip(("target", "event"), model.outcome_columns, strict=False))
        self._names = outcome | {r: n for r, n in run.roles.items() if r in ("weights", "groups")}
        self._names |= {} if model.batches is None else {"batch": model.batches.column}
        self._missing, self._notes = run.missing, list[str]()

    def evaluate(self) -> tuple[Evaluation, Predictions]:
        model, by = self._model, self._by
        marks = [mark.column for mark in model.fingerprint.marks] if model.fingerprint else []
        wanted = list(dict.fromkeys([*self._names.values(), *filter(None, [by]), *marks]))
        source = ModelRows(model, self._place, self._table, wanted)
        etas, alone, kept, shifts = [], [], [], source.shifts
        for rows in source.batches():
            self._require_columns(rows)
            etas.append(model.linear_predictor(rows, shifts))
            alone += [model.covariates.linear_predictor(rows)] if model.covariates else []
            kept.append(pl.DataFrame([rows[name] for name in wanted if name in rows]))
        columns = pl.concat(kept, how="vertical_relaxed")
        trained = self._training_rows(columns)
        said, used = self._predictions(columns, ~trained, np.hstack(etas))
        if alone:
            said = replace(said, covariates_eta=np.hstack(alone)[:, used])
        found = performance(said, _SEED)
        if by is not None:
            _require_few_levels(levels := columns[by].gather(used))
            found = by_level(found, said, levels, _SEED)
        method = counted(len(used), "row") + f" of {self._table.path}"
        method += f", compared within '{self._names.get('batch')}'" * bool(said.outcome.batches)
        score = score_of(said, _SEED, method)
        evaluation = Evaluation(
            **structs.asdict(found),
            data=str(self._table.path),
            task=model.task,
            target=model.outcome_columns[0],
            positive=model.classes[1] if model.task == "binary" else None,
            rows=len(used),
            training_rows_left_out=int(trained.sum()),
            score=with_outliers(score, said, used),
            model=str(self._place),
            features=model.features,
            drift=source.drift.severe,
            notes=source.notes + source.batch_notes + self._notes,
        )
        return evaluation, said

    def _require_columns(self, rows: pl.DataFrame) -> None:
        remedies = dict.fromkeys(
            self._model.outcome_columns, "the outcome. Add it, or pass --labels"
        )
        remedies |= {} if self._by is None else {self._by: "which --by names. Check its spelling"}
        for name, remedy in remedies.items():
            if name not in rows:
                raise DataError(f"{self._table.path} has no column '{name}', {remedy}.")

    def _training_rows(self, columns: pl.DataFrame) -> Mask:
        fingerprint, none = self._model.fingerprint, np.zeros(len(columns), bool)
        unchecked = "so rows that the model was trained on could not be noticed"
        if fingerprint is None or not (self._place / TRAINING_ROWS).is_file():
            self._notes.append(f"{self._place} has no {TRAINING_ROWS}, {unchecked}.")
            return none
        if lacking := [mark.column for mark in fingerprint.marks if mark.column not in columns]:
            self._notes.append(f"The table lacks '{lacking[0]}', {unchecked}.")
            return none
        known = read_parquet(self._place / TRAINING_ROWS).to_numpy()
        trained = fingerprint.among(fingerprint.of_rows(columns), known)
        if trained.all() and (fingerprint.telling or len(known) == len(columns)):
            raise DataError(
                f"The model was trained on every row of {self._table.path}, so none can score it. "
                f"The run's own score is in {self._place / SUMMARY}."
            )
        if trained.any() and not fingerprint.telling:
            self._notes.append(f"Rows of so few distinct values coincide by chance, {unchecked}.")
            return none
        if trained.any():
            self._notes.append(
                f"Left out {counted(int(trained.sum()), 'row')} that the model was trained on."
            )
        return trained

    def _predictions(
        self, columns: pl.DataFrame, new: Mask, eta: Floats
    ) -> tuple[Predictions, Indices]:
        """Of the `new` rows that have an outcome, and their positions."""
        model, names = self._model, {r: n for r, n in self._names.items() if n in columns}
        groups, batch = names.pop("groups", None), names.pop("batch", None)
        settings = replace(Settings(missing=self._missing), task=model.task, **names)  # type: ignore[arg-type]
        roles = pl.DataFrame(
            {
                role: without_named_codes(columns[name], settings.missing_codes)
                for role, name in names.items()
            }
        )
        codes = [*model.outcome_codes, *filter(is_never_measured, possible_codes(roles, settings))]
        plain, notes = without_codes(roles, codes)
        target = encode_for_model(plain, new, settings, model.classes)
        used = np.flatnonzero(target.known)
        if unknown := int(new.sum()) - len(used):
            notes.append(f"Left out {counted(unknown, 'row')} without an outcome.")
        self._notes += notes
        units = np.arange(len(columns)) if groups is None else level_numbers(columns[groups])
        thresholds = np.full(len(used), self._threshold)
        outcome = target.outcome.take(used)
        if batch is not None:
            batches = Batching.of(columns[batch]).of_rows
            within = outcome.within(batches[used])
            if within.batches is not None and np.isfinite(within.score(eta[:, used])):
                outcome, units = within, batches if are_sets(within.batches) else units
        return Predictions(outcome, eta[:, used], units[used], thresholds), used


def _require_few_levels(column: pl.Series) -> None:
    if (count := column.n_unique()) > _MOST_LEVELS:
        raise DataError(
            f"--by needs a few levels, and '{column.name}' has {count:,}. Choose another."
        )

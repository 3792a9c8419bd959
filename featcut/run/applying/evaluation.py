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
from featcut.model.saved import Adjustments, Model
from featcut.phrases import counted
from featcut.readers.columns.missing_codes import without_codes as without_named_codes
from featcut.results.layout import OUTCOME, SUMMARY, TRAINING_ROWS
from featcut.results.performance import Evaluation
from featcut.results.saved import Saved, read_parquet
from featcut.run.applying.model_rows import ModelRows, NewTable, checked_threshold, load_panel
from featcut.settings import Settings
from featcut.validation.performance import by_level, performance
from featcut.validation.predictions import Predictions
from featcut.validation.score import score_of, with_outliers

_MOST_LEVELS = 200
_SEED = 0


def evaluate(
    folder: Path, table: NewTable, by: str | None = None, threshold: float | None = None
) -> dict[str, tuple[Evaluation, Predictions]]:
    """By outcome. Of several, those are left out that the table lacks."""
    panel, place = load_panel(folder)
    threshold = checked_threshold(panel, threshold)
    run = Saved([place]).settings if (place / SUMMARY).is_file() else Settings()
    each = {
        key: _Evaluator(model, place, table, run, by, threshold)
        for key, model in panel.models.items()
    }
    wanted = list(dict.fromkeys(name for own in each.values() for name in own.wanted))
    source = ModelRows(panel, place, table, wanted)
    adjustments = source.adjustments
    for rows in source.chunks():
        each = {key: own for key, own in each.items() if own.target in rows} or each
        for key, own in each.items():
            own.see(rows, adjustments[key])
    return {own.target: own.result(source) for own in each.values()}


class _Evaluator:
    def __init__(
        self,
        model: Model,
        place: Path,
        table: NewTable,
        run: Settings,
        by: str | None,
        threshold: float | None,
    ) -> None:
        self._model, self._place, self._table, self._by = model, place, table, by
        self._threshold, self.target = threshold or model.threshold or 0.5, model.outcome_columns[0]
        # The run's own weights and groups count here too, if the table has them.
        outcome = dict(zip(("target", "event"), model.outcome_columns, strict=False))
        self._names = outcome | {r: n for r, n in run.roles.items() if r in ("weights", "groups")}
        self._names |= {} if model.batches is None else {"batch": model.batches.column}
        self._missing, self._notes = run.missing, list[str]()
        marks = [mark.column for mark in model.fingerprint.marks] if model.fingerprint else []
        self.wanted = list(dict.fromkeys([*self._names.values(), *filter(None, [by]), *marks]))
        self._etas: list[Floats] = []
        self._of_covariates: list[Floats] = []
        self._kept: list[pl.DataFrame] = []

    def see(self, rows: pl.DataFrame, adjustments: Adjustments) -> None:
        self._require_columns(rows)
        self._etas.append(self._model.linear_predictor(rows, adjustments))
        if self._model.covariates is not None:
            self._of_covariates.append(self._model.covariates.linear_predictor(rows))
        self._kept.append(pl.DataFrame([rows[name] for name in self.wanted if name in rows]))

    def result(self, source: ModelRows) -> tuple[Evaluation, Predictions]:
        model, by, etas, alone, kept = (
            self._model,
            self._by,
            self._etas,
            self._of_covariates,
            self._kept,
        )
        columns = pl.concat(kept, how="vertical_relaxed")
        trained = self._training_rows(columns, source.absent)
        said, used = self._predictions(columns, ~trained, np.hstack(etas))
        if alone:
            said = replace(said, covariates_eta=np.hstack(alone)[:, used])
        found = performance(said, _SEED)
        if by is not None:
            _require_few_levels(levels := columns[by].gather(used))
            found = by_level(found, said, levels, _SEED)
        method = counted(len(used), "row") + f" of {self._table.title}"
        method += f", compared within '{self._names.get('batch')}'" * bool(said.outcome.batches)
        score = score_of(said, _SEED, method)
        evaluation = Evaluation(
            **structs.asdict(found),
            data=self._table.title,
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
                raise DataError(f"{self._table.title} has no column '{name}', {remedy}.")

    def _training_rows(self, columns: pl.DataFrame, absent: list[str]) -> Mask:
        fingerprint, none = self._model.fingerprint, np.zeros(len(columns), bool)
        unchecked = "so rows that the model was trained on could not be noticed"
        if not self._model.features:
            return none
        if fingerprint is None or not (self._place / TRAINING_ROWS).is_file():
            self._notes.append(f"{self._place} has no {TRAINING_ROWS}, {unchecked}.")
            return none
        present = {column.name for column in columns} - set(absent)
        if lacking := [mark.column for mark in fingerprint.marks if mark.column not in present]:
            self._notes.append(f"The table lacks '{lacking[0]}', {unchecked}.")
            return none
        sums = read_parquet(self._place / TRAINING_ROWS)
        if OUTCOME in sums:
            sums = sums.filter(pl.col(OUTCOME) == self.target).drop(OUTCOME)
        known = sums.to_numpy()
        trained = fingerprint.among(fingerprint.of_rows(columns), known)
        if trained.all() and (fingerprint.telling or len(known) == len(columns)):
            raise DataError(
                f"The model was trained on every row of {self._table.title}, so none can score it. "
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

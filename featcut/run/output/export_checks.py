"""The check of a saved model against its fit, and what it keeps to check other rows against."""

import msgspec
import numpy as np
import polars as pl

from featcut import tuning
from featcut.arrays import Floats, Indices
from featcut.errors import DataError
from featcut.learners.fit import Fit
from featcut.learners.rows import Rows
from featcut.model.fingerprint import Fingerprint, Mark
from featcut.model.saved import Model
from featcut.model.terms import basis_of, column_of
from featcut.model.usual import Usual, usual_levels, usual_numbers
from featcut.phrases import named_rows
from featcut.stages.plan import Plan

_CHECKED_ROWS = 100
_TOLERANCE = 0.02  # of the predictions' deviation: rounding can turn one tree of many another way


def require_same_predictions(plan: Plan, fit: Fit, model: Model) -> None:
    """The model as it is saved, on raw values by name, must predict what the scored fit does."""
    if not model.features:
        return
    table, saved = plan.table, msgspec.json.decode(model.to_json(), type=Model)
    rows = plan.learning_rows[:: 1 + len(plan.learning_rows) // _CHECKED_ROWS]
    names = [*saved.numeric_columns, *saved.categories]
    columns = np.flatnonzero(table.names.is_in(names).to_numpy() & table.usable)
    raw = pl.DataFrame(
        table.matrix.values(columns, rows).T, table.names.gather(columns).to_list(), orient="row"
    )
    raw = raw.with_columns(
        pl.Series(name, levels).gather(raw[name].fill_nan(None).cast(pl.Int64))
        for name, levels in saved.categories.items()
    )
    expected = fit.predict(plan.final, plan.rows(rows))
    if (batching := plan.layout.structure.batching) is not None:
        if batching.column is None:  # the model cannot know them again, so they count as new
            batches = np.full(len(rows), len(batching.names))
            expected = fit.predict(
                plan.final, Rows(plan.scanner, plan.preprocessing, rows, batches)
            )
        else:
            raw = raw.with_columns(batching.names_of(rows))
    allowed = _TOLERANCE * (expected.std() + _TOLERANCE * abs(expected).max())
    differs = (abs(saved.linear_predictor(raw) - expected) > allowed).any(axis=0)
    if differs.any():
        raise DataError(
            "The saved model would not predict what was scored in "
            f"{named_rows(rows[differs].tolist())}, so none is written. This is a fault in "
            "featcut; --preprocess none --linear may avoid it."
        )


def usual_values(plan: Plan, variables: list[int]) -> list[Usual]:
    """One for each different source of these inputs."""
    matrix, done = plan.table.matrix, plan.preprocessing
    sample = np.arange(0, len(plan.final.rows), 1 + len(plan.final.rows) // tuning.USUAL_ROWS)
    rows, outcome = plan.learning_rows[sample], plan.final.observed.take(sample)
    strata = outcome.strata()
    if not outcome.classes:  # the low, the middle and the high outcomes
        strata = np.quantile(strata, [1 / 3, 2 / 3]).searchsorted(strata).astype(float)
    classes: list[Indices] = [np.flatnonzero(strata == each) for each in np.unique(strata)]
    found: dict[tuple[int, bool], Usual] = {}
    for place, variable in enumerate(variables):
        column, basis = np.array([column_of(variable)]), basis_of(variable)
        if (key := (int(column[0]), bool(done.is_mapped(column, basis)[0]))) in found:
            continue
        if key[0] in plan.catalog.levels:
            found[key] = usual_levels(place, matrix.values(column, rows)[0], classes)
            continue
        values = done.source(matrix, column, rows, basis)[0]
        values[abs(values) <= 1e-6 * abs(matrix.shift[column])] = 0  # as it was, before float32
        found[key] = usual_numbers(place, values, classes)
    return list(found.values())


def training_fingerprints(plan: Plan, features: Indices) -> tuple[Fingerprint, Floats]:
    """Made of the leading features, and of further columns where those do not tell rows apart."""
    matrix, rows = plan.table.matrix, plan.learning_rows
    in_file = len(plan.table.names) - len(plan.table.gaps)
    features, candidates = features[features < in_file], plan.candidates[plan.candidates < in_file]
    sample = rows[:: 1 + len(rows) // tuning.FINGERPRINT_ROWS]
    needed, columns = tuning.COPY_SURPRISE * np.log(len(rows)), features[: tuning.MOST_MARKS]
    surprise = _surprises(matrix.values(columns, sample)).sum(axis=0)
    if np.quantile(surprise, 0.01) < needed:
        others = plan.catalog.by_name(np.setdiff1d(candidates, columns))
        others = others[:: 1 + len(others) // (4 * tuning.MOST_MARKS)]
        own = _surprises(matrix.values(others, sample))
        for place in np.argsort(-own.mean(axis=1), kind="stable")[: tuning.MOST_MARKS]:
            columns, surprise = np.append(columns, others[place]), surprise + own[place]
            if np.quantile(surprise, 0.01) >= needed:
                break
    sizes = _sizes(matrix.values(columns, sample))
    marks = [
        Mark(plan.catalog.all_names[column], size, plan.catalog.levels.get(column))
        for column, size in zip(columns.tolist(), sizes.tolist(), strict=True)
    ]
    codes = plan.preprocessing.codes[columns]
    telling = bool(np.quantile(surprise, 0.1) >= needed)
    fingerprint = Fingerprint(marks, np.unique(codes[~np.isnan(codes)]).tolist(), telling)
    batches = np.array_split(rows, 1 + len(rows) // tuning.USUAL_ROWS)
    return fingerprint, np.vstack(
        [fingerprint.of_values(matrix.values(columns, b)) for b in batches]
    )


def _sizes(values: Floats) -> Floats:
    x = np.nan_to_num(values)
    largest = abs(x).max(axis=1, initial=1e-300)
    return np.where(
        x.any(axis=1), largest * np.sqrt(np.square(x / largest[:, None]).mean(axis=1)), 1
    )


def _surprises(values: Floats) -> Floats:
    """Per cell, minus the logarithm of the share of its column that is about the same."""
    found = np.empty_like(values)
    for own, column in zip(found, (values / _sizes(values)[:, None]).round(3), strict=True):
        _, which, counts = np.unique(column, return_inverse=True, return_counts=True)
        own[:] = np.log(len(column) / counts[which])
    return found

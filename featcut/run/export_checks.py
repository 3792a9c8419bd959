"""What a saved model keeps of its training rows, to check other rows against."""

import numpy as np

from featcut import tuning
from featcut.arrays import Floats, Indices
from featcut.model.fingerprint import Fingerprint, Mark
from featcut.model.terms import basis_of, column_of
from featcut.model.usual import Usual, usual_levels, usual_numbers
from featcut.stages.study import Study


def usual_values(study: Study, variables: list[int]) -> list[Usual]:
    """One for each different source of these inputs."""
    matrix, done = study.table.matrix, study.preprocessing
    sample = np.arange(0, len(study.final.rows), 1 + len(study.final.rows) // tuning.USUAL_ROWS)
    rows, outcome = study.learning_rows[sample], study.final.observed.take(sample)
    strata = outcome.strata()
    if not outcome.classes:  # the low, the middle and the high outcomes
        strata = np.quantile(strata, [1 / 3, 2 / 3]).searchsorted(strata).astype(float)
    classes: list[Indices] = [np.flatnonzero(strata == each) for each in np.unique(strata)]
    found: dict[tuple[int, bool], Usual] = {}
    for place, variable in enumerate(variables):
        column, basis = np.array([column_of(variable)]), basis_of(variable)
        if (key := (int(column[0]), bool(done.is_mapped(column, basis)[0]))) in found:
            continue
        if key[0] in study.catalog.levels:
            found[key] = usual_levels(place, matrix.values(column, rows)[0], classes)
            continue
        values = done.source(matrix, column, rows, basis)[0]
        values[abs(values) <= 1e-6 * abs(matrix.shift[column])] = 0  # as it was, before float32
        found[key] = usual_numbers(place, values, classes)
    return list(found.values())


def training_fingerprints(study: Study, features: Indices) -> tuple[Fingerprint, Floats]:
    """Made of the leading features, and of further columns where those do not tell rows apart."""
    matrix, rows = study.table.matrix, study.learning_rows
    sample = rows[:: 1 + len(rows) // tuning.FINGERPRINT_ROWS]
    needed, columns = tuning.COPY_SURPRISE * np.log(len(rows)), features[: tuning.MOST_MARKS]
    surprise = _surprises(matrix.values(columns, sample)).sum(axis=0)
    if np.quantile(surprise, 0.01) < needed:
        others = study.catalog.by_name(np.setdiff1d(study.candidates, columns))
        others = others[:: 1 + len(others) // (4 * tuning.MOST_MARKS)]
        own = _surprises(matrix.values(others, sample))
        for place in np.argsort(-own.mean(axis=1), kind="stable")[: tuning.MOST_MARKS]:
            columns, surprise = np.append(columns, others[place]), surprise + own[place]
            if np.quantile(surprise, 0.01) >= needed:
                break
    sizes = _sizes(matrix.values(columns, sample))
    marks = [
        Mark(study.catalog.all_names[column], size, study.catalog.levels.get(column))
        for column, size in zip(columns.tolist(), sizes.tolist(), strict=True)
    ]
    codes = study.preprocessing.codes[columns]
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

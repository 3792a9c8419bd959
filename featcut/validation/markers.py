"""Which of the features mark each class."""

import numpy as np
import polars as pl

from featcut.arrays import Floats, Indices
from featcut.families.labels import Labels
from featcut.learners.design import Design, Fit
from featcut.model.preprocessing.codes import blank_codes
from featcut.model.terms import column_of
from featcut.stages.study import Study


def class_markers(study: Study, fit: Fit, columns: Indices) -> pl.DataFrame:
    """A row per class and feature. A class's best marker ranks its rows highest above the rest."""
    design, outcome = fit.design(study.final), study.final.observed
    assert isinstance(outcome, Labels)
    inside = (outcome.class_numbers()[:, None] == np.arange(len(outcome.classes))).astype(float)
    coef = fit.on(design)
    coef = coef - coef.mean(axis=1, keepdims=True) if outcome.outputs > 1 else coef * [-1, 1]
    parts = [
        pl.DataFrame(
            {"class": outcome.classes, "feature": study.catalog.all_names[column]}
            | _judged(study, design, column, coef, inside)
        ).with_row_index("place")
        for column in columns.tolist()
    ]
    table = pl.concat(parts).fill_nan(None)
    ranked = table.sort(
        "place", "auc", descending=[False, True], nulls_last=True, maintain_order=True
    )
    return ranked.drop("place")


def _judged(
    study: Study, design: Design, column: int, coef: Floats, inside: Floats
) -> dict[str, Floats | pl.Series]:
    """Of a column's several inputs, such as its levels, each class takes the one that marks it."""
    slots = np.flatnonzero(column_of(design.variables) == column)
    ranks = pl.DataFrame(list(design.inputs[slots])).select(pl.all().rank()).to_numpy().T
    sizes, rest = inside.sum(axis=0), (1 - inside).sum(axis=0)
    with np.errstate(divide="ignore", invalid="ignore"):
        aucs = (ranks @ inside - sizes * (sizes + 1) / 2) / (sizes * rest)
    best, classes = np.nan_to_num(aucs).argmax(axis=0), np.arange(len(sizes))
    own = coef[design.by_column[column]]
    variables = design.variables[slots[best]].tolist()
    levels = pl.Series([study.catalog.level(each) for each in variables], dtype=pl.String)
    values = _values(study, column, levels)
    present, found = ~np.isnan(values), {}
    for name, cells in (
        ("mean", np.nan_to_num(values)),
        ("nonzero", abs(values) > _zero(study, column)),
    ):
        for side, rows in (("inside", inside.T), ("outside", 1 - inside.T)):
            with np.errstate(invalid="ignore"):
                found[f"{name}_{side}"] = (cells * rows).sum(axis=1) / (present * rows).sum(axis=1)
    largest = own[abs(own).argmax(axis=0), classes]
    return {"coefficient": largest, **found, "auc": aucs[best, classes], "level": levels}


def _zero(study: Study, column: int) -> float:
    """How far the stored cells may have moved a 0."""
    return (
        0.5
        if column in study.catalog.levels
        else 1e-6 * abs(float(study.table.matrix.shift[column]))
    )


def _values(study: Study, column: int, levels: pl.Series) -> Floats:
    """As the file has them; for a category, the indicator of each class's level."""
    matrix, one = study.table.matrix, np.array([column])
    values = matrix.values(one, study.learning_rows)
    if (known := study.catalog.levels.get(column)) is None:
        return blank_codes(values, study.preprocessing.codes[one], abs(matrix.shift[one]))
    numbers = np.array([[np.nan if level is None else known.index(level)] for level in levels])
    return np.where(np.isnan(values + numbers), np.nan, values == numbers)

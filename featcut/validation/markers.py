"""Which of the features mark each class."""

import numpy as np
import polars as pl

from featcut.arrays import Floats, Indices, Mask
from featcut.families.labels import Labels
from featcut.learners.design import Design
from featcut.learners.fit import Fit
from featcut.model.preprocessing.codes import blank_codes
from featcut.model.terms import column_of
from featcut.stages.plan import Plan


def class_markers(plan: Plan, fit: Fit, columns: Indices) -> pl.DataFrame:
    """A row per class and feature. A class's best marker ranks its rows highest above the rest."""
    design, outcome = fit.design(plan.final), plan.final.observed
    assert isinstance(outcome, Labels)
    inside = (outcome.class_numbers()[:, None] == np.arange(len(outcome.classes))).astype(float)
    coef = fit.on(design)
    coef = coef - coef.mean(axis=1, keepdims=True) if outcome.outputs > 1 else coef * [-1, 1]

    def part(column: int) -> pl.DataFrame:
        about = {"class": outcome.classes, "feature": plan.catalog.all_names[column]}
        judged = _judged(plan, design, column, coef, inside)
        return pl.DataFrame(about | judged).with_row_index("place")

    parts = list(plan.scanner.resources.map(part, columns.tolist()))
    table = pl.concat(parts).fill_nan(None)
    ranked = table.sort(
        "place", "auc", descending=[False, True], nulls_last=True, maintain_order=True
    )
    return ranked.drop("place")


def _judged(
    plan: Plan, design: Design, column: int, coef: Floats, inside: Floats
) -> dict[str, Floats | pl.Series]:
    """Of a column's several inputs, such as its levels, each class takes the one that marks it."""
    slots = np.flatnonzero(column_of(design.variables) == column)
    ranks = pl.DataFrame(list(design.inputs[slots])).select(pl.all().rank()).to_numpy().T
    sizes = inside.sum(axis=0)
    rest = len(inside) - sizes
    with np.errstate(divide="ignore", invalid="ignore"):
        aucs = (ranks @ inside - sizes * (sizes + 1) / 2) / (sizes * rest)
    best, classes = np.nan_to_num(aucs).argmax(axis=0), np.arange(len(sizes))
    own = coef[design.by_column[column]]
    variables = design.variables[slots[best]].tolist()
    levels = pl.Series([plan.catalog.level(each) for each in variables], dtype=pl.String)
    values = _values(plan, column, levels)
    present, found = ~np.isnan(values), {}
    for name, cells in (
        ("mean", np.nan_to_num(values)),
        ("nonzero", abs(values) > _zero(plan, column)),
    ):
        sums, counts = (_inside_and_outside(each, inside) for each in (cells, present))
        with np.errstate(invalid="ignore"):
            found[f"{name}_inside"], found[f"{name}_outside"] = sums / counts
    largest = own[abs(own).argmax(axis=0), classes]
    return {"coefficient": largest, **found, "auc": aucs[best, classes], "level": levels}


def _inside_and_outside(cells: Floats | Mask, inside: Floats) -> Floats:
    """Per class, the sums over its rows and over the others. Classes may share their `cells`."""
    by_class = np.broadcast_to(cells @ inside, (inside.shape[1],) * 2)
    own = np.eye(len(by_class), dtype=bool)
    return np.array([by_class.sum(axis=1, where=side) for side in (own, ~own)])


def _zero(plan: Plan, column: int) -> float:
    """How far the stored cells may have moved a 0."""
    return (
        0.5 if column in plan.catalog.levels else 1e-6 * abs(float(plan.table.matrix.shift[column]))
    )


def _values(plan: Plan, column: int, levels: pl.Series) -> Floats:
    """As the file has them; for a category, the indicator of each class's level."""
    matrix, one = plan.table.matrix, np.array([column])
    values = matrix.values(one, plan.learning_rows)
    if (known := plan.catalog.levels.get(column)) is None:
        return blank_codes(values, plan.preprocessing.codes[one], abs(matrix.shift[one]))
    numbers = np.array([[np.nan if level is None else known.index(level)] for level in levels])
    return np.where(np.isnan(values + numbers), np.nan, values == numbers)

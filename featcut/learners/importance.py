"""How much each column does in a model."""

import numpy as np

from featcut import tuning
from featcut.arrays import Floats, Indices, linear
from featcut.learners.fit import Fit
from featcut.learners.rows import Rows
from featcut.learners.training import TrainingSet
from featcut.model.terms import column_of, columns_of
from featcut.solvers.gram import Gram
from featcut.solvers.projection import row_weights
from featcut.solvers.subset import Subset


def by_importance(training: TrainingSet, fit: Fit) -> Indices:
    """The model's columns, by the variance of their part in the fit."""
    design, columns = fit.design(training, precise=False), columns_of(fit.terms)
    coef, own = fit.on(design), (design.by_column[column] for column in columns.tolist())
    sizes = np.array([linear(coef[terms], design.x[terms]).var(axis=1).sum() for terms in own])
    if fit.trees is not None:
        some = design.inputs[:, :: 1 + len(training.rows) // tuning.SAMPLED_ROWS]
        parts = fit.trees.importances * fit.trees.forest.predict(some).var(axis=1).sum()
        sizes += [parts[column_of(design.variables) == column].sum() for column in columns]
    return columns[training.catalog.best_first(columns, sizes)]


def predictions_without(
    training: TrainingSet, fit: Fit, columns: Indices, rows: Rows
) -> list[Floats]:
    """Per column, the predictions for `rows` when the other terms must stand in for it."""
    design = fit.design(training)
    (new, inputs), coef = design.with_inputs(rows, fit.shifts_from), fit.on(design)
    terms = _all_of(design.x, row_weights(design.outcome, linear(coef, design.x)), coef)
    predictions = np.repeat(fit.eta(design, new, inputs)[None], len(columns), axis=0)
    for eta, column in zip(predictions, columns.tolist(), strict=True):
        if own := design.by_column.get(column):
            eta += linear(terms.coef_without(own) - coef, new)
    if fit.trees is not None:
        # The trees get the column's regression on their other inputs in its place.
        groups = [np.flatnonzero(column_of(design.variables) == column) for column in columns]
        each_input = _all_of(design.inputs, np.ones(len(training.rows)), np.eye(len(inputs)))
        guessed = inputs.copy()
        for slots in groups:
            guessed[slots] = each_input.coef_without(slots)[:, slots].T @ inputs
        predictions += fit.trees.forest.changes(inputs, guessed, groups)
    return list(fit.in_own_units(design, predictions, rows))


def _all_of(x: Floats, weights: Floats, coef: Floats) -> Subset:
    ridge = np.full(len(x), 1e-5 * len(weights))
    return Subset(Gram.whole(x, weights), np.zeros_like(coef), ridge, np.arange(len(x)), coef)

"""How much each column does in a model."""

import numpy as np

from featcut.arrays import Floats, Indices, linear, weighted
from featcut.learners.design import Fit
from featcut.learners.rows import Rows
from featcut.learners.training import TrainingSet
from featcut.model.terms import column_of, columns_of
from featcut.solvers.projection import row_weights

_VARIANCE_ROWS = 500  # they give the variance of the trees to within a tenth


def by_importance(training: TrainingSet, fit: Fit) -> Indices:
    """The model's columns, by the variance of their part in the fit."""
    design, columns = fit.design(training, precise=False), columns_of(fit.terms)
    coef, own = fit.on(design), (design.by_column[column] for column in columns.tolist())
    sizes = np.array([linear(coef[terms], design.x[terms]).var(axis=1).sum() for terms in own])
    if fit.trees is not None:
        some = design.inputs[:, :: 1 + len(training.rows) // _VARIANCE_ROWS]
        parts = fit.trees.importances * fit.trees.forest.predict(some).var(axis=1).sum()
        sizes += [parts[column_of(design.variables) == column].sum() for column in columns]
    return columns[training.catalog.best_first(columns, sizes)]


def predictions_without(
    training: TrainingSet, fit: Fit, columns: Indices, rows: Rows
) -> list[Floats]:
    """Per column, the predictions for `rows` when the other terms must stand in for it."""
    design = fit.design(training)
    (new, inputs), coef = design.with_inputs(rows), fit.on(design)
    inverse = _inverse_gram(weighted(design.x, row_weights(design.outcome, linear(coef, design.x))))
    predictions = np.repeat(fit.eta(design, new, inputs)[None], len(columns), axis=0)
    for eta, column in zip(predictions, columns.tolist(), strict=True):
        if own := design.by_column.get(column):
            change = inverse[:, own] @ np.linalg.solve(inverse[np.ix_(own, own)], coef[own])
            eta -= linear(change, new)
    if fit.trees is not None:
        # The trees get the column's regression on their other inputs in its place.
        groups = [np.flatnonzero(column_of(design.variables) == column) for column in columns]
        precision, guessed = _inverse_gram(design.inputs), inputs.copy()
        for slots in groups:
            guessed[slots] -= np.linalg.solve(precision[slots][:, slots], precision[slots] @ inputs)
        predictions += fit.trees.forest.changes(inputs, guessed, groups)
    return list(fit.in_own_units(design, predictions))


def _inverse_gram(x: Floats) -> Floats:
    return np.linalg.inv(x @ x.T + 1e-5 * x.shape[1] * np.eye(len(x)))

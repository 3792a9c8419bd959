"""The figures that a reviewer asks for, per task. NaN where the rows leave one undefined."""

from dataclasses import replace

import numpy as np

from featcut.arrays import Floats, Indices
from featcut.errors import ConvergenceError
from featcut.families.base import Outcome
from featcut.families.binary import Binary, logistic
from featcut.families.labels import Labels
from featcut.families.regression import Regression
from featcut.solvers.newton import minimise
from featcut.validation.predictions import Predictions

SHARES = {  # these lie between 0 and 1
    *("auc", "average_precision", "accuracy", "balanced_accuracy", "harrell_c"),
    *("sensitivity", "specificity", "ppv", "npv"),
}


def metrics(said: Predictions) -> dict[str, float]:
    by_task = {"binary": _two_classes, "multiclass": _many_classes, "survival": _survival}
    with np.errstate(divide="ignore", invalid="ignore"):
        found = by_task.get(said.outcome.task, _quantity)(said)
    if said.covariates_eta is not None:
        alone = said.score(said.covariates_eta)
        found |= {"covariates_score": alone, "added_score": said.score() - alone}
    if said.outcome.batches is not None:
        found["overall_score"] = said.outcome.across_batches.score(said.eta)
    return {name: float(value) for name, value in found.items()}


def _quantity(said: Predictions) -> dict[str, float]:
    outcome = said.outcome
    predicted = outcome.predictions(said.eta, [])["prediction"].to_numpy()
    error, weights = predicted - outcome.y[0], outcome.weights
    quantity = Regression(outcome.y, weights, batches=outcome.batches)
    plain = replace(said, outcome=quantity, eta=predicted[None])
    within = (quantity.levelled(plain.eta) - outcome.y)[0] * (
        outcome.rows / outcome.free_rows
    ) ** 0.5
    return ({"d2": said.score()} if outcome.task == "count" else {}) | {
        "r2": plain.score(),
        "rmse": np.sqrt(np.average(within**2, weights=weights)),
        "mae": np.average(abs(within), weights=weights),
        "bias": np.average(error, weights=weights),
    }


def _survival(said: Predictions) -> dict[str, float]:
    return {"harrell_c": said.score(), "calibration_slope": _slope(said.outcome, said.eta[0])}


def _two_classes(said: Predictions) -> dict[str, float]:
    y, weights, eta = said.outcome.y[0], said.outcome.weights, said.eta[0]
    table = confusion(said, fair := compared_weights(said.outcome))
    return {
        "auc": said.score(),
        "average_precision": _average_precision(y, eta, fair),
        "brier": float(np.average((logistic(eta) - y) ** 2, weights=weights)),
        "calibration_slope": _slope(said.outcome, eta),
        "calibration_intercept": _offset(y, eta, weights),
        **{name: own[1] for name, own in class_rates(table).items()},
        "accuracy": table.trace() / table.sum(),
    }


def _many_classes(said: Predictions) -> dict[str, float]:
    """A class against the rest, averaged over the classes that these rows have."""
    outcome = said.outcome
    assert isinstance(outcome, Labels)
    chances, weights, present = outcome.probabilities(said.eta), outcome.weights, outcome.y.any(1)
    pairs = list(zip(outcome.y[present], chances[present], strict=True))
    sensitivities = class_rates(confusion(said, weights))["sensitivity"]
    return {
        "accuracy": said.score(),
        "balanced_accuracy": float(sensitivities[present].mean()),
        "auc": float(
            np.mean(
                [Binary(y[None], weights, batches=outcome.batches).score(p[None]) for y, p in pairs]
            )
        ),
        "average_precision": float(np.mean([_average_precision(*pair, weights) for pair in pairs])),
        "brier": float(np.average(np.square(chances - outcome.y).sum(axis=0), weights=weights)),
    }


def compared_weights(outcome: Outcome) -> Floats:
    """Mantel and Haenszel's, under which a batch says nothing of two classes."""
    if (batches := outcome.batches) is None or outcome.task != "binary":
        return outcome.weights
    y = outcome.y[0]
    weights = outcome.weights * abs(y - batches.per_row(batches.means(y, outcome.weights)))
    totals = np.bincount(y.astype(np.intp), outcome.weights, 2)
    return weights * totals[y.astype(np.intp)] / (weights.sum() / 2 + 1e-300)


def predicted_classes(said: Predictions) -> Indices:
    if said.outcome.outputs > 1:
        return said.eta.argmax(axis=0)
    return (logistic(said.eta[0]) >= said.thresholds).astype(np.intp)


def confusion(said: Predictions, weights: Floats | None = None) -> Floats:
    """By true class, then by predicted class."""
    assert isinstance(said.outcome, Labels)
    count = len(said.outcome.classes)
    cells = said.outcome.class_numbers() * count + predicted_classes(said)
    return np.bincount(cells, weights, count * count).reshape(count, count).astype(float)


def class_rates(table: Floats) -> dict[str, Floats]:
    """Per class of a confusion table, against the rest."""
    hits, true, named = table.diagonal(), table.sum(axis=1), table.sum(axis=0)
    passed_over = table.sum() - true - named + hits
    with np.errstate(divide="ignore", invalid="ignore"):
        return {
            "sensitivity": hits / true,
            "specificity": passed_over / (table.sum() - true),
            "ppv": hits / named,
            "npv": passed_over / (table.sum() - named),
        }


def _average_precision(y: Floats, risk: Floats, weights: Floats) -> float:
    _, rank = np.unique(-risk, return_inverse=True)
    hits, named = np.bincount(rank, weights * y), np.bincount(rank, weights)
    return float(hits @ (hits.cumsum() / (named.cumsum() + 1e-300)) / hits.sum())


def _slope(outcome: Outcome, eta: Floats) -> float:
    """Of the outcome's own regression on the linear predictor: below 1, the model is too sure."""
    # Where the predictions order the rows without a fault, the slope is infinite.
    if not np.ptp(eta) or not 1e-9 < outcome.score(eta[None]) < 1 - 1e-9:
        return np.nan
    eta = eta if outcome.batches is None else outcome.batches.centred(eta)
    x, ridge = np.array([np.ones(len(eta)), eta]), np.array([outcome.intercept_precision, 0])
    try:
        return float(minimise(x, outcome, np.array([[0.0], [1.0]]), np.zeros(2), ridge, 1e-8)[1, 0])
    except ConvergenceError:
        return np.nan


def _offset(y: Floats, eta: Floats, weights: Floats) -> float:
    """What must be added to the log odds for the mean probability to be right."""
    if not np.ptp(y):
        return np.nan
    offset = 0.0
    for _ in range(100):
        chance = logistic(eta + offset)
        step = weights @ (y - chance) / (weights @ (chance * (1 - chance)) + 1e-12)
        offset += float(np.clip(step, -1, 1))
        if abs(step) < 1e-6:
            return offset
    return np.nan

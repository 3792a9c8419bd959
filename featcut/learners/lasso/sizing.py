"""How many columns a pruned model keeps, as its inner folds ask for."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from featcut import tuning
from featcut.arrays import Floats
from featcut.families.quantity import Quantity
from featcut.learners.fit import Tuned
from featcut.learners.lasso.averaging import Average
from featcut.learners.lasso.folds import Folds, Shortlisted, in_step
from featcut.learners.lasso.pruning import pruned
from featcut.learners.null import null_fit
from featcut.model.terms import columns_of
from featcut.settings import Settings
from featcut.solvers.projection import row_weights


@dataclass(frozen=True)
class Size:
    """The models of so many columns, and how they do out of fold."""

    columns: int
    model: Tuned
    missed: float  # the share of the average's variance that they do not reproduce
    loss: float  # the deviance by which they fall behind it
    score: float  # the metric, in the outcome's own units


def list_sizes(least: int, most: int) -> list[int]:
    sizes = [max(least, 1)]
    while sizes[-1] < most:
        sizes.append(min(most, max(sizes[-1] + 1, int(sizes[-1] * tuning.GROWTH))))
    return sizes


def sizes_up_to_best(
    own: Shortlisted,
    folds: Folds,
    goals: list[Floats],
    average: Average,
    lasso_columns: int,
    settings: Settings,
) -> list[Size]:
    """The best is the cheapest in loss plus a price per column, or the first that misses nothing.

    On few rows the losses are too noisy to justify a very short list, so some columns are free.
    """
    preference, always = tuning.PREFERENCES[settings.prefer], len(folds.training.catalog.always)
    most = min(settings.max_features or np.inf, tuning.MOST_TERMS + always)
    searched = len(columns_of(own.searched.terms)) * average.search_is_proven
    lasso = min(lasso_columns, tuning.SATURATED_LASSO * len(folds.training.rows))
    free = always + max(tuning.FEW_FEATURES, int(preference.free_share * lasso))
    least = int(min(max(searched, always + 1), most))
    free = int(np.clip(free, least, most))
    shorter = list_sizes(always + 1, least) if settings.within is not None else []
    ladder = sorted({*shorter, *list_sizes(least, free), *list_sizes(free, int(most))})

    def cost(size: Size) -> float:
        return size.loss + preference.price * size.columns if size.columns >= free else np.inf

    sizes: list[Size] = []
    for size in _judged(own, folds, goals, average, ladder):
        sizes.append(size)
        best = min(reversed(sizes), key=cost)
        # Classes that are told apart to within one row leave further columns nothing to add.
        # The right order within each pair or batch does not yet do that.
        separated = folds.outcome.classes and (1 - size.score) * folds.outcome.rows < 1 - 1e-9
        separated = separated and folds.outcome.batches is None
        if size.columns == least and separated and settings.prefer == "small":
            break
        # On many rows, even a sliver of the variance can be a clear loss.
        is_faithful = size.missed <= preference.negligible * _noise(folds, average)
        loses_little = size.loss <= tuning.FAR_BEHIND + preference.price * size.columns
        if size.columns >= least and is_faithful and loses_little:
            break
        if preference.price * size.columns > cost(best):
            break  # the price alone rules out all further sizes
    return [size for size in sizes if size.columns <= best.columns]


def _noise(folds: Folds, average: Average) -> float:
    """Where a quantity is predicted almost exactly, a sliver of the fit is much of the error.

    Not so for classes: far from the boundary, the linear predictor hardly matters. Within
    batches it does, since each of them puts the boundary elsewhere.
    """
    outcome = folds.outcome
    if isinstance(outcome, Quantity):
        return average.unexplained
    if outcome.batches is None or not outcome.classes:
        return 1.0
    # Even a perfect model of classes leaves this share, so it is taken off, as Nagelkerke does.
    least = np.exp(-outcome.deviance(np.zeros((outcome.outputs, outcome.rows))) / outcome.free_rows)
    return float(max(average.unexplained - least, 1e-9) / (1 - least + 1e-9))


def _judged(
    own: Shortlisted, folds: Folds, goals: list[Floats], average: Average, ladder: list[int]
) -> Iterator[Size]:
    """`goals` are the set's own average, and then its inner folds'."""
    outcome, whole, sets = folds.outcome, folds.pooled(goals[1:]), [own, *folds.inner]
    weights = row_weights(outcome, whole)
    variance = _variance(whole - folds.pooled(folds.nulls), weights)
    signal_to_noise = min(1 / average.unexplained - 1, 1 / _noise(folds, average))
    paths = [pruned(*each, goal, average, ladder) for each, goal in zip(sets, goals, strict=True)]
    for fit, *inner in in_step(paths, [null_fit(each.design.training) for each in sets]):
        coefs = [one.on(each.design) for one, each in zip(inner, folds.inner, strict=True)]
        missed = _variance((eta := folds.pooled(coefs)) - whole, weights) / variance
        # The loss that `missed` implies is steadier than the one that is seen.
        seen = outcome.deviance(eta) - outcome.deviance(whole)
        loss = (seen + outcome.rows * np.log1p(missed * signal_to_noise)) / 2
        count = len(columns_of(fit.terms))
        yield Size(count, Tuned(fit, inner), missed, loss, folds.score(eta))


def _variance(eta: Floats, weights: Floats) -> float:
    if len(eta) > 1:  # what all classes share changes no probability
        eta = eta - eta.mean(axis=0)
    return float((np.square(eta - eta.mean(axis=1, keepdims=True)) * weights).sum()) + 1e-300


def shortest_within(sizes: list[Size], margin: float) -> Size:
    top = np.nanmax([-np.inf, *(each.score for each in sizes)])
    return next((each for each in sizes if each.score >= top - margin), sizes[-1])

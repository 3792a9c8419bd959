"""The weights of a pruned model and of trees on its columns, as the inner folds choose them."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from featcut import tuning
from featcut.arrays import Floats, Indices, linear
from featcut.learners.fit import Tuned
from featcut.learners.lasso.averaging import exponential_weights
from featcut.learners.lasso.trees import grow_trees, scaled
from featcut.learners.training import TrainingSet
from featcut.settings import Settings


@dataclass(frozen=True)
class _Parts:
    """What one inner fold predicts, in parts that add up."""

    training: TrainingSet
    positions: Indices
    null: Floats
    linear: Floats
    trees: Floats


def stack(
    training: TrainingSet, model: Tuned, with_trees: bool, settings: Settings
) -> tuple[Tuned, float]:
    """The model with its weights, and the trees' share in it. The inner models stay linear."""
    training, parts = training.on_scale(model.fit.log_outcome), list[_Parts]()
    preference = tuning.PREFERENCES[settings.prefer]
    grow = partial(grow_trees, seed=settings.seed, leaf_size=preference.leaf_size)
    for fold, fit in zip(training.inner_folds, model.inner, strict=True):
        if (
            sum(len(part.positions) for part in parts) >= 2 * tuning.TREE_ROWS
        ):  # they settle two weights
            break
        design = fit.design(fold.training)
        x, inputs = design.with_inputs(fold.validation)
        null = linear(design.baseline, x)
        trees = np.zeros_like(null)
        if with_trees and len(inputs):
            trees = grow(design, share=preference.trees * tuning.INNER_TREE_SHARE).predict(inputs)
        fitted = linear(fit.on(design), x) - null
        parts.append(_Parts(design.training, fold.positions, null, fitted, trees))
    outcome = training.outcome.take(np.concatenate([part.positions for part in parts]))

    def deviance(linear_weight: float, tree_weight: float) -> float:
        etas = [
            p.training.scale.backward(p.null + linear_weight * p.linear + tree_weight * p.trees)
            for p in parts
        ]
        return outcome.deviance(training.pooled(etas))

    # Trees shrink, and on a link scale by an amount that varies.
    slope = min(tuning.TREE_SLOPES, key=lambda each: deviance(0, each)) if with_trees else 0
    shares = tuning.TREE_SHARES if with_trees else (0.0,)
    grid = np.array([(m * (1 - s), m * s) for s in shares for m in tuning.STACK_SCALES])
    deviances = np.array([deviance(a, b * slope) for a, b in grid]) / training.null.design_effect
    mixed = grid[:, 1] > 0
    wins = (
        with_trees and deviances[mixed].min() <= deviances[~mixed].min() + preference.tree_handicap
    )
    grid, deviances = grid[mixed == wins], deviances[mixed == wins]
    weights = exponential_weights(deviances, tuning.LEARNER_TEMPERATURE) @ grid
    # A weak model can be so sure of itself that it does worse than a constant.
    while deviance(weights[0], weights[1] * slope) > deviance(0, 0) + tuning.IDLE_GAIN:
        weights /= 2

    grown = None
    if weights[1]:
        grown = grow(model.fit.design(training), share=preference.trees).weighted(
            weights[1] * slope
        )
    folds = zip(training.inner_folds, model.inner, strict=True)
    inner = [scaled(fit, fold.training, weights.sum()) for fold, fit in folds]
    treeless = None if grown is None else scaled(model.fit, training, weights.sum())
    stacked = Tuned(scaled(model.fit, training, weights[0], grown), inner, treeless)
    return stacked, weights[1] / weights.sum()

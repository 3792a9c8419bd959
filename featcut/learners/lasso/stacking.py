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
        if sum(len(part.positions) for part in parts) >= 2 * tuning.TREE_ROWS:
            break  # so many settle two weights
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

    weights, slope = np.array([1.0, 0.0]), 0.0
    if with_trees:
        # Trees shrink, and on a link scale by an amount that varies.
        slope = min(tuning.TREE_SLOPES, key=lambda each: deviance(0, each))
        grid = np.array([(1 - share, share) for share in tuning.TREE_SHARES])
        losses = np.array([deviance(a, b * slope) - deviance(1, 0) for a, b in grid])
        losses /= training.null.design_effect
        # The inner folds' forests are smaller and noisier, so only a clear loss rules trees out.
        if losses.min() <= tuning.CLEAR_GAIN:
            weights = exponential_weights(losses) @ grid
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

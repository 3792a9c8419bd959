"""Extremely randomised trees on a model's own columns, fitted to the residual of the null model."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import scipy.special

from featcut import tuning
from featcut.arrays import Floats, linear
from featcut.learners.design import Design
from featcut.learners.fit import Fit, Trees
from featcut.learners.null import null_fit
from featcut.learners.scans import residual_of
from featcut.learners.training import TrainingSet
from featcut.model.forest import Forest

_DIGITS = 5  # of a standardised threshold, and of a leaf's share of the linear predictor


@dataclass(frozen=True)
class Grown:
    """Trees whose weight in the model is still open."""

    trees: list[Any]  # scikit-learn's
    unit: float  # turns their sum into a Newton step of the linear predictor

    def predict(self, inputs: Floats) -> Floats:
        rows = np.ascontiguousarray(inputs.T, np.float32)
        return self.unit * np.sum([t.predict(rows).reshape(len(rows), -1).T for t in self.trees], 0)

    def weighted(self, weight: float) -> Trees:
        sizes = np.array([tree.node_count for tree in self.trees])
        roots = sizes.cumsum() - sizes
        input_, threshold, right, values = (
            np.concatenate([getattr(tree, name) for tree in self.trees])
            for name in ("feature", "threshold", "children_right", "value")
        )
        leaf = right < 0
        forest = Forest(
            roots.tolist(),
            np.where(leaf, -1, input_).tolist(),
            np.where(leaf, 0, threshold).round(_DIGITS).tolist(),
            np.where(leaf, leaf.cumsum() - 1, right + roots.repeat(sizes)).tolist(),
            (weight * self.unit * values[leaf, :, 0].T).round(_DIGITS + 2).tolist(),
        )
        gains = np.sum([t.compute_feature_importances(normalize=False) for t in self.trees], 0)
        return Trees(forest, gains / (gains.sum() + 1e-300))


TREE_MODULE = "sklearn.tree"  # it takes a second to import, which only runs with trees need pay


def grow_trees(design: Design, seed: int, leaf_size: int, share: float = 1.0) -> Grown:
    """On the design's standardised variables."""
    from sklearn import config_context
    from sklearn.tree import ExtraTreeRegressor

    outcome, random = design.outcome, np.random.RandomState(seed)
    residual, curvature = outcome.derivatives(linear(design.baseline, design.x))
    x = np.asfortranarray(design.inputs.T, np.float32)
    y = np.ascontiguousarray((residual / outcome.weights).T)
    rows = min(outcome.rows, tuning.TREE_ROWS)
    settings = {
        "min_samples_leaf": max(leaf_size, rows // tuning.MOST_LEAVES),
        "max_features": int(
            np.clip(x.shape[1] * tuning.SPLIT_SHARE, 2, tuning.SPLIT_CELLS // rows)
        ),
    }
    # A tree's time and its size in model.json grow with the classes.
    count, trees = (
        int(tuning.TREES * share * min(1, tuning.MANY_CLASSES / outcome.outputs) ** 0.5),
        [],
    )
    is_even = (outcome.weights == 1).all()
    with config_context(skip_parameter_validation=True, assume_finite=True):
        for _ in range(count):
            weights = None if is_even else outcome.weights  # scikit-learn is slow to check them
            if rows < outcome.rows:
                weights = outcome.weights * (random.random(outcome.rows) < rows / outcome.rows)
            tree = ExtraTreeRegressor(**settings, random_state=random)
            trees.append(tree.fit(x, y, weights, check_input=False).tree_)
    return Grown(trees, 1 / count / float(curvature.mean() + 1e-12))


def hints_at_interactions(training: TrainingSet, fit: Fit) -> bool:
    """Whether a product of two of the model's variables goes with its residual (score tests)."""
    z, residual = fit.design(training, precise=False).inputs, residual_of(training, fit)
    z = z[: 3 * tuning.LEADING_TERMS].clip(-tuning.USUAL_DEVIATIONS, tuning.USUAL_DEVIATIONS)
    squares, pairs = np.square(z), np.triu_indices(len(z), 1)
    sums = sum(np.square((z * each) @ z.T) for each in residual)
    variances = (squares * np.square(residual).sum(axis=0)) @ squares.T / training.outcome.freedom
    level = tuning.ENTRY_LEVEL / tuning.STRICTER / max(1, len(pairs[0]))
    return bool(
        (sums > variances * scipy.special.chdtri(training.outcome.freedom, level))[pairs].any()
    )


def scaled(fit: Fit, training: TrainingSet, weight: float, trees: Trees | None = None) -> Fit:
    """The fit moved this share of the way from the model without features, plus any trees."""
    null, coef = null_fit(training.on_scale(fit.log_outcome)), weight * fit.coef
    coef[list(map(fit.terms.index, null.terms))] += (1 - weight) * null.coef
    return replace(fit, coef=coef, trees=trees)

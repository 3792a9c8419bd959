"""Whether a model should take out the shift of a batch that it has never seen."""

import math
from dataclasses import replace

import numpy as np

from featcut import tuning
from featcut.arrays import Floats
from featcut.learners.fit import Tuned
from featcut.learners.training import TrainingSet


def fit_to_travel(training: TrainingSet, model: Tuned) -> Tuned:
    """The inner folds decide: a batch's mean can be its instrument's doing, or its patients'."""
    if not training.names_batches or not len(model.fit.features(training)):
        return model
    training = training.on_scale(model.fit.log_outcome)
    outcome = training.outcome.across_batches.take(training.validated)
    folds = list(zip(training.inner_folds, model.inner, strict=True))
    designs = [fit.design(fold.training) for fold, fit in folds]

    def predicted(shifts_from: int | None) -> Floats:
        etas = []
        for (fold, fit), design in zip(folds, designs, strict=True):
            eta = fit.eta(design, *design.with_inputs(fold.validation, shifts_from, as_new=True))
            eta += replace(fit, shifts_from=shifts_from).level_when_new(design)
            etas.append(design.training.scale.backward(eta))
        return training.pooled(etas)

    centred, plain = predicted(2), predicted(None)
    if outcome.deviance(centred) > outcome.deviance(plain) - tuning.CLEAR_GAIN:
        return model
    # Taking out the mean of m rows also takes 1/m of their signal's variance.
    rows = max(
        2, math.ceil(centred.var(axis=1).sum() / np.square(plain - centred).mean(axis=1).sum())
    )
    fit, *inner = (replace(each, shifts_from=rows) for each in (model.fit, *model.inner))
    return Tuned(fit, inner, model.treeless and replace(model.treeless, shifts_from=rows))

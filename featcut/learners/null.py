"""The model without features, which every test and every path starts from."""

from dataclasses import replace

import numpy as np
import scipy.special

from featcut import tuning
from featcut.arrays import linear
from featcut.learners.design import Design
from featcut.learners.fit import Fit, Tuned
from featcut.learners.training import NullModel, TrainingSet
from featcut.solvers.newton import baseline


def with_null_model(training: TrainingSet) -> TrainingSet:
    x, outcome = Design(training, [], precise=True).x, training.outcome
    coef = baseline(x, outcome)
    residual, _ = outcome.derivatives(linear(coef, x))
    by_unit = sum(np.square(np.bincount(training.units, each)).sum() for each in residual)
    clustering = max(1.0, float(by_unit / (np.square(residual).sum() + 1e-300)))
    return replace(training, null=NullModel(coef, float(np.mean(outcome.weights**2)) * clustering))


def null_fit(training: TrainingSet) -> Fit:
    return Fit(Design(training, []).terms, training.null.coef, training.log_outcome)


def without_features(training: TrainingSet) -> Tuned:
    """The covariates alone if they predict, else only the intercept."""
    design = Design(training, [])
    before, after = (
        design.outcome.deviance(linear(fit(training).on(design), design.x))
        for fit in (_without_covariates, null_fit)
    )
    # They were named in advance, so a plain likelihood-ratio test is enough.
    freedom = (len(training.catalog.covariates) + training.traits.absorbed) * design.outcome.freedom
    needed = scipy.special.chdtri(freedom, tuning.TEST_LEVEL) * training.null.design_effect
    fit = null_fit if freedom and before - after > needed else _without_covariates
    return Tuned(fit(training), list(map(fit, training.inner_sets)))


def _without_covariates(training: TrainingSet) -> Fit:
    design, count = Design(training, []), 1 + len(training.trend)
    return Fit.of(design, np.arange(count), baseline(design.x[:count], design.outcome))

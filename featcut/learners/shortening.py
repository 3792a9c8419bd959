"""A model or a shortlist on fewer of its columns."""

import numpy as np

from featcut.arrays import Indices
from featcut.learners.design import Fit, Tuned
from featcut.learners.importance import by_importance
from featcut.learners.search import Limits, Shortlist, search_within
from featcut.learners.training import TrainingSet
from featcut.model.terms import columns_in, columns_of
from featcut.solvers.projection import row_weights


def top_of_shortlist(
    training: TrainingSet, shortlist: Shortlist, count: int, limits: Limits
) -> Shortlist:
    columns = shortlist.columns[:count]
    allowed, searched = {*columns.tolist(), *training.catalog.always.tolist()}, shortlist.searched
    if not allowed.issuperset(columns_of(searched.terms).tolist()):
        searched = search_within(training, columns, limits).fit
    extra = [term for term in shortlist.extra_terms if columns_in(term) <= allowed]
    return Shortlist(columns, searched, extra)


def leading_features(training: TrainingSet, fit: Fit, count: int) -> Indices:
    return training.catalog.without_always(by_importance(training, fit))[:count]


def shortened(training: TrainingSet, model: Tuned, features: Indices) -> Tuned:
    """On these features and the covariates, without trees. Each inner model keeps as many."""
    inner = [
        _projected(fold.training, fit, leading_features(fold.training, fit, len(features)))
        for fold, fit in zip(training.inner_folds, model.inner, strict=True)
    ]
    return Tuned(_projected(training, model.fit, features), inner)


def _projected(training: TrainingSet, fit: Fit, features: Indices) -> Fit:
    """The terms of these features that come closest to the fit's own fitted values."""
    design, allowed = fit.design(training), {*features.tolist(), *training.catalog.always.tolist()}
    members = np.sort(design.positions(t for t in fit.terms if columns_in(t) <= allowed))
    eta = fit.eta(design, design.x, design.inputs)
    root = np.sqrt(row_weights(design.outcome, eta))
    coef = np.linalg.lstsq((design.x[members] * root).T, (eta * root).T, 1e-6)[0]
    return Fit.of(design, members, coef)

"""A model or a shortlist on fewer of its columns."""

import numpy as np

from featcut.arrays import Indices
from featcut.learners.fit import Fit, Tuned
from featcut.learners.importance import by_importance
from featcut.learners.lasso.stacking import stack
from featcut.learners.swap.search import Limits, Shortlist, as_shortlist
from featcut.learners.training import TrainingSet
from featcut.learners.travel import fit_to_travel
from featcut.model.terms import columns_in
from featcut.settings import Settings
from featcut.solvers.projection import project


def top_of_shortlist(
    training: TrainingSet, shortlist: Shortlist, count: int, limits: Limits
) -> Shortlist:
    columns = shortlist.columns[:count]
    allowed, searched = {*columns.tolist(), *training.catalog.always.tolist()}, shortlist.searched
    if not all(columns_in(term) <= allowed for fit in searched for term in fit.terms):
        searched = as_shortlist(training, columns, limits).searched
    extra = [term for term in shortlist.extra_terms if columns_in(term) <= allowed]
    return Shortlist(columns, searched, extra)


def top_of_model(training: TrainingSet, model: Tuned, count: int, settings: Settings) -> Tuned:
    if len(features := _leading_features(training, model.fit, count + 1)) <= count:
        return model
    shorter = shortened(training, model, features[:count])
    return fit_to_travel(
        training, stack(training, shorter, model.fit.trees is not None, settings)[0]
    )


def _leading_features(training: TrainingSet, fit: Fit, count: int) -> Indices:
    return training.catalog.without_always(by_importance(training, fit))[:count]


def shortened(training: TrainingSet, model: Tuned, features: Indices) -> Tuned:
    """On these features and the covariates, without trees. Each inner model keeps as many."""
    inner = [
        _projected(fold.training, fit, _leading_features(fold.training, fit, len(features)))
        for fold, fit in zip(training.inner_folds, model.inner, strict=True)
    ]
    return Tuned(_projected(training, model.fit, features), inner)


def _projected(training: TrainingSet, fit: Fit, features: Indices) -> Fit:
    """The terms of these features that come closest to the fit's own fitted values."""
    design, allowed = fit.design(training), {*features.tolist(), *training.catalog.always.tolist()}
    members = np.sort(design.positions(t for t in fit.terms if columns_in(t) <= allowed))
    eta = fit.eta(design, design.x, design.inputs)
    return Fit.of(design, members, project(design.x[members], design.outcome, eta))

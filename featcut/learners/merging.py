"""Near-alike features of one training set's model, each group as its first principal component."""

from dataclasses import replace

import numpy as np
import scipy.cluster.hierarchy
import scipy.special

from featcut import tuning
from featcut.arrays import Floats, Indices, linear
from featcut.learners.design import Design
from featcut.learners.fit import Fit, Group, Tuned, out_of_fold
from featcut.learners.training import TrainingSet
from featcut.model.terms import Basis, basis_of, column_of, singles, variables_of
from featcut.settings import Settings
from featcut.solvers.projection import project


def merge_groups(training: TrainingSet, tuned: Tuned, settings: Settings) -> Tuned:
    """With `--merge auto`, nothing merges if the inner folds show that it costs too much."""
    fit = _merged(training, tuned.fit, settings)
    if not fit.groups:
        return tuned
    folds = zip(training.inner_folds, tuned.inner, strict=True)
    inner = [_merged(fold.training, own, settings) for fold, own in folds]
    merged = replace(tuned, fit=fit, inner=inner)
    if settings.merge == "always":
        return merged
    training = training.on_scale(fit.log_outcome)
    deviance = training.outcome.take(training.validated).deviance
    before, after = (deviance(out_of_fold(training, each.inner)) for each in (tuned, merged))
    return merged if after <= before + tuning.CLEAR_GAIN else tuned


def _merged(training: TrainingSet, fit: Fit, settings: Settings) -> Fit:
    if settings.merge == "never":
        return fit
    design = fit.design(training)
    outcome, eta = design.outcome, linear(fit.on(design), design.x)

    def costs_little(groups: list[Group]) -> bool:
        constrained = linear(_constrained(design, eta, groups), design.x)
        freedom = sum(len(group.members) - 1 for group in groups) * outcome.freedom
        allowed = scipy.special.chdtri(freedom, tuning.MERGE_LEVEL)
        return bool(outcome.deviance(constrained) - outcome.deviance(eta) <= allowed)

    # Together with those before it: in spectra, one group can make up for another's loss.
    groups: list[Group] = []
    for group in near_alike(design, settings.min_correlation):
        if settings.merge == "always" or costs_little([*groups, group]):
            groups.append(group)
    if not groups:
        return fit
    return replace(fit, terms=design.terms, coef=_constrained(design, eta, groups), groups=groups)


def near_alike(design: Design, min_correlation: float) -> list[Group]:
    """Complete linkage, so that every pair in a group passes the threshold."""
    alone = [t for t in design.terms[design.fixed :] if len(design.by_column[column_of(t[0])]) == 1]
    variables = variables_of(term for term in alone if len(term) == 1)
    variables = variables[basis_of(variables) < Basis.MISSING]
    x = design.x[design.positions(singles(variables))]
    x = x / (np.linalg.norm(x, axis=1, keepdims=True) + 1e-30)
    correlation = x @ x.T
    distances = np.maximum(1 - abs(correlation[np.triu_indices(len(x), 1)]), 0)
    limit = 1 - min_correlation + 1e-7
    if not (distances <= limit).any():
        return []
    tree = scipy.cluster.hierarchy.linkage(distances, "complete")
    labels = scipy.cluster.hierarchy.fcluster(tree, limit, "distance")
    clusters = [np.flatnonzero(labels == label) for label in dict.fromkeys(labels)]
    return [_component(variables[c], correlation[np.ix_(c, c)]) for c in clusters if len(c) > 1]


def _component(members: Indices, correlation: Floats) -> Group:
    sizes, directions = np.linalg.eigh(correlation)
    loadings = directions[:, -1] * np.sign(directions[0, -1])
    return Group(members.tolist(), loadings, float(sizes[-1] / sizes.sum()))


def _constrained(design: Design, eta: Floats, groups: list[Group]) -> Floats:
    """The coefficients that come closest to `eta` with each group's tied to its loadings."""
    mixing = np.eye(len(design.terms))
    for group in groups:
        members = design.positions(singles(group.members))
        mixing[members] = 0
        mixing[members[0], members] = group.loadings
    mixing = mixing[mixing.any(axis=1)]
    return mixing.T @ project(mixing @ design.x, design.outcome, eta)

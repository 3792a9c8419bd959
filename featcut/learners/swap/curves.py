"""The search for each chosen column's scale and curve, and for columns that act through a bowl."""

from dataclasses import replace

import numpy as np

from featcut import tuning
from featcut.arrays import Floats, Indices
from featcut.learners.design import Design
from featcut.learners.fit import Fit
from featcut.learners.swap.search import Limits, SearchResult, search
from featcut.learners.training import TrainingSet
from featcut.model.curves import BOWLS, CURVES, KNOT_STEP
from featcut.model.terms import Basis, Term, columns_of, singles, variable
from featcut.solvers.gram import Gram
from featcut.solvers.subset import Subset

_BOWLS = Basis.CURVE + np.array(BOWLS)
_FARTHEST = 64  # deviations; it bounds the number of bins


def search_curves(
    training: TrainingSet, found: SearchResult, bowls: Indices, limits: Limits, curved: bool
) -> SearchResult:
    """`bowls` are columns outside the model whose distance from their mean looks promising."""
    catalog, limits = training.catalog, replace(limits, looks_ahead=False)
    for _ in range(tuning.RESCREENS):
        members = catalog.without_always(columns_of(t for t in found.fit.terms if len(t) == 1))
        members = members[catalog.level_counts[members] == 0][: tuning.LEADING_TERMS]
        # A member has paid for its column. A further term pays only for the choice among them.
        straight = singles(catalog.all_variables(members))
        of_curve = limits.threshold(training, len(members) * len(CURVES))
        bent = _promising(training, found.fit, members, of_curve / 2) if curved else []
        of_bowl = limits.threshold(training, stricter=tuning.STRICTER)
        thresholds = (
            dict.fromkeys(singles(variable(bowls[:, None], _BOWLS).ravel()), of_bowl)
            | dict.fromkeys(bent, of_curve)
            | dict.fromkeys(straight, limits.threshold(training, len(straight)))
        )
        if len(thresholds) == len(members):
            break
        before = set(found.fit.terms)
        found = search(Design(training, [*before, *thresholds]), limits, found, thresholds)
        if set(found.fit.terms) == before:
            break
    return found


def _promising(training: TrainingSet, fit: Fit, members: Indices, least: float) -> list[Term]:
    """Each member's best few curves, if they gain at least so much."""
    design = Design(training, [*fit.terms, *singles(variable(members))])
    residual, weights = design.working_residual(fit.on(design))
    inside = set(design.positions(term for term in fit.terms if len(term) == 1).tolist())
    terms = []
    for column in members.tolist():
        own = design.x[sorted(inside.intersection(design.by_column[column]))]
        gains = curve_gains(design.inputs[design.slot[variable(column)]], own, residual, weights)
        best = np.argsort(-gains, kind="stable")[: tuning.RUNNERS_UP]
        terms += singles(variable(column, Basis.CURVE) + best[gains[best] > least])
    return terms


def curve_gains(z: Floats, own: Floats, residual: Floats, weights: Floats) -> Floats:
    """Beside the column's `own` terms. Rows are pooled in bins of z, where curves are straight."""
    bins = np.floor(z.clip(-_FARTHEST, _FARTHEST) / KNOT_STEP).astype(np.intp)
    bins -= bins.min()
    sizes = np.bincount(bins, weights) + 1e-30
    centres, *means = (np.bincount(bins, each * weights) / sizes for each in (z, *own))
    x = np.array([np.ones(len(sizes)), *means, *(curve.apply(centres) for curve in CURVES)])
    gradient = x @ np.array([np.bincount(bins, each) for each in residual]).T
    subset = Subset(Gram.by_rows(x, sizes), gradient, np.zeros(len(x)), np.arange(1 + len(own)))
    return subset.addition_gains()[1 + len(own) :]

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
        thresholds = dict.fromkeys(straight, limits.threshold(training, len(straight)))
        if curved:
            of_curve = limits.threshold(training, len(members) * len(CURVES))
            of_bowl = limits.threshold(training, stricter=tuning.STRICTER)
            offers = dict.fromkeys(bowls.tolist(), (BOWLS, of_bowl))
            offers |= dict.fromkeys(members.tolist(), (len(CURVES), of_curve))
            thresholds |= _promising_curves(training, found.fit, offers)
        if len(thresholds) == len(members):
            break
        before = set(found.fit.terms)
        found = search(Design(training, [*before, *thresholds]), limits, found, thresholds)
        if set(found.fit.terms) == before:
            break
    return found


def _promising_curves(
    training: TrainingSet, fit: Fit, offers: dict[int, tuple[int, float]]
) -> dict[Term, float]:
    """Each column is offered so many of the curves at a threshold. The best few come near it."""
    design = Design(training, [*fit.terms, *singles(map(variable, offers))])
    residual, weights = design.working_residual(fit.on(design))
    inside = set(design.positions(term for term in fit.terms if len(term) == 1).tolist())
    thresholds: dict[Term, float] = {}
    for column, (count, threshold) in offers.items():
        z = design.inputs[design.slot[variable(column)]]
        own = design.x[sorted(inside.intersection(design.by_column[column]))]
        gains = curve_gains(z, own, residual, weights)[:count]
        best = np.argsort(-gains, kind="stable")[: tuning.RUNNERS_UP]
        best = best[gains[best] > threshold / 2]
        thresholds |= dict.fromkeys(singles(variable(column, Basis.CURVE) + best), threshold)
    return thresholds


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

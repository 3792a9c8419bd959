"""The search for each chosen column's scale and shape, and for columns that act through a bowl."""

from dataclasses import replace

import numpy as np

from featcut import tuning
from featcut.arrays import Floats, Indices, linear, weighted
from featcut.learners.design import Design, Fit
from featcut.learners.search import Limits, SearchResult, search
from featcut.learners.training import TrainingSet
from featcut.model.curves import BOWLS, CURVES, KNOT_STEP
from featcut.model.terms import Basis, Term, columns_in, columns_of, curve_of, singles, variable
from featcut.solvers.subset import Subset

_FARTHEST = 64  # deviations; it bounds the number of bins


def search_shapes(
    training: TrainingSet, limits: Limits, found: SearchResult, bowls: Indices, curved: bool
) -> SearchResult:
    """`bowls` are columns outside the model whose distance from their mean looks promising."""
    catalog, limits = training.catalog, replace(limits, looks_ahead=False)
    for _ in range(tuning.SHAPE_ROUNDS):
        members = catalog.without_always(columns_of(t for t in found.fit.terms if len(t) == 1))
        members = members[catalog.level_counts[members] == 0][: tuning.SHAPED_COLUMNS]
        straight = singles(catalog.all_variables(members))
        bent = _curves(members, range(len(CURVES) * curved))
        new = _curves(bowls, BOWLS)
        choices = len(bent)
        if bent and training.is_tall:
            least = limits.entry_threshold(Design(training, []), choices) / 2
            bent = _curves(_most_bent(training, found.fit, members, least), range(len(CURVES)))
        if not new and not bent and len(straight) == len(members):
            break
        design = Design(training, [*found.fit.terms, *straight, *bent, *new])
        # A member has paid for its column. A further term pays only for the choice among them.
        thresholds = (
            dict.fromkeys(new, limits.entry_threshold(design, stricter=tuning.STRICTER))
            | dict.fromkeys(bent, limits.entry_threshold(design, choices))
            | dict.fromkeys(straight, limits.entry_threshold(design, len(straight)))
        )
        columns = set(columns_of(found.fit.terms).tolist())
        found = search(design, limits, found, thresholds)
        if set(columns_of(found.fit.terms).tolist()) <= columns:
            break
    return found


def _most_bent(training: TrainingSet, fit: Fit, members: Indices, least: float) -> Indices:
    """Those with a curve that gains at least so much, as many as can be searched at once."""
    design = fit.design(training, precise=False)
    eta = linear(fit.on(design), design.x)
    residual, weights, _ = design.outcome.quadratic(eta)
    residual = residual / np.sqrt(design.outcome.dispersion(eta))
    values = Design(training, singles(variable(members)))

    def best_gain(column: int) -> float:
        own = design.positions(t for t in fit.terms if len(t) == 1 and columns_in(t) == {column})
        z = values.inputs[values.slot[variable(column)]]
        return _best_curve_gain(z, design.x[own], residual, weights)

    gains = np.array(list(map(best_gain, members.tolist())))
    most = max(1, tuning.CURVE_CELLS // len(CURVES) // len(training.rows))
    best = np.argsort(-gains, kind="stable")[:most]
    return members[best[gains[best] > least]]


def _best_curve_gain(z: Floats, own: Floats, residual: Floats, weights: Floats) -> float:
    """Beside the column's `own` terms. Rows are pooled in bins of z, where curves are straight."""
    bins = np.floor(z.clip(-_FARTHEST, _FARTHEST) / KNOT_STEP).astype(np.intp)
    bins -= (first := bins.min())
    sizes = np.bincount(bins, weights) + 1e-30
    centres = (first + np.arange(len(sizes)) + 0.5) * KNOT_STEP
    means = (np.bincount(bins, each * weights) / sizes for each in own)
    x = np.array([np.ones(len(sizes)), *means, *(curve.apply(centres) for curve in CURVES)])
    gradient = x @ np.array([np.bincount(bins, each) for each in residual]).T
    subset = Subset(weighted(x, sizes), gradient, np.zeros(len(x)), np.arange(1 + len(own)))
    return float(subset.addition_gains().max())


def _curves(columns: Indices, places: range) -> list[Term]:
    bases = Basis.CURVE + np.array(places, np.intp)
    return singles(variable(columns[:, None], bases).ravel())


def on_better_outcome_scale(
    training: TrainingSet, limits: Limits, found: SearchResult, runners_up: Indices, curved: bool
) -> SearchResult:
    """A skewed outcome is searched on a log scale, and leaves it if that is likelier (Box-Cox)."""
    if not training.log_outcome:
        return found
    plain, catalog = training.on_scale(logged=False), training.catalog
    columns = catalog.without_always(np.r_[columns_of(found.fit.terms), runners_up])
    terms = singles(catalog.all_variables(columns))
    products = [term for term in found.fit.terms if len(term) > 1]
    rival = search(Design(plain, [*terms, *products]), limits, terms[0])
    bowls = columns_of(term for term in found.fit.terms if curve_of(term))
    rival = search_shapes(plain, limits, rival, bowls, curved)
    if _cost(plain, rival, limits) < _cost(training, found, limits):
        return replace(rival, gains=found.gains | rival.gains)
    return found


def _cost(training: TrainingSet, found: SearchResult, limits: Limits) -> float:
    """The search's objective, with the likelihood taken in the outcome's own units."""
    objective = search(Design(training, found.fit.terms), limits, found).objective
    scale, outcome = training.scale, training.outcome
    logs = 0 if scale.log_origin is None else scale.unstandardised(outcome.y[0])
    return objective + 2 * float((outcome.weights * (np.log(scale.unit) + logs)).sum())

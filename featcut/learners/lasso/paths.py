"""The learners that are averaged. Each is a path: coefficients, from most shrunk to least."""

from collections.abc import Iterator
from itertools import tee

import numpy as np

from featcut import tuning
from featcut.arrays import Floats, Indices, Mask, linear
from featcut.learners.design import Design
from featcut.learners.fit import Fit
from featcut.solvers.newton import minimise, most_refitted, prior, refit
from featcut.solvers.ridge import Components, ridge_fit

type Path = Iterator[Floats]


def paths_of(design: Design, searched: Fit, favoured: int | None = None) -> dict[str, Path]:
    """A step is fitted only when it is asked for. The LASSO may favour one block."""
    lasso, to_relax = tee(_lasso(design, favoured))
    inside = {variable for term in searched.terms for variable in term}  # with any trend's
    return {
        "null": iter([design.baseline]),
        "search": iter([searched.on(design)]),
        "lasso": lasso,
        "refit": _relaxed(design, to_relax),
        "ridge": _ridge(design, slice(None)),
        "polynomial": _ridge(design, design.positions(filter(inside.issuperset, design.terms))),
    }


def lasso_penalties(design: Design) -> Floats:
    """They fall from just under the least that keeps every feature out."""
    residual, _ = design.outcome.derivatives(linear(design.baseline, design.x))
    largest = abs(design.x[design.fixed :] @ residual.T.astype(design.x.dtype)).max() + 1e-12
    return float(largest) * _falling(tuning.LASSO_STEP, tuning.PATH_DEPTH**0.5)[1:]


def _falling(step: float, depth: float) -> Floats:
    return step ** np.arange(int(np.log(depth) / np.log(step)) + 1)


def _lasso(design: Design, favoured: int | None) -> Path:
    blocks = design.training.catalog.block_of[design.columns]
    factors = _free(design) / np.where(blocks == favoured, tuning.FAVOUR, 1)
    coef, ridge = design.baseline, prior(len(design.x), design.outcome)
    for penalty in lasso_penalties(design):
        if np.count_nonzero(coef) > tuning.MOST_TERMS:
            return
        lasso, tolerance = penalty * factors, _tolerance(design, coef)
        yield (coef := minimise(design.x, design.outcome, coef, lasso, ridge, tolerance))


def _relaxed(design: Design, lasso: Path) -> Path:
    """The LASSO's small models without its shrinkage."""
    for coef in map(np.copy, lasso):
        used = np.flatnonzero(coef.any(axis=1) | ~_free(design))
        if len(used) - design.fixed > min(tuning.MOST_RELAXED_TERMS, most_refitted(design.outcome)):
            return
        coef[used] = refit(design.x[used], design.outcome, coef[used], 0.1)
        yield coef


def _ridge(design: Design, used: Indices | slice) -> Path:
    x, outcome, free, coef = design.x[used], design.outcome, _free(design)[used], design.baseline
    components, weak = Components(x, free), prior(len(design.x), outcome)[used]
    _, curvature = outcome.derivatives(linear(coef, design.x))
    strongest = curvature.sum(axis=1).mean() * len(design.x)
    for strength in strongest * _falling(tuning.RIDGE_STEP, tuning.PATH_DEPTH):
        ridge, tolerance = np.where(free, strength, weak), _tolerance(design, coef) / 10
        solve, coef = components.preconditioner(outcome, linear(coef[used], x), ridge), coef.copy()
        coef[used] = ridge_fit(x, outcome, coef[used], ridge, tolerance, solve)
        yield coef


def _free(design: Design) -> Mask:
    return np.arange(len(design.x)) >= design.fixed


def _tolerance(design: Design, coef: Floats) -> float:
    """A change of the loss that no choice could notice."""
    noise = design.outcome.dispersion(linear(coef, design.x))
    return tuning.PATH_TOLERANCE * design.outcome.rows**0.5 * noise

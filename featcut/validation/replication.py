"""Each listed feature's effect in each batch."""

import numpy as np
import scipy.special

from featcut import tuning
from featcut.arrays import Floats, Indices, linear
from featcut.families.base import Outcome
from featcut.families.binary import Binary
from featcut.learners.fit import Fit
from featcut.model.terms import column_of
from featcut.results.summary import BatchEffect
from featcut.solvers.newton import baseline, prior
from featcut.stages.plan import Plan
from featcut.validation.evidence import leading_terms


def batch_effects(plan: Plan, fit: Fit, columns: Indices) -> list[BatchEffect]:
    """Of a feature's leading variable, beside the covariates. A small set shows none by itself."""
    batching, design = plan.layout.structure.batching, fit.design(plan.final)
    batches = design.outcome.batches
    assert batching is not None and batches is not None
    found, leading = [], leading_terms(fit, columns)
    for place in np.flatnonzero(batches.sizes > tuning.SMALL_REPLICATE_SET):
        rows = np.flatnonzero(batches.of_rows == place)
        outcome = design.outcome.across_batches.take(rows)
        covariates, inputs = design.x[: design.fixed, rows], design.inputs[:, rows]
        for _, variable, output in leading:
            if (column := column_of(variable)) not in plan.catalog.always:
                x = np.vstack([covariates, inputs[design.slot[variable]]])
                ends = (each * design.training.scale.unit for each in _effect(x, outcome, output))
                names = batching.names[batches.present[place]], plan.catalog.all_names[column]
                found.append(BatchEffect(*names, *(e if np.isfinite(e) else None for e in ends)))
    return found


def _effect(x: Floats, outcome: Outcome, output: int) -> list[float]:
    """The last column's coefficient with Wald's 95% interval; of many classes, one against all."""
    if outcome.outputs > 1:
        outcome = Binary(outcome.y[[output]], outcome.weights)
    if not np.ptp(x[-1]) or not np.ptp(outcome.y, axis=1).any():
        return [np.nan] * 3
    x[-1] -= x[-1].mean()
    eta, freedom = linear(coef := baseline(x, outcome), x), max(outcome.rows - len(x), 1)
    information = outcome.hessian(eta, x, np.zeros(len(x), np.intp))
    variance = np.linalg.inv(information + np.diag(prior(len(x), outcome) + 1e-9))[-1, -1]
    variance *= outcome.dispersion(eta) * outcome.rows / freedom
    half = scipy.special.stdtrit(freedom, 0.975) * np.sqrt(variance)
    return [float(coef[-1, 0] + side * half) for side in (0, -1, 1)]

"""One penalised Newton solver for every family: the LASSO and plain refits.

It minimises  sum(loss) + sum_j lasso_j |b_j| + ridge_j b_j² / 2  by an active-set method, which
near-identical columns do not slow down as they do coordinate descent.
"""

import numpy as np

from featcut import tuning
from featcut.arrays import Floats, Indices, Mask
from featcut.errors import ConvergenceError
from featcut.families.base import Outcome

_MAX_STEPS = 100
_MAX_HALVINGS, _MAX_EXTRA_HALVINGS = 20, 100
_ROUNDING = 1e-4  # of a loss that is computed from float32 columns


def linear(coef: Floats, x: Floats) -> Floats:
    """The linear predictor of coefficients shaped (columns, outputs)."""
    used = np.flatnonzero(coef.any(axis=1))
    if 4 * len(used) < len(x):
        coef, x = coef[used], x[used]
    return (coef.T.astype(x.dtype) @ x).astype(float)


def minimise(
    x: Floats, outcome: Outcome, start: Floats, lasso: Floats, ridge: Floats, tolerance: float
) -> Floats:
    """Stops after a step that lowers the objective by less than `tolerance`.

    Raises ConvergenceError if it runs out of steps, or cannot descend where it should.
    """
    lasso, ridge = lasso[:, None], ridge[:, None]

    def objective(coef: Floats, eta: Floats) -> float:
        return float(outcome.losses(eta).sum() + (lasso * abs(coef) + ridge * coef**2 / 2).sum())

    coef, eta = start, linear(start, x)
    value = objective(coef, eta)
    for _ in range(_MAX_STEPS):
        residual, curvature = outcome.derivatives(eta)
        negative_gradient = x @ residual.T.astype(x.dtype) - ridge * coef
        columns, outputs = at = _working_set(coef, abs(negative_gradient) - lasso, lasso == 0)
        signs = np.sign(np.where(coef[at] != 0, coef[at], negative_gradient[at])) * (
            lasso[columns, 0] > 0
        )
        slope = negative_gradient[at] - lasso[columns, 0] * signs
        if slope @ slope <= 1e-3 * tolerance * curvature.mean(axis=0).sum():
            return coef
        hessian = outcome.newton_matrix(eta, x, columns, outputs)
        # The damping covers collinear columns, and directions that the loss ignores.
        damping = 1e-9 * hessian.diagonal() + 1e-9
        hessian[np.diag_indices_from(hessian)] += ridge[columns, 0] + damping
        step = np.zeros_like(coef)
        step[at] = _signed_step(hessian, slope, coef[at], signs)
        change = linear(step, x)
        # From a start where probabilities are 0 or 1 there is no curvature, and the step is vast.
        excess = np.log2(max(1.0, float(abs(change).max())))
        for share in 0.5 ** np.arange(_MAX_HALVINGS + int(min(excess, _MAX_EXTRA_HALVINGS))):
            if (lower := objective(coef + share * step, eta + share * change)) <= value:
                break
        else:
            # No step descends. That is the optimum, as far as rounding lets the loss show.
            if slope @ step[at] <= max(tolerance, _ROUNDING * (abs(value) + outcome.rows)):
                return coef
            break
        coef, eta, value, gain = coef + share * step, eta + share * change, lower, value - lower
        if gain < tolerance:
            return coef
    raise ConvergenceError("Newton")


def refit(x: Floats, outcome: Outcome, start: Floats, tolerance: float = 1e-2) -> Floats:
    """The fit on all of `x`, whose first column is the intercept, with only the weak prior."""
    return minimise(x, outcome, start, np.zeros(len(x)), prior(len(x), outcome), tolerance)


def most_refitted(outcome: Outcome) -> int:
    """The largest model that is fitted without shrinkage. More would overfit, or take too long."""
    return min(outcome.rows // 4, tuning.MOST_UNPENALISED // outcome.outputs)


def prior(columns: int, outcome: Outcome) -> Floats:
    return np.where(np.arange(columns), outcome.prior_precision, outcome.intercept_precision)


def baseline(x: Floats, outcome: Outcome) -> Floats:
    """The fit on the intercept and the covariates, which are all of `x`."""
    start = np.zeros((len(x), outcome.outputs))
    start[0] = outcome.start()
    return refit(x, outcome, start, 1e-6)


def _working_set(coef: Floats, excess: Floats, free: Mask) -> tuple[Indices, ...]:
    """The coefficients in use, and the zero ones that most want to enter."""
    working = (coef != 0) | free
    entering = np.flatnonzero(~working & (excess > 0))
    room = 10 + np.count_nonzero(working) // 2
    working.flat[entering[np.argsort(-excess.flat[entering], kind="stable")[:room]]] = True
    return np.nonzero(working)


def _signed_step(hessian: Floats, negative_gradient: Floats, coef: Floats, signs: Floats) -> Floats:
    """The Newton step, with each coefficient that would change its sign held at zero."""
    here, moving = coef, np.ones(len(coef), bool)
    while True:
        goal = np.zeros_like(coef)
        shifted = negative_gradient + hessian @ (coef * ~moving)
        goal[moving] = coef[moving] + np.linalg.solve(hessian[moving][:, moving], shifted[moving])
        crossing = np.flatnonzero(signs * goal < 0)
        if not len(crossing):
            return goal - coef
        # Going only as far as the first change of sign is sure to lower the objective.
        reach = here[crossing] / (here[crossing] - goal[crossing])
        here = here + reach.min() * (goal - here)
        moving[crossing[reach == reach.min()]] = False

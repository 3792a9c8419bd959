"""One penalised Newton solver for every family: the LASSO and plain refits.

It minimises  sum(loss) + sum_j lasso_j |b_j| + ridge_j b_j² / 2  by an active-set method, which
near-identical columns do not slow down as they do coordinate descent.
"""

import math

import numpy as np

from featcut import tuning
from featcut.arrays import Floats, Indices, Mask, linear, products
from featcut.errors import ConvergenceError
from featcut.families.base import Outcome
from featcut.solvers.ridge import by_output, ridge_fit

_MAX_STEPS = 100
_MAX_HALVINGS, _MAX_EXTRA_HALVINGS = 20, 100
_LARGE_MODEL = 60  # coefficients
_ROUNDING = 1e-4  # of a loss that is computed from float32 columns


def minimise(
    x: Floats, outcome: Outcome, start: Floats, lasso: Floats, ridge: Floats, tolerance: float
) -> Floats:
    """Stops after a step that lowers the objective by less than `tolerance`.

    Raises ConvergenceError if it runs out of steps, or cannot descend where it should.
    """
    lasso, ridge, free = lasso[:, None], ridge[:, None], lasso[:, None] == 0

    def objective(coef: Floats, eta: Floats) -> float:
        penalty = np.vdot(lasso + ridge / 2 * (size := abs(coef)), size)
        return float(outcome.losses(eta).sum() + penalty)

    coef, eta = start, linear(start, x)
    value = objective(coef, eta)
    for _ in range(_MAX_STEPS):
        residual, curvature = outcome.derivatives(eta)
        negative_gradient = products(x, residual) - ridge * coef
        columns, outputs = at = _working_set(coef, abs(negative_gradient) - lasso, free)
        signs = np.sign(np.where(coef[at] != 0, coef[at], negative_gradient[at])) * (
            lasso[columns, 0] > 0
        )
        slope = negative_gradient[at] - lasso[columns, 0] * signs
        if slope @ slope <= 1e-3 * tolerance * curvature.mean(axis=0).sum():
            return coef
        hessian = outcome.newton_matrix(eta, x, columns, outputs)
        # The damping covers collinear columns, and directions that the loss ignores.
        hessian.flat[:: len(hessian) + 1] += ridge[columns, 0] + 1e-9 * hessian.diagonal() + 1e-9
        step = np.zeros_like(coef)
        step[at] = _signed_step(hessian, slope, coef[at], signs, tolerance)
        change = linear(step, x)
        # From a start where probabilities are 0 or 1 there is no curvature, and the step is vast.
        excess = math.log2(max(1.0, float(abs(change).max())))
        for halvings in range(_MAX_HALVINGS + int(min(excess, _MAX_EXTRA_HALVINGS))):
            moved = coef + 0.5**halvings * step, eta + 0.5**halvings * change
            if (lower := objective(*moved)) <= value:
                break
        else:
            # No step descends. That is the optimum, as far as rounding lets the loss show.
            if slope @ step[at] <= max(tolerance, _ROUNDING * (abs(value) + outcome.rows)):
                return coef
            break
        (coef, eta), value, gain = moved, lower, value - lower
        if gain < tolerance:
            return coef
    raise ConvergenceError("Newton")


def refit(x: Floats, outcome: Outcome, start: Floats, tolerance: float = 1e-2) -> Floats:
    """The fit on all of `x`, whose first column is the intercept, with only the weak prior."""
    ridge = prior(len(x), outcome)
    if outcome.outputs > tuning.MANY_CLASSES and start.size > tuning.MOST_UNPENALISED:
        tolerance *= outcome.outputs
        return ridge_fit(x, outcome, start, ridge, tolerance, by_output(x, ridge))
    return minimise(x, outcome, start, np.zeros(len(x)), ridge, tolerance)


def most_refitted(outcome: Outcome) -> int:
    """The largest model that is fitted without shrinkage. More would overfit, or take too long."""
    outputs = min(outcome.outputs, tuning.MANY_CLASSES)
    return min(outcome.free_rows // tuning.ROWS_PER_TERM, tuning.MOST_UNPENALISED // outputs)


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
    if len(entering := np.flatnonzero(~working & (excess > 0))):
        room = 10 + np.count_nonzero(working) // 2
        working.flat[entering[np.argsort(-excess.flat[entering], kind="stable")[:room]]] = True
    return np.nonzero(working)


def _signed_step(
    hessian: Floats, negative_gradient: Floats, coef: Floats, signs: Floats, tolerance: float
) -> Floats:
    """The Newton step, with each coefficient that would change its sign held at zero.

    In a large model, holding many at once saves most of the solving, and usually still descends.
    """
    if len(coef) > _LARGE_MODEL:
        step = _held_step(hessian, negative_gradient, coef, signs, share=0.5)
        if step @ (negative_gradient - hessian @ step / 2) > 2 * tolerance:
            return step
    return _held_step(hessian, negative_gradient, coef, signs, share=0.0)


def _held_step(
    hessian: Floats, negative_gradient: Floats, coef: Floats, signs: Floats, share: float
) -> Floats:
    """Each round holds the first coefficient to change its sign, and this share of the others."""
    here, moving = coef, np.ones(len(coef), bool)
    goal = coef + np.linalg.solve(hessian, negative_gradient)
    while len(crossing := np.flatnonzero(signs * goal < 0)):
        # Going only as far as the first change of sign is sure to lower the objective.
        reach = here[crossing] / (here[crossing] - goal[crossing])
        here = here + reach.min() * (goal - here)
        moving[crossing[reach <= np.sort(reach)[int(share * (len(reach) - 1))]]] = False
        goal = np.zeros_like(coef)
        shifted = negative_gradient + hessian @ (coef * ~moving)
        goal[moving] = coef[moving] + np.linalg.solve(hessian[moving][:, moving], shifted[moving])
    return goal - coef

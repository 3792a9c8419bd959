"""Ridge fits by conjugate gradients: with every column in the model, a Hessian costs too much."""

import numpy as np

from featcut.arrays import Floats, Mask
from featcut.errors import ConvergenceError
from featcut.families.base import Outcome
from featcut.solvers.newton import linear

_MAX_STEPS = 1000
_QUIET_STEPS = 3
_COMPONENTS = 32


class Preconditioner:
    """Nearly inverts the Hessian, from the leading principal components of the `free` columns.

    Without it, conjugate gradients stall on a spectrum, whose components differ a millionfold.
    """

    def __init__(self, x: Floats, free: Mask) -> None:
        own, rows = x[free], x.shape[1]
        rank = min(_COMPONENTS, len(own) - 1, rows - 1) if len(own) else 0
        sketch = own @ np.random.default_rng(0).standard_normal((rows, rank), x.dtype)
        basis = np.linalg.qr(sketch.astype(float))[0]
        scores = (basis.T.astype(x.dtype) @ own).astype(float) / np.sqrt(rows)
        variances, directions = np.linalg.eigh(scores @ scores.T)
        self._free, self._components = free, basis @ directions
        # The other directions vary no more than the least of these, nor than the trace leaves.
        rest = (len(own) - variances.sum()) / max(min(len(own), rows) - rank, 1)
        least = variances.min(initial=1).clip(1e-12)
        self._rest = float(np.clip(rest, least / _COMPONENTS, least))
        self._variances = np.maximum(variances, self._rest)[:, None]

    def solve(self, negative_gradient: Floats, curvature: Floats, ridge: Floats) -> Floats:
        """`curvature` is summed over the rows, per output. The free columns share one ridge."""
        step = negative_gradient / (curvature + ridge + 1e-12)
        own, strength = negative_gradient[self._free], ridge[self._free][:1] + 1e-12
        along = self._components.T @ own
        across = (own - self._components @ along) / (curvature * self._rest + strength)
        step[self._free] = across + self._components @ (
            along / (curvature * self._variances + strength)
        )
        return step


def ridge_fit(
    x: Floats,
    outcome: Outcome,
    start: Floats,
    ridge: Floats,
    tolerance: float,
    preconditioner: Preconditioner,
) -> Floats:
    """Minimises  sum(loss) + sum_j ridge_j b_j² / 2, until a few steps gain under `tolerance`."""
    ridge = ridge[:, None]
    coef, eta = start, linear(start, x)
    residual, curvature = outcome.derivatives(eta)
    first_curvature = curvature.sum(axis=1)
    direction, last_gradient, last_size = np.zeros_like(coef), np.zeros_like(coef), np.inf
    gains: list[float] = []
    for _ in range(_MAX_STEPS):
        negative_gradient = x @ residual.T.astype(x.dtype) - ridge * coef
        scaled = preconditioner.solve(negative_gradient, first_curvature, ridge)
        # Polak and Ribière's rule
        turn = max(0.0, np.vdot(negative_gradient - last_gradient, scaled) / last_size)
        direction = scaled + turn * direction
        if np.vdot(negative_gradient, direction) <= 0:
            direction = scaled
        slope = np.vdot(negative_gradient, direction)
        last_gradient, last_size = negative_gradient, float(np.vdot(negative_gradient, scaled))
        if slope <= 1e-20:
            return coef
        change = (direction.T.astype(x.dtype) @ x).astype(float)
        stiffness = np.vdot(direction, ridge * direction)
        step = slope / (np.vdot(change, curvature * change) + stiffness + 1e-300)
        # Newton's step along the line, pulled back by the secant where it overshoots.
        while True:
            residual, curvature = outcome.derivatives(eta + step * change)
            left = np.vdot(residual, change) - np.vdot(ridge * (coef + step * direction), direction)
            if left > -0.1 * slope or step < 1e-12:
                break
            step *= max(0.1, slope / (slope - left))
        coef, eta = coef + step * direction, eta + step * change
        gains.append(step * slope / 2)
        if sum(gains[-_QUIET_STEPS:]) < tolerance and len(gains) >= _QUIET_STEPS:
            return coef
    raise ConvergenceError("ridge")

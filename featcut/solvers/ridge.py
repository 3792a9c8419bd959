"""Ridge fits by conjugate gradients: with every column in the model, a Hessian costs too much."""

from collections.abc import Callable
from itertools import count

import numpy as np

from featcut.arrays import Floats, Mask, gram, linear, products
from featcut.errors import ConvergenceError
from featcut.families.base import Outcome, damped

_MAX_STEPS = 1000
_QUIET_STEPS = 3
_COMPONENTS = 32
_STEPS_PER_HESSIAN = 6

# From the negative gradient and each row's curvature, nearly the Newton step.
Preconditioner = Callable[[Floats, Floats], Floats]


class Components:
    """The leading principal components of the `free` columns, which nearly invert the Hessian.

    Without them, conjugate gradients stall on a spectrum, whose components differ a millionfold.
    """

    def __init__(self, x: Floats, free: Mask) -> None:
        own, rows = x[free], x.shape[1]
        rank = min(_COMPONENTS, len(own) - 1, rows - 1) if len(own) else 0
        sketch = own @ np.random.default_rng(0).standard_normal((rows, rank), np.float32)
        basis = np.linalg.qr(sketch.astype(float))[0]
        scores = (basis.T.astype(x.dtype) @ own).astype(float) / np.sqrt(rows)
        variances, directions = np.linalg.eigh(scores @ scores.T)
        self._free, self._components = free, basis @ directions
        # The other directions vary no more than the least of these, nor than the trace leaves.
        rest = (len(own) - variances.sum()) / max(min(len(own), rows) - rank, 1)
        least = variances.min(initial=1).clip(1e-12)
        self._rest = float(np.clip(rest, least / _COMPONENTS, least))
        self._variances = np.maximum(variances, self._rest)[:, None]

    def preconditioner(self, outcome: Outcome, eta: Floats, ridge: Floats) -> Preconditioner:
        """For fits near `eta`. The free columns share one ridge."""
        curvature = outcome.derivatives(eta)[1].sum(axis=1)
        strength = ridge[self._free].max(initial=1e-12)
        of_fixed = 1 / (curvature + ridge[:, None] + 1e-12)
        across = 1 / (curvature * self._rest + strength)
        along = 1 / (curvature * self._variances + strength) - across

        def solve(negative_gradient: Floats, _: Floats) -> Floats:
            step, own = negative_gradient * of_fixed, negative_gradient[self._free]
            scores = self._components.T @ own
            step[self._free] = own * across + self._components @ (along * scores)
            return step

        return solve


def by_output(x: Floats, ridge: Floats) -> Preconditioner:
    """Each output's own Hessian. Among many classes, what two of them share is small."""
    x, calls = x.astype(np.float32), count()
    inverses: Floats = np.empty(0)

    def solve(negative_gradient: Floats, curvature: Floats) -> Floats:
        nonlocal inverses
        if next(calls) % _STEPS_PER_HESSIAN == 0:
            hessians = [damped(gram(x, own, x.dtype), x.dtype) for own in curvature]
            inverses = np.linalg.inv(hessians + np.diag(ridge + 1e-9))
        return np.einsum("oij,jo->io", inverses, negative_gradient)

    return solve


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
    direction, last_gradient, last_size = np.zeros_like(coef), np.zeros_like(coef), np.inf
    gains: list[float] = []
    for _ in range(_MAX_STEPS):
        negative_gradient = products(x, residual) - ridge * coef
        scaled = preconditioner(negative_gradient, curvature)
        # Polak and Ribière's rule
        turn = max(0.0, np.vdot(negative_gradient - last_gradient, scaled) / last_size)
        direction = scaled + turn * direction
        if np.vdot(negative_gradient, direction) <= 0:
            direction = scaled
        slope = np.vdot(negative_gradient, direction)
        last_gradient, last_size = negative_gradient, float(np.vdot(negative_gradient, scaled))
        if slope <= 1e-20:
            return coef
        change = (direction.T.astype(x.dtype) @ x).astype(residual.dtype, copy=False)
        stiffness = np.vdot(direction, ridge * direction)
        step = slope / (np.vdot(change, curvature * change) + stiffness + 1e-300)
        # Newton's step along the line, pulled back by the secant where it overshoots.
        while True:
            residual, curvature = outcome.derivatives(moved := eta + float(step) * change)
            left = np.vdot(residual, change) - np.vdot(ridge * (coef + step * direction), direction)
            if left > -0.1 * slope or step < 1e-12:
                break
            step *= max(0.1, slope / (slope - left))
        coef, eta = coef + step * direction, moved
        gains.append(step * slope / 2)
        if sum(gains[-_QUIET_STEPS:]) < tolerance and len(gains) >= _QUIET_STEPS:
            return coef
    raise ConvergenceError("ridge")

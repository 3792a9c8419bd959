"""A random walk over ridge models of one size, judged by their leave-one-out error.

With residuals e and leverages h, that error is PRESS = sum (e / (1 - h))². An exchange changes
both by two known vectors, so nothing is refitted. Outside columns are proposed a window at a time,
which keeps the cost of an accepted exchange apart from the size of the pool.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import scipy

from featcut.arrays import Floats, Indices

_WINDOW = 128  # columns
_LEAST_BATCH = 32  # proposals


@dataclass(frozen=True)
class Exchange:
    proposal: int  # counted from 1
    removed: int
    added: int


def press(residual: Floats, leverage: Floats) -> float:
    return float(np.square(residual / np.maximum(1 - leverage, 1e-9)).sum())


class Walk:
    """`x` is (columns, rows) and `y` (outputs, rows). The first `fixed` members never leave."""

    def __init__(self, x: Floats, y: Floats, ridge: Floats, members: Indices, fixed: int) -> None:
        self._x, self._ridge, self._fixed = x, ridge, fixed
        self.members, self._inside = members.copy(), x[members].astype(float)
        self._inverse = np.linalg.inv(self._inside @ self._inside.T + np.diag(ridge[members]))
        dual = self._inverse @ self._inside
        self.coef = dual @ y.T
        self._residual = y - self.coef.T @ self._inside
        self._leverage = np.einsum("kn,kn->n", dual, self._inside)
        self.press = press(self._residual, self._leverage)

    def removal_losses(self) -> Floats:
        """Per member, the rise in the residual sum of squares without it."""
        return np.vecdot(self.coef, self.coef) / self._inverse.diagonal()

    def exchanges(self, proposals: int, rng: np.random.Generator) -> Iterator[Exchange]:
        """Makes the proposals, and yields after each one that lowered `press`."""
        free, done = len(self.members) - self._fixed, 0
        while done < proposals and free and len(self.members) < len(self._x):
            outside = rng.permutation(np.setdiff1d(np.arange(len(self._x)), self.members))
            # Each column gets one proposal first, and then as many again as it has had.
            repeats = min(max(1, done // len(outside)), free)
            repeats = min(repeats, -(-(proposals - done) // len(outside)))
            for start in range(0, len(outside), _WINDOW):
                window = outside[start : start + _WINDOW]
                picks = rng.permutation(np.arange(len(window)).repeat(repeats))[: proposals - done]
                if len(picks):
                    slots = rng.integers(self._fixed, len(self.members), len(picks))
                    yield from self._propose(window, slots, picks, done)
                    done += len(picks)

    def _propose(
        self, window: Indices, slots: Indices, picks: Indices, done: int
    ) -> Iterator[Exchange]:
        self._open(window)
        first, batch = 0, _LEAST_BATCH
        while first < len(picks):
            some = slice(first, first + batch)
            # An exchange that worsens the fit by a row's whole error cannot help the rows left out.
            hopeful = self._fit_gains(slots[some], picks[some]) > -self.press / self._x.shape[1]
            for at in (first + np.flatnonzero(hopeful)).tolist():
                removed = int(self.members[slots[at]])
                if self._exchange_if_better(slots[at], picks[at], window[picks[at]]):
                    yield Exchange(done + at + 1, removed, int(window[picks[at]]))
                    first, batch = at + 1, _LEAST_BATCH
                    break
            else:
                first, batch = first + batch, 2 * batch

    def _open(self, window: Indices) -> None:
        self._window = self._x[window].astype(float)
        gram = self._inside @ self._window.T
        self._explained = self._inverse @ gram  # the window's columns, regressed on the members
        total = np.vecdot(self._window, self._window) + self._ridge[window]
        self._left = total - np.einsum("kw,kw->w", gram, self._explained)
        self._negative_gradient = self._window @ self._residual.T

    def _fit_gains(self, slots: Indices, picks: Indices) -> Floats:
        """The fall in the penalised sum of squares; a column that has entered gains nothing."""
        explained, pivots = self._explained[slots, picks], self._inverse[slots, slots]
        slopes = self._negative_gradient[picks] + (explained / pivots)[:, None] * self.coef[slots]
        left = self._left[picks] + explained**2 / pivots
        gains = (
            np.vecdot(slopes, slopes) / left
            - np.vecdot(self.coef[slots], self.coef[slots]) / pivots
        )
        return np.where(np.isfinite(left), gains, -np.inf)

    def _exchange_if_better(self, slot: int, pick: int, column: int) -> bool:
        pivot, shared = self._inverse[slot, slot], self._explained[slot, pick]
        # In terms of the members: what only the leaving column holds, and the entering one's fit.
        leaving = self._inverse[slot] / pivot
        entering = self._explained[:, pick] - leaving * shared
        lost, fitted = np.array([leaving, entering]) @ self._inside
        new, left = self._window[pick] - fitted, self._left[pick] + shared**2 / pivot
        coef = (self._negative_gradient[pick] + shared / pivot * self.coef[slot]) / left
        residual = self._residual + np.outer(self.coef[slot], lost) - np.outer(coef, new)
        leverage = self._leverage - pivot * lost**2 + new**2 / left
        if (lower := press(residual, leverage)) >= self.press * (1 - 1e-9):
            return False

        entering[slot] = -1
        directions = np.array([leaving, entering])
        old_row, new_row = self._explained[slot].copy(), self._window @ new / left
        self.coef = self.coef - directions.T @ np.array([self.coef[slot], coef])
        _subtract_product(self._inverse, directions, directions * [[pivot], [-1 / left]])
        _subtract_product(self._explained, directions, np.array([old_row, new_row]))
        self._left += old_row**2 / pivot - new_row**2 * left
        self._left[pick], self._negative_gradient = np.inf, self._window @ residual.T
        self.members[slot], self._inside[slot] = column, self._window[pick]
        self._residual, self._leverage, self.press = residual, leverage, lower
        return True


def _subtract_product(matrix: Floats, a: Floats, b: Floats) -> None:
    """matrix -= a' b, in place."""
    scipy.linalg.blas.dgemm(-1.0, b.T, a, 1.0, matrix.T, overwrite_c=True)

"""A random walk over ridge models of one size, judged by their leave-one-out error.

With residuals e and leverages h, that error is PRESS = sum (e / (1 - h))². An exchange changes
both by two known vectors, so nothing is refitted. Outside columns are proposed a window at a time,
which keeps the cost of an accepted exchange apart from the size of the pool.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import scipy.linalg

from featcut.arrays import Floats, Indices, Mask

_WINDOW = 128  # columns
_LEAST_BATCH, _MOST_TRIALS = 16, 32  # proposals


@dataclass(frozen=True)
class Exchange:
    proposal: int  # counted from 1
    removed: int
    added: int


class _Trials(NamedTuple):
    """What some exchanges would give. Each has an entry per exchange."""

    leaving: Floats  # the members' weights in the part that only the leaving one holds
    entering: Floats  # and in their fit of the entering column
    new: Floats  # what that fit leaves of it
    left: Floats  # its penalised sum of squares
    coef: Floats
    residual: Floats
    leverage: Floats
    press: Floats


def _press(residual: Floats, leverage: Floats) -> Floats:
    return np.vecdot(np.square(residual).sum(axis=-2), np.maximum(1 - leverage, 1e-9) ** -2)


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
        self.press = float(_press(self._residual, self._leverage))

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
            hopeful = first + np.flatnonzero(self._may_help(slots[some], picks[some]))
            tried = hopeful[:_MOST_TRIALS]
            trials = self._trials(slots[tried], picks[tried])
            better = np.flatnonzero(trials.press < self.press * (1 - 1e-9))
            if len(better):
                at = int(tried[better[0]])
                made = Exchange(done + at + 1, int(self.members[slots[at]]), int(window[picks[at]]))
                self._exchange(slots[at], picks[at], _Trials(*(each[better[0]] for each in trials)))
                self.members[slots[at]] = made.added
                yield made
                first, batch = at + 1, _LEAST_BATCH
            elif len(hopeful) > len(tried):
                first = int(hopeful[len(tried)])
            else:
                first, batch = first + batch, 2 * batch

    def _open(self, window: Indices) -> None:
        self._window = self._x[window].astype(float)
        gram = self._inside @ self._window.T
        self._explained = self._inverse @ gram  # the window's columns, regressed on the members
        total = np.vecdot(self._window, self._window) + self._ridge[window]
        self._left = total - np.einsum("kw,kw->w", gram, self._explained)
        self._negative_gradient = self._window @ self._residual.T

    def _entering(self, slots: Indices, picks: Indices) -> tuple[Floats, Floats]:
        """Once the member has left: the negative gradient of the column, and its variance left."""
        shared = self._explained[slots, picks]
        freed = shared / self._inverse[slots, slots]
        negative_gradient = self._negative_gradient[picks] + freed[:, None] * self.coef[slots]
        return negative_gradient, self._left[picks] + freed * shared

    def _may_help(self, slots: Indices, picks: Indices) -> Mask:
        """Not where the fit to all rows clearly worsens: by a row's error, or by half the loss."""
        negative_gradient, left = self._entering(slots, picks)
        gains, losses = (
            np.vecdot(negative_gradient, negative_gradient) / left,
            self.removal_losses()[slots],
        )
        return np.asarray(losses - gains < np.minimum(self.press / self._x.shape[1], losses / 2))

    def _trials(self, slots: Indices, picks: Indices) -> _Trials:
        pivots, (negative_gradient, left) = (
            self._inverse[slots, slots],
            self._entering(slots, picks),
        )
        leaving = self._inverse[slots] / pivots[:, None]
        entering = self._explained[:, picks].T - leaving * self._explained[slots, picks, None]
        lost, fitted = np.split(np.vstack([leaving, entering]) @ self._inside, 2)
        new, coef = self._window[picks] - fitted, negative_gradient / left[:, None]
        residual = (
            self._residual
            + self.coef[slots, :, None] * lost[:, None]
            - coef[..., None] * new[:, None]
        )
        leverage = self._leverage - pivots[:, None] * lost**2 + new**2 / left[:, None]
        return _Trials(
            leaving, entering, new, left, coef, residual, leverage, _press(residual, leverage)
        )

    def _exchange(self, slot: int, pick: int, trial: _Trials) -> None:
        pivot, directions = self._inverse[slot, slot], np.array([trial.leaving, trial.entering])
        directions[1, slot] = -1
        old_row, new_row = self._explained[slot].copy(), self._window @ trial.new / trial.left
        self.coef = self.coef - directions.T @ np.array([self.coef[slot], trial.coef])
        _subtract_product(self._inverse, directions, directions * [[pivot], [-1 / trial.left]])
        _subtract_product(self._explained, directions, np.array([old_row, new_row]))
        self._left += old_row**2 / pivot - new_row**2 * trial.left
        self._left[pick], self._inside[slot] = np.inf, self._window[pick]  # it cannot enter twice
        self._residual, self._leverage, self.press = (
            trial.residual,
            trial.leverage,
            float(trial.press),
        )
        self._negative_gradient = self._window @ trial.residual.T


def _subtract_product(matrix: Floats, a: Floats, b: Floats) -> None:
    """matrix -= a' b, in place."""
    scipy.linalg.blas.dgemm(-1.0, b.T, a, 1.0, matrix.T, overwrite_c=True)

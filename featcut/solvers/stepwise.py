"""Stepwise selection: a feature stays only if it gains more than chance would.

Moves are scored by the update kernel on the outcome's quadratic approximation. A batch of them is
accepted if, after one refit, it lowers  deviance + the sum of the members' thresholds.
"""

from dataclasses import dataclass, replace

import numpy as np

from featcut import tuning
from featcut.arrays import Floats, Indices, linear, products
from featcut.families.base import Outcome
from featcut.solvers.gram import Gram
from featcut.solvers.newton import prior, refit
from featcut.solvers.sandwich import RowTraits, average_inflation, threshold_factors
from featcut.solvers.subset import Subset


@dataclass(frozen=True)
class Move:
    removed: int | None
    added: int | None
    gain: float  # on the chi-square scale
    proposal: int | None = None


@dataclass(frozen=True)
class State:
    members: Indices
    coef: Floats
    thresholds: Floats  # per member
    deviance: float
    objective: float
    moves: tuple[Move, ...] = ()


@dataclass(frozen=True)
class Stepwise:
    x: Floats
    fixed: int  # the first columns never leave
    outcome: Outcome
    thresholds: Floats  # per column, the gain that it must bring
    most: int  # free members
    max_moves: int
    rows: RowTraits
    looks_ahead: bool
    exchanges_when_full: bool

    def run(self, members: Indices, coef: Floats, first: int | None) -> tuple[State, Floats]:
        """The best state found, and each column's gain there: to a member, what it brings.

        The search opens by trying the column `first`, if there is one.
        """
        best = self._state(members, coef, ())
        if first is not None:
            opened = self._proposed(best, np.append(members, first), [])
            gain = best.objective - opened.objective + self.thresholds[first]
            best = self._shrink(replace(opened, moves=(Move(None, first, gain),)))
        while True:
            subset, noise = self._kernel(self.x, best.members, best.coef)
            gains = subset.merits()
            if self._is_finished(subset):
                return best, gains / noise
            moves = list(best.moves)
            for look_ahead in (0, tuning.LOOK_AHEAD) if self.looks_ahead else (0,):
                made = len(moves)
                if look_ahead:
                    self._add_pair(subset, noise, moves)
                self._grow(subset, noise, moves, look_ahead)
                members, gain = subset.members, sum(move.gain for move in moves[made:])
                if not moves[made:] or (look_ahead and self._in_vain(best, subset, noise, gain)):
                    continue
                state = self._shrink(self._proposed(best, members, moves))
                # The same members, fitted a little further, are no progress.
                is_new = {*state.members} != {*best.members}
                if is_new and state.objective < best.objective - 1e-3:
                    break
            else:
                return best, gains / noise
            best = state

    def _in_vain(self, old: State, subset: Subset, noise: float, gain: float) -> bool:
        """Whether backward elimination, with no refit, leads from `subset` back to `old`.

        It changes `subset`, which leads `old` by `gain`. A better fit leaves less noise, and that
        raises what each member brings.
        """
        while len(subset.members) > len(old.members):
            losses = subset.removal_losses() / noise
            left = max(1 - gain / self.outcome.free_rows, 1e-9)
            net = (losses / left - self.thresholds[subset.members])[self.fixed :]
            if net.min() > 0:
                break
            subset.remove(slot := self.fixed + int(net.argmin()))
            gain -= losses[slot]
        return {*subset.members} == {*old.members}

    def _is_finished(self, subset: Subset) -> bool:
        return not self.exchanges_when_full and len(subset.members) - self.fixed >= self.most

    def _state(
        self, members: Indices, start: Floats, moves: tuple[Move, ...], old: State | None = None
    ) -> State:
        x = self.x[members].astype(float)
        coef = refit(x, self.outcome, start)
        eta, rows = linear(coef, x), self.outcome.free_rows
        thresholds = self._thresholds(members, x, eta, old)
        # The more of the rows' freedom is spent, the more a useless feature seems to gain.
        earlier = self.rows.absorbed + np.arange(self.fixed, len(members))
        spent = rows / np.maximum(rows - 1 - earlier, 1)
        cost = thresholds[self.fixed :].sum() * spent.sum() / max(len(spent), 1)
        deviance = self.outcome.deviance(eta)
        return State(members, coef, thresholds, deviance, deviance + cost, moves)

    def _thresholds(self, members: Indices, x: Floats, eta: Floats, old: State | None) -> Floats:
        """Each is fixed on entry, or noise would earn its place by lowering the others'."""
        thresholds = self.thresholds.copy()
        if old is None or not np.isin(members, old.members).all():
            before = eta if old is None else linear(old.coef, self.x[old.members])
            least = average_inflation(self.outcome, before, self.rows)
            factors = threshold_factors(x, self.outcome, eta, self.rows)
            thresholds[members] *= np.maximum(factors, least)
        if old is not None:
            thresholds[old.members] = old.thresholds
        return thresholds[members]

    def _proposed(self, old: State, members: Indices, moves: list[Move]) -> State:
        start = np.zeros((len(self.x), self.outcome.outputs))
        start[old.members] = old.coef
        return self._state(members, start[members], tuple(moves), old)

    def _kernel(self, x: Floats, members: Indices, coef: Floats) -> tuple[Subset, float]:
        eta = linear(coef, x[members])
        residual, weights, units = self.outcome.quadratic(eta)
        negative_gradient = products(x, residual).astype(float)
        ridge = prior(len(x), self.outcome)
        negative_gradient[members] = 0  # at a fit, the prior balances it
        subset = Subset(Gram.by_rows(x, weights), negative_gradient, ridge, members, coef * units)
        return subset, self.outcome.dispersion(eta)

    def _grow(self, subset: Subset, noise: float, moves: list[Move], forced: int) -> None:
        """Add what beats its threshold, and `forced` more; then exchange while that gains."""
        while len(subset.members) - self.fixed < self.most and len(moves) < self.max_moves:
            gains = subset.addition_gains() / noise
            column = int(np.where(gains > 0, gains - self.thresholds, -np.inf).argmax())
            forced -= gains[column] <= self.thresholds[column]
            if forced < 0 or gains[column] <= 0:
                break
            subset.add(column)
            moves.append(Move(None, column, float(gains[column])))
        if self._is_finished(subset):
            return
        slots, columns = np.arange(self.fixed, len(subset.members)), np.arange(len(self.x))
        for _ in range(min(len(slots), self.max_moves - len(moves))):
            gains = subset.exchange_gains(slots[:, None], columns) / noise
            net = gains - self.thresholds + self.thresholds[subset.members[slots], None]
            net[:, subset.members] = 0
            slot, column = divmod(int(net.argmax()), len(columns))
            if net[slot, column] <= tuning.IDLE_GAIN:
                break
            moves.append(Move(int(subset.members[slots[slot]]), column, float(gains[slot, column])))
            subset.exchange(int(slots[slot]), column)

    def _add_pair(self, subset: Subset, noise: float, moves: list[Move]) -> None:
        """Two near-identical columns can predict by their difference, and neither alone."""
        alone = subset.addition_gains()
        anchors = np.argsort(-alone, kind="stable")[
            : min(tuning.PAIR_ANCHORS, np.count_nonzero(alone))
        ]
        room = min(self.most + self.fixed - len(subset.members), self.max_moves - len(moves))
        if room < 2 or not len(anchors):
            return
        net = subset.pair_gains(anchors) / noise - self.thresholds[anchors, None] - self.thresholds
        anchor, partner = divmod(int(net.argmax()), len(alone))
        for column in (int(anchors[anchor]), partner) if net.max() > 0 else ():
            if gain := float(subset.addition_gains()[column]):
                subset.add(column)
                moves.append(Move(None, column, gain / noise))

    def _shrink(self, state: State) -> State:
        """Drop the weakest member for as long as that lowers the objective."""
        while len(state.members) > self.fixed:
            x = self.x[state.members].astype(float)
            subset, noise = self._kernel(x, np.arange(len(x)), state.coef)
            losses = subset.removal_losses() / noise
            slot = self.fixed + int((losses - state.thresholds)[self.fixed :].argmin())
            column = int(state.members[slot])
            if losses[slot] > 2 * state.thresholds[slot]:
                break
            undone = [move for move in state.moves if (move.removed, move.added) != (None, column)]
            if len(undone) == len(state.moves):
                undone.append(Move(column, None, -float(losses[slot])))
            smaller = self._proposed(state, np.delete(state.members, slot), undone)
            if smaller.objective >= state.objective:
                break
            state = smaller
        return state

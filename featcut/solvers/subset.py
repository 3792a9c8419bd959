"""The update kernel: a least-squares model whose every change has a closed-form gain.

With a Gram matrix G, which includes a ridge, and the negative gradient g, it tracks the b that
minimises  b' G b - 2 b' g  on a subset of the columns. A gain is the drop in that sum of squares.
Nothing is ever refitted.
"""

import numpy as np

from featcut.arrays import Floats, Indices
from featcut.solvers.gram import Gram

# A column with less than this share of its variance left is already in the model's span.
_SPANNED = 25  # times the precision of its type


class Subset:
    def __init__(
        self,
        gram: Gram,
        negative_gradient: Floats,
        ridge: Floats,
        members: Indices,
        start: Floats | float = 0.0,
    ) -> None:
        """Taking the gradient at the members' coefficients `start` avoids cancellation."""
        total, spanned = gram.diagonal, max(_SPANNED * gram.precision, 1e-11)
        self._gram, self._ridge = gram, ridge + min(1e-9, spanned / 10) * total + 1e-12
        self._floor = spanned * total + 2 * self._ridge * (total == 0)
        self.members = np.asarray(members, np.intp)
        rows = self._rows(self.members)
        self._inverse = np.linalg.inv(rows[:, self.members])
        self._explained = self._inverse @ rows  # every column, regressed on the members
        step = self._inverse @ negative_gradient[self.members]
        self.coef = start + step
        self._negative_gradient = negative_gradient - rows.T @ step
        self._left = total + self._ridge - np.einsum("km,km->m", rows, self._explained)

    def _rows(self, columns: Indices) -> Floats:
        rows = self._gram.rows(columns)
        rows[np.arange(len(columns)), columns] += self._ridge[columns]
        return rows

    def addition_gains(self) -> Floats:
        """Per column; 0 for the members and for what they span."""
        open_ = self._left > self._floor
        open_[self.members] = False
        return np.vecdot(self._negative_gradient, self._negative_gradient) / np.where(
            open_, self._left, np.inf
        )

    def removal_losses(self) -> Floats:
        """Per member."""
        return np.vecdot(self.coef, self.coef) / self._inverse.diagonal()

    def merits(self) -> Floats:
        """Per column: what adding it would gain or, for a member, what it brings."""
        merits = self.addition_gains()
        merits[self.members] = self.removal_losses()
        return merits

    def exchange_gains(self, slots: Indices, columns: Indices) -> Floats:
        """Of replacing the member at each slot by each outside column; the two broadcast."""
        explained = self._explained[slots, columns]
        freed = explained / self._inverse[slots, slots]
        negative_gradient = self._negative_gradient[columns] + freed[..., None] * self.coef[slots]
        left = self._left[columns] + freed * explained
        entering = (negative_gradient * negative_gradient).sum(axis=-1) / np.where(
            left > self._floor[columns], left, np.inf
        )
        return entering - self.removal_losses()[slots]

    def pair_gains(self, anchors: Indices) -> Floats:
        """Of adding each of the outside `anchors` together with each other column."""
        gram = self._rows(anchors)
        shared = gram - gram[:, self.members] @ self._explained
        slope = shared / self._left[anchors, None]
        negative_gradient = (
            self._negative_gradient - slope[..., None] * self._negative_gradient[anchors, None]
        )
        left = self._left - slope * shared
        left[:, self.members] = 0
        second = (negative_gradient * negative_gradient).sum(axis=-1) / np.where(
            left > self._floor, left, np.inf
        )
        return self.addition_gains()[anchors, None] + second

    def coef_without(self, slots: list[int] | Indices) -> Floats:
        """The members' coefficients, if the others had to make up for those at these slots."""
        shares = np.linalg.solve(self._inverse[np.ix_(slots, slots)], self.coef[slots])
        return self.coef - self._inverse[:, slots] @ shares

    def add(self, column: int) -> None:
        gram = self._rows(np.array([column]))[0]
        on_members, left = self._explained[:, column].copy(), self._left[column]
        new_row = (gram - gram[self.members] @ self._explained) / left
        coef = self._negative_gradient[column] / left
        size = len(self.members)
        border = np.append(on_members, -1.0)
        inverse = np.outer(border, border / left)
        inverse[:size, :size] += self._inverse
        explained = np.outer(-border, new_row)
        explained[:size] += self._explained
        self._inverse, self._explained = inverse, explained
        self.coef = np.vstack([self.coef - np.outer(on_members, coef), coef])
        self._negative_gradient -= np.outer(new_row * left, coef)
        self._left -= new_row**2 * left
        self.members = np.append(self.members, column)

    def remove(self, slot: int) -> None:
        rest = np.arange(len(self.members)) != slot
        pivot, row, coef = self._inverse[slot, slot], self._explained[slot], self.coef[slot]
        share = self._inverse[rest, slot] / pivot
        self._negative_gradient += np.outer(row / pivot, coef)
        self._left += row**2 / pivot
        self._explained = self._explained[rest] - np.outer(share, row)
        self.coef = self.coef[rest] - np.outer(share, coef)
        self._inverse = self._inverse[np.ix_(rest, rest)] - np.outer(share, share * pivot)
        self.members = self.members[rest]

    def exchange(self, slot: int, column: int) -> None:
        self.remove(slot)
        self.add(column)

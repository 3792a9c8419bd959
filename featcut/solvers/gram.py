"""The sums of products of some columns, from which every least-squares step is taken."""

from dataclasses import dataclass

import numpy as np

from featcut.arrays import Floats, Indices, gram, products, weighted

_PRODUCTS_PER_PASS = 24  # all of G comes in the time of one pass over x for so many of its rows
_MOST_HELD = 3000  # columns; it bounds the memory


@dataclass
class Gram:
    """G = x W x', for `x` shaped (columns, rows)."""

    diagonal: Floats
    precision: float
    _known: Floats  # G if it `_is_whole`; else x, with the roots of the weights applied
    _is_whole: bool
    _passes: int = 0

    @classmethod
    def whole(cls, x: Floats, weights: Floats) -> Gram:
        """In float64, which the near-equal columns of spectra need."""
        sums = gram(x, weights)
        return cls(sums.diagonal(), float(np.finfo(float).eps), sums, _is_whole=True)

    @classmethod
    def by_rows(cls, x: Floats, weights: Floats) -> Gram:
        """For a search, which asks for few rows of it; in the precision of `x`."""
        x = weighted(x, weights)
        return cls(np.vecdot(x, x).astype(float), float(np.finfo(x.dtype).eps), x, _is_whole=False)

    def rows(self, columns: Indices) -> Floats:
        """Once single rows have cost as much as all of G would, all of it is computed."""
        self._passes, x = self._passes + 1, self._known
        if not self._is_whole and _PRODUCTS_PER_PASS * (self._passes - 2) > len(x) <= _MOST_HELD:
            self._known, self._is_whole = x @ x.T, True
        found = self._known[columns] if self._is_whole else products(x[columns], x)
        return found.astype(float, copy=False)

    def solve(self, members: Indices, right: Floats, ridge: Floats) -> Floats:
        """The members' coefficients b in (G + diag(ridge)) b = right."""
        ridge = ridge[members] + 1e-12 * self.diagonal.max()
        return np.linalg.solve(self.rows(members)[:, members] + np.diag(ridge), right[members])

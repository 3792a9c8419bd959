"""The right-hand sides of a scan, and the one rule by which missing cells enter its products."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from featcut.arrays import Floats, Indices


class Vectors:
    """Shaped (any, rows). Each form of them is made once, and serves all blocks."""

    def __init__(self, *parts: Floats) -> None:
        self.all = np.vstack(parts) if parts[1:] else parts[0]

    @cached_property
    def totals(self) -> Floats:
        return self.all.sum(axis=1, dtype=float).astype(np.float32)

    @cached_property
    def _distinct(self) -> tuple[Floats, Indices, Floats]:
        """A set's intercept, weights and members are often multiples of one vector."""
        factors = abs(self.all).max(axis=1)
        scaled = self.all / np.where(factors > 0, factors, 1)[:, None]
        seen: dict[bytes, int] = {}
        firsts = [seen.setdefault(each.tobytes(), place) for place, each in enumerate(scaled)]
        kept, which = np.unique(firsts, return_inverse=True)
        return np.ascontiguousarray(scaled[kept].T), which, factors

    def multiplied(self, times: Callable[[Floats], Floats]) -> Floats:
        """x @ all.T, where `times` multiplies x with an array shaped (rows, any)."""
        distinct, which, factors = self._distinct
        return times(distinct)[:, which] * factors


Multiplier = Callable[[Vectors], Floats]


@dataclass(frozen=True)
class Products:
    """A request for x @ vectors.T and x² @ weights.T, on behalf of several training sets."""

    vectors: Floats  # (any, rows)
    weights: Floats  # (any, rows)
    members: Floats  # (training sets, rows): 1 for the rows of the set
    owners: Indices  # the training set of each vector, then of each weight

    @cached_property
    def _plain(self) -> tuple[Vectors, Vectors]:
        return Vectors(self.vectors), Vectors(self.weights)

    @cached_property
    def _for_missing_cells(self) -> tuple[Vectors, Vectors, Floats]:
        vectors, weights, members = self.vectors, self.weights, self.members
        return Vectors(vectors, members), Vectors(vectors, weights, members), members.sum(axis=1)

    def of(
        self, filled: Multiplier, squared: Multiplier, absent: Multiplier | None
    ) -> tuple[Floats, Floats]:
        """A missing cell is 1 in `absent`, and 0 in the other two, which are called in order."""
        vectors, weights = self._plain
        if absent is None:
            return filled(vectors), squared(weights)
        with_members, everything, sizes = self._for_missing_cells
        count, sets = len(self.vectors), len(sizes)
        sums, gaps = filled(with_members), absent(everything)
        means = (sums[:, count:] / np.maximum(sizes - gaps[:, -sets:], 1))[:, self.owners]
        return (
            sums[:, :count] + means[:, :count] * gaps[:, :count],
            squared(weights) + means[:, count:] ** 2 * gaps[:, count:-sets],
        )

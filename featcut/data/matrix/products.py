"""The right-hand sides of a scan, and the one rule by which missing cells enter its products."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from featcut.arrays import Floats, Indices
from featcut.families.batches import LEAST_WITHIN, Batches

_MOST_SORTED = 1000  # vectors; more come from levels or classes, and have few parts in common


class Vectors:
    """Shaped (any, rows). Each form of them is made once, and serves all blocks."""

    def __init__(self, *parts: Floats) -> None:
        self.all = np.vstack(parts) if parts[1:] else parts[0]
        self._on_rows: dict[int, tuple[Indices, Vectors]] = {}

    def on_rows(self, rows: Indices) -> Vectors:
        """With 0 for a row of -1."""
        if id(rows) not in self._on_rows:
            self._on_rows[id(rows)] = rows, type(self)(self.all[:, rows] * (rows >= 0))
        return self._on_rows[id(rows)][1]

    @cached_property
    def totals(self) -> Floats:
        return self.all.sum(axis=1, dtype=float).astype(np.float32)

    @cached_property
    def are_constant(self) -> bool:
        return not np.ptp(self.all, axis=1).any()

    @cached_property
    def _fewer(self) -> tuple[Floats, Floats | None]:
        """Vectors shaped (rows, fewer), and how each of `all` is a sum of them, if it differs.

        Intercepts, weights and members are mostly constant on their sets, which are unions of a few
        parts of the rows. So these sums have no differences in them, and round no worse.
        """
        if len(self.all) > _MOST_SORTED:
            return self.all.T, None
        levels = self.all.max(axis=1)
        flat = np.flatnonzero(((self.all == levels[:, None]) | (self.all == 0)).all(axis=1))
        inside = self.all[flat] != 0
        part = np.zeros(self.all.shape[1], np.intp)
        for members in inside:
            halves = 2 * part + members
            part = (np.cumsum(np.bincount(halves) > 0) - 1)[halves]
        firsts = np.unique(part, return_index=True)[1]
        if len(firsts) >= len(flat):
            return np.ascontiguousarray(self.all.T), None
        others = np.delete(np.arange(len(levels)), flat)
        sums = np.vstack([np.eye(len(levels))[others], np.zeros((len(firsts), len(levels)))])
        sums[len(others) :, flat] = self.all[np.ix_(flat, firsts)].T
        vectors = np.vstack([self.all[others], part == np.arange(len(firsts))[:, None]])
        return np.ascontiguousarray(vectors.T), sums.astype(np.float32)

    def multiplied(self, times: Callable[[Floats], Floats]) -> Floats:
        """x @ all.T, where `times` multiplies x with an array shaped (rows, any)."""
        vectors, sums = self._fewer
        return times(vectors) if sums is None else times(vectors) @ sums


class _Indicators(Vectors):
    """One for each batch. There can be thousands, so `all` may be sparse."""

    are_constant = False

    def multiplied(self, times: Callable[[Floats], Any]) -> Floats:
        found = times(self.all.T)
        return np.asarray(found.toarray() if hasattr(found, "toarray") else found)


Multiplier = Callable[[Vectors], Floats]


@dataclass(frozen=True)
class Products:
    """A request for x @ vectors.T and x² @ weights.T, on behalf of several training sets."""

    vectors: Floats  # (any, rows)
    weights: Floats  # (any, rows)
    members: Floats  # (training sets, rows): 1 for the rows of the set
    owners: Indices  # the training set of each vector, then of each weight
    # Each result is then followed by the same for the indicators of the missing cells.
    with_gaps: bool = False
    # Then x is centred within them, and the rows of a batch share their mean weight.
    batches: Batches | None = None

    @cached_property
    def _plain(self) -> tuple[Vectors, Vectors]:
        if (batches := self.batches) is None:
            return Vectors(self.vectors), Vectors(self.weights)
        # Centring the vectors has the effect of centring every column.
        return Vectors(batches.centred(self.vectors)), Vectors(
            batches.per_row(batches.means(self.weights))
        )

    @cached_property
    def _for_missing_cells(self) -> tuple[Vectors, Vectors, Floats]:
        vectors, weights, members = *(each.all for each in self._plain), self.members
        return Vectors(vectors, members), Vectors(vectors, weights, members), members.sum(axis=1)

    @cached_property
    def _for_batches(self) -> tuple[Vectors, Floats]:
        """Their indicators, and what the square of each one's sum adds under each weight."""
        assert self.batches is not None
        sizes = self.batches.sizes.astype(np.float32)
        return _Indicators(self.batches.indicators.T), (
            self.batches.means(self.weights) / sizes
        ).T.copy()

    def of(
        self, filled: Multiplier, squared: Multiplier, absent: Multiplier | None
    ) -> tuple[Floats, Floats]:
        """A missing cell is 1 in `absent`, and 0 in the other two, which are called in order."""
        vectors, weights = self._plain
        count = len(self.vectors)
        batch_sums = None if self.batches is None else filled(self._for_batches[0])
        if absent is None:
            sums, squares = filled(vectors), squared(weights)
            gaps: Floats = np.zeros((len(sums), len(self.owners)), np.float32)
        else:
            with_members, everything, sizes = self._for_missing_cells
            sums, member_sums = np.hsplit(filled(with_members), [count])
            gaps, member_gaps = np.hsplit(absent(everything), [len(self.owners)])
            means = (member_sums / np.maximum(sizes - member_gaps, 1))[:, self.owners]
            sums = sums + means[:, :count] * gaps[:, :count]
            squares = squared(weights) + means[:, count:] ** 2 * gaps[:, count:]
        gap_sums, gap_squares = gaps[:, :count], gaps[:, count:]
        if batch_sums is not None:
            indicators, factors = self._for_batches
            between = np.square(batch_sums) @ factors
            if absent is not None:
                batch_gaps, fill = absent(indicators), means[:, count:]
                of_gaps = np.square(batch_gaps) @ factors
                between += 2 * fill * ((batch_sums * batch_gaps) @ factors) + fill**2 * of_gaps
                gap_squares = _within(gap_squares, of_gaps)
            squares = _within(squares, between)
        if not self.with_gaps:
            return sums, squares
        return np.hstack([sums, gap_sums]), np.hstack([squares, gap_squares])


def _within(total: Floats, between: Floats) -> Floats:
    return (total - between) * (total - between > LEAST_WITHIN * total)

"""Regression trees as plain lists of numbers, so that applying them needs only NumPy."""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from featcut.arrays import Floats, Indices, Mask

_BLOCK_CELLS = 1 << 17  # of trees times rows times outputs
# Sees each step: which walks take it, from which nodes, on which cells, and to which side.
_Watch = Callable[[Indices, Indices, Indices, Mask], None]


class Forest(Struct, frozen=True, dict=True):
    """The trees' nodes, depth first. The prediction is the sum of the leaves that a row reaches.

    At a split, a row goes to the next node if its input is at most the threshold, and else to
    the node `other`. At a leaf the input is -1, and `other` is its place in each of `leaves`.
    """

    roots: list[int]
    input: list[int]
    threshold: list[float]
    other: list[int]
    leaves: list[list[float]]  # per output

    def __post_init__(self) -> None:
        nodes, other = np.arange(len(self.input)), np.array(self.other)
        sound = (
            len(nodes) == len(self.threshold) == len(other) and len(set(map(len, self.leaves))) == 1
        )
        if sound:
            leaf, split = (
                (other >= 0) & (other < len(self.leaves[0])),
                (other > nodes) & (other < len(nodes)),
            )
            sound = bool(np.where(np.array(self.input) < 0, leaf, split).all())
        if not (sound and self.roots and 0 <= min(self.roots) <= max(self.roots) < len(nodes)):
            raise ValueError("its trees are not whole")

    @cached_property
    def _arrays(self) -> list[NDArray[Any]]:
        """Each node's input and threshold, where it leads from either side, and the leaves."""
        input_, other = np.array(self.input), np.array(self.other)
        following = np.column_stack([other, np.arange(1, len(other) + 1)]).ravel()
        return [input_, np.array(self.threshold), following, np.array(self.leaves).T.copy()]

    def predict(self, inputs: Floats) -> Floats:
        """From (inputs, rows) to (outputs, rows)."""
        sums = [self._sums(self._walk(block), block.shape[1]) for block in self._blocks(inputs)]
        return np.hstack([np.empty((len(self.leaves), 0)), *sums])

    def changes(self, inputs: Floats, others: Floats, groups: Sequence[Indices]) -> Floats:
        """Per group of inputs, what the prediction gains if these take their `others` values."""
        pairs = zip(self._blocks(inputs), self._blocks(others), strict=True)
        changes = [self._changes(block, other, groups) for block, other in pairs]
        return np.concatenate([np.empty((len(groups), len(self.leaves), 0)), *changes], axis=2)

    def _changes(self, inputs: Floats, others: Floats, groups: Sequence[Indices]) -> Floats:
        """Only a walk that would take another turn is walked again."""
        input_, threshold, _, leaves = self._arrays
        other_cells, rows = others.T.ravel(), inputs.shape[1]
        turning: list[Indices] = [np.empty(0, np.intp)]
        at_input = turning.copy()

        def note_turns(walks: Indices, nodes: Indices, cells: Indices, below: Mask) -> None:
            turns = np.flatnonzero(below != (other_cells.take(cells) <= threshold.take(nodes)))
            turning.append(walks.take(turns))
            at_input.append(input_.take(nodes.take(turns)))

        reached = self._walk(inputs, watch=note_turns)
        walks, turned_at = np.concatenate(turning), np.concatenate(at_input)
        changes = np.empty((len(groups), len(self.leaves), rows))
        for change, group in zip(changes, groups, strict=True):
            again, altered = np.unique(walks[np.isin(turned_at, group)]), inputs.copy()
            altered[group] = others[group]
            gained = leaves[self._walk(altered, again)] - leaves[reached[again]]
            change[:] = [np.bincount(again % rows, each, rows) for each in gained.T]
        return changes

    def _blocks(self, inputs: Floats) -> list[Floats]:
        step = max(1, _BLOCK_CELLS // len(self.roots) // len(self.leaves))
        return [inputs[:, start : start + step] for start in range(0, inputs.shape[1], step)]

    def _sums(self, reached: Indices, rows: int) -> Floats:
        return self._arrays[-1].take(reached, axis=0).reshape(len(self.roots), rows, -1).sum(0).T

    def _walk(
        self, inputs: Floats, walks: Indices | None = None, watch: _Watch | None = None
    ) -> Indices:
        """The leaf that each walk reaches. Walks are numbered by tree, and then by row."""
        input_, threshold, following, _ = self._arrays
        cells, rows = inputs.T.ravel(), inputs.shape[1]
        tree, row = np.divmod(np.arange(len(self.roots) * rows) if walks is None else walks, rows)
        node, row_start = np.take(self.roots, tree), row * len(inputs)
        moving = np.flatnonzero(input_.take(node) >= 0)
        while len(moving):
            at = node.take(moving)
            places = row_start.take(moving) + input_.take(at)
            below = cells.take(places) <= threshold.take(at)
            if watch is not None:
                watch(moving, at, places, below)
            node[moving] = at = following.take(2 * at + below)
            moving = moving[input_.take(at) >= 0]
        return following.take(2 * node)

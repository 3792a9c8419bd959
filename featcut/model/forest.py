"""Regression trees as plain lists of numbers, so that applying them needs only NumPy."""

from functools import cached_property
from typing import Any

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from featcut.arrays import Floats

_BLOCK_CELLS = 1 << 17  # of trees times rows times outputs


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
        step = max(1, _BLOCK_CELLS // len(self.roots) // len(self.leaves))
        blocks = (inputs[:, start : start + step] for start in range(0, inputs.shape[1], step))
        return np.hstack([np.empty((len(self.leaves), 0)), *map(self._predict_block, blocks)])

    def _predict_block(self, inputs: Floats) -> Floats:
        input_, threshold, following, leaves = self._arrays
        cells, rows = inputs.T.ravel(), inputs.shape[1]
        node = np.repeat(self.roots, rows)
        row_start = np.tile(np.arange(rows) * len(inputs), len(self.roots))
        moving = np.flatnonzero(input_.take(node) >= 0)
        while len(moving):
            at = node.take(moving)
            below = cells.take(row_start.take(moving) + input_.take(at)) <= threshold.take(at)
            node[moving] = at = following.take(2 * at + below)
            moving = moving[input_.take(at) >= 0]
        reached = leaves.take(following.take(2 * node), axis=0)
        return reached.reshape(len(self.roots), rows, -1).sum(axis=0).T

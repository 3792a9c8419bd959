"""A scan of preprocessed columns, a block at a time, with no second copy of the table."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Protocol, cast

from featcut.arrays import Floats, Indices
from featcut.data.matrix.protocol import Block, Matrix, View
from featcut.data.matrix.scanner import Kernel


class OptionalView(View, Protocol):
    def changes(self, columns: Indices) -> bool: ...


@dataclass(frozen=True)
class Viewed:
    """A kernel that runs another on the view."""

    view: OptionalView
    kernel: Kernel

    def __call__(self, matrix: Matrix, columns: Indices) -> Floats:
        if self.view.changes(columns):
            matrix = cast(Matrix, _ViewedMatrix(matrix, self.view))
        return self.kernel(matrix, columns)


@dataclass(frozen=True)
class _ViewedMatrix:
    matrix: Matrix
    view: View

    def blocks(self, columns: Indices, size: int) -> Iterator[Block]:
        return self.matrix.blocks(columns, size, self.view)

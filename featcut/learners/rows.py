"""Some rows of the table: the only way for a learner to see cells."""

from collections.abc import Sequence

import numpy as np

from featcut.arrays import Floats, Indices, runs
from featcut.data.matrix.scanner import Kernel, Scanner
from featcut.data.matrix.viewed import Viewed
from featcut.model.preprocessing.standardiser import indicator
from featcut.model.preprocessing.table import TablePreprocessing, View
from featcut.model.terms import Basis, basis_of, column_of

_READ_CELLS = 1 << 19  # at a time, so that preprocessing's copies stay small


class Rows:
    """They can be narrowed, and never widened."""

    def __init__(
        self,
        scanner: Scanner,
        preprocessing: TablePreprocessing,
        numbers: Indices,
        batches: Indices | None = None,
    ) -> None:
        """`batches` has a number for each of these rows."""
        self._scanner, self._preprocessing, self._numbers = scanner, preprocessing, numbers
        self.batches = batches

    def __len__(self) -> int:
        return len(self._numbers)

    def take(self, positions: Indices) -> Rows:
        batches = None if self.batches is None else self.batches[positions]
        return Rows(self._scanner, self._preprocessing, self._numbers[positions], batches)

    def read(self, variables: Indices, precise: bool, out: Floats | None = None) -> Floats:
        """Preprocessed, but not standardised. A category's effect is still its level's number."""
        matrix, columns, bases = self._scanner.matrix, column_of(variables), basis_of(variables)
        shape = len(variables), len(self)
        x = np.empty(shape, float if precise else np.float32) if out is None else out
        for basis in np.unique(bases[bases < Basis.EFFECT]).tolist():
            for own in runs(np.flatnonzero(bases == basis), _READ_CELLS // max(1, len(self))):
                x[own] = self._preprocessing.read(
                    matrix, columns[own], self._numbers, basis, precise
                )
        if (categorical := bases >= Basis.EFFECT).any():
            levels = bases >= Basis.LEVEL
            x[categorical] = matrix.values(columns[categorical], self._numbers)
            x[levels] = indicator(x[levels], bases[levels, None] - float(Basis.LEVEL))
        return x

    def padded(self, vectors: Floats | Sequence[Floats]) -> Floats:
        """For a scan: a value for each of these rows, and 0 for the table's others."""
        full = np.zeros((len(vectors), self._scanner.matrix.rows), np.float32)
        full[:, self._numbers] = vectors
        return full

    def scan(
        self, kernel: Kernel, columns: Indices, work: str, basis: int | None = Basis.VALUE
    ) -> Floats:
        """The kernel's vectors must be `padded`. Without a basis, it gets the cells as they are."""
        if basis is not None:
            kernel = Viewed(View(self._preprocessing, basis), kernel)
        return self._scanner.scan(kernel, columns, work)

"""Three weighted sums of some columns, by which `evaluate` knows a training row."""

import numpy as np
import polars as pl
from msgspec import Struct

from featcut.arrays import Floats, Mask
from featcut.model.inputs import Positive
from featcut.model.preprocessing.codes import blank_codes

_SUMS = 3
_MISSING = -7.3  # any value that a cell seldom has, in its column's sizes
_TOLERANCE = 2e-5  # per column: a table that is saved again keeps six digits or more


class Mark(Struct, frozen=True, omit_defaults=True):
    column: str
    size: Positive  # its root mean square
    levels: list[str] | None = None


class Fingerprint(Struct, frozen=True):
    marks: list[Mark]
    codes: list[float]
    telling: bool  # False where other rows may have the same values by chance

    def of_values(self, values: Floats) -> Floats:
        """From (marks, rows), with a category's levels numbered, to (rows, sums)."""
        x = blank_codes(values, np.array([self.codes])) / [[mark.size] for mark in self.marks]
        weights = np.cos(np.outer(np.arange(1, len(x) + 1) ** 2, np.arange(1, _SUMS + 1)))
        return np.where(np.isfinite(x), x, _MISSING).T @ weights

    def of_rows(self, rows: pl.DataFrame) -> Floats:
        def numbers(mark: Mark) -> Floats:
            column = rows[mark.column]
            if mark.levels is not None:
                places = range(len(mark.levels))
                column = column.cast(pl.String).replace_strict(mark.levels, places, default=None)
            return column.cast(pl.Float64, strict=False).to_numpy()

        return self.of_values(np.array(list(map(numbers, self.marks))))

    def among(self, sums: Floats, known: Floats) -> Mask:
        from scipy.spatial import KDTree  # only `evaluate` pays for the import

        tolerance = _TOLERANCE * np.sqrt(len(self.marks))
        return np.isfinite(
            KDTree(np.unique(known, axis=0)).query(sums, distance_upper_bound=tolerance)[0]
        )

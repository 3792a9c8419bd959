"""The preprocessing of a whole table. It involves no outcome, so all training sets share it."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from featcut.arrays import Floats, Indices, Mask
from featcut.data.matrix.protocol import Cells, Reach
from featcut.model.preprocessing.codes import blank_codes
from featcut.model.preprocessing.row_maps import RowMap, map_rows
from featcut.model.preprocessing.scales import Scales, to_ranks
from featcut.model.terms import Basis


@dataclass
class TablePreprocessing:
    """Each array has an entry per column of the table, unless it says otherwise."""

    codes: Floats  # (columns, codes): NaN where a code does not apply
    scales: Scales
    gaps: Indices  # how many cells are missing or coded
    middle: Floats  # the mean of the column as scans read it
    row_maps: list[RowMap] = field(default_factory=list)  # at most one for each block
    row_terms: list[Floats] = field(default_factory=list)  # for each, per row of the table
    row_map_of: Indices | None = None  # the one that a column feeds and is mapped by, or -1
    always_mapped: bool = False  # else only the basis DEPTH is
    previous: Indices | None = None  # for a derivative: the column to subtract, or -1
    knots: Floats | None = None  # for ranks; NaN for a column that keeps its values
    coded: dict[float, Indices] = field(default_factory=dict)  # the columns that hold each code

    def is_mapped(self, columns: Indices, basis: int) -> Mask:
        if self.row_map_of is None or not (self.always_mapped or basis == Basis.DEPTH):
            return np.zeros(len(columns), bool)
        return self.row_map_of[columns] >= 0

    def scales_of(self, columns: Indices, basis: int) -> Scales:
        as_given = basis in (Basis.RAW, Basis.MISSING)
        return Scales.none(len(columns)) if as_given else self.scales.take(columns)

    def source(
        self, matrix: Cells, columns: Indices, rows: Indices | None, basis: int, dtype: Any = float
    ) -> Floats:
        """The values up to the point where a column's own scale starts."""

        def values(of: Indices) -> Floats:
            x = matrix.take(of, rows).astype(dtype, copy=False)
            x *= matrix.scale[of, None].astype(dtype)
            x += matrix.shift[of, None].astype(dtype)
            return blank_codes(x, self.codes[of], abs(matrix.shift[of]))

        x = values(columns)
        if self.row_map_of is not None and self.is_mapped(columns, basis).any():
            for place in set(self.row_map_of[columns].tolist()) - {-1}:
                mapped, terms = (
                    self.row_map_of[columns] == place,
                    self.row_terms[place].astype(dtype),
                )
                own = slice(None) if mapped.all() else mapped
                terms = terms if rows is None else terms.take(rows, axis=1)
                x[own] = map_rows(x[own], terms[:, own] if terms.ndim > 2 else terms)
        if self.previous is not None:
            later = self.previous[columns] >= 0
            x[later] -= values(self.previous[columns[later]])
        return x

    def reach(self, columns: Indices, basis: int) -> Reach:
        if self.previous is not None:
            return "row"
        if not self.is_mapped(columns, basis).any():
            return "cell"
        return "row factor" if self.row_maps[0].kind == "depth" else "row"

    def read(
        self, matrix: Cells, columns: Indices, rows: Indices | None, basis: int, precise: bool
    ) -> Floats:
        """As float64 in the file's units if `precise`; else as float32, shifted and scaled."""
        scales = self.scales_of(columns, basis)
        shift, scale = matrix.shift[columns], matrix.scale[columns]
        scale = np.where(scale > 0, scale, 1)
        if precise or self.needs_source(columns, basis):
            # Shares of a row are of whole numbers of no extreme size, for which float32 is enough.
            dtype = np.float32 if basis == Basis.DEPTH and not precise else float
            x = scales.apply(self.source(matrix, columns, rows, basis, dtype))
            if self.knots is not None:
                ranked = ~np.isnan(self.knots[columns, 0])
                x[ranked] = to_ranks(x[ranked], self.knots[columns[ranked]])
            x = x if precise else x.astype(np.float32, copy=False)
        else:
            codes = (self.codes[columns] - shift[:, None]) / scale[:, None]
            x = blank_codes(matrix.take(columns, rows), codes, abs(shift) / scale)
            x = scales.for_cells(shift, scale).apply(x)
        if basis == Basis.FOLDED:
            x -= self.middle[columns, None].astype(x.dtype)
            return np.abs(x, out=x)
        return np.isnan(x).astype(x.dtype) if basis == Basis.MISSING else x

    def needs_source(self, columns: Indices, basis: int) -> bool:
        """Then `read` gives values in the file's units, even where it is not `precise`."""
        whole_table = self.always_mapped or self.previous is not None or self.knots is not None
        return whole_table or bool(self.is_mapped(columns, basis).any())

    def changes(self, columns: Indices, basis: int) -> bool:
        """False where `read` would only copy the cells."""
        if basis != Basis.VALUE or self.needs_source(columns, basis):
            return True
        return bool(self.has(columns, Basis.RAW).any() or not np.isnan(self.codes[columns]).all())

    def has(self, columns: Indices, basis: int) -> Mask:
        """Which of the columns look different through this basis than through VALUE."""
        if basis == Basis.MISSING:
            return self.gaps[columns] > 1
        if self.always_mapped:
            return np.zeros(len(columns), bool)
        if basis == Basis.DEPTH:
            return self.is_mapped(columns, basis)
        scales = self.scales.take(columns)
        return (scales.unit > 0) | np.isfinite(scales.low) | np.isfinite(scales.high)


@dataclass(frozen=True)
class View:
    """A table's columns through one basis, for a scan."""

    preprocessing: TablePreprocessing
    basis: int

    def changes(self, columns: Indices) -> bool:
        return self.preprocessing.changes(columns, self.basis)

    def reach(self, columns: Indices) -> Reach:
        return self.preprocessing.reach(columns, self.basis)

    def read(self, cells: Cells, columns: Indices, rows: Indices | None) -> Floats:
        return self.preprocessing.read(cells, columns, rows, self.basis, precise=False)

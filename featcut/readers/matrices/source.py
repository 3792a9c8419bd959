"""A table of numbers alone. It stays sparse if its file is."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import polars as pl
from scipy import sparse

from featcut.arrays import Floats
from featcut.data.matrix.protocol import Matrix
from featcut.data.matrix.ragged import filled
from featcut.data.matrix.sparse_store import Spool, sparse_matrix
from featcut.data.matrix.store import Placement, Store, refuse_too_wide
from featcut.errors import DataError
from featcut.phrases import counted
from featcut.readers.matrices.grid import PIECE_CELLS, Grid, Piece, as_floats
from featcut.readers.source import Leftovers, Source
from featcut.resources import Resources

_DENSE_SHARE = 0.25  # with more cells listed, dense ones are scanned faster


class GridSource(Source):
    def __init__(self, title: str, grid: Grid, names: pl.Series, resources: Resources) -> None:
        if not all(grid.shape):
            raise DataError(f"{title} has no rows or no columns. Export the table again.")
        _require_one_each(title, names, grid.shape[1], "feature")
        super().__init__(title, names)
        self.grid, self.resources, self.index = grid, resources, []

    def name_samples(self, ids: pl.Series, annotations: dict[str, pl.Series]) -> None:
        for column in (ids, *annotations.values()):
            _require_one_each(self.title, column, self.rows, "sample")
        self.annotate(ids, annotations)

    @property
    def rows(self) -> int:
        return self.grid.shape[0]

    def _pieces(self) -> Iterator[Piece]:
        rows, columns = self.grid.shape
        for piece in self.grid.pieces():
            self.resources.progress("reading", max(piece.row / rows, piece.column / columns))
            yield piece

    def _spool(self, placement: Placement) -> Spool:
        spool = Spool(self.grid.shape, placement.folder)
        turned = self.resources.map(
            lambda own: own._replace(cells=own.cells.tocsc()), self._pieces()
        )
        for row, column, cells in turned:
            spool.add(cells, row, column)
        return spool

    def compact(self, placement: Placement) -> Matrix | None:
        listed, (rows, columns) = self.grid.listed, self.grid.shape
        if listed is None or listed > _DENSE_SHARE * rows * columns:
            return None
        with self._spool(placement) as spool:
            matrix, infinite = sparse_matrix(spool, placement, self.resources)
        if infinite:
            self.notes.append(f"Read {counted(infinite, 'infinite cell')} as missing.")
        return matrix

    def fill(self, store: Store, watched: list[int]) -> Iterator[Leftovers]:
        if self.grid.listed is not None:
            self._fill_from_sparse(store)
        for row, column, cells in self._pieces() if self.grid.listed is None else ():
            if self.grid.by_rows:
                store.put_rows([as_floats(cells)], row, self.resources.map)
            else:
                store.put(as_floats(cells).T, column)
        yield Leftovers()

    def _fill_from_sparse(self, store: Store) -> None:
        first, step = 0, max(1, PIECE_CELLS // self.rows)
        with self._spool(Placement(file=store.file)) as spool:
            for run in spool.merged(self.resources):
                for start in range(0, run.shape[0], step):
                    store.put(run[start : start + step].toarray(), first + start)
                first += run.shape[0]

    def columns(self, positions: list[int]) -> list[pl.Series]:
        return _series(self._selected(positions)) if positions else []

    def chunks(self, positions: list[int], rows: int) -> Iterator[list[pl.Series]]:
        return map(_series, self._row_runs(positions, rows))

    def row_sums(self, positions: list[int], of: Callable[[Floats], Floats]) -> Floats | None:
        zero, found = of(np.zeros((1, 1))), []
        for cells in self._row_runs(positions, max(1, PIECE_CELLS // len(positions))):
            values = _listed_first(cells.tocsr()) if sparse.issparse(cells) else cells.astype(float)
            values[np.isinf(values)] = np.nan
            found.append(of(values.T) + (len(positions) - values.shape[1]) * zero)
        return np.hstack(found)

    def _row_runs(self, positions: list[int], rows: int) -> Iterator[Any]:
        by_rows = (piece.cells[:, positions] for piece in self.grid.pieces())
        for cells in by_rows if self.grid.by_rows else [self._selected(positions)]:
            yield from (cells[start : start + rows] for start in range(0, cells.shape[0], rows))

    def _selected(self, positions: list[int]) -> Any:
        """These columns, sparse if the file is."""
        wanted, shape = np.array(positions), (self.rows, len(positions))
        dense, listed = np.zeros(shape if self.grid.listed is None else 0), []
        for row, column, cells in self.grid.pieces():
            inside = np.flatnonzero((wanted >= column) & (wanted < column + cells.shape[1]))
            own = cells[:, wanted[inside] - column]
            if self.grid.listed is None:
                dense[row : row + len(own), inside] = own
            else:
                own = own.tocoo()
                listed.append((own.data, row + own.row, inside[own.col]))
        if self.grid.listed is None:
            return dense
        data, *places = map(np.concatenate, zip(*listed, strict=True))
        return sparse.csr_array((data, tuple(places)), shape)


class UnnamedSource(GridSource):
    """Its columns are x0, x1 and so on. Its rows have no IDs, so labels go with them in order."""

    joins_by_position = True

    def __init__(self, title: str, grid: Grid, resources: Resources) -> None:
        refuse_too_wide(grid.shape[1])
        names = "x" + pl.int_range(grid.shape[1], eager=True).cast(pl.String)
        super().__init__(title, grid, names, resources)

    def transposed(self) -> Source:
        source = UnnamedSource(self.title, self.grid.transposed(), self.resources)
        source.format, source.features_in_rows = self.format, True
        return source


def _listed_first(cells: Any) -> Floats:
    """Each row's listed values, and only as many of its zeros as make the rows equally long."""
    cells.sum_duplicates()
    lengths = np.diff(cells.indptr)
    values = np.zeros((len(lengths), lengths.max()))
    values[filled(lengths, values.shape[1])] = cells.data
    return values


def _series(cells: Any) -> list[pl.Series]:
    values: Floats = cells.T.toarray() if sparse.issparse(cells) else cells.T
    return list(map(pl.Series, np.ascontiguousarray(values, float)))


def _require_one_each(title: str, described: pl.Series, count: int, thing: str) -> None:
    if len(described) != count:
        raise DataError(
            f"{title} describes {counted(len(described), thing)}, and its matrix has {count:,}. "
            "Its parts do not belong together: write or copy it again."
        )

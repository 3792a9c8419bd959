"""A table of genotypes, which stay packed."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import polars as pl

from featcut.arrays import Floats, Indices, runs
from featcut.data.matrix.packed import Genotypes, PackedMatrix, count_codes, unpack
from featcut.data.matrix.protocol import Matrix
from featcut.data.matrix.store import Placement, Store, refuse_too_wide
from featcut.errors import DataError
from featcut.readers.genotypes.variants import described
from featcut.readers.source import Leftovers, Source
from featcut.resources import Resources

_COUNTED_CELLS, _STORED_CELLS = 1 << 26, 1 << 20  # of one task


class GenotypeSource(Source):
    features_in_rows = True

    def __init__(
        self, title: str, written: pl.DataFrame, genotypes: Genotypes, resources: Resources
    ) -> None:
        """`written` is what the file says of the variants, as `described` takes it."""
        if not genotypes.rows or not len(written):
            raise DataError(f"{title} has no samples or no variants. Export it again.")
        refuse_too_wide(len(written))
        names, variants = described(written)
        super().__init__(title, names)
        self.variants, self.genotypes, self.resources = variants, genotypes, resources

    @property
    def rows(self) -> int:
        return self.genotypes.rows

    def copies(self, columns: Indices) -> Floats:
        """Of the counted allele, shaped (columns, rows)."""
        return unpack(self.genotypes.codes(columns), self.rows)

    def compact(self, placement: Placement) -> Matrix | None:
        genotypes, spread = self.genotypes, placement.cluster or self.resources.map
        if placement.cluster and placement.file:
            genotypes = genotypes.for_workers(placement.file)
        tasks, counts = list(runs(np.arange(len(self.names)), _COUNTED_CELLS // self.rows)), []
        for found in spread(partial(count_codes, genotypes), tasks):
            counts.append(found)
            self.resources.progress("reading", len(counts) / len(tasks))
        return PackedMatrix(genotypes, np.vstack(counts))

    def fill(self, store: Store, watched: list[int]) -> Iterator[Leftovers]:
        def put(columns: Indices) -> float:
            store.put(self.copies(columns), int(columns[0]))
            return float((columns[-1] + 1) / len(self.names))

        tasks = runs(np.arange(len(self.names)), _STORED_CELLS // self.rows)
        for done in self.resources.map(put, tasks):
            self.resources.progress("reading", done)
        yield Leftovers()

    def columns(self, positions: list[int]) -> list[pl.Series]:
        return (
            list(map(pl.Series, self.copies(np.array(positions)).astype(float)))
            if positions
            else []
        )

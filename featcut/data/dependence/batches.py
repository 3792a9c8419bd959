"""Columns that name a row's batch: a site, a plate, a cohort, a matched set.

A name is only a hint. The features differ by a real batch, and a matched set has its classes in
equal shares by design.
"""

from dataclasses import dataclass

import numpy as np
import polars as pl
import scipy.special

from featcut import tuning
from featcut.arrays import Floats, Indices
from featcut.families.batches import Batches, batch_names


@dataclass(frozen=True)
class Batching:
    column: str | None  # None where only the rows' likeness shows the batches
    names: list[str]
    of_rows: Indices  # per row of the table, its place in `names`

    @classmethod
    def of(cls, column: pl.Series) -> Batching:
        """Rows without a value form one batch."""
        text = batch_names(column)
        is_number = text.str.contains(r"^\d*$").all()
        names = sorted(text.unique(), key=lambda name: (len(name) * is_number, name))
        numbers = text.replace_strict(names, range(len(names))).to_numpy()
        return cls(column.name, names, numbers.astype(np.intp))

    def names_of(self, rows: Indices) -> pl.Series:
        return pl.Series(self.column or "batch", self.names).gather(self.of_rows[rows])


def are_sets(batches: Batches) -> bool:
    """Whether most rows are in small ones, such as pairs, which are not judged one by one."""
    return bool(np.median(batches.sizes[batches.of_rows]) <= tuning.SMALL_REPLICATE_SET)


def differ(z: Floats, batches: Batches) -> bool:
    """Whether the centred columns of `z`, shaped (rows, columns), differ by batch beyond chance.

    This is Dempster's test of their summed variance between batches, which allows for correlated
    columns and needs no more rows than columns.
    """
    rows, freedom = len(z), batches.count - 1
    if not z.size or not 0 < freedom < rows - 1:
        return False
    lengths = np.vecdot(z, z).astype(float)
    between = np.square(batches.sums(z.T)).sum(axis=0, dtype=float) @ (1 / batches.sizes)
    usual = lengths.sum() / (rows - 1)
    products = z @ z.T if rows < z.shape[1] else z.T @ z
    of_pairs = (np.square(products).sum(dtype=float) - lengths @ lengths) / rows / (rows - 1)
    variance = (of_pairs - (usual / rows) ** 2) * (1 - freedom / (rows - 1))
    # As skewed as one column's statistic, which is the worst case.
    statistic = freedom + (between - freedom * usual) / np.sqrt(max(variance, 1e-12))
    return bool(scipy.special.chdtrc(freedom, max(statistic, 0)) < tuning.INFERENCE_LEVEL)


def are_matched(classes: Indices, batches: Batches) -> bool:
    """Whether the classes are spread more evenly than chance would: Pearson's test, turned over."""
    indicators = (np.unique(classes)[:, None] == classes).astype(float)
    expected = np.outer(indicators.mean(axis=1), batches.sizes)
    statistic = (np.square(batches.sums(indicators) - expected) / expected).sum()
    freedom = (batches.count - 1) * (len(indicators) - 1)
    is_even = freedom and scipy.special.chdtr(freedom, statistic) < tuning.INFERENCE_LEVEL
    return bool(is_even) and batches.count >= tuning.MIN_GROUPS

"""Columns that are missing in the same rows, as when an assay was not run. That is one fact."""

from dataclasses import replace

import numpy as np
import polars as pl

from featcut import tuning
from featcut.arrays import Floats, Indices, runs
from featcut.data.dependence.sketch import sample_of
from featcut.data.matrix.joined import JoinedMatrix, Part
from featcut.data.matrix.store import Placement
from featcut.data.table import Table

_BLOCK_CELLS = 1 << 20


def with_shared_gaps(table: Table) -> Table:
    """A further column for each such set says whether it is missing, in place of its members."""
    matrix, gaps = table.matrix, table.matrix.missing
    gapped = np.flatnonzero(
        table.usable & (np.minimum(gaps, matrix.rows - gaps) >= tuning.MIN_ROWS)
    )
    gapped = gapped[table.names.gather(gapped).arg_sort().to_numpy()]
    if len(gapped) < 2 or not len(leaders := _leaders(table, gapped)):
        return table
    patterns, parts = _patterns(table, leaders), runs(gapped, _BLOCK_CELLS // matrix.rows)
    likeness = np.vstack([_patterns(table, some) @ patterns.T for some in parts])
    nearest = np.where(likeness.max(axis=1) >= tuning.SAME_GAPS, likeness.argmax(axis=1), -1)
    names = [
        _name(table, leader, gapped[nearest == n]) for n, leader in enumerate(leaders.tolist())
    ]
    added = Placement().create(matrix.rows, len(leaders))
    added.put(np.isnan(matrix.take(leaders, None)).astype(np.float32))
    new = len(table.names) + np.arange(len(leaders))
    return replace(
        table,
        matrix=JoinedMatrix([Part.whole(matrix), Part.whole(added)]),
        names=pl.concat([table.names, pl.Series(names)]),
        usable=np.r_[table.usable, np.ones(len(leaders), bool)],
        blocks={name: np.r_[own, new[np.isin(leaders, own)]] for name, own in table.blocks.items()},
        gaps=dict(zip(names, table.names.gather(leaders), strict=True)),
        sharing_gaps=gapped[nearest >= 0],
    )


def _patterns(table: Table, columns: Indices) -> Floats:
    """Their products are the correlations of the columns' gaps."""
    absent = np.isnan(table.matrix.take(columns, None)).astype(np.float32)
    absent -= absent.mean(axis=1, keepdims=True)
    return absent / (np.linalg.norm(absent, axis=1, keepdims=True) + 1e-30)


def _leaders(table: Table, gapped: Indices) -> Indices:
    """Of each set that a sample of the columns or of a block shows, the fullest numeric column."""
    rows, gaps = table.matrix.rows, table.matrix.missing
    of_blocks = (gapped[np.isin(gapped, own)] for own in table.blocks.values())
    fullest = (own[gaps[own].argsort(kind="stable")[: tuning.FEW_LEVELS]] for own in of_blocks)
    tried = gapped[np.isin(gapped, np.concatenate([sample_of(gapped, rows), *fullest]))]
    tried = tried[gaps[tried].argsort(kind="stable")]
    patterns, leaders = _patterns(table, tried), list[int]()
    alike, free = patterns @ patterns.T >= tuning.SAME_GAPS, np.ones(len(tried), bool)
    for place in np.flatnonzero(~np.isin(tried, list(table.levels))):
        if free[place] and (alike[place] & free).sum() > 1:
            leaders.append(tried[place])
            free &= ~alike[place]
    return np.array(leaders[: tuning.MOST_DESCRIPTORS], np.intp)


def _name(table: Table, leader: int, members: Indices) -> str:
    for block, own in table.blocks.items():
        if leader in own and np.isin(own, members).mean() > 0.5:
            return f"missing({block})"
    return f"missing({table.names[leader]} and {len(members) - 1:,} more)"

"""Rows that are equal, or far more alike than the others. The outcome plays no part."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from featcut import tuning
from featcut.arrays import Floats, Indices
from featcut.data.dependence.sketch import Sketch
from featcut.data.matrix.protocol import Matrix

_BLOCK_CELLS = 1 << 22
Links = Indices  # (2, any): pairs of rows that belong together


def copies(matrix: Matrix, columns: Indices, rows: Indices, sketch: Sketch) -> Links:
    """Rows that are equal in all `columns`, where chance would not make them so."""
    label = _equal_rows(sketch.z.T, np.zeros(len(rows), np.intp))
    suspects = np.flatnonzero(np.bincount(label)[label] > 1)
    if not len(suspects):
        return np.empty((2, 0), np.intp)
    # A row of common values, as of a few 0/1 columns, has equals by chance.
    surprise = np.zeros(len(rows))
    for column in sketch.z.T:
        _, value, counts = np.unique(column, return_inverse=True, return_counts=True)
        surprise -= np.log(counts[value] / len(rows))
    suspects = suspects[surprise[suspects] > tuning.COPY_SURPRISE * np.log(len(rows))]
    label, step = label[suspects], max(1, _BLOCK_CELLS // len(rows))
    for start in range(0, len(columns), step):
        if len(suspects):
            label = _equal_rows(matrix.take(columns[start : start + step], rows[suspects]), label)
            repeated = np.bincount(label)[label] > 1
            suspects, label = suspects[repeated], label[repeated]
    return links_of(label, suspects)


def _equal_rows(cells: Floats, label: Indices) -> Indices:
    """Labels that are equal for rows that share both their `label` and all their `cells`."""
    cells = np.nan_to_num(cells, nan=np.inf) + np.float32(0)  # one spelling each of NaN and 0
    factors = np.random.default_rng(0).integers(1, 2**63, len(cells), np.uint64)
    hashes = np.einsum("c,cr->r", factors, cells.view(np.uint32), dtype=np.uint64)
    pairs = pl.DataFrame({"label": label, "hash": hashes})
    return pairs.select(pl.struct(pl.all()).rank("dense")).to_series().to_numpy().astype(np.intp)


def links_of(label: Indices, rows: Indices) -> Links:
    """From each row to the first that has its label."""
    _, first, inverse = np.unique(label, return_index=True, return_inverse=True)
    return np.array([rows, rows[first[inverse]]], np.intp)


def replicates(sketch: Sketch) -> Links:
    """Small sets of rows with a clear gap between each other and all the rest."""
    rows, none = np.flatnonzero(sketch.telling), np.empty((2, 0), np.intp)
    if len(rows) < 2 * tuning.MIN_ROWS:
        return none
    points, rng = sketch.directions()[rows], np.random.default_rng(0)
    largest = int(np.clip(len(rows) // tuning.REPLICATE_SETS, 4, tuning.LARGEST_REPLICATE_SET))
    # Most tables have none, and a few rows held against all the others show that.
    probes = rng.permutation(len(rows))[: tuning.REPLICATE_PROBES]
    parts = np.array_split(probes, min(len(probes), 1 + len(probes) * len(rows) // _BLOCK_CELLS))
    inside, outside = np.hstack([_gaps(_distances(points, part), largest) for part in parts])
    if (clear := np.isfinite(inside)).mean() < tuning.REPLICATE_SHARE / 2:
        return none
    inside, outside = inside[clear], outside[clear]
    near, ratios = 0.0, (tuning.NEAR_COPY_DISTANCE, tuning.NEAR_COPY_DISTANCE)
    # Replicates have one distance and strangers another, throughout the table. Where the two
    # overlap, as among relatives or similar molecules, only near copies belong together.
    stranger = np.quantile(outside, 0.05)
    if np.quantile(inside, 0.9) < tuning.REPLICATE_DISTANCE[0] * stranger:
        near, ratios = (np.median(inside) + stranger) / 2, tuning.REPLICATE_DISTANCE
    links, plain = [], np.zeros(len(rows), bool)
    for _ in range(1 if len(rows) <= tuning.LEAF_ROWS else tuning.PROJECTION_TREES):
        for leaf in _leaves(points, np.arange(len(rows)), rng):
            distances = _distances(points[leaf], np.arange(len(leaf)))
            reach, _ = _gaps(distances, largest, ratios)
            mutual = distances <= np.minimum.outer(reach, reach)
            plain[leaf] |= mutual.any(axis=1)
            close = distances < near
            few = close.sum(axis=1) < largest
            links.append(leaf[np.array(np.nonzero(mutual | (close & np.outer(few, few))))])
    enough = plain.sum() >= max(tuning.REPLICATE_SHARE * len(rows), tuning.MIN_ROWS)
    return rows[np.hstack(links)] if enough else none


def _leaves(points: Floats, rows: Indices, rng: np.random.Generator) -> Iterator[Indices]:
    """A random projection tree: rows that are alike mostly stay in one leaf."""
    if len(rows) <= tuning.LEAF_ROWS:
        yield rows
        return
    along = points[rows] @ rng.standard_normal(len(points.T), np.float32)
    for half in np.array_split(rows[along.argsort()], 2):
        yield from _leaves(points, half, rng)


def _distances(points: Floats, rows: Indices) -> Floats:
    distances = 1 - points[rows] @ points.T
    distances[np.arange(len(rows)), rows] = np.inf
    return distances


def _gaps(
    distances: Floats, largest: int, ratios: tuple[float, float] = tuning.REPLICATE_DISTANCE
) -> tuple[Floats, Floats]:
    """Per row, the distances before and after its last clear gap; minus infinity if it has none."""
    background = tuning.BACKGROUND_NEIGHBOURS
    count = min(largest + background, distances.shape[1] - 1)
    nearest = np.sort(np.partition(distances, count, axis=1)[:, :count], axis=1)
    inside, outside = nearest[:, : -background - 1], nearest[:, 1:-background]
    spread = nearest[:, background + 1 :] - outside
    few = np.arange(inside.shape[1]) < tuning.SMALL_REPLICATE_SET - 1
    ratio = np.where(few, *ratios)
    gap = (inside < ratio * outside - 1e-5) & (outside - inside > tuning.GAP_SPREADS * spread)
    return np.where(gap, inside, -np.inf).max(axis=1), np.where(gap, outside, -np.inf).max(axis=1)

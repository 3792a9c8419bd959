"""Columns of unequal length that lie end to end, and ways to work on them as rectangles."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from featcut.arrays import Floats, Indices, Mask, runs
from featcut.data.matrix.dense import COPY_CELLS
from featcut.data.matrix.tally import Tally


def starts_of(lengths: Indices) -> Indices:
    """Where each column starts, and then where the last one ends."""
    return np.r_[0, np.cumsum(lengths)]


def owners_of(starts: Indices) -> Indices:
    """The column of each entry."""
    return np.repeat(np.arange(len(starts) - 1, dtype=np.int32), np.diff(starts))


def windows(flat: NDArray[Any], width: int) -> NDArray[Any]:
    """For each place, so many entries from there on."""
    return sliding_window_view(np.concatenate([flat, np.zeros(width, flat.dtype)]), width)


def strips(starts: Indices) -> tuple[Indices, Indices, Indices, int]:
    """The columns cut into strips of one width: each strip's column, start and length."""
    lengths = np.diff(starts)
    width = int(np.clip(lengths.mean() // 8, 8, 256))
    firsts = starts_of(-(-lengths // width))
    columns = owners_of(firsts)
    places = starts[columns] + width * (np.arange(len(columns)) - firsts[columns])
    return columns, places, np.minimum(starts[columns + 1] - places, width), width


def filled(lengths: Indices, width: int) -> Mask:
    return np.arange(width, dtype=np.int32) < lengths.astype(np.int32)[:, None]


def tallied(
    values: Floats, starts: Indices, other: Floats, others: Indices
) -> Iterator[tuple[Indices, Tally]]:
    """Positions of columns, and their tally. Each has so many `others`, of the value `other`."""
    values, counts, starts = _distinct(values, starts)
    lengths = np.diff(starts)
    widest = int(lengths.max()) + 1
    values, counts = windows(values, widest), windows(counts, widest)
    # Columns of like length go together, so that little of a rectangle is padding.
    kinds = (2 * np.log2(lengths + 8)).astype(int)
    for alike in (np.flatnonzero(kinds == kind) for kind in np.unique(kinds)):
        width = int(lengths[alike].max()) + 1
        for own in runs(alike, COPY_CELLS // width):
            times = counts[starts[own], :width] * filled(lengths[own], width)
            found = values[starts[own], :width]
            found[:, -1], times[:, -1] = other[own], others[own]
            found[times == 0] = np.nan
            yield own, Tally(found, times)


def _distinct(values: Floats, starts: Indices) -> tuple[Floats, Indices, Indices]:
    """Each column's values once, and how often it has each. Float64 is left as it is."""
    if values.dtype != np.float32:
        return values, np.ones(len(values), np.int32), starts
    keys = owners_of(starts).astype(np.int64) << 32
    keys |= values.view(np.uint32)
    keys.sort()
    firsts = np.flatnonzero(np.r_[True, keys[1:] != keys[:-1]][: len(keys)])
    counts = np.diff(firsts, append=len(keys)).astype(np.int32)
    return keys[firsts].astype(np.uint32).view(np.float32), counts, firsts.searchsorted(starts)

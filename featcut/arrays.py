"""The kinds of array that featcut passes around. A missing value is NaN."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating[Any]]
Indices = NDArray[np.integer[Any]]
Mask = NDArray[np.bool_]


def zero_missing(x: Floats) -> tuple[Floats, Floats]:
    """`x` with 0 for NaN, and 1 where that was done. Unlike `where`, it never branches."""
    absent = np.isnan(x)
    return (x.view(f"i{x.itemsize}") * ~absent).view(x.dtype), absent.astype(x.dtype)


def weighted(x: Floats, weights: Floats) -> Floats:
    """Scaled so that plain products of its rows are weighted ones."""
    return x if (weights == 1).all() else x * np.sqrt(weights).astype(x.dtype)


def autocorrelations(series: Floats, lag: int = 1) -> Floats:
    """Of each centred row."""
    lagged = np.vecdot(series[:, lag:], series[:, :-lag]).astype(float)
    return lagged / (np.vecdot(series, series).astype(float) + 1e-300)


def central_moments(
    mean: Floats, second: Floats, third: Floats, fourth: Floats
) -> tuple[Floats, Floats, Floats]:
    """The second, third and fourth, from the means of the first four powers."""
    return (
        second - mean**2,
        third - 3 * mean * second + 2 * mean**3,
        fourth - 4 * mean * third + 6 * mean**2 * second - 3 * mean**4,
    )


def row_sums(x: Floats) -> Floats:
    """Per row: how many cells are not missing, their sum, and the sum of their squares."""
    x, absent = zero_missing(x)
    return np.array([len(x) - absent.sum(axis=0), x.sum(axis=0), np.square(x).sum(axis=0)])


def runs(numbers: Indices, length: int) -> Iterator[Indices]:
    """So many at a time, and at least one."""
    length = max(1, length)
    return (numbers[start : start + length] for start in range(0, len(numbers), length))

"""The kinds of array that featcut passes around. A missing value is NaN."""

from collections.abc import Iterator
from functools import reduce
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

Floats = NDArray[np.floating[Any]]
Indices = NDArray[np.integer[Any]]
Mask = NDArray[np.bool_]

_FEW_CELLS = 200_000  # multiplying them all is quicker than picking some out
_GRAM_CELLS = 1 << 17


def zero_missing(x: Floats) -> tuple[Floats, Floats]:
    """`x` with 0 for NaN, and 1 where that was done. Unlike `where`, it never branches."""
    absent = np.isnan(x)
    return (x.view(f"i{x.itemsize}") * ~absent).view(x.dtype), absent.astype(x.dtype)


def weighted(x: Floats, weights: Floats) -> Floats:
    """Scaled so that plain products of its rows are weighted ones."""
    return x if (weights == 1).all() else x * np.sqrt(weights).astype(x.dtype)


def products(x: Floats, vectors: Floats) -> Floats:
    """x @ vectors.T in the precision of `x`. Unlike `@`, `dot` always lets other threads run."""
    return np.dot(x, vectors.T.astype(x.dtype, copy=False))


def linear(coef: Floats, x: Floats) -> Floats:
    """The linear predictor of coefficients shaped (columns, outputs)."""
    if x.size > _FEW_CELLS and 4 * len(used := np.flatnonzero(coef.any(axis=1))) < len(x):
        coef, x = coef[used], x[used]
    return np.dot(coef.T.astype(x.dtype), x).astype(float, copy=False)


def gram(
    x: Floats, weights: Floats, dtype: DTypeLike = float, columns: Indices | slice = slice(None)
) -> Floats:
    """(x * weights) @ x.T, a stretch of rows at a time, so that its copies stay in the cache."""
    roots, step = np.sqrt(weights).astype(dtype), max(2048, _GRAM_CELLS // max(1, len(x)))
    parts = (
        x[columns, at : at + step] * roots[at : at + step] for at in range(0, len(roots), step)
    )
    return reduce(np.add, (products(part, part).astype(float, copy=False) for part in parts))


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

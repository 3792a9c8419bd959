"""What a scan computes for each column. Kernels are plain data, so they travel to workers."""

from dataclasses import dataclass

import numpy as np
import scipy.sparse
import scipy.special

from featcut.arrays import Floats, Indices, Mask, runs
from featcut.data.matrix.products import Products
from featcut.data.matrix.protocol import Matrix

# Below this share of a column's sum of squares, what is left is float32 rounding.
_ROUNDING = 4e-6
_BLOCK = 1 << 19  # cells; they and their squares stay in the processor's cache
_LONG_BLOCK = 1 << 21  # `vecdot` lets other threads run only when it has this much to do


@dataclass(frozen=True)
class Spread:
    """Per column, its `Moments`."""

    rows: Indices | None  # None: all

    def __call__(self, matrix: Matrix, columns: Indices) -> Floats:
        blocks = matrix.blocks(columns, _LONG_BLOCK)
        return np.concatenate([np.column_stack(block.moments(self.rows)) for block in blocks])


def _products(request: Products, matrix: Matrix, columns: Indices) -> tuple[Floats, Floats]:
    found = (block.products(request) for block in matrix.blocks(columns, _BLOCK))
    sums, squares = zip(*found, strict=True)
    return np.concatenate(sums), np.concatenate(squares)


@dataclass(frozen=True)
class ScoreTest:
    """Where one score statistic finds its parts among the Products."""

    residuals: Indices  # a vector per output
    weight: int
    basis: Indices  # the vectors that span the model
    whitening: Floats  # makes them orthonormal

    def of_gaps(self, request: Products) -> ScoreTest:
        """The same test of whether a cell is missing, for a request `with_gaps`."""
        vectors, weight = len(request.vectors), self.weight + len(request.weights)
        return ScoreTest(self.residuals + vectors, weight, self.basis + vectors, self.whitening)

    @property
    def model(self) -> tuple[int, int]:
        """Equal for tests that divide by the same variance, as permutations do."""
        return id(self.whitening), self.weight

    def variance_left(self, sums: Floats, squares: Floats) -> Floats:
        """Of each column, given the model; infinite if it has none."""
        explained = sums[:, self.basis] @ self.whitening
        left = squares[:, self.weight] - np.vecdot(explained, explained)
        return np.where(left > _ROUNDING * squares[:, self.weight], left, np.inf)


@dataclass(frozen=True)
class Sandwich:
    """Where the Products have the model's row weights, then each test's squared residuals.

    Each sums to 1, and is there both as a vector and as a weight.
    """

    vectors: Indices
    weights: Indices

    def inflations(self, sums: Floats, squares: Floats) -> Floats:
        """A column's variance under each test's weighting, over that under the model's."""
        means, seconds = sums[:, self.vectors], squares[:, self.weights]
        spreads = seconds - 2 * means[:, :1] * means + means[:, :1] ** 2
        varies = spreads[:, :1] > _ROUNDING * seconds[:, :1]
        return np.maximum(spreads[:, 1:] / np.where(varies, spreads[:, :1], np.inf), _ROUNDING)


@dataclass(frozen=True)
class ScoreStatistics:
    """Per column and test, (x'r)² / var(x | model), summed over outputs; then any inflations."""

    request: Products
    tests: list[ScoreTest]
    sandwich: Sandwich | None

    def __call__(self, matrix: Matrix, columns: Indices) -> Floats:
        sums, squares = _products(self.request, matrix, columns)
        models = {test.model: test for test in self.tests}
        variances = {model: test.variance_left(sums, squares) for model, test in models.items()}
        results = [
            np.square(sums[:, test.residuals]).sum(axis=1) / variances[test.model]
            for test in self.tests
        ]
        if self.sandwich is not None:
            results.extend(self.sandwich.inflations(sums, squares).T)
        return np.array(results, np.float32).T


@dataclass(frozen=True)
class CategoryStatistics:
    """The same tests of all a category's levels at once, restated for a single column."""

    request: Products
    tests: list[ScoreTest]
    sandwich: Sandwich | None
    freedom: int  # of a single column

    def __call__(self, matrix: Matrix, columns: Indices) -> Floats:
        vectors = np.vstack([self.request.vectors, self.request.weights])
        blocks = (matrix.take(some, None) for some in runs(columns, _BLOCK // matrix.rows))
        return np.concatenate([self._statistics(*level_sums(cells, vectors)) for cells in blocks])

    def _statistics(self, sums: Floats, starts: Indices) -> Floats:
        def per_column(per_level: Floats | Mask) -> Floats:
            return np.add.reduceat(per_level.astype(float), starts)

        results = []
        for place, test in enumerate(self.tests, 1):
            totals = sums[:, test.residuals]
            sizes = sums[:, [len(self.request.vectors) + test.weight]]
            between = per_column(totals**2 / (sizes + 1e-30))
            between -= per_column(totals) ** 2 / (per_column(sizes) + 1e-30)
            levels = per_column(sizes > 0)[:, 0]
            freedom = (levels - 1) * self.freedom
            if self.sandwich is not None:  # the levels' mean inflation is taken out here
                model, own = (sums[:, self.sandwich.vectors[n]] for n in (0, place))
                between /= (per_column(own / (model + 1e-30)) / (levels + 1e-30) + 1e-30)[:, None]
            results.append(_equally_rare(between.sum(axis=1), freedom, self.freedom))
        if self.sandwich is not None:
            results += [np.ones(len(starts))] * len(self.tests)
        return np.array(results, np.float32).T


def level_sums(cells: Floats, vectors: Floats) -> tuple[Floats, Indices]:
    """For columns of level numbers: each level's sums, and where each column's levels start."""
    columns, rows = np.nonzero(~np.isnan(cells))
    levels = cells - np.fmin.reduce(cells, axis=1, keepdims=True)
    counts = np.nan_to_num(np.fmax.reduce(levels, axis=1)).astype(np.intp) + 1
    starts = counts.cumsum() - counts
    places = starts[columns] + levels[columns, rows].astype(np.intp), rows
    shape = counts.sum(), cells.shape[1]
    indicators = scipy.sparse.coo_array((np.ones(len(rows), np.float32), places), shape)
    return indicators @ vectors.T, starts


def _equally_rare(statistic: Floats, freedom: Floats, wanted: int) -> Floats:
    """The chi-square value on `wanted` degrees of freedom that has the same p-value."""
    statistic, freedom = np.maximum(statistic, 1e-9) * (freedom > 0), np.maximum(freedom, 1)
    p_value = scipy.special.chdtrc(freedom, statistic)
    # Where the p-value underflows, Chernoff's bound gives its logarithm.
    bound = statistic - freedom - freedom * np.log(np.maximum(statistic / freedom, 1))
    return np.where(p_value > 1e-300, scipy.special.chdtri(wanted, p_value), bound)


@dataclass(frozen=True)
class Correlations:
    """Per column, its correlation with each vector but the first, which is all ones."""

    request: Products  # the other vectors are centred, and have length 1

    def __call__(self, matrix: Matrix, columns: Indices) -> Floats:
        sums, squares = _products(self.request, matrix, columns)
        left = squares - sums[:, :1] ** 2 / self.request.weights.sum()
        return sums[:, 1:] / np.sqrt(np.where(left > _ROUNDING * squares, left, np.inf))


@dataclass(frozen=True)
class SecondMoments:
    """Per column and pair of weightings, how far its variance under the second is from its own."""

    request: Products  # the vectors equal the weights, sum to 1, and come in pairs

    def __call__(self, matrix: Matrix, columns: Indices) -> Floats:
        sums, squares = _products(self.request, matrix, columns)
        mean = sums[:, ::2]
        own = squares[:, ::2] - mean**2
        other = squares[:, 1::2] - 2 * mean * sums[:, 1::2] + mean**2
        return abs(other - own) / np.where(own > _ROUNDING * squares[:, ::2], own, np.inf)

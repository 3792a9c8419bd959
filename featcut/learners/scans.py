"""Statistics of every column at once. One scan serves many training sets, each by its own rows."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from featcut import tuning
from featcut.arrays import Floats, Indices, gram
from featcut.data.matrix.kernels import (
    CategoryStatistics,
    Correlations,
    Sandwich,
    ScoreStatistics,
    ScoreTest,
    SecondMoments,
)
from featcut.data.matrix.products import Products
from featcut.families.batches import Batches
from featcut.learners.catalog import Catalog
from featcut.learners.design import Design
from featcut.learners.fit import Fit
from featcut.learners.training import TrainingSet
from featcut.model.terms import Basis, Term, is_effect, is_trend, singles

_VECTOR_CELLS = 1 << 21
_SCANNED = (Basis.VALUE, Basis.DEPTH, Basis.MISSING)


class _Request:
    """Collects the right-hand sides of one scan."""

    def __init__(self) -> None:
        self._sets: dict[TrainingSet, int] = {}
        self._vectors: list[tuple[Floats, int]] = []
        self._weights: list[tuple[Floats, int]] = []

    def _add(self, to: list[tuple[Floats, int]], training: TrainingSet, values: Floats) -> Indices:
        owner = self._sets.setdefault(training, len(self._sets))
        to += [(vector, owner) for vector in training.rows.padded(values)]
        return np.arange(len(to) - len(values), len(to))

    def vectors(self, training: TrainingSet, values: Floats) -> Indices:
        return self._add(self._vectors, training, values)

    def weight(self, training: TrainingSet, values: Floats) -> int:
        return int(self._add(self._weights, training, values[None])[0])

    def products(self) -> Products:
        return Products(
            np.array([vector for vector, _ in self._vectors]),
            np.array([weight for weight, _ in self._weights]),
            np.vstack([each.rows.padded(np.ones((1, 1))) for each in self._sets]),
            np.array([owner for _, owner in self._vectors + self._weights]),
            batches=self._batches(),
        )

    def _batches(self) -> Batches | None:
        """The rows that no set has are one more, which every vector ignores."""
        numbers = [
            each.rows.padded(1.0 + each.absorption.batches.numbers[None])[0]
            for each in self._sets
            if each.absorption is not None
        ]
        return Batches(np.max(numbers, axis=0).astype(np.intp)) if numbers else None

    def statistics(
        self,
        tests: list[ScoreTest],
        columns: Indices,
        basis: int,
        work: str,
        sandwich: Sandwich | None = None,
    ) -> Floats:
        """Per column and test. A category of more than two levels is tested as a whole."""
        training, products = next(iter(self._sets)), self.products()
        whole = (training.catalog.level_counts[columns] > 2) & (basis == Basis.VALUE)
        found = np.empty((len(columns), len(tests) * (1 + (sandwich is not None))), np.float32)
        if not whole.all():
            kernel = ScoreStatistics(products, tests, sandwich)
            found[~whole] = training.rows.scan(kernel, columns[~whole], work, basis)
        if whole.any():
            levels = CategoryStatistics(products, tests, sandwich, training.outcome.freedom)
            found[whole] = training.rows.scan(levels, columns[whole], work, None)
        return found

    def best_statistics(self, tests: list[ScoreTest], columns: Indices, work: str) -> Floats:
        """The largest over a column's `scanned_bases`."""
        training = next(iter(self._sets))
        catalog, best = training.catalog, np.zeros((len(columns), len(tests)), np.float32)
        # To fill in a column's missing cells, a scan takes the very products that test them.
        gapped = catalog.having(columns[catalog.level_counts[columns] <= 2], Basis.MISSING)
        if len(gapped):
            products = replace(self.products(), with_gaps=True)
            kernel = ScoreStatistics(products, tests + [t.of_gaps(products) for t in tests], None)
            both = training.rows.scan(kernel, gapped, work)
            best[columns.searchsorted(gapped)] = np.maximum(*np.hsplit(both, 2))
        for basis, own in scanned_bases(catalog, columns):
            if len(own := own if basis == Basis.DEPTH else own[~np.isin(own, gapped)]):
                places = columns.searchsorted(own)
                best[places] = np.maximum(best[places], self.statistics(tests, own, basis, work))
        return best


def scanned_bases(catalog: Catalog, columns: Indices) -> list[tuple[int, Indices]]:
    """Each with the columns that have it. A column's raw scale is tried only in the search."""
    pairs = ((basis, catalog.having(columns, basis)) for basis in _SCANNED)
    return [(basis, own) for basis, own in pairs if len(own)]


def whitening(basis: Floats, weights: Floats) -> Floats:
    """The combinations of the `basis` that are orthonormal under the row `weights`."""
    sizes, directions = np.linalg.eigh(gram(basis, weights))
    real = sizes > 1e-8 * sizes.max()
    return directions[:, real] / np.sqrt(sizes[real])


@dataclass(frozen=True)
class Adjustment:
    """What a score test takes out of each column, and the residual that it tests them against."""

    training: TrainingSet
    weights: Floats  # under which a column's variance is taken
    basis: Floats  # spans the null model
    whitening: Floats
    residual: Floats

    @classmethod
    def of(cls, training: TrainingSet, weights: Floats | None = None) -> Adjustment:
        """With these row `weights`, or else with the family's."""
        design = Design(training, [])
        basis, (residual, curvature) = design.x, design.working_residual()
        weights = curvature if weights is None else weights * curvature.mean() + 1e-12
        if (absorption := training.absorption) is not None:  # as a scan will take them
            weights = absorption.batches.per_row(absorption.batches.means(weights))
        white = whitening(basis, weights)
        # The weak prior leaves a little of the covariates.
        coef = residual @ basis.T @ white @ white.T
        return cls(training, weights, basis, white, residual - coef @ basis * weights)

    def tests(self, request: _Request, residuals: Sequence[Floats]) -> list[ScoreTest]:
        weight = request.weight(self.training, self.weights)
        basis = request.vectors(self.training, self.basis * self.weights.astype(np.float32))
        places = (request.vectors(self.training, residual) for residual in residuals)
        return [ScoreTest(place, weight, basis, self.whitening) for place in places]


def sharing_scans(sets: Sequence[TrainingSet]) -> list[Sequence[TrainingSet]]:
    """The sets that share a scan: all, unless their vectors would outweigh the table."""
    step = max(1, _VECTOR_CELLS // max((len(each.rows) for each in sets), default=1))
    return [sets[start : start + step] for start in range(0, len(sets), step)]


def single_statistics(sets: Sequence[TrainingSet], columns: Indices) -> Floats:
    """Per column and training set, the score statistic of adding it to the null model."""

    def scan(some: Sequence[TrainingSet]) -> Floats:
        request = _Request()
        nulls = map(Adjustment.of, some)
        tests = [test for null in nulls for test in null.tests(request, [null.residual])]
        return request.best_statistics(tests, columns, "screen")

    return np.hstack([scan(some) for some in sharing_scans(sets)])


def robust_statistics(
    null: Adjustment, residuals: Sequence[Floats], columns: Indices, basis: int = Basis.VALUE
) -> tuple[Floats, Floats]:
    """Per column and stand-in for the residual: the score statistic, and its sandwich inflation."""
    request, training = _Request(), null.training
    tests = null.tests(request, residuals)
    weightings = [null.weights, *(np.square(each).sum(axis=0) for each in residuals)]
    shares = [each / (each.sum() + 1e-300) for each in weightings]
    vectors = request.vectors(training, np.array(shares))
    weights = np.array([request.weight(training, each) for each in shares])
    found = request.statistics(
        tests, columns, basis, "testing for signal", Sandwich(vectors, weights)
    )
    return found[:, : len(tests)], found[:, len(tests) :]


def residual_of(training: TrainingSet, fit: Fit) -> Floats:
    """The working residual, for columns that are taken without the rows' weights."""
    design = fit.design(training, precise=False)
    residual, weights = design.working_residual(fit.on(design))
    return (residual - residual.mean(axis=1, keepdims=True)) / np.sqrt(weights.mean())


def rescreen(widest: TrainingSet, fits: dict[TrainingSet, Fit], columns: Indices) -> Floats:
    """Each column's gain against each training set's residual.

    A gain divides by the variance that the column has left given the model. That part involves
    no outcome and only draws up a shortlist, so it is taken once, from the `widest` set's rows.
    """
    leading = [
        [term for term in fit.terms if _involves_no_outcome(term)][: tuning.LEADING_TERMS]
        for fit in fits.values()
    ]
    shared = Design(widest, [term for terms in leading for term in terms])
    request, ones = _Request(), np.ones(len(widest.rows))
    weight, vectors = request.weight(widest, ones), request.vectors(widest, shared.x)
    tests = []
    for (training, fit), terms in zip(fits.items(), leading, strict=True):
        members = np.r_[0, shared.positions(terms)]
        residuals = request.vectors(training, residual_of(training, fit))
        tests.append(
            ScoreTest(residuals, weight, vectors[members], whitening(shared.x[members], ones))
        )
    return request.best_statistics(tests, columns, "rescreen")


def _involves_no_outcome(term: Term) -> bool:
    return len(term) == 1 and not is_trend(term) and not is_effect(term[0])


def bowl_gains(widest: TrainingSet, fits: dict[TrainingSet, Fit], columns: Indices) -> Floats:
    """Per column and training set, the gain of its distance from its mean against the residual.

    As in a rescreen, the variance that a gain divides by is that of the `widest` set's rows.
    """
    request, ones = _Request(), np.ones((1, len(widest.rows)))
    model = request.weight(widest, ones[0]), request.vectors(widest, ones), whitening(ones, ones[0])
    tests = [ScoreTest(request.vectors(t, residual_of(t, fit)), *model) for t, fit in fits.items()]
    return request.statistics(tests, columns, Basis.FOLDED, "curves")


def correlations(training: TrainingSet, variables: Indices, columns: Indices) -> Floats:
    """Of each of the `columns` with each of the `variables`."""
    design, request = Design(training, singles(variables)), _Request()
    request.weight(training, design.x[0])
    request.vectors(training, design.x[:1])
    x = design.x[design.positions(singles(variables))]
    request.vectors(training, x / (np.linalg.norm(x, axis=1, keepdims=True) + 1e-30))
    return training.rows.scan(Correlations(request.products()), columns, "stand-ins")


def spread_effects(fits: dict[TrainingSet, Fit], columns: Indices) -> Floats:
    """Per column and training set, how its variance changes when rows are weighted by the residual.

    A column that matters only in a product shows there, though it has no effect of its own.
    """
    request = _Request()
    for training, fit in fits.items():
        residual = residual_of(training, fit)
        even = np.ones(residual.shape[1])
        for weights in (even, np.square(residual).sum(axis=0), even, residual[0] - residual.min()):
            shares = weights / (weights.sum() + 1e-300)
            request.vectors(training, shares[None])
            request.weight(training, shares)
    kernel = SecondMoments(replace(request.products(), batches=None))
    found = training.rows.scan(kernel, columns, "products")
    found /= np.median(found, axis=0) + 1e-12
    return found.reshape(len(columns), len(fits), 2).max(axis=2)

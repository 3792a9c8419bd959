"""Squares and products for `swap`: first all pairs, then terms grown a factor at a time."""

from functools import partial
from itertools import combinations, combinations_with_replacement

import numpy as np

from featcut import tuning
from featcut.arrays import Floats, Indices
from featcut.learners.design import Design
from featcut.learners.fit import Fit
from featcut.learners.scans import residual_of
from featcut.learners.swap.search import Limits, SearchResult, search
from featcut.learners.training import TrainingSet
from featcut.model.terms import Term, is_trend, singles, variables_of

_STRIP = 256  # columns whose pairs are tried at once


def pair_width(training: TrainingSet) -> int:
    """Among how many columns all pairs are tried."""
    work = len(training.rows) * training.outcome.outputs
    return int(min(np.sqrt(tuning.PAIR_WORK / work), tuning.WIDEST_POOL))


def search_products(
    training: TrainingSet, found: SearchResult, columns: Indices, limits: Limits
) -> SearchResult:
    """The search goes on with products of these `columns`."""
    catalog = training.catalog
    wide = Design(
        training, singles(np.r_[catalog.variables(columns), variables_of(found.fit.terms)])
    )
    # Clipping keeps a few wild cells from filling the shortlists.
    z, variables = (
        wide.inputs.clip(-tuning.USUAL_DEVIATIONS, tuning.USUAL_DEVIATIONS),
        wide.variables,
    )
    sort_key = dict(zip(variables.tolist(), catalog.sort_key(variables).tolist(), strict=True))
    row_of = wide.slot

    def term(*factors: int) -> Term:
        return tuple(sorted(map(int, factors), key=sort_key.__getitem__))

    threshold = partial(limits.threshold, training)
    thresholds: dict[Term, float] = {}
    for round_ in range(tuning.PRODUCT_ROUNDS):
        model, used = found.fit.terms, variables_of(found.fit.terms)
        residual = residual_of(training, found.fit).astype(np.float32)
        parts = sorted(
            {part for t in model if not is_trend(t) for part in _parts(t)}, key=catalog.label
        )
        stems = [part for part in parts if len(part) < tuning.MAX_DEGREE]
        values = np.array([z[[row_of[v] for v in stem]].prod(axis=0) for stem in stems])
        values = values.reshape(len(stems), z.shape[1])
        gains = _product_gains(values / (values.std(axis=1, keepdims=True) + 1e-6), z, residual)
        own = [row_of[variable] for variable in used]
        inner = parts + [
            term(*stems[s], used[v]) for s, v in _largest(gains[:, own], tuning.INNER_PRODUCTS)
        ]
        gains[:, own] = 0
        grown = [term(*stems[s], variables[v]) for s, v in _largest(gains, tuning.NEW_PRODUCTS)]
        pairs = [] if round_ else [term(*variables[[a, b]]) for a, b in _best_pairs(z, residual)]

        thresholds = (
            dict.fromkeys(pairs, threshold(limits.candidates**2 // 2, tuning.STRICTER))
            | dict.fromkeys(grown, threshold(len(stems) * len(z), tuning.STRICTER))
            | dict.fromkeys(inner, threshold(len(stems) * len(used)))
            | {t: thresholds[t] for t in model if t in thresholds}
        )
        design = Design(training, [*model, *thresholds])
        found = search(design, limits, found, thresholds)
        if set(found.fit.terms) == set(model):
            break
    return found


def polynomial_terms(training: TrainingSet, fit: Fit) -> list[Term]:
    """All products of the leading variables in the fit's own products, for the LASSO to weigh."""
    products = [term for term in fit.terms if len(term) > 1]
    leading = variables_of(products)[: tuning.POLYNOMIAL_COLUMNS].tolist()
    leading.sort(key=training.catalog.sort_key)
    # A model that needed no long product is offered none: they would only add noise.
    degrees = range(2, 1 + min(tuning.MAX_DEGREE, 2 * max(map(len, products), default=1) - 1))
    return [term for degree in degrees for term in combinations_with_replacement(leading, degree)]


def _parts(term: Term) -> list[Term]:
    """The term, its factors, and what is left of it without each."""
    sizes = {1, len(term) - 1, len(term)} - {0, -1}
    return [part for size in sizes for part in combinations(term, size)]


def _product_gains(stems: Floats, z: Floats, residual: Floats) -> Floats:
    return np.sum([np.square((stems * output) @ z.T) for output in residual], axis=0)


def _largest(gains: Floats, count: int) -> list[tuple[int, int]]:
    flat = gains.ravel()
    top = np.argpartition(flat, -count)[-count:] if len(flat) > count else np.arange(len(flat))
    return [divmod(place, gains.shape[1]) for place in top.tolist()]


def _best_pairs(z: Floats, residual: Floats) -> list[tuple[int, int]]:
    """A strip at a time, so that no columns-by-columns matrix is built."""
    best = []
    for start in range(0, len(z), _STRIP):
        gains = np.triu(_product_gains(z[start : start + _STRIP], z[start:], residual))
        best += [
            (gains[a, b], start + a, start + b) for a, b in _largest(gains, tuning.NEW_PRODUCTS)
        ]
    return [(a, b) for gain, a, b in sorted(best, reverse=True)[: tuning.NEW_PRODUCTS] if gain > 0]

"""The guided search: stepwise selection in a pool, which rescreens of all columns refill.

Training sets are searched side by side, since a scan costs the same for all as for one. So scans
alternate with tasks: the functions at the end, each of one training set.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from featcut import tuning
from featcut.arrays import Floats, Indices
from featcut.executors import Executor
from featcut.learners.design import Design
from featcut.learners.fit import Fit
from featcut.learners.scans import (
    Adjustment,
    bowl_gains,
    rescreen,
    robust_statistics,
    sharing_scans,
    spread_effects,
)
from featcut.learners.swap.curves import search_curves
from featcut.learners.swap.products import pair_width, polynomial_terms, search_products
from featcut.learners.swap.search import (
    Limits,
    SearchResult,
    Shortlist,
    as_shortlist,
    column_gains,
    is_full,
    search,
    search_within,
)
from featcut.learners.training import TrainingSet
from featcut.model.terms import Basis, Term, columns_of, curve_of, distinct, singles, variable

type Found = dict[TrainingSet, SearchResult]
type Scan = Callable[[dict[TrainingSet, Fit], Indices], Floats]


@dataclass(frozen=True)
class Ranking:
    """Columns with their gains, best first."""

    columns: Indices
    gains: Floats

    def pool(self, training: TrainingSet, limits: Limits) -> Indices:
        """Those that the budget has room for, or more if more promise much."""
        promising = limits.promising(training, self.gains[: tuning.RESCREENED])
        return self.columns[: max(training.budget.pool, promising)]


@dataclass(frozen=True)
class GuidedSearch:
    executor: Executor[TrainingSet]
    rankings: dict[TrainingSet, Ranking]  # the screen's; the first set holds all the others' rows
    candidates: Indices
    limits: Limits
    curved: bool

    def run(self, with_products: bool) -> Found:
        each, limits = self.executor.each, self.limits
        pools = {training: own.pool(training, limits) for training, own in self.rankings.items()}
        found = each("swap", partial(search_within, limits=limits), pools)
        outside = {t: own for t, own in found.items() if len(pools[t]) < len(self.candidates)}
        found |= self._rescreened(outside, restart=True)
        if with_products:
            found = each(
                "products", partial(search_products, limits=limits), found, self._pairs(found)
            )
        # A better curve leaves a smaller residual, against which more columns may show.
        roomy = {t: own for t, own in found.items() if not is_full(t, own.fit)}
        curved = found | self._with_curves(roomy, scan=self.curved)
        again = self._rescreened(_changed(found, curved), restart=False)
        return curved | again | self._with_curves(_changed(curved, again), scan=False)

    def shortlists(self, found: Found, size: int | None) -> dict[TrainingSet, Shortlist]:
        work = partial(_shortlist, limits=self.limits, curved=self.curved, size=size)
        return self.executor.each("shortlists", work, found, self.rankings)

    def _best(
        self, scan: Scan, found: Found, columns: Indices, count: int
    ) -> dict[TrainingSet, Ranking]:
        rankings = {}
        for sets in sharing_scans(list(found)):
            scanned = scan({training: found[training].fit for training in sets}, columns)
            for training, gains in zip(sets, scanned.T, strict=True):
                gains = gains + self.limits.head_starts(training, columns)
                best = training.catalog.best_first(columns, gains, count)
                rankings[training] = Ranking(columns[best], gains[best])
        return rankings

    def _rescreened(self, found: Found, restart: bool) -> Found:
        changing, scan = found, partial(rescreen, next(iter(self.rankings)))
        for round_ in range(tuning.RESCREENS):
            best = self._best(scan, changing, self.candidates, tuning.RESCREENED)
            pools = {
                t: np.r_[self.rankings[t].columns[0], own.pool(t, self.limits)]
                for t, own in best.items()
            }
            work = partial(_search_again, limits=self.limits, restart=restart and round_ == 0)
            again = self.executor.each("swap", work, changing, pools)
            changing, found = _changed(found, again), found | again
        return found

    def _with_curves(self, found: Found, scan: bool) -> Found:
        widest = next(iter(self.rankings))
        numeric = widest.catalog.having(self.candidates, Basis.FOLDED)
        bowls = dict.fromkeys(found, numeric[:0])
        if scan and len(numeric):
            best = self._best(partial(bowl_gains, widest), found, numeric, tuning.RUNNERS_UP)
            bowls = {training: own.columns for training, own in best.items()}
        work = partial(search_curves, limits=self.limits, curved=self.curved)
        return self.executor.each("curves", work, found, bowls)

    def _pairs(self, found: Found) -> dict[TrainingSet, Indices]:
        """The columns whose pairs are tried: all if time allows, else the likeliest."""
        if len(self.candidates) <= (width := pair_width(next(iter(self.rankings)))):
            return dict.fromkeys(found, self.candidates)
        best = self._best(spread_effects, found, self.candidates, width * 3 // 4)
        return {t: np.r_[self.rankings[t].columns[: width // 4], best[t].columns] for t in found}


def _changed(before: Found, after: Found) -> Found:
    return {t: each for t, each in after.items() if {*each.fit.terms} != {*before[t].fit.terms}}


def _search_again(
    training: TrainingSet, before: SearchResult, columns: Indices, limits: Limits, restart: bool
) -> SearchResult:
    terms = singles(training.catalog.all_variables(columns))
    design = Design(training, [*before.fit.terms, *terms])
    result = search(design, limits, before)
    outside = [result.gains[term] for term in {*terms} - {*result.fit.terms}]
    if (
        not restart
        or not limits.promising(training, np.array(outside))
        or is_full(training, result.fit)
    ):
        return result
    # Several stand-ins may have taken the place of a column that the screen cut. Then no single
    # move brings it in, but a search that has it from the start does.
    fresh = search(design, limits, terms[0])
    if fresh.objective < result.objective - tuning.IDLE_GAIN:
        return replace(fresh, gains=result.gains | fresh.gains)
    return result


def _shortlist(
    training: TrainingSet,
    found: SearchResult,
    ranking: Ranking,
    limits: Limits,
    curved: bool,
    size: int | None,
) -> Shortlist:
    """The searched columns, then the best single features and the search's runners-up."""
    catalog, searched = training.catalog, [found.fit]
    if training.unlogged is not None:
        searched.append(_search_unlogged(training.unlogged, found.fit, ranking, limits, curved))
    needed = catalog.without_always(columns_of(term for fit in searched for term in fit.terms))
    gains = column_gains(found.gains)
    promising = max(limits.promising(training, np.array([*gains.values()])), len(needed))
    worth = tuning.RUNNERS_UP + promising
    # More runners-up would hand the LASSO columns that were picked to fit the noise.
    merit = dict(sorted(gains.items(), key=lambda item: -item[1])[:worth])
    for column, alone in zip(ranking.columns.tolist(), ranking.gains.tolist(), strict=True):
        if len(merit) >= (size or training.budget.pool) + worth:
            break
        merit[column] = max(merit.get(column, 0), alone)
    rest = np.array(list(merit))
    rest = rest[catalog.best_first(rest, np.array(list(merit.values())))]
    size = size or min(len(merit), limits.terms)
    columns = catalog.without_always(distinct(needed, rest))[:size]
    if len(needed) > size:  # products can need more columns than were asked for
        return as_shortlist(training, columns, limits)
    extra = [*polynomial_terms(training, found.fit), *_informative_gaps(training, columns)]
    return Shortlist(columns, searched, extra)


def _search_unlogged(
    training: TrainingSet, logged: Fit, ranking: Ranking, limits: Limits, curved: bool
) -> Fit:
    """The search of a skewed outcome again in its own units, so that the inner folds can choose."""
    best = ranking.pool(training, limits)[: tuning.RESCREENED]
    columns = training.catalog.without_always(np.r_[columns_of(logged.terms), best])
    terms = singles(training.catalog.all_variables(columns))
    products = [term for term in logged.terms if len(term) > 1]
    found = search(Design(training, [*terms, *products]), limits, terms[0])
    bowls = columns_of(filter(curve_of, logged.terms))
    return search_curves(training, found, bowls, limits, curved).fit


def _informative_gaps(training: TrainingSet, columns: Indices) -> list[Term]:
    """Terms for the missing cells of those columns in which they may go with the outcome."""
    if not len(columns := np.sort(training.catalog.having(columns, Basis.MISSING))):
        return []
    null = Adjustment.of(training)
    statistics = robust_statistics(null, [null.residual], columns, Basis.MISSING)[0][:, 0]
    informative = statistics > tuning.CLEAR_GAIN * training.outcome.freedom
    return singles(variable(columns[informative], Basis.MISSING))

"""The guided search: stepwise selection in a pool, which rescreens of all columns refill."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from featcut import tuning
from featcut.arrays import Floats, Indices
from featcut.learners.design import Design, Fit
from featcut.learners.interactions import pair_width, search_products
from featcut.learners.scans import (
    Null,
    bowl_gains,
    in_batches,
    rescreen,
    robust_statistics,
    spread_effects,
)
from featcut.learners.search import (
    Limits,
    Ranking,
    SearchResult,
    Shortlist,
    column_gains,
    search,
    search_within,
)
from featcut.learners.shapes import on_better_outcome_scale, search_shapes
from featcut.learners.training import TrainingSet
from featcut.model.terms import Basis, Term, columns_of, distinct, singles, variable
from featcut.resources import Resources
from featcut.solvers.newton import most_refitted

Found = dict[TrainingSet, SearchResult]


@dataclass(frozen=True)
class GuidedSearch:
    """Searches many training sets side by side, since a scan costs the same for all as for one."""

    rankings: dict[TrainingSet, Ranking]  # the first set holds the rows of all the others
    candidates: Indices
    limits: Limits
    pool: int
    curved: bool
    resources: Resources

    @property
    def _widest(self) -> TrainingSet:
        return next(iter(self.rankings))

    @property
    def _is_pooled(self) -> bool:
        return len(self.candidates) <= min(len(self.rankings[self._widest].columns), self.pool)

    def run(self) -> Found:
        found = self.resources.each(self._first_search, self.rankings, "swap")
        partial = {t: each for t, each in found.items() if t.scout or not self._is_pooled}
        return found | self._rescreened(partial, restart=True)

    def _first_search(self, training: TrainingSet) -> SearchResult:
        ranking = self.rankings[training]
        size = self.pool
        if not self._is_pooled:
            size = self._worth(training, ranking.statistics, size)
        columns = ranking.columns[:size]
        if training.scout:
            columns = self._scouted(training.scout, columns)
        return search_within(training, columns, self.limits)

    def _scouted(self, scout: TrainingSet, columns: Indices) -> Indices:
        """The first of the columns, and those that a search of the scout's rows finds promising."""
        found = search_within(scout, columns, self.limits)
        by_column = column_gains(found.gains)
        tried, gains = np.array(list(by_column)), np.array(list(by_column.values()))
        worth = tuning.RUNNERS_UP + self.limits.promising(scout, gains)
        best = tried[scout.catalog.best_first(tried, gains, worth)]
        return columns[np.isin(columns, [columns[0], *columns_of(found.fit.terms), *best])]

    def _worth(self, training: TrainingSet, gains: Floats, most: int) -> int:
        """How many of the columns with these gains to search. A rescreen can bring in others."""
        if not training.is_telling:
            return most
        largest = np.partition(gains, -min(most, len(gains)))[-most:]
        return min(most, tuning.RUNNERS_UP + self.limits.promising(training, largest))

    def _rescreened(self, found: Found, restart: bool) -> Found:
        changing = found
        for round_ in range(tuning.RESCREENS):
            if not changing:
                break
            again = self._after_rescreen(changing, restart and round_ == 0)
            changing, found = _changed(found, again), found | again
        return found

    def with_shapes(self, found: Found) -> Found:
        """A better shape leaves a smaller residual, against which more columns may show."""
        roomy = {t: each for t, each in found.items() if not (t.is_tall and _is_full(t, each.fit))}
        shaped = self._shaped(roomy, scan=self.curved)
        again = self._rescreened(_unveiling(found, shaped), restart=False)
        found = found | shaped | again | self._shaped(_changed(shaped, again), scan=False)

        def settle(training: TrainingSet) -> SearchResult:
            best = self.rankings[training].columns[: tuning.RESCREEN_SHORTLIST]
            return on_better_outcome_scale(
                training, self.limits, found[training], best, self.curved
            )

        return self.resources.each(settle, found, "curves")

    def _shaped(self, found: Found, scan: bool) -> Found:
        catalog = self._widest.catalog
        numeric = catalog.having(self.candidates, Basis.FOLDED)
        bowls = dict.fromkeys(found, numeric[:0])
        if scan and len(numeric) and found:
            gains = _scanned(found, lambda fits: bowl_gains(self._widest, fits, numeric))
            for training, own in gains.items():
                bowls[training] = numeric[catalog.best_first(numeric, own, tuning.BOWL_SHORTLIST)]
        return self.resources.each(
            lambda t: search_shapes(t, self.limits, found[t], bowls[t], self.curved),
            found,
            "curves",
        )

    def _after_rescreen(self, found: Found, restart: bool) -> Found:
        gains = _scanned(found, lambda fits: rescreen(self._widest, fits, self.candidates))

        def search_again(training: TrainingSet) -> SearchResult:
            catalog, before = training.catalog, found[training]
            most = self.pool if self._is_pooled else tuning.RESCREEN_SHORTLIST
            size = self._worth(training, gains[training], most)
            best = catalog.best_first(self.candidates, gains[training], size)
            columns = np.r_[self.rankings[training].columns[0], self.candidates[best]]
            terms = singles(catalog.all_variables(columns))
            design = Design(training, [*before.fit.terms, *terms])
            result = search(design, self.limits, before)
            if restart and not training.is_tall:  # with many rows, one move does
                # Several stand-ins may have taken the place of a column that the screen cut. Then
                # no single move brings it in, but a search that has it from the start does.
                fresh = search(design, self.limits, terms[0])
                if fresh.objective < result.objective - tuning.EXCHANGE_MARGIN:
                    return replace(fresh, gains=result.gains | fresh.gains)
            return result

        return self.resources.each(search_again, found, "swap")

    def with_products(self, found: Found) -> dict[TrainingSet, tuple[SearchResult, list[Term]]]:
        """Pairs are tried among all candidates if time allows, else among the likeliest."""
        width, candidates = pair_width(self._widest), self.candidates
        among = dict.fromkeys(found, candidates)
        if len(candidates) > width:
            effects = _scanned(found, lambda fits: spread_effects(fits, candidates))
            for training, own in effects.items():
                spreading = candidates[training.catalog.best_first(candidates, own, width * 3 // 4)]
                among[training] = np.r_[self.rankings[training].columns[: width // 4], spreading]
        return self.resources.each(
            lambda t: search_products(t, self.limits, found[t], among[t]), found, "products"
        )

    def shortlist(
        self, training: TrainingSet, found: SearchResult, products: list[Term], trim: bool
    ) -> Shortlist:
        """The searched model, then the best single features and the search's runners-up."""
        catalog, ranking, rows = training.catalog, self.rankings[training], len(training.rows)
        gains, size = column_gains(found.gains), self.limits.terms
        most = len(found.fit.terms) + max(tuning.RUNNERS_UP, rows // 200)
        by_gain = sorted(gains.items(), key=lambda item: -item[1])
        merit = dict(by_gain[:most])
        for column, alone in zip(ranking.columns.tolist(), ranking.statistics, strict=True):
            merit[column] = max(merit.get(column, 0), alone)
        rest = np.array(list(merit))
        rest = rest[catalog.best_first(rest, np.array(list(merit.values())))]
        needed = catalog.without_always(columns_of(found.fit.terms))
        if trim and training.is_telling:
            promising = by_gain[: self.limits.promising(training, np.array(list(gains.values())))]
            kept = distinct(needed, np.array([column for column, _ in promising], np.intp))
            if not training.is_tall:  # stand-ins add nothing to the search, but may to an average
                alone = self.limits.promising(training, ranking.statistics)
                kept = distinct(kept, ranking.columns[:alone])
            rest = np.r_[rest[np.isin(rest, kept)], distinct(kept, rest)]
            size = min(size, tuning.RUNNERS_UP + len(kept))
        columns = catalog.without_always(distinct(needed, rest))[:size]
        products = [*products, *_telling_gaps(training, columns)]
        if len(needed) > size:  # products can need more columns than were asked for
            return Shortlist(columns, search_within(training, columns, self.limits).fit, [])
        return Shortlist(columns, found.fit, products)


def _scanned(
    found: Found, scan: Callable[[dict[TrainingSet, Fit]], Floats]
) -> dict[TrainingSet, Floats]:
    batches = ({each: found[each].fit for each in batch} for batch in in_batches(list(found)))
    return dict(zip(found, np.hstack([scan(fits) for fits in batches]).T, strict=True))


def _is_full(training: TrainingSet, fit: Fit) -> bool:
    """Then a curve could only take a column's place, which is not worth a tall set's time."""
    fixed = 1 + len(training.trend) + len(training.catalog.covariates)
    return len(fit.terms) - fixed >= most_refitted(training.outcome)


def _changed(before: Found, after: Found) -> Found:
    return {t: each for t, each in after.items() if {*each.fit.terms} != {*before[t].fit.terms}}


def _unveiling(before: Found, after: Found) -> Found:
    """The changes of shape that can bring other columns to light."""

    def matters(training: TrainingSet) -> bool:
        gain = (before[training].deviance - after[training].deviance) / len(training.rows)
        return not training.is_telling or gain >= tuning.UNVEILING_GAIN

    return {t: each for t, each in _changed(before, after).items() if matters(t)}


def _telling_gaps(training: TrainingSet, columns: Indices) -> list[Term]:
    """Terms for the missing cells of those columns in which they may go with the outcome."""
    columns = np.sort(training.catalog.having(columns, Basis.MISSING))
    if not len(columns):
        return []
    null = Null(training)
    statistics = robust_statistics(null, [null.residual], columns, Basis.MISSING)[0][:, 0]
    telling = statistics > tuning.PROMISING_GAIN * training.outcome.freedom
    return singles(variable(columns[telling], Basis.MISSING))

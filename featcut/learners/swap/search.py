"""Stepwise selection on one training set, in terms of named features."""

import sys
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

import numpy as np
import scipy.special

from featcut import tuning
from featcut.arrays import Floats, Indices
from featcut.learners.design import Design
from featcut.learners.fit import Fit
from featcut.learners.null import null_fit
from featcut.learners.training import TrainingSet
from featcut.model.terms import Term, column_of, singles
from featcut.results.summary import NamedMove
from featcut.solvers.newton import most_refitted
from featcut.solvers.stepwise import Move, Stepwise


@dataclass(frozen=True)
class Shortlist:
    """What the search keeps of one training set."""

    columns: Indices  # best first, without the covariates
    searched: list[Fit]  # the terms that passed the threshold; for a logged outcome, then unlogged
    extra_terms: list[Term]  # for the LASSO to weigh, beside the columns' own


@dataclass(frozen=True)
class Limits:
    """What binds a search."""

    candidates: int  # how many the features are chosen from
    level: float  # the chance that a useless one of them enters
    terms: int = sys.maxsize
    moves: int = sys.maxsize
    looks_ahead: bool = True  # for features that mask each other
    crowding: tuple[float, ...] = (1.0,)  # as the catalog gives it

    def threshold(
        self, training: TrainingSet, among: float | None = None, stricter: int = 1
    ) -> float:
        """The gain that a term must bring: Bonferroni's bound, times the design effect."""
        level = self.level / stricter / max(self.candidates if among is None else among, 1)
        bound = scipy.special.chdtri(training.outcome.freedom, level)
        return float(bound) * training.null.design_effect

    def head_starts(self, training: TrainingSet, columns: Indices) -> Floats:
        """By how much each one's threshold is lower. The blocks share the level equally."""
        own = [self.threshold(training, self.candidates * share) for share in self.crowding]
        blocks = training.catalog.block_of[columns] if self.crowding[1:] else np.zeros_like(columns)
        return (own[-1] - np.array(own))[blocks]

    def promising(self, training: TrainingSet, gains: Floats) -> int:
        """How many of the largest `gains` pass Benjamini and Hochberg's rule at a lenient rate."""
        p_values = np.sort(scipy.special.chdtrc(training.outcome.freedom, np.maximum(gains, 0)))
        passing = p_values * self.candidates <= tuning.PROMISING_RATE * np.arange(1, len(gains) + 1)
        return int(np.flatnonzero(passing).max(initial=-1)) + 1


@dataclass(frozen=True)
class SearchResult:
    fit: Fit  # the terms that bring most come first
    gains: dict[Term, float] = field(default_factory=dict)  # of every term that was tried
    trace: list[NamedMove] = field(default_factory=list)
    objective: float = np.inf  # deviance plus thresholds


def column_gains(gains: Mapping[Term, float]) -> dict[int, float]:
    """The largest gain of each column on its own."""
    plain = sorted((gain, term[0]) for term, gain in gains.items() if len(term) == 1)
    return {column_of(variable): gain for gain, variable in plain if variable >= 0}


def named_moves(design: Design, moves: Iterable[Move]) -> list[NamedMove]:
    def label(position: int | None) -> str | None:
        return None if position is None else design.training.catalog.label(design.terms[position])

    return [NamedMove(label(m.removed), label(m.added), float(m.gain), m.proposal) for m in moves]


def search(
    design: Design,
    limits: Limits,
    before: SearchResult | Term,
    thresholds: Mapping[Term, float] | None = None,
) -> SearchResult:
    """Go on from an earlier search, or start from one term. `thresholds` are per term."""
    training, fixed, first = design.training, design.fixed, None
    if not isinstance(before, SearchResult):
        first, before = design.place[before], SearchResult(null_fit(training))
    thresholds = {**_further_terms(design, limits, before.fit), **(thresholds or {})}
    usual = limits.threshold(training) - limits.head_starts(training, design.columns)
    most = most_refitted(design.outcome)
    stepwise = Stepwise(
        design.x,
        fixed,
        design.outcome,
        np.array(list(map(thresholds.get, design.terms, usual, strict=True))),
        most=max(1, min(limits.terms, most)),
        max_moves=max(0, limits.moves - len(before.trace)),
        rows=training.traits,
        looks_ahead=limits.looks_ahead,
        # A model that fills up gives way to the LASSO, unless the user asked for that size.
        exchanges_when_full=limits.terms <= most,
    )
    state, gains = stepwise.run(design.positions(before.fit.terms), before.fit.coef, first)
    order = np.r_[:fixed, fixed + np.argsort(-gains[state.members[fixed:]], kind="stable")]
    return SearchResult(
        Fit.of(design, state.members[order], state.coef[order]),
        before.gains | dict(zip(design.terms, gains.tolist(), strict=True)),
        before.trace + named_moves(design, state.moves),
        state.objective,
    )


def _further_terms(design: Design, limits: Limits, fit: Fit) -> dict[Term, float]:
    """The strongest term of a column pays for the column, and its others only for their shape."""
    seen, further = set(), []
    for term in fit.terms[design.fixed :]:
        further += [term] * (len(term) == 1 and column_of(term[0]) in seen)
        seen.add(column_of(term[0]) if len(term) == 1 else -1)
    return dict.fromkeys(further, limits.threshold(design.training, len(seen)))


def is_full(training: TrainingSet, fit: Fit) -> bool:
    """Such a model gives way to the LASSO, so it is not worth polishing."""
    return len(fit.terms) - len(training.null.coef) >= most_refitted(training.outcome)


def search_within(training: TrainingSet, columns: Indices, limits: Limits) -> SearchResult:
    """A search of these columns alone, from the first."""
    terms = singles(training.catalog.all_variables(columns))
    return search(Design(training, terms), limits, terms[0])


def as_shortlist(training: TrainingSet, columns: Indices, limits: Limits) -> Shortlist:
    """These very columns, with a search inside them."""
    scales = filter(None, [training, training.unlogged])
    return Shortlist(columns, [search_within(each, columns, limits).fit for each in scales], [])

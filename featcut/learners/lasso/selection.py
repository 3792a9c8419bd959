"""From one training set's shortlist to its model: average, prune, test for signal, and stack."""

from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import islice

import numpy as np

from featcut.arrays import Floats, Indices
from featcut.errors import ConvergenceError
from featcut.learners.design import Design
from featcut.learners.fit import Fit, Tuned
from featcut.learners.lasso.averaging import Average, best_scales, further_learners, weigh
from featcut.learners.lasso.folds import Folds, Scales, Shortlisted
from featcut.learners.lasso.paths import Path, lasso_penalties, paths_of
from featcut.learners.lasso.pruning import pruned
from featcut.learners.lasso.q_values import q_values
from featcut.learners.lasso.shortening import shortened
from featcut.learners.lasso.sizing import shortest_within, sizes_up_to_best
from featcut.learners.lasso.stacking import stack
from featcut.learners.lasso.trees import hints_at_interactions
from featcut.learners.null import without_features
from featcut.learners.signal.verdict import Signal, beats_chance, by_permutation
from featcut.learners.swap.search import Limits, Shortlist
from featcut.learners.training import TrainingSet
from featcut.learners.travel import fit_to_travel
from featcut.model.terms import Basis, columns_of
from featcut.settings import Settings


@dataclass(frozen=True)
class Origin:
    """What the shortlists were chosen from."""

    columns: Indices
    limits: Limits  # of a search among those
    foreign: bool
    ruled_out: list[str]  # the sets in which no column passed a test that the user asked for
    outcomes: int  # that are tested for signal, and share the tests' levels


@dataclass(frozen=True)
class LassoStep:
    penalty: float  # per row
    columns: Indices
    score: float  # out of fold
    is_best: bool


@dataclass(frozen=True)
class Selection:
    model: Tuned
    signal: Signal
    # The rest tells how it came about. A fold that plainly has no signal leaves it out.
    average: Average | None = None
    goal: Floats | None = None  # the average's coefficients
    lasso: list[LassoStep] = field(default_factory=list)
    scores_by_size: dict[int, float] = field(default_factory=dict)  # that --within chose from
    unconverged: list[str] = field(default_factory=list)
    q_values: dict[int, float] = field(default_factory=dict)  # before --fdr shortens the list
    tree_share: float = 0.0


def select(
    training: TrainingSet,
    shortlists: list[Shortlist],
    is_final: bool,
    origin: Origin,
    settings: Settings,
) -> Selection:
    """`shortlists` are the set's own, and then its inner folds'."""
    signal = Signal(False) if training.key in origin.ruled_out else None
    # Only what the search finds can be a signal that the columns do not show one by one.
    if signal is None and not any(len(s.features(training)) for s in shortlists[0].searched):
        signal = by_permutation(training, origin.columns, settings.seed, origin.outcomes)
    if signal is not None and not signal.found and not is_final:
        return Selection(without_features(training), signal)

    found, own = _averaged_and_pruned(training, shortlists, is_final, origin, settings)
    if signal is None:
        signal = beats_chance(training, found.model, origin.columns, settings.seed, origin.outcomes)
    model, features = found.model, found.model.fit.features(training)
    if not signal.found or not len(features):
        return replace(found, model=without_features(training), signal=replace(signal, found=False))

    if is_final or settings.fdr is not None:
        rates = q_values(*own, features, origin.limits, settings)
        found = replace(found, q_values=rates)
        confirmed = np.array([c for c, q in rates.items() if q <= (settings.fdr or 1)], np.intp)
        if not len(confirmed):
            return replace(found, model=without_features(training), signal=signal)
        model = shortened(training, model, confirmed) if len(confirmed) < len(rates) else model

    with_trees, tree_share = not settings.linear and not origin.foreign, 0.0
    # A searched model is unshrunk and has its curves, so trees could only add interactions.
    stands_alone = found.average is not None and found.average.search_stands_alone
    if not stands_alone or (with_trees and hints_at_interactions(training, model.fit)):
        model, tree_share = stack(training, model, with_trees, settings)
    return replace(
        found, model=fit_to_travel(training, model), signal=signal, tree_share=tree_share
    )


def _averaged_and_pruned(
    training: TrainingSet,
    shortlists: list[Shortlist],
    whole_lasso: bool,
    origin: Origin,
    settings: Settings,
) -> tuple[Selection, Shortlisted]:
    folds, scored = best_scales(training, shortlists)
    own = Shortlisted.of(training, shortlists[0], folds.scales)
    scored |= {} if origin.foreign else further_learners(folds, scored, own.searched)
    threshold = origin.limits.threshold(training)
    average, lasso = weigh(folds, scored, own.searched, origin.foreign, threshold), scored["lasso"]
    best_step = int(lasso.deviances.argmin())
    paths = _fitted_paths(own, average, len(lasso.deviances) if whole_lasso else best_step + 1)
    goals = [average.of(paths)] + [
        average.of({name: [step[place] for step in each.coefs] for name, each in scored.items()})
        for place in range(len(folds.inner))
    ]
    used = [
        columns_of(_nonzero(own.design, coef).terms) for coef in paths["lasso"] or paths["null"]
    ]
    penalties = lasso_penalties(own.design) / len(training.rows)
    steps = [
        LassoStep(
            float(penalties[step]),
            used[min(step, len(used) - 1)],
            folds.score(folds.pooled(coefs)),
            step == best_step,
        )
        for step, coefs in enumerate(lasso.coefs)
    ]
    sizes = sizes_up_to_best(own, folds, goals, average, len(steps[best_step].columns), settings)
    size = sizes[-1] if settings.within is None else shortest_within(sizes, settings.within)
    scores = {} if settings.within is None else {each.columns: each.score for each in sizes}
    unconverged = [name for name, path in scored.items() if not path.converged]
    return Selection(size.model, Signal(False), average, goals[0], steps, scores, unconverged), own


def _fitted_paths(own: Shortlisted, average: Average, lasso_steps: int) -> dict[str, list[Floats]]:
    """As far as the average needs them, and at least so many steps of the LASSO."""
    steps = {name: len(shares) for name, shares in average.shares.items()} | {"null": 1}
    steps["lasso"], paths = (
        max(steps["lasso"], lasso_steps),
        paths_of(*own, average.scales.favoured),
    )
    return {name: _first(paths[name], count) for name, count in steps.items()}


def _nonzero(design: Design, coef: Floats) -> Fit:
    used = np.flatnonzero(coef.any(axis=1))
    return Fit.of(design, used, coef[used])


def pruned_again(
    training: TrainingSet,
    shortlist: Shortlist,
    goal: Floats | None,
    average: Average,
    sizes: list[int],
) -> list[Fit]:
    """At other sizes. Without a `goal`, the set is averaged with the weights of another."""
    own = Shortlisted.of(training, shortlist, average.scales)
    goal = average.of(_fitted_paths(own, average, 0)) if goal is None else goal
    return list(pruned(*own, goal, average, sizes))


def _first(path: Path, steps: int) -> list[Floats]:
    """Fewer if a fit does not converge."""
    found: list[Floats] = []
    with suppress(ConvergenceError):
        found.extend(islice(path, steps))
    return found


def keep_all(
    training: TrainingSet,
    shortlists: list[Shortlist],
    is_final: bool,
    origin: Origin,
    settings: Settings,
) -> Selection:
    """Ridge on the whole shortlist, if that predicts at all."""
    scales = Scales(training.log_outcome, Basis.VALUE)
    own, folds = (
        Shortlisted.of(training, shortlists[0], scales),
        Folds.of(training, shortlists[1:], scales),
    )
    ridge = folds.walk("ridge")
    path = _first(paths_of(*own)["ridge"], int(ridge.deviances.argmin()) + 1) or [
        own.design.baseline
    ]
    pairs = zip([own, *folds.inner], [path[-1], *ridge.best_coefs], strict=True)
    fit, *inner = (Fit.of(each.design, np.arange(len(coef)), coef) for each, coef in pairs)
    # Of a foreign list, only what clears the entry threshold is evidence.
    searched = Tuned(own.searched, [each.searched for each in folds.inner])
    tested = searched if origin.foreign else Tuned(fit, inner)
    signal = Signal(False)
    if training.key not in origin.ruled_out:
        signal = beats_chance(training, tested, origin.columns, settings.seed, origin.outcomes)
    if not signal.found:
        return Selection(without_features(training), signal)
    features = fit.features(training) if is_final else origin.columns[:0]
    rates = q_values(*own, features, origin.limits, settings)
    return Selection(fit_to_travel(training, Tuned(fit, inner)), signal, q_values=rates)

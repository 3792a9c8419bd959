"""The recipe's own search: random exchanges, and how far along them the inner folds say to go."""

from dataclasses import dataclass

import numpy as np

from featcut import tuning
from featcut.arrays import Floats, Indices, weighted
from featcut.learners.design import Design
from featcut.learners.swap.search import Limits, Shortlist, as_shortlist, named_moves
from featcut.learners.training import TrainingSet
from featcut.model.terms import Term, columns_of, distinct, singles
from featcut.results.summary import NamedMove
from featcut.solvers.exchanges import Walk
from featcut.solvers.stepwise import Move


@dataclass(frozen=True)
class Waypoint:
    """The model after so many proposals."""

    terms: list[Term]
    coef: Floats
    gains: Floats  # per term, what it brings


@dataclass(frozen=True)
class RandomWalk:
    waypoints: list[Waypoint]  # one per possible stop
    moves: list[NamedMove]
    own_values: list[float]  # at the start, then after each move


def possible_stops(proposals: int) -> Indices:
    """0, and then evenly on a log scale, since ever fewer proposals are accepted."""
    count = 2 + int(np.log(max(proposals, 1)) / np.log(tuning.GROWTH))
    return np.unique(np.r_[0, np.geomspace(1, max(proposals, 1), count).round()].astype(np.intp))


def _response(training: TrainingSet) -> tuple[Floats, Floats]:
    """What the null model leaves, as a least-squares problem; and the rows' weights."""
    residual, weights = Design(training, []).working_residual()
    return residual / np.sqrt(weights), weights


def random_walk(
    training: TrainingSet, ranked: Indices, seed: list[int], size: int, proposals: int
) -> RandomWalk:
    """Starts from the best `size` of the `ranked` columns."""
    catalog = training.catalog
    design = Design(training, singles(catalog.variables(ranked)))
    fixed, (y, weights) = design.fixed, _response(training)
    start = np.r_[:fixed, design.positions(singles(catalog.variables(ranked[:size])))]
    x, free = weighted(design.x, weights), np.arange(len(design.x)) >= fixed
    ridges = (np.where(free, each, 1e-9) * weights.sum() for each in tuning.WALK_RIDGES)
    walk = min((Walk(x, y, ridge, start, fixed) for ridge in ridges), key=lambda each: each.press)

    def state() -> tuple[Indices, Floats, Floats]:
        return walk.members.copy(), walk.coef, walk.removal_losses() / (walk.press / y.size)

    stops = possible_stops(proposals)
    states, moves, errors = {0: state()}, [], [walk.press]
    for made in walk.exchanges(proposals, np.random.default_rng(seed)):
        states[int(stops.searchsorted(made.proposal))] = state()
        gain = y.size * float(np.log(errors[-1] / walk.press))
        moves.append(Move(made.removed, made.added, gain, made.proposal))
        errors.append(walk.press)
    waypoints: list[Waypoint] = []
    for place in range(len(stops)):
        if place in states:
            members, coef, gains = states[place]
            latest = Waypoint([design.terms[member] for member in members], coef, gains)
        waypoints.append(latest)
    values = 1 - np.array(errors) / (np.square(y).sum() + 1e-300)
    return RandomWalk(waypoints, named_moves(design, moves), values.tolist())


def held_out_values(training: TrainingSet, walks: list[RandomWalk]) -> Floats:
    """Per possible stop, the share of the outcome that the inner folds' models explain."""
    y, weights = _response(training)
    errors = []
    for fold, walk in zip(training.inner_folds, walks, strict=True):
        waypoints = walk.waypoints
        design = Design(fold.training, {term for each in waypoints for term in each.terms})
        x, own = design.on(fold.validation) * np.sqrt(weights[fold.positions]), y[:, fold.positions]
        fitted = (each.coef.T @ x[design.positions(each.terms)] for each in waypoints)
        errors.append([np.square(own - each).sum() for each in fitted])
    return 1 - np.sum(errors, axis=0) / (np.square(y[:, training.validated]).sum() + 1e-300)


def best_stop(training: TrainingSet, values: Floats) -> int:
    """The earliest that is about as good as any."""
    deviances = len(training.validated) * np.log(np.maximum(1 - values, 1e-12))
    margin = tuning.CLEAR_GAIN * training.null.design_effect
    return int(np.argmax(deviances <= deviances.min() + margin))


def shortlists_at(
    training: TrainingSet, stops: list[tuple[Waypoint, Indices]], size: int, limits: Limits
) -> list[Shortlist]:
    """Of a set and then its inner sets, each from its waypoint and its screened columns."""
    lists = []
    for own, (waypoint, ranked) in zip([training, *training.inner_sets], stops, strict=True):
        order = np.argsort(-waypoint.gains, kind="stable")
        inside = columns_of(waypoint.terms[place] for place in order)
        # The levels of a category can leave room, which the screen's best fill.
        columns = own.catalog.without_always(distinct(inside, ranked))[:size]
        lists.append(as_shortlist(own, columns, limits))
    return lists

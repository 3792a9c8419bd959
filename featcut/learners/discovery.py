"""Q-values for a model's features, which allow for all the columns that they were chosen from."""

import numpy as np

from featcut import tuning
from featcut.arrays import Floats, Indices, Mask
from featcut.learners.design import Design
from featcut.learners.paths import Rivals
from featcut.learners.scans import working_response
from featcut.model.terms import curve_of, singles
from featcut.solvers.inclusion import Posterior
from featcut.solvers.newton import linear
from featcut.solvers.sandwich import RowTraits, score_inflations
from featcut.solvers.subset import weighted


def q_values(rivals: Rivals, features: Indices, candidates: int, seed: int) -> dict[int, float]:
    """A feature is a false discovery if neither it nor a close stand-in belongs in the model."""
    if not len(features):
        return {}
    training, searched = rivals.training, rivals.searched.terms
    catalog = training.catalog
    # Further products were picked to fit these rows, and only the searched ones paid for that.
    plain = (term for term in rivals.terms if len(term) == 1)
    design = Design(training, [*plain, *singles(catalog.all_variables(features)), *searched])
    chances = _posterior(design, candidates).chances(
        _with_stand_ins(design, features),
        np.union1d(np.arange(design.fixed), design.positions(searched)),
        tuning.SAMPLER_STEPS,
        np.random.default_rng([seed, 5]),
    )
    return dict(zip(features.tolist(), _false_discovery_rates(1 - chances).tolist(), strict=True))


def _posterior(design: Design, candidates: int) -> Posterior:
    training, outcome, fixed = design.training, design.outcome, design.fixed
    y, weights = working_response(training)
    x = weighted(design.x, weights)
    y = y - np.linalg.lstsq(x[:fixed].T.astype(float), y.T, 1e-8)[0].T @ x[:fixed]
    g = tuning.EFFECT_PRIOR * outcome.rows
    penalty = np.log(candidates / tuning.PRIOR_ODDS) + outcome.freedom * np.log1p(g) / 2
    derived = np.array([len(term) > 1 or curve_of(term) is not None for term in design.terms])
    rows = RowTraits(training.spread, training.chronology)
    inflations = score_inflations(design.x, outcome, linear(design.baseline, design.x), rows)
    return Posterior(
        x,
        y,
        fixed,
        observations=(outcome.rows - fixed) * outcome.freedom / design.design_effect,
        g=g,
        penalties=(penalty + np.log(tuning.STRICTER) * derived) * inflations,
        most=min(outcome.rows // 4, tuning.MOST_UNPENALISED),
    )


def _with_stand_ins(design: Design, features: Indices) -> Mask:
    """Per feature, its own terms and those that correlate closely with one of them."""
    sets = np.zeros((len(features), len(design.x)), bool)
    own = [design.by_column[column] for column in features.tolist()]
    places = np.concatenate(own)
    close = abs(design.x[places] @ design.x.T) >= tuning.CLOSE_STAND_IN * design.outcome.rows
    close[:, : design.fixed] = False
    close[np.arange(len(places)), places] = True
    np.logical_or.at(sets, np.arange(len(own)).repeat(list(map(len, own))), close)
    return sets


def _false_discovery_rates(doubts: Floats) -> Floats:
    """The mean doubt of the features that are at least as sure.

    A feature that is more likely false than true keeps its own, or the sure ones would carry it in.
    """
    ordered = np.sort(doubts.clip(0, 1))
    means = ordered.cumsum() / np.arange(1, len(ordered) + 1)
    rates = np.where(ordered > 0.5, ordered, means)
    return rates[ordered.searchsorted(doubts.clip(0, 1), "right") - 1]

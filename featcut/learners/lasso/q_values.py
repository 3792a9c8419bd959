"""Q-values for a model's features, which allow for all the columns that they were chosen from."""

import numpy as np

from featcut import tuning
from featcut.arrays import Floats, Indices, Mask, linear, weighted
from featcut.learners.design import Design
from featcut.learners.fit import Fit
from featcut.learners.swap.search import Limits
from featcut.model.terms import curve_of, singles
from featcut.settings import Settings
from featcut.solvers.inclusion import Posterior
from featcut.solvers.sandwich import score_inflations


def q_values(
    listed: Design, searched: Fit, features: Indices, limits: Limits, settings: Settings
) -> dict[int, float]:
    """A feature is a false discovery if neither it nor a close stand-in belongs in the model."""
    if not len(features):
        return {}
    # Further products were picked to fit these rows, and only the searched ones paid for that.
    plain = (term for term in listed.terms if len(term) == 1)
    own = singles(listed.training.catalog.all_variables(features))
    design = Design(listed.training, [*plain, *own, *searched.terms])
    chances = _posterior(design, searched, limits).chances(
        _with_stand_ins(design, features),
        np.union1d(np.arange(design.fixed), design.positions(searched.terms)),
        tuning.SAMPLER_STEPS,
        np.random.default_rng([settings.seed, 5]),
    )
    return dict(zip(features.tolist(), _false_discovery_rates(1 - chances).tolist(), strict=True))


def _posterior(design: Design, searched: Fit, limits: Limits) -> Posterior:
    """The outcome as a least-squares problem, which is most exact near the searched model."""
    training, outcome, fixed = design.training, design.outcome, design.fixed
    null, fitted = linear(design.baseline, design.x), linear(searched.on(design), design.x)
    eta = null + tuning.LINEARISED_AT * (fitted - null)
    residual, weights, units = outcome.quadratic(eta)
    root = np.sqrt(weights + 1e-12)
    x, y = weighted(design.x, weights + 1e-12), root * eta * units[:, None] + residual / root
    y = _left_by(x[:fixed], y)
    left = _left_by(x[design.positions(searched.terms)], y)
    # Rows of next to no weight would make a plain sum of squares overstate the noise.
    noise = np.average(np.square(left).sum(axis=0), weights=weights + 1e-12) * outcome.rows

    g = tuning.EFFECT_PRIOR * outcome.rows
    penalty = np.log(limits.candidates / tuning.PRIOR_ODDS) + outcome.freedom * np.log1p(g) / 2
    penalties = penalty - limits.head_starts(training, design.columns) / 2
    derived = np.array([len(term) > 1 or curve_of(term) is not None for term in design.terms])
    inflations = score_inflations(design.x, outcome, fitted, training.traits)
    return Posterior(
        x,
        y,
        total=float(np.square(y - left).sum() + noise),
        fixed=fixed,
        observations=design.freedom_left * outcome.freedom / training.null.design_effect,
        g=g,
        penalties=(penalties + np.log(tuning.STRICTER) * derived) * inflations,
        most=min(outcome.free_rows // tuning.ROWS_PER_TERM, tuning.MOST_UNPENALISED),
    )


def _left_by(x: Floats, y: Floats) -> Floats:
    return y - np.linalg.lstsq(x.T.astype(float), y.T, 1e-8)[0].T @ x


def _with_stand_ins(design: Design, features: Indices) -> Mask:
    """Per feature, its own terms and those that correlate closely with one of them."""
    own = [design.by_column[column] for column in features.tolist()]
    starts = np.cumsum([0, *map(len, own[:-1])])
    x = design.x[np.concatenate(own)]
    nearness = np.maximum.reduceat(abs(x @ design.x.T), starts) / design.outcome.free_rows
    nearness[:, : design.fixed] = 0
    residual = design.working_residual()[0]
    strengths = np.maximum.reduceat(np.square(x @ residual.T).sum(axis=1), starts)
    for_all, for_one = tuning.CLOSE_STAND_IN
    sets, taken = nearness >= for_all, np.zeros(len(design.x), bool)
    for place in np.argsort(-strengths, kind="stable"):
        if not taken[own[place]].any():
            sets[place] |= (nearness[place] >= for_one) & ~taken
            taken |= sets[place]
        sets[place, own[place]] = True
    return sets


def _false_discovery_rates(doubts: Floats) -> Floats:
    """The mean doubt of the features that are at least as sure.

    A feature that is more likely false than true keeps its own, or the sure ones would carry it in.
    """
    ordered = np.sort(doubts.clip(0, 1))
    means = ordered.cumsum() / np.arange(1, len(ordered) + 1)
    rates = np.where(ordered > 0.5, ordered, means)
    return rates[ordered.searchsorted(doubts.clip(0, 1), "right") - 1]

"""Model averaging: the inner folds choose the scales, and weigh the learners and their steps."""

import sys
from dataclasses import dataclass

import numpy as np

from featcut import tuning
from featcut.arrays import Floats, linear
from featcut.learners.fit import Fit
from featcut.learners.lasso.folds import Folds, Scales, ScoredPath
from featcut.learners.swap.search import Shortlist
from featcut.learners.training import TrainingSet
from featcut.model.terms import Basis

_NEGLIGIBLE = 1e-4  # of a weight; later steps of a path then need not be fitted

type ScoredPaths = dict[str, ScoredPath]


@dataclass(frozen=True)
class Average:
    scales: Scales
    shares: dict[str, Floats]  # per learner, the weight of each step that counts
    unexplained: float  # 1 - R² out of fold, as Cox and Snell generalise it
    search_is_proven: bool  # its terms did better than none, or must be taken on trust

    @property
    def search_stands_alone(self) -> bool:
        return bool(self.shares["search"].sum() == 1)

    def of(self, paths: dict[str, list[Floats]]) -> Floats:
        """Past its end, a path stays where it ended."""
        total = np.zeros_like(paths["null"][0])
        for name, path in paths.items():
            for step, share in enumerate(self.shares.get(name, ()) if path else ()):
                total += share * path[min(step, len(path) - 1)]
        return total


def exponential_weights(deviances: Floats) -> Floats:
    """A model whose deviance is worse by the temperature gets 1/e of the weight."""
    weights = np.exp((deviances.min() - deviances) / tuning.TEMPERATURE)
    return weights / weights.sum()


def best_scales(training: TrainingSet, shortlists: list[Shortlist]) -> tuple[Folds, ScoredPaths]:
    """A skewed outcome leaves its logarithm if that predicts better in the outcome's own units."""
    best = _best_columns(training, shortlists, training.log_outcome)
    if training.unlogged is None:
        return best
    plain = _best_columns(training, shortlists, log_outcome=False)
    return min(best, plain, key=lambda each: _squared_error(*each))


def _best_columns(
    training: TrainingSet, shortlists: list[Shortlist], log_outcome: bool
) -> tuple[Folds, ScoredPaths]:
    """Another scale of the columns, and favour for a block, must make the LASSO clearly better."""
    own, *inner = shortlists
    folds = Folds.of(training, inner, Scales(log_outcome, Basis.VALUE))
    scored = {name: folds.walk(name) for name in ("null", "search", "lasso")}
    columns, to_beat = own.columns, scored["lasso"].best - tuning.CLEAR_GAIN
    for basis in () if _search_is_decisive(folds, scored) else (Basis.RAW, Basis.DEPTH):
        if len(training.catalog.having(columns, basis)) > tuning.SCALE_SHARE * len(columns):
            other = Folds.of(training, inner, Scales(log_outcome, basis))
            if (lasso := other.walk("lasso")).best < to_beat:
                folds, to_beat = other, lasso.best
                scored = {name: folds.walk(name) for name in ("null", "search")} | {"lasso": lasso}
    blocks = np.unique(training.catalog.block_of[columns])
    to_beat = scored["lasso"].best - tuning.CLEAR_GAIN
    for block in (
        blocks.tolist() if blocks[1:].size and not _search_is_decisive(folds, scored) else ()
    ):
        if (lasso := (other := folds.favouring(block)).walk("lasso")).best < to_beat:
            folds, to_beat, scored["lasso"] = other, lasso.best, lasso
    return folds, scored


def _squared_error(folds: Folds, scored: ScoredPaths) -> float:
    """Of the best model so far. A log fit's medians become means, as in a saved model."""
    training, best = folds.training, min(scored.values(), key=lambda path: path.best)
    observed = training.observed.take(training.validated)
    eta = folds.outcome.levelled(folds.pooled(best.best_coefs))
    predicted = training.scale.backward(eta).clip(max=observed.y.max())
    if (origin := training.scale.log_origin) is not None:
        predicted -= origin
        predicted = origin + predicted * (observed.y - origin).sum() / predicted.sum()
    return float(np.square((observed.y - predicted)[0] / abs(observed.y).max()) @ observed.weights)


def _search_is_decisive(folds: Folds, scored: ScoredPaths) -> bool:
    """On a spectrum, the LASSO is no measure of what ridge can do."""
    lead = scored["lasso"].best - scored["search"].best
    return lead >= tuning.DECISIVE_LEAD and not _cancels(folds)


def _cancels(folds: Folds) -> bool:
    """Whether the searched terms nearly cancel, as the bands of a spectrum do."""
    ratios = []
    for design, searched in folds.inner:
        variance = linear(coef := searched.on(design), design.x).var(axis=1).sum()
        ratios.append(np.square(coef[design.fixed :]).sum() / (variance + 1e-300))
    return bool(np.median(ratios) > tuning.CANCELLING)


def further_learners(folds: Folds, scored: ScoredPaths, searched: Fit) -> ScoredPaths:
    """Of the other learners that have a chance."""
    # They only shrink in other ways, which saves at most one unit of deviance a coefficient.
    at_stake = len(folds.inner[0].design.terms) * folds.outcome.freedom
    matters = at_stake > tuning.SMALL_STAKE * (scored["null"].best - scored["lasso"].best)
    more, cancels = {}, _cancels(folds)
    if cancels or (matters and not _search_is_decisive(folds, scored)):
        more["refit"] = folds.walk("refit")
        # On a spectrum, ridge's error can rest or rise before the next faint component comes in.
        more["ridge"] = folds.walk("ridge", sys.maxsize if cancels else 2 * tuning.PATIENCE)
    if any(len(term) > 1 for term in searched.terms):
        more["polynomial"] = folds.walk("polynomial")
    return more


def weigh(
    folds: Folds, scored: ScoredPaths, searched: Fit, search_only: bool, threshold: float
) -> Average:
    effect = folds.training.null.design_effect
    best = {name: path.best / effect for name, path in scored.items() if name != "null"}
    weights = exponential_weights(np.array([*best.values()]))
    # Where ridge is not far behind, the folds cannot tell a few effects from many.
    to_beat = min(
        min(best.values()) + 2 * tuning.IDLE_GAIN, best.get("ridge", np.inf) - tuning.FAR_BEHIND
    )
    found = len(searched.features(folds.training))
    # With less deviance left than the entry threshold, the search could not have seen more.
    is_blind = bool(folds.outcome.classes) and scored["search"].best < threshold
    if search_only or (found and best["search"] <= to_beat and not is_blind):
        weights = np.array([float(name == "search") for name in best])
    shares = {}
    for name, weight in zip(best, weights, strict=True):
        own = weight * exponential_weights(scored[name].deviances)
        shares[name] = np.trim_zeros(own * (own > _NEGLIGIBLE), "b")
    total = sum(own.sum() for own in shares.values())
    shares = {name: own / total for name, own in shares.items()}
    gain = max(scored["null"].best - min(best.values()) * effect, 0)
    proven = search_only or scored["search"].best < scored["null"].best
    return Average(folds.scales, shares, float(np.exp(-gain / folds.outcome.free_rows)), proven)

"""The score of the final model on new rows, from rows that had no part in choosing it."""

import numpy as np
import scipy

from featcut import tuning
from featcut.phrases import named_rows
from featcut.results.summary import Score
from featcut.stages.study import Study
from featcut.stages.values import Fitted
from featcut.validation.held_out import HeldOut


def estimate(study: Study, fitted: Fitted) -> Score:
    metric = study.outcome.metric
    if not fitted.candidates.can_be_scored:
        why = "none: the incoming list may have been chosen on these rows"
        return Score(metric=metric, method=why)
    held = HeldOut(study, fitted)
    if np.isnan(value := held.score(held.eta)):
        return Score(metric=metric, method="none: the outcome does not vary in the rows held out")
    variance, freedom = _sampling_variance(held)
    gain, step_variance = (0.0, 0.0) if study.settings.holdout else _step_to_all_rows(held, value)
    half = scipy.special.stdtrit(freedom, 0.975) * np.sqrt(variance + step_variance)
    # An error varies in proportion to its size, so the lower end is found on its logarithm.
    least, most = study.outcome.bounds
    error = most - value + 1e-12
    low = most - error * np.exp(min(half / error, tuning.LARGEST_LOG_ERROR))
    if np.isfinite(least):  # a flawless score has no spread, yet the next row may be missed
        low = max(least, min(low, most - 3 / len(held.rows)))
    high = min(most, value + gain + half)
    return Score(metric=metric, value=value, low=float(low), high=float(high), method=_method(held))


def _method(held: HeldOut) -> str:
    study, structure = held.study, held.study.structure
    kind = "grouped " * (structure.groups is not None)
    kind = "forward-only " if structure.times is not None else kind
    method = f"{len(held.parts)}-fold {kind}cross-validation of all stages"
    if study.settings.holdout:
        method = f"holdout of {len(held.rows):,} rows that no stage saw"
    if len(wild := study.wild_rows):
        method += f", leaving out the wild outcome in {named_rows(wild.tolist())}"
    return method


def _sampling_variance(held: HeldOut) -> tuple[float, int]:
    """And its degrees of freedom, by a jackknife over blocks of whole units."""
    _, unit = np.unique(held.study.splits.units[held.rows], return_inverse=True)
    rng = np.random.default_rng([held.study.settings.seed, 3])
    block = (rng.permutation(unit.max() + 1) % tuning.JACKKNIFE_BLOCKS)[unit]
    others = [np.flatnonzero(block != left_out) for left_out in range(block.max() + 1)]
    scores = np.array([held.score(held.eta, among) for among in others if len(among)])
    scores = scores[~np.isnan(scores)]
    return (float((len(scores) - 1) * scores.var()), len(scores) - 1) if scores[1:].size else (1, 1)


def _step_to_all_rows(held: HeldOut, value: float) -> tuple[float, float]:
    """What the final model may score above the folds' models, and the variance that fitting adds.

    Each fold's inner models lack further rows, and show on its test rows what rows are worth.
    docs/method.md derives both.
    """
    study, by_part = held.study, []
    for part in held.parts:
        rows, inner = study.rows(part.rows), [fold.training for fold in part.training.inner_folds]
        fits = zip(inner, part.model.inner, strict=True)
        by_part.append([fit.predict(own, rows) for own, fit in fits])
    scores = np.array([held.score(np.hstack(etas)) for etas in zip(*by_part, strict=False)])
    outer = np.mean([len(fold.rows) for fold in study.folds])
    inner_rows = np.mean([len(f.training.rows) for each in study.folds for f in each.inner_folds])
    step, folds = (len(study.final.rows) - outer) / (outer - inner_rows), len(held.parts)
    variance = scores.var(ddof=1) if len(scores) > 1 else 0.0
    gain = step * max(0.0, value - scores.mean())
    return float(gain), float((step * folds + folds - 1) * variance)

"""The score of the final model on new rows, from rows that had no part in choosing it."""

import numpy as np
import scipy.special
from msgspec import structs

from featcut import tuning
from featcut.arrays import Floats, Indices
from featcut.model.preprocessing.outcome import wild_outcomes
from featcut.results.performance import Score
from featcut.stages.plan import Plan
from featcut.validation.held_out import HeldOut, Part
from featcut.validation.predictions import Predictions, jackknife_variance


def estimate(plan: Plan, held: HeldOut | None) -> Score:
    """Of a run. Nothing is held out from a foreign list."""
    if held is None:
        why = "the incoming list may have been chosen on these rows"
        why = "--skip-score was given" if plan.settings.skip_score else why
        return Score(metric=plan.outcome.metric, method=f"none: {why}")
    gain, variance = (0.0, 0.0) if plan.settings.holdout else _step_to_all_rows(held)
    of_cohorts = held.fold if _leaves_cohorts_out(held) else None
    seed = plan.settings.seed
    score = score_of(held.predictions, seed, _method(held), gain, variance, of_cohorts)
    return with_outliers(score, held.predictions, held.rows)


def with_outliers(score: Score, said: Predictions, rows: Indices) -> Score:
    """Also the value without the wild outcomes that were not predicted. `rows` are the table's."""
    if not (wild := wild_outcomes(said.outcome)).any():
        return score
    y, predicted = said.outcome.y[0], said.table()["prediction"].to_numpy()
    wild &= abs(predicted - y) > abs(predicted - np.median(y))
    value = said.take(np.flatnonzero(~wild)).score()
    if not wild.any() or np.isnan(value):
        return score
    return structs.replace(
        score, outliers=np.sort(rows[wild] + 1).tolist(), value_without_outliers=value
    )


def score_of(
    said: Predictions,
    seed: int,
    method: str,
    gain: float = 0.0,
    model_variance: float = 0.0,
    cohorts: Indices | None = None,
) -> Score:
    """`gain` and `model_variance` allow for a final model that did not make the predictions.

    With each row's cohort, the interval is for the score in one further cohort.
    """
    metric = said.outcome.metric
    if np.isnan(value := said.score()):
        return Score(metric=metric, method="none: the outcome does not vary in these rows")
    rests, factor = said.jackknife(seed)
    variance, freedom = jackknife_variance(np.array([rest.score() for rest in rests]))
    variance = variance * factor + model_variance
    if cohorts is not None:
        variance += _between_cohorts(said, cohorts, variance)
    half = scipy.special.stdtrit(freedom, 0.975) * np.sqrt(variance)
    # An error varies in proportion to its size, so the lower end is found on its logarithm.
    least, most = said.outcome.bounds
    error = most - value + 1e-12
    low = most - error * np.exp(min(half / error, tuning.LARGEST_LOG_ERROR))
    if np.isfinite(least):  # a flawless score has no spread, yet the next row may be missed
        low = max(least, min(low, most - 3 / said.outcome.rows))
    high = min(most, value + gain + half)
    return Score(metric=metric, value=value, low=float(low), high=float(high), method=method)


def _between_cohorts(said: Predictions, cohorts: Indices, within: float) -> float:
    """What their scores differ beyond chance counts once in their mean, and in full in the next."""
    rests = [said.take(np.flatnonzero(cohorts != each)).score() for each in np.unique(cohorts)]
    if (count := int(np.isfinite(rests).sum())) < 2:
        return 0.0
    return (1 + count) * max(jackknife_variance(np.array(rests))[0] - within, 0)


def _leaves_cohorts_out(held: HeldOut) -> bool:
    cohorts = held.plan.layout.structure.cohorts
    return cohorts is not None and not held.plan.settings.holdout


def _method(held: HeldOut) -> str:
    plan, structure = held.plan, held.plan.layout.structure
    kind = "grouped " * (structure.groups is not None)
    if structure.times is not None:
        kind = "forward-only " if structure.dated else "blocked "
    method = f"{len(held.parts)}-fold {kind}cross-validation of all stages"
    if _leaves_cohorts_out(held):
        method = f"leave-one-cohort-out cross-validation of all stages, in {len(held.parts)} folds"
    if plan.settings.holdout:
        method = f"holdout of {len(held.rows):,} rows that no stage saw"
    if (batching := structure.batching) is not None:
        method += f", comparing rows within each {batching.column or 'group'}"
    return method


def _step_to_all_rows(held: HeldOut) -> tuple[float, float]:
    """What the final model may score above the folds' models, and the variance that fitting adds.

    Each fold's inner models lack further rows, and show on its test rows what rows are worth.
    docs/method.md explains both.
    """
    plan = held.plan

    def treeless_predictions(part: Part) -> list[Floats]:
        sets, model = [part.training, *part.training.inner_sets], part.model
        fits = zip([model.treeless or model.fit, *model.inner], sets, strict=True)
        return [fit.predict(own, plan.rows(part.rows)) for fit, own in fits]

    by_part = plan.scanner.resources.map(treeless_predictions, held.parts)
    own, *scores = (held.predictions.score(np.hstack(etas)) for etas in zip(*by_part, strict=False))
    outer = np.mean([len(fold.rows) for fold in plan.folds])
    inner_rows = np.mean([len(f.training.rows) for each in plan.folds for f in each.inner_folds])
    step = (len(plan.final.rows) - outer) / (outer - inner_rows)
    variance = np.var(scores, ddof=1) if len(scores) > 1 else 0.0
    return float((1 + step) * max(0.0, own - float(np.mean(scores)))), float(2 * variance)

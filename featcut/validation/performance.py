"""Every metric with its interval, and the tables behind them. `run` and `evaluate` share this."""

import numpy as np
import polars as pl
import scipy.special
from msgspec import structs

from featcut.arrays import Floats
from featcut.families.kaplan_meier import kaplan_meier, risk_groups
from featcut.families.labels import Labels
from featcut.phrases import counted
from featcut.readers.columns.exact import as_text
from featcut.results.performance import CalibrationBin, Performance, RiskGroup, Subgroup
from featcut.validation.metrics import (
    SHARES,
    class_rates,
    compared_weights,
    confusion,
    metrics,
    predicted_classes,
)
from featcut.validation.predictions import Predictions, jackknife_variance
from featcut.validation.score import score_of

_MOST_BINS, _LEAST_BIN = 10, 15
_CURVE_STEPS = 30


def performance(said: Predictions, seed: int) -> Performance:
    """The intervals allow for the choice of these rows, and take the predictions as given."""
    values, (rests, factor) = metrics(said), said.jackknife(seed)
    others = list(map(metrics, rests))
    found = Performance(
        metrics={name: _finite(value) for name, value in values.items()}, intervals={}
    )
    for name, value in values.items():
        left_out = np.array([each[name] for each in others])
        if np.isfinite(value) and np.isfinite(left_out).sum() > 1:
            variance, freedom = jackknife_variance(left_out)
            found.intervals[name] = _interval(said, name, value, variance * factor, freedom)
    if isinstance(outcome := said.outcome, Labels):
        counts, classes = confusion(said).astype(int).tolist(), outcome.classes
        rates = class_rates(confusion(said, compared_weights(outcome)))
        for place, label in enumerate(classes):
            found.confusion[label] = dict(zip(classes, counts[place], strict=True))
            found.per_class[label] = {name: _finite(own[place]) for name, own in rates.items()}
        found.calibration = _calibration(said, outcome)
    if outcome.task == "binary":
        found.metrics["threshold"] = round(float(said.thresholds.mean()), 12)
    if outcome.task == "survival":
        risk = said.eta[0] if outcome.batches is None else outcome.batches.centred(said.eta[0])
        groups = risk_groups(risk).items()
        found.risk_groups = [_risk_group(name, *outcome.y[:, rows]) for name, rows in groups]
    return found


def by_level(found: Performance, said: Predictions, column: pl.Series, seed: int) -> Performance:
    """With the score among the rows that share each value of the column."""
    text, by = as_text(column).fill_null("(missing)"), {}
    for level in text.gather(column.arg_sort(nulls_last=True)).unique(maintain_order=True):
        own = np.flatnonzero((text == level).to_numpy())
        by[level] = Subgroup(len(own), score_of(said.take(own), seed, counted(len(own), "row")))
    return structs.replace(found, by_column=column.name, by=by)


def _finite(value: float) -> float | None:
    return float(value) if np.isfinite(value) else None


def _interval(
    said: Predictions, name: str, value: float, variance: float, freedom: int
) -> tuple[float, float]:
    t = float(scipy.special.stdtrit(freedom, 0.975))
    if name not in SHARES:
        half = t * variance**0.5
        least, most = (0 if name in ("brier", "rmse", "mae") else -np.inf), np.inf
        return max(value - half, least), min(
            value + half, 1 if name in ("r2", "d2", "overall_score") else most
        )
    # Wilson's interval, on as many rows as would give this variance. At 0 or 1 there is none, and
    # the smallest class stands in.
    sizes = np.bincount(said.outcome.class_numbers()) if isinstance(said.outcome, Labels) else None
    fewest = said.outcome.rows if sizes is None else int(sizes[sizes > 0].min())
    rows = value * (1 - value) / variance if min(variance, value, 1 - value) > 1e-12 else fewest
    middle = (value + t**2 / rows / 2) / (1 + t**2 / rows)
    half = t * (max(value * (1 - value), 0) / rows + (t / rows / 2) ** 2) ** 0.5 / (1 + t**2 / rows)
    return max(0.0, min(middle - half, value)), min(1.0, max(middle + half, value))


def _calibration(said: Predictions, outcome: Labels) -> list[CalibrationBin]:
    """By the probability of the positive class; among more classes, of the one that is named."""
    named = predicted_classes(said) if outcome.outputs > 1 else np.ones(outcome.rows, np.intp)
    chance = outcome.probabilities(said.eta)[named, np.arange(outcome.rows)]
    right, bins = (
        named == outcome.class_numbers(),
        np.clip(outcome.rows // _LEAST_BIN, 1, _MOST_BINS),
    )
    place = np.quantile(chance, np.linspace(0, 1, bins + 1)[1:-1]).searchsorted(chance)
    return [
        CalibrationBin(
            int(rows.sum()),
            *(float(np.average(x[rows], weights=outcome.weights[rows])) for x in (chance, right)),
        )
        for rows in (place == each for each in np.unique(place))
    ]


def _risk_group(risk: str, time: Floats, event: Floats) -> RiskGroup:
    times, surviving = kaplan_meier(time, event)
    median = float(times[np.argmax(surviving <= 0.5)]) if surviving[-1] <= 0.5 else None
    steps = np.unique(np.linspace(0, len(times) - 1, _CURVE_STEPS).round().astype(np.intp))
    return RiskGroup(
        risk, len(time), int(event.sum()), median, times[steps].tolist(), surviving[steps].tolist()
    )

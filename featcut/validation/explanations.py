"""Columns of the labels or annotations that have no role, and yet predict the outcome."""

from dataclasses import dataclass

import numpy as np
import polars as pl
import scipy.special

from featcut import tuning
from featcut.arrays import Floats, Indices
from featcut.data.dependence.names import is_named_like_batch
from featcut.data.dependence.subjects import level_numbers
from featcut.families.base import Outcome
from featcut.model.preprocessing.level_effects import level_effects
from featcut.results.performance import Score
from featcut.stages.study import Study

_SHOWN = 3


@dataclass(frozen=True)
class Explanation:
    column: pl.Series
    score: float  # of that column alone, on rows that its effects were not learned from

    @property
    def flag(self) -> str:
        column = self.column
        many = column.dtype == pl.String and column.n_unique() > tuning.INDICATED_LEVELS
        return "--batch" if many or is_named_like_batch(column.name) else "--always"


def explanation_notes(study: Study, features: Score | None = None) -> list[str]:
    """Of those that do about as well as the `features`; without their score, of the best."""
    if (layout := study.layout) is None:
        return []
    rows, table, structure = study.learning_rows, study.table, layout.structure
    outcome, units = layout.target.outcome.take(rows), layout.splits.units[rows]
    used = {*structure.subjects, *table.dates, structure.batching and structure.batching.column}
    found = [
        Explanation(column, score)
        for column in table.descriptors
        if column.name not in {*used, *study.settings.exclude}
        and (table.set_aside.get(column.name) == "annotation" or column.name not in table.names)
        and (score := _score_alone(column.gather(rows), outcome, units)) is not None
    ]
    beside = ""
    if features is not None and features.value is not None and features.low is not None:
        chance = outcome.score(_constant(outcome))
        least = min(features.low, chance + tuning.ABOUT_AS_WELL * (features.value - chance))
        found = [each for each in found if each.score >= least]
        beside = f", where the features have {features.value:.2f}"
    return [
        f"'{each.column.name}' alone predicts the outcome, with {outcome.metric} {each.score:.2f}"
        f"{beside}. Features may only stand in for it; {each.flag} {each.column.name} shows what "
        "they add."
        for each in sorted(found, key=lambda each: (-each.score, each.column.name))[:_SHOWN]
    ]


def _constant(outcome: Outcome) -> Floats:
    return np.repeat(outcome.start()[:, None], outcome.rows, axis=1)


def _score_alone(column: pl.Series, outcome: Outcome, units: Indices) -> float | None:
    """None if it predicts no better than chance, or only spells the outcome in other words."""
    level, eta = _levels(column), _constant(outcome)
    if (count := level.max() + 1) < 2 or count > outcome.rows / 2:
        return None
    residual, weights = outcome.derivatives(eta)
    noise = np.sqrt(outcome.dispersion(eta))
    effects = np.array(
        [
            level_effects(level.astype(float), count, own / noise, variance + 1e-12, units)[1]
            for own, variance in zip(residual, weights, strict=True)
        ]
    )
    z = np.vdot(residual / noise, effects) / np.sqrt(np.vdot(weights, effects**2) + 1e-300)
    score = outcome.score(eta + noise * effects)
    is_real = z > -scipy.special.ndtri(tuning.INFERENCE_LEVEL / tuning.MOST_DESCRIPTORS)
    return score if is_real and not (count == len(outcome.classes) and score > 1 - 1e-9) else None


def _levels(column: pl.Series) -> Indices:
    """A number of many values is cut into equal parts. The empty cells are one level."""
    parts = int(np.sqrt(len(column)) / 2) + 1
    if column.dtype.is_numeric() and column.n_unique() > parts:
        column = (column.rank() * parts / (len(column) + 1)).floor()
    return level_numbers(column.cast(pl.String).fill_null(""))

"""What every family of outcome supplies.

`eta` is the linear predictor, shaped (outputs, rows). Only multiclass has several outputs.

With batches, the loss is conditional on them: each batch has the level that fits it best, so
whatever all its rows share neither helps nor harms.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, ClassVar, Literal, NamedTuple, Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

from featcut import tuning
from featcut.arrays import Floats, Indices, Mask, gram
from featcut.families.batches import Batches
from featcut.families.columns import OutcomeColumns
from featcut.settings import Task

_PERFECT = 0.9999  # as a squared correlation
_ROUNDING = 80  # of a long sum, in units of its last place
_MANY_CELLS = 30_000
_LEVEL_STEPS, _LONGEST_STEP, LEVEL_TOLERANCE = 100, 2.0, 1e-4
MAX_LOG = 50.0  # exp() of a linear predictor stops growing here


def for_speed(eta: Floats) -> Floats:
    """`exp` is five times as fast in float32, and among many rows its rounding cannot show."""
    return eta.astype(np.float32, copy=False) if eta.size > _MANY_CELLS else eta


def damped(hessian: Floats, dtype: np.dtype[Any]) -> Floats:
    """So that the rounding of its sums cannot decide a step where the loss is flat."""
    hessian.flat[:: len(hessian) + 1] *= 1 + _ROUNDING * float(np.finfo(dtype).eps)
    return hessian


class Quadratic(NamedTuple):
    """The weighted least-squares problem nearest to a loss."""

    residual: Floats  # (outputs, rows), already weighted
    weights: Floats  # per row
    units: Floats  # per output, what a coefficient of the loss counts for in this problem


@dataclass(frozen=True)
class Outcome(ABC):
    y: Floats  # shaped (any, rows); the family says what it holds
    weights: Floats  # per row, with mean 1
    classes: list[str] = field(default_factory=list)
    batches: Batches | None = field(default=None, kw_only=True)

    task: ClassVar[Task]
    metric: ClassVar[str]
    meaning: ClassVar[str]  # of the metric, for the report: "This is ..."
    bounds: ClassVar[tuple[float, float]] = (0.0, 1.0)  # of the metric
    has_units: ClassVar[bool] = False  # whether it may be fitted on another scale
    ranks_rows: ClassVar[bool] = False  # whether the metric only compares rows with each other
    figure: ClassVar[Literal["scatter", "roc", "confusion", "survival"]] = "scatter"
    prior_precision: ClassVar[float] = tuning.PRIOR_PRECISION
    intercept_precision: ClassVar[float] = 0.0

    @classmethod
    @abstractmethod
    def encode(cls, columns: OutcomeColumns) -> Outcome:
        """Reads the outcome, or says what is wrong with it."""

    @classmethod
    def encode_as(cls, columns: OutcomeColumns, classes: list[str]) -> Outcome:
        """Reads another table's outcome for a saved model, which has these classes."""
        return cls.encode(columns)

    @classmethod
    def predictions(cls, eta: Floats, classes: list[str]) -> pl.DataFrame:
        """What `predict` writes."""
        return pl.DataFrame({"prediction": eta[0]})

    @classmethod
    def outputs_for(cls, classes: list[str]) -> int:
        return 1

    def truth(self) -> dict[str, NDArray[Any]]:
        """What held_out.parquet shows of the outcome."""
        return {"truth": self.y[0]}

    @property
    def rows(self) -> int:
        return len(self.weights)

    @property
    def outputs(self) -> int:
        return self.outputs_for(self.classes)

    @property
    def freedom(self) -> int:
        """The degrees of freedom that one feature spends."""
        return max(1, self.outputs - 1)

    def take(self, rows: Indices) -> Self:
        weights = self.weights[rows]
        batches = self.batches and self.batches.take(rows)
        return replace(self, y=self.y[:, rows], weights=weights / weights.mean(), batches=batches)

    def within(self, batch_numbers: Indices) -> Self:
        return replace(self, batches=Batches(batch_numbers))

    @property
    def free_rows(self) -> int:
        """The rows, less one for the level of each further batch."""
        return self.rows + 1 - (self.batches.count if self.batches else 1)

    @cached_property
    def across_batches(self) -> Self:
        return replace(self, batches=None)

    def strata(self) -> Floats:
        """Rows with close values should be spread over the folds."""
        return self.y[0]

    def threshold(self) -> float | None:
        """For two classes, the probability from which a new row should count as positive."""
        return None

    def start(self) -> Floats:
        """Per output, an intercept near that of the model without features."""
        return np.zeros(self.outputs)

    @abstractmethod
    def _link(self, means: Floats) -> Floats:
        """The linear predictor at which `y` has these means."""

    @abstractmethod
    def _losses(self, eta: Floats) -> Floats: ...

    @abstractmethod
    def _derivatives(self, eta: Floats) -> tuple[Floats, Floats]: ...

    def losses(self, eta: Floats) -> Floats:
        """Each row's weighted share of half the deviance."""
        if self.batches is None:
            return self._losses(eta)
        return self._losses(self.levelled(eta)) * self._free_shares

    def derivatives(self, eta: Floats) -> tuple[Floats, Floats]:
        """The loss's negative gradient in `eta` (the residual) and its diagonal curvature."""
        if self.batches is None:
            return self._derivatives(eta)
        residual, curvature = self._derivatives(self.levelled(eta))
        return residual, curvature / self._free_shares

    @cached_property
    def _free_shares(self) -> Floats | float:
        """Per row, the factor that makes the loss at the best levels a conditional one."""
        return 1.0

    def levelled(self, eta: Floats) -> Floats:
        """With the level that fits each batch best."""
        if self.batches is None:
            return eta
        eta = eta / self._free_shares
        return eta + self.batches.per_row(self.levels(eta, self.batches))

    def levels(self, eta: Floats, batches: Batches, prior: float = 0.0) -> Floats:
        """Per output and batch, what is best added to `eta`, under a prior of this precision."""
        levels = self._link(batches.means(self.y, self.weights)) - batches.means(eta, self.weights)
        for _ in range(_LEVEL_STEPS):
            slope, step = self._level_step(eta + batches.per_row(levels), batches, levels, prior)
            levels += step / np.maximum(abs(step).max(axis=0) / _LONGEST_STEP, 1)
            if (slope * step).sum(axis=0).max() < LEVEL_TOLERANCE:
                break
        return levels

    def _level_step(
        self, eta: Floats, batches: Batches, levels: Floats, prior: float
    ) -> tuple[Floats, Floats]:
        """The negative gradient in the levels, and Newton's step."""
        slope, curvature = map(batches.sums, self._derivatives(eta))
        slope = slope - prior * levels
        return slope, slope / (curvature + prior + LEVEL_TOLERANCE)

    @abstractmethod
    def score_ratio(self, eta: Floats) -> tuple[float, float]:
        """The metric's numerator and denominator."""

    def score(self, eta: Floats) -> float:
        """The metric, or NaN where these rows do not define it."""
        numerator, denominator = self.score_ratio(eta)
        return float(numerator / denominator) if denominator else np.nan

    def hessian(self, eta: Floats, x: Floats, outputs: Indices) -> Floats:
        """The loss's Hessian in coefficients that multiply `x[i]` into output `outputs[i]`."""
        return gram(x, self.derivatives(eta)[1][0])

    def newton_matrix(self, eta: Floats, x: Floats, columns: Indices, outputs: Indices) -> Floats:
        """The Hessian of `x[columns]`, or one near enough to lead to the same optimum."""
        return damped(gram(x, self.derivatives(eta)[1][0], x.dtype, columns), x.dtype)

    def quadratic(self, eta: Floats) -> Quadratic:
        residual, curvature = self.derivatives(eta)
        return Quadratic(residual, curvature[0], np.ones(1))

    def gives_away(self, x: Floats) -> Mask:
        """Which standardised columns determine the outcome all by themselves."""
        y = self.y[0] - self.y[0].mean()
        return (x @ y) ** 2 > _PERFECT * np.vecdot(x, x) * (y @ y)

    def log_chance_of_giving_away(self) -> float:
        """For one useless column: the tail of a squared correlation's beta distribution."""
        return (self.rows - 2) / 2 * float(np.log(1 - _PERFECT))

    def dispersion(self, eta: Floats) -> float:
        """The variance of the noise, relative to what the family assumes."""
        return 1.0

    def deviance(self, eta: Floats) -> float:
        """Differences are on the chi-square scale."""
        return 2 * float(self.losses(eta).sum()) / self.dispersion(eta)

"""An outcome's wild values, and the scale that it is fitted on."""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from featcut import tuning
from featcut.arrays import Floats, Mask
from featcut.data.matrix.tally import Tally
from featcut.families.base import Outcome
from featcut.families.quantity import Quantity
from featcut.model.preprocessing.codes import far_ends, find_codes
from featcut.model.preprocessing.order import Ordered
from featcut.phrases import named_rows
from featcut.settings import Settings


def possible_codes(roles: pl.DataFrame, settings: Settings) -> list[float]:
    """The customary codes that recur far outside a numeric outcome's other values."""
    target = roles["target"]
    if not target.dtype.is_numeric() or settings.task in ("binary", "multiclass"):
        return []
    values = target.cast(pl.Float64).to_numpy()[None]
    ends = far_ends(Ordered(Tally(np.where(np.isfinite(values), values, np.nan))))
    return find_codes(ends, customary_only=True) if settings.infers_codes else []


def is_never_measured(code: float) -> bool:
    """-99, -999 and so on. -1 may be a total loss, and 99 a price."""
    return code <= -99


def without_codes(roles: pl.DataFrame, codes: list[float]) -> tuple[pl.DataFrame, list[str]]:
    """The roles with these values of a numeric outcome made missing, and notes on them."""
    target, notes = roles["target"], []
    for code in dict.fromkeys(codes) if target.dtype.is_numeric() else ():
        if (coded := (target == code).fill_null(False)).any():
            target = target.set(coded, None)
            rows = named_rows(coded.arg_true().to_list())
            notes.append(f"Read {code:g} as missing in the outcome, in {rows}.")
    return roles.with_columns(target), notes


def wild_outcomes(outcome: Outcome) -> Mask:
    """The few values, if any, that lie beyond a gap wider than all the others' range."""
    wild = np.zeros(outcome.rows, bool)
    if not isinstance(outcome, Quantity) or outcome.rows < tuning.WILD_OUTCOME_ROWS:
        return wild
    y, ordered = outcome.y[0], np.sort(outcome.y[0])
    most = int(np.ceil(tuning.WILD_OUTCOME_SHARE * outcome.rows))
    # A gap is wider than the middle rows' range, so only the few such steps need a look.
    steps, middle = np.diff(ordered), ordered[-most - 1] - ordered[most]
    for count in (1 + np.flatnonzero(np.maximum(steps, steps[::-1])[:most] > middle)).tolist():
        if _is_gap(ordered[most:-count], ordered[-count]):
            wild |= y >= ordered[-count]
        if _is_gap(-ordered[count:-most][::-1], -ordered[count - 1]):
            wild |= y <= ordered[count - 1]
    return wild


def _is_gap(rest: Floats, value: float) -> bool:
    if value - rest[-1] <= tuning.WILD_OUTCOME_GAP * (rest[-1] - rest[0]) or rest[-1] == rest[0]:
        return False
    # In a real tail, of amounts, the step is small beside the others on a log scale.
    size = rest[rest > 0]
    return len(size) < 2 or bool(value / rest[-1] > rest[-1] / np.median(size))


def winsorised(outcome: Outcome, wild: Mask) -> Outcome:
    """With each wild value at the end of the others: near enough, be it a slip or a real tail."""
    others = outcome.y[0, ~wild]
    return replace(outcome, y=outcome.y.clip(others.min(), others.max()))


@dataclass(frozen=True)
class OutcomeScale:
    """y is fitted as (y - center) / unit; with a `log_origin`, log(y - log_origin) is."""

    center: float = 0.0
    unit: float = 1.0
    log_origin: float | None = None

    @classmethod
    def learn(cls, outcome: Outcome, logged: bool) -> OutcomeScale:
        if not outcome.has_units:
            return cls()
        origin = _log_origin(outcome.y[0]) if logged else None
        y = cls(log_origin=origin).forward(outcome.y)
        center = float(y.mean())
        reach = abs(y - center).max() or 1.0  # squares of extreme units would overflow
        return cls(center, float(reach * ((y - center) / reach).std()) or 1.0, origin)

    def forward(self, y: Floats, least: float = -np.inf) -> Floats:
        if self.log_origin is not None:
            y = np.log(np.maximum(y, least) - self.log_origin)
        return (y - self.center) / self.unit

    def unstandardised(self, eta: Floats) -> Floats:
        return eta if (self.center, self.unit) == (0, 1) else self.center + self.unit * eta

    def backward(self, eta: Floats) -> Floats:
        """In the outcome's own units. From a log scale, that is the median."""
        eta = self.unstandardised(eta)
        return eta if self.log_origin is None else from_log(eta, self.log_origin, 1.0, np.inf)


def from_log(eta: Floats, origin: float, smearing: float, most: float) -> Floats:
    return origin + smearing * np.exp(np.minimum(eta, min(most, 700)))


def is_skewed(outcome: Outcome) -> bool:
    if not outcome.has_units or len(np.unique(outcome.y)) < tuning.MANY_LEVELS // 2:
        return False
    z = OutcomeScale.learn(outcome, logged=False).forward(outcome.y[0])
    return bool(np.mean(z**3) > tuning.SKEWED + np.sqrt(6 / outcome.rows))


def _log_origin(y: Floats) -> float:
    """0 for amounts. Else a little below the least value, by where the next values lie."""
    least, median = y.min(), np.median(y)
    if 0 < least < median / 2:
        return 0.0
    return float(least - np.quantile(y[y > least] - least, 0.1))

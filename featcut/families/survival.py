"""Cox's proportional hazards, with Efron's rule for tied times."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from featcut.arrays import Floats, Indices, Mask
from featcut.errors import DataError
from featcut.families.base import MAX_LOG, Outcome
from featcut.families.columns import OutcomeColumns

_EVENT_WORDS = {
    **dict.fromkeys(("1", "1.0", "true", "yes", "dead", "deceased", "event"), 1.0),
    **dict.fromkeys(("0", "0.0", "false", "no", "alive", "living", "censored"), 0.0),
}


@dataclass(frozen=True)
class _RiskSets:
    """Who is at risk at each event. Rows go latest first, so a risk set is a prefix."""

    order: Indices
    events: Indices  # rows with an event, latest first
    last_at_risk: Indices  # per event, a position in `order`
    tie: Indices  # per event, its group of equal times
    tie_starts: Indices
    gone: Floats  # per event, the share of its tie that Efron's rule has taken out
    weights: Floats  # per event, the mean weight of its tie
    events_after: Indices  # per row, how many events come strictly later

    @classmethod
    def of(cls, time: Floats, event: Floats, weights: Floats) -> _RiskSets:
        order = np.argsort(-time, kind="stable")
        events = order[event[order] > 0]
        _, starts, tie, sizes = np.unique(
            -time[events], return_index=True, return_inverse=True, return_counts=True
        )
        return cls(
            order,
            events,
            last_at_risk=np.searchsorted(-time[order], -time[events], side="right") - 1,
            tie=tie,
            tie_starts=starts,
            gone=(np.arange(len(events)) - starts[tie]) / sizes[tie],
            weights=(np.bincount(tie, weights[events]) / sizes)[tie],
            events_after=np.searchsorted(-time[events], -time, side="left"),
        )

    def within_tie(self, per_event: Floats) -> Floats:
        return np.add.reduceat(per_event, self.tie_starts, axis=-1).take(self.tie, axis=-1)

    def total(self, per_row: Floats) -> Floats:
        """Per event, the sum over the rows at risk."""
        totals = per_row.take(self.order, axis=-1).cumsum(axis=-1).take(self.last_at_risk, axis=-1)
        if len(self.tie_starts) < len(self.events):
            totals -= self.gone * self.within_tie(per_row.take(self.events, axis=-1))
        return totals


class Survival(Outcome):
    """loss = minus the log partial likelihood. `y` holds the time and the event indicator."""

    task = "survival"
    metric = "Harrell's C"
    intercept_precision = 0.01  # the loss ignores the intercept, which would otherwise drift
    meaning = (
        "how often the earlier of two events was given the higher risk: 0.5 is a coin toss, and 1 "
        "is perfect"
    )
    figure = "survival"
    ranks_rows = True

    @classmethod
    def encode(cls, columns: OutcomeColumns) -> Outcome:
        time = columns.numbers(cls.task, least=0)
        event = _events(columns.roles["event"], columns.known, str(columns.settings.event))
        return cls(np.array([time, event]), columns.weights)

    def truth(self) -> dict[str, NDArray[Any]]:
        return {"truth": self.y[0], "event": self.y[1] > 0}

    @cached_property
    def _sets(self) -> _RiskSets:
        return _RiskSets.of(self.y[0], self.y[1], self.weights)

    def strata(self) -> Floats:
        return self.y[1] * self.rows + np.sort(self.y[0]).searchsorted(self.y[0])

    def _hazards(self, eta: Floats) -> tuple[Floats, Floats]:
        """Each row's weighted risk, and the total at risk at each event."""
        risk = self.weights * np.exp(np.clip(eta[0], -MAX_LOG, MAX_LOG))
        return risk, self._sets.total(risk)

    def _expected(self, risk: Floats, at_risk: Floats) -> Floats:
        """How many events the model expects of each row."""
        sets = self._sets
        steps = sets.weights / at_risk
        hazard = np.append(steps[::-1].cumsum()[::-1], 0.0)[sets.events_after]
        hazard[sets.events] -= sets.within_tie(steps * sets.gone)
        return risk * hazard

    def losses(self, eta: Floats) -> Floats:
        sets, (risk, at_risk) = self._sets, self._hazards(eta)
        # The martingale residuals sum to 0; adding them gives censored rows their share.
        losses = self._expected(risk, at_risk) - self.weights * self.y[1]
        own = np.clip(eta[0, sets.events], -MAX_LOG, MAX_LOG)
        losses[sets.events] += sets.weights * np.log(at_risk) - self.weights[sets.events] * own
        return losses

    def derivatives(self, eta: Floats) -> tuple[Floats, Floats]:
        expected = self._expected(*self._hazards(eta))
        return (self.weights * self.y[1] - expected)[None], expected[None]

    def hessian(self, eta: Floats, x: Floats, outputs: Indices) -> Floats:
        sets, (risk, at_risk) = self._sets, self._hazards(eta)
        top = risk.max()
        means = sets.total(x * (risk / top)) * (top * np.sqrt(sets.weights) / at_risk)
        return super().hessian(eta, x, outputs) - means @ means.T

    def newton_matrix(self, eta: Floats, x: Floats, columns: Indices, outputs: Indices) -> Floats:
        return self.hessian(eta, x[columns], outputs)

    def score_ratio(self, eta: Floats) -> tuple[float, float]:
        """Of the pairs whose order of failure is known, the share that the risks order rightly."""
        time, failed = self.y[0], self.y[1] > 0
        # A row censored at the time of an event outlived it.
        step = 2 * np.unique(time, return_inverse=True)[1] + ~failed
        _, rank = np.unique(eta[0], return_inverse=True)
        earlier = self.weights * failed
        pairs = earlier @ (self.weights.sum() - np.bincount(step, self.weights).cumsum()[step])
        if pairs < 1e-9:
            return 0.0, 0.0
        return _concordant(step, rank, earlier, self.weights), float(pairs)


def _concordant(step: Indices, rank: Indices, earlier: Floats, later: Floats) -> float:
    """The weight of pairs in which the earlier row has the higher rank; equal ranks count half.

    Two steps first differ at one bit, so a sort per bit meets each pair once: O(n log² n).
    """
    total, span = 0.0, int(rank.max()) + 1
    for bit in range(int(step.max()).bit_length()):
        second = (step >> bit) & 1 == 1
        group = (step >> (bit + 1)) * span
        keys = (group + rank)[second]
        order = keys.argsort()
        keys, below = keys[order], np.append(0.0, later[second][order].cumsum())
        start, own = group[~second], (group + rank)[~second]
        beaten = (below[keys.searchsorted(own)] + below[keys.searchsorted(own, "right")]) / 2
        total += float(earlier[~second] @ (beaten - below[keys.searchsorted(start)]))
    return total


def _events(column: pl.Series, known: Mask, name: str) -> Floats:
    words = column.cast(pl.String).str.strip_chars().str.to_lowercase()
    event = words.replace_strict(_EVENT_WORDS, default=np.nan).fill_null(np.nan).to_numpy()
    if len(wrong := np.flatnonzero(known & np.isnan(event))):
        raise DataError(
            f"'{name}' has {column[int(wrong[0])]!r} in row {wrong[0] + 1}. "
            "Code --event as 1 for an event and 0 for a censored row."
        )
    if event[known].sum() < 3:
        raise DataError(f"'{name}' marks fewer than 3 events, too few to fit. Check --event.")
    return np.nan_to_num(event)

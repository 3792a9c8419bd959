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
    """Who is at risk at each event. Rows go by batch and then latest first, so a risk set is a
    prefix of its batch.
    """

    order: Indices
    events: Indices  # rows with an event, latest first
    last_at_risk: Indices  # per event, a position in `order`
    tie: Indices  # per event, its group of equal times
    tie_starts: Indices
    gone: Floats  # per event, the share of its tie that Efron's rule has taken out
    weights: Floats  # per event, the mean weight of its tie
    last_event: Indices  # per row, the latest event that it is at risk for; past the end if none
    batch: Indices  # per row

    @classmethod
    def of(cls, time: Floats, event: Floats, weights: Floats, batch: Indices) -> _RiskSets:
        key = batch * len(time) + np.unique(-time, return_inverse=True)[1]
        order = np.argsort(key, kind="stable")
        events = order[event[order] > 0]
        _, starts, tie, sizes = np.unique(
            key[events], return_index=True, return_inverse=True, return_counts=True
        )
        last_event = np.searchsorted(key[events], key, side="left")
        last_event[np.append(batch[events], -1)[last_event] != batch] = len(events)
        return cls(
            order,
            events,
            last_at_risk=np.searchsorted(key[order], key[events], side="right") - 1,
            tie=tie,
            tie_starts=starts,
            gone=(np.arange(len(events)) - starts[tie]) / sizes[tie],
            weights=(np.bincount(tie, weights[events]) / sizes)[tie],
            last_event=last_event,
            batch=batch,
        )

    def up_to_own_time(self, per_event: Floats) -> Floats:
        """Per row, the sum over the events that it is at risk for."""
        sums = _running_sums(per_event[::-1], self.batch[self.events[::-1]])
        return np.append(sums[::-1], 0.0)[self.last_event]

    def within_tie(self, per_event: Floats) -> Floats:
        return np.add.reduceat(per_event, self.tie_starts, axis=-1).take(self.tie, axis=-1)

    def total(self, per_row: Floats) -> Floats:
        """Per event, the sum over the rows at risk."""
        totals = _running_sums(per_row.take(self.order, axis=-1), self.batch[self.order])
        totals = totals.take(self.last_at_risk, axis=-1)
        if len(self.tie_starts) < len(self.events):
            totals -= self.gone * self.within_tie(per_row.take(self.events, axis=-1))
        return totals


def _running_sums(values: Floats, batch: Indices) -> Floats:
    """They start anew in each batch. Differences of one long sum would lose the small risks."""
    if not len(batch) or batch[0] == batch[-1]:
        return values.cumsum(axis=-1)
    sums, reach = values.copy(), 1
    while (same := batch[reach:] == batch[:-reach]).any():
        sums[..., reach:] += sums[..., :-reach] * same
        reach *= 2
    return sums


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
        return _RiskSets.of(self.y[0], self.y[1], self.weights, self._batch)

    @property
    def _batch(self) -> Indices:
        return np.zeros(self.rows, np.intp) if self.batches is None else self.batches.of_rows

    def _link(self, means: Floats) -> Floats:
        return np.zeros_like(means[:1])

    def levelled(self, eta: Floats) -> Floats:
        """Each batch has its own risk sets, so its level cancels."""
        return eta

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
        hazard = sets.up_to_own_time(steps)
        hazard[sets.events] -= sets.within_tie(steps * sets.gone)
        return risk * hazard

    def _losses(self, eta: Floats) -> Floats:
        sets, (risk, at_risk) = self._sets, self._hazards(eta)
        # The martingale residuals sum to 0; adding them gives censored rows their share.
        losses = self._expected(risk, at_risk) - self.weights * self.y[1]
        own = np.clip(eta[0, sets.events], -MAX_LOG, MAX_LOG)
        losses[sets.events] += sets.weights * np.log(at_risk) - self.weights[sets.events] * own
        return losses

    def _derivatives(self, eta: Floats) -> tuple[Floats, Floats]:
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
        bits = int(step.max()).bit_length()
        step = step + (self._batch << bits)
        order = step.argsort()
        up_to = np.append(0.0, self.weights[order].cumsum())
        own, last = (step[order].searchsorted(s, "right") for s in (step, step | (1 << bits) - 1))
        if (pairs := earlier @ (up_to[last] - up_to[own])) < 1e-9:
            return 0.0, 0.0
        return _concordant(step, bits, rank, earlier, self.weights), float(pairs)


def _concordant(step: Indices, bits: int, rank: Indices, earlier: Floats, later: Floats) -> float:
    """The weight of pairs in which the earlier row has the higher rank; equal ranks count half.

    Two steps first differ at one bit, so a sort per bit meets each pair once: O(n log² n).
    Steps that differ above so many `bits` are of different batches.
    """
    total, span = 0.0, int(rank.max()) + 1
    for bit in range(bits):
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

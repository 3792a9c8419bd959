"""Whether new rows are unlike the training rows, in the columns that a model needs.

A finding must be beyond chance, given how many rows there are. To be severe, it must also be
larger than another cohort would explain: another unit, a new code, a column that is gone or stuck.
"""

from collections import Counter
from dataclasses import dataclass

import numpy as np
import polars as pl

from featcut import tuning
from featcut.arrays import Floats, Mask
from featcut.model.saved import Model
from featcut.model.usual import Sizes, Usual


@dataclass(frozen=True)
class Drift:
    severe: dict[str, str]  # from column to reason
    mild: dict[str, str]


@dataclass(frozen=True)
class _Finding:
    reason: str
    severe: bool = False
    kind: str | None = None  # where most columns share one, the whole table has changed


def find_drift(model: Model, sources: Floats, unseen: dict[str, set[str]]) -> Drift:
    """`sources` is `Model.sources` of the new rows; `unseen` has the categories' new levels."""
    found: dict[str, _Finding] = {}
    for usual in model.usual:
        column, values = model.inputs[usual.input].column, sources[usual.input]
        if column in unseen:
            own = _recoded(values, unseen[column], model.categories[column])
        else:
            own = _emptied(usual, values) or _changed(usual, values, model.related_rows)
        if own is not None and (column not in found or own.severe):
            found[column] = own
    sized = len({model.inputs[usual.input].column for usual in model.usual if usual.sizes})
    kinds = Counter(each.kind for each in found.values() if each.kind)
    shared = {kind for kind, count in kinds.items() if count > max(sized / 2, 2)}
    severe = {
        name: each.reason for name, each in found.items() if each.severe or each.kind in shared
    }
    return Drift(severe, {name: each.reason for name, each in found.items() if name not in severe})


def _beyond_chance(
    count: float, rows: int, chance: float, level: float = tuning.DRIFT_LEVEL
) -> bool:
    """Of so many of the rows showing something that each shows with this chance."""
    if not count:
        return False
    from scipy.special import bdtrc  # on usual rows, `predict` need not load SciPy

    return bool(bdtrc(np.ceil(count) - 1, rows, min(chance, 1)) < level)


def _more_than(cells: Mask, share: float, usual: Usual, margin: float) -> bool:
    """Whether clearly more of the cells are true than `share` of the training rows were."""
    chance = share + 2 * np.sqrt(share / usual.rows) + 2 / usual.rows
    return bool(cells.mean() >= share + margin) and _beyond_chance(
        int(cells.sum()), len(cells), chance
    )


def _recoded(level_numbers: Floats, unseen: set[str], levels: list[str]) -> _Finding | None:
    """A new site is no fault. As many new levels as old ones, and only those, is a recoding."""
    if len(unseen) != len(levels) or not np.isnan(level_numbers).all():
        return None
    new, old = (", ".join(map(repr, sorted(each)[:3])) for each in (unseen, levels))
    return _Finding(f"it holds {new}, and held {old}", severe=len(level_numbers) > 2 * len(levels))


def _emptied(usual: Usual, values: Floats) -> _Finding | None:
    missing = np.isnan(values)
    if not _more_than(missing, usual.missing, usual, tuning.MILD_SHARE):
        return None
    gone = bool(missing.mean() >= tuning.GONE_SHARE) and usual.missing < 0.5
    reason = f"{missing.mean():.0%} of its cells are empty, against {usual.missing:.0%} in training"
    return _Finding(reason, gone)


def _changed(usual: Usual, values: Floats, related_rows: bool) -> _Finding | None:
    """The rows of one subject, or of a later time, can all lie apart without any fault."""
    values = values[~np.isnan(values)]
    if not len(values) or usual.quartiles is None or usual.outer is None:
        return None
    if usual.values and not np.ptp(values) and np.isclose(usual.values, values[0], 1e-5, 0).any():
        return None  # a usual value is no drift, however many rows have it
    findings = [
        None
        if usual.sizes is None
        else _resized(usual.sizes, abs(values[values != 0]), related_rows),
        _resigned(usual, values, related_rows),
        _zeroed(usual, values),
        _stuck(usual, values, related_rows),
        None if usual.extent is None else _out_of_range(usual, usual.extent, values, related_rows),
        _shifted(usual, values, usual.quartiles, usual.outer),
        None if usual.sizes is None else _outsized(usual.sizes, values),
    ]
    return max(filter(None, findings), key=lambda each: each.severe, default=None)


def _resized(usual: Sizes, sizes: Floats, related_rows: bool) -> _Finding | None:
    if not len(sizes):
        return None
    median = float(np.median(sizes))
    side = int(median > usual.median[1])
    if not side and median >= usual.median[0]:
        return None
    distance = abs(np.log(median / usual.median[side]))
    # A class with only a value or two has no spread of its own.
    outer, extreme = (
        max(abs(np.log(each / usual.median[side])), abs(np.log(each / usual.pooled_median)) / 2)
        for each in (usual.outer[side], usual.extreme[side])
    )
    ratio, rarity = np.exp(distance), _tail(distance, outer, tuning.OUTER_SHARE)
    # Tails are often longer than they look, so chance is judged at half the distance.
    chance = _tail(distance / 2, extreme, 1 / (usual.count + 1))
    least = tuning.LEAST_RATIO if len(sizes) > 2 else tuning.GROSS_RATIO  # one row can be odd
    if ratio < least or not _beyond_chance(len(sizes) / 2, len(sizes), chance):
        return None
    far = ratio >= tuning.GROSS_RATIO and rarity <= tuning.OUTER_SHARE
    severe = bool(far or (rarity <= tuning.UNHEARD_OF and not related_rows))
    way = "larger" if side else "smaller"
    reason = f"its values are {ratio:,.{int(ratio < 10)}f} times {way} than in training"
    if not severe and ratio < tuning.SHARED_RATIO:
        return None
    return _Finding(f"{reason} ({median:.3g}, against {usual.median[side]:.3g})", severe, way)


def _outsized(usual: Sizes, values: Floats) -> _Finding | None:
    """A few rows of long-tailed columns cannot prove another unit, but can hint at one."""
    if (largest := abs(values).max()) < tuning.GROSS_RATIO * usual.extreme[1]:
        return None
    return _Finding(f"a value reaches {largest:.3g}, against {usual.extreme[1]:.3g} in training")


def _tail(distance: float, reach: float, chance: float) -> float:
    """The share of values beyond `distance`, in a Pareto tail with `chance` beyond `reach`."""
    return float((2 * chance) ** (distance / max(reach, 0.05)) / 2)


def _resigned(usual: Usual, values: Floats, related_rows: bool) -> _Finding | None:
    """As when values are logged or standardised in only one of the two tables."""
    least, most = usual.negative
    for cells, share, sign in ((values < 0, most, "negative"), (values > 0, 1 - least, "positive")):
        if not share and _more_than(cells, 0, usual, tuning.OTHER_SIGN_SHARE):
            reason = f"{cells.mean():.0%} of its values are {sign}, and none was in training"
            return _Finding(reason, severe=not related_rows)
    if (values > 0).all() and _more_than(values > 0, 1 - least, usual, tuning.MILD_SHARE):
        reason = f"no value is negative, and {least:.0%} or more were in training"
        return _Finding(reason, kind=None if related_rows else "positive")
    return None


def _zeroed(usual: Usual, values: Floats) -> _Finding | None:
    zero = values == 0
    if not _more_than(zero, usual.zero, usual, tuning.MILD_SHARE):
        return None
    gone = bool(zero.all()) and usual.zero <= tuning.MILD_SHARE
    reason = f"{zero.mean():.0%} of its values are 0, against at most {usual.zero:.0%} in training"
    return _Finding(reason, gone)


def _stuck(usual: Usual, values: Floats, related_rows: bool) -> _Finding | None:
    """The rows of one subject, or of one day, may well share a value."""
    if usual.commonest is None or np.ptp(values):
        return None
    if not _beyond_chance(len(values) - 1, len(values) - 1, usual.commonest + 2 / usual.rows):
        return None
    severe = usual.commonest <= tuning.MILD_SHARE and not usual.values and not related_rows
    return _Finding(f"all its values are {values[0]:.6g}, and they varied in training", severe)


def _out_of_range(
    usual: Usual, extent: tuple[float, float], values: Floats, related_rows: bool
) -> _Finding | None:
    """Beyond a margin the model takes all values alike, and a new code lies there too."""
    low, high = extent
    outside = np.maximum(low - values, values - high) / (high - low or np.inf)
    # A later year, or a later time's reading, lies just outside without any fault.
    may_move_on = related_rows or bool(usual.values)
    far = outside > tuning.EXTRAPOLATION
    for cells, share in (
        (far if may_move_on else outside > 1e-5, tuning.GONE_SHARE),
        (far, tuning.MILD_SHARE),
    ):
        if _more_than(cells, 0, usual, share):
            reason = f"{cells.mean():.0%} of its values lie beyond the training range"
            return _Finding(f"{reason}, {low:.3g} to {high:.3g}", severe=True)
    return None


def _shifted(
    usual: Usual, values: Floats, quartiles: tuple[float, float], outer: tuple[float, float]
) -> _Finding | None:
    slack = 1e-5 * max(map(abs, outer))  # the training values were stored as float32
    for (low, high), share in ((quartiles, 0.25), (outer, tuning.OUTER_SHARE)):
        for cells, way, limit in (
            (values > high + slack, "above", high),
            (values < low - slack, "below", low),
        ):
            if _more_than(cells, share, usual, tuning.MILD_SHARE):
                return _Finding(
                    f"{cells.mean():.0%} of its values are {way} {limit:.3g}, against at most "
                    f"{share:.0%} in training"
                )
    return None


class DriftWatch:
    """Sees the new rows chunk by chunk, and keeps an even sample of them."""

    def __init__(self, model: Model, rows: int) -> None:
        self._model, self._step, self._seen = model, 1 + rows // tuning.DRIFT_SAMPLE, 0
        self._sources: list[Floats] = []
        self.unseen: dict[str, Counter[str]] = {}  # per category, the cells of each new level

    def see(self, rows: pl.DataFrame) -> None:
        sample = rows[-self._seen % self._step :: self._step]
        self._seen += len(rows)
        if len(sample) and self._model.usual:
            self._sources.append(self._model.sources(sample))
        for name, levels in self._model.categories.items():
            if len(cells := rows[name].filter(~rows[name].is_in(levels))):
                counts = dict(cells.alias("level").value_counts().sort("level").rows())
                self.unseen.setdefault(name, Counter()).update(counts)

    def drift(self) -> Drift:
        if not self._sources:
            return Drift({}, {})
        unseen = {name: set(levels) for name, levels in self.unseen.items()}
        return find_drift(self._model, np.hstack(self._sources), unseen)

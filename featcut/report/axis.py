"""An axis with round ticks. pygal's own cannot be logarithmic in one direction alone."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

_MOST_STEPS = 6
_NAME_ROOM = 42  # characters along an axis


@dataclass(frozen=True)
class Axis:
    title: str
    low: float
    high: float
    ticks: list[float]
    logarithmic: bool = False
    names: list[str] | None = None  # of the ticks, in place of their numbers

    def places(self, values: ArrayLike) -> NDArray[np.float64]:
        """From 0 at the axis's low end to 1 at its high end."""
        scaled = np.r_[self.low, self.high, np.asarray(values, float)]
        scaled = np.log(scaled) if self.logarithmic else scaled
        return (scaled[2:] - scaled[0]) / (scaled[1] - scaled[0])

    def labels(self) -> list[dict[str, float | str]]:
        places = self.places(self.ticks).tolist()
        texts = self.names or map(_tick_text, self.ticks)
        return [{"value": place, "label": text} for place, text in zip(places, texts, strict=True)]


def named_axis(title: str, names: list[str]) -> Axis:
    """The names stand at 0, 1, 2 and so on."""
    room = _NAME_ROOM // len(names)
    short = [name if len(name) <= room else f"{name[: room - 1]}…" for name in names]
    return Axis(title, -0.5, len(names) - 0.5, list(range(len(names))), names=short)


def linear_axis(title: str, values: ArrayLike, whole: bool = False) -> Axis:
    """Covers the values, from tick to tick. `whole` keeps the ticks to whole numbers."""
    low, high = _extent(values)
    if math.isclose(low, high):
        high = low + (abs(low) or 1)
    least = max((high - low) / _MOST_STEPS, whole)
    power = 10.0 ** math.floor(math.log10(least))
    step = next(power * digit for digit in (1, 2, 5, 10) if power * digit >= least)
    first, last = math.floor(low / step + 1e-6), math.ceil(high / step - 1e-6)
    ticks = [step * count for count in range(first, last + 1)]
    return Axis(title, ticks[0], ticks[-1], ticks)


def log_axis(title: str, values: ArrayLike, whole: bool = False) -> Axis:
    """Covers positive values. Within one power of ten, a linear axis serves better."""
    low, high = _extent(values)
    if high < 10 * low:
        return linear_axis(title, values, whole)
    first, last = math.floor(math.log10(low)), math.ceil(math.log10(high))
    digits = (1, 2, 5) if high < 300 * low else (1,)
    powers = range(first, last + 1, math.ceil((last - first) / (_MOST_STEPS + 1)))
    ticks = [digit * 10.0**power for power in powers for digit in digits]
    inside = [tick for tick in ticks if low <= tick <= high]
    return Axis(f"{title} (log)", low, high, inside, logarithmic=True)


def _extent(values: ArrayLike) -> tuple[float, float]:
    array = np.asarray(values, float)
    return float(array.min()), float(array.max())


def _tick_text(tick: float) -> str:
    return f"{tick:,.10g}" if abs(tick) < 1e7 else f"{tick:.10g}"

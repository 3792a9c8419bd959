"""A saved model's inputs: how each is made from a column of raw values."""

from typing import Annotated, Literal

import numpy as np
from msgspec import Meta, Struct

from featcut.arrays import Floats
from featcut.model.preprocessing.codes import blank_codes
from featcut.model.preprocessing.level_effects import look_up
from featcut.model.preprocessing.row_maps import map_rows
from featcut.model.preprocessing.scales import Scales, to_ranks
from featcut.model.preprocessing.standardiser import Standardiser, indicator

Positive = Annotated[float, Meta(gt=0)]


class Standard(Struct, frozen=True):
    """One column of a Standardiser."""

    mean: float
    sd: Positive
    low: float
    high: float

    @classmethod
    def of(cls, standardiser: Standardiser, place: int) -> Standard:
        if np.isinf(standardiser.sd[place]):
            return cls(0.0, 1.0, 0.0, 0.0)
        return cls(*(float(getattr(standardiser, name)[place]) for name in cls.__struct_fields__))

    def apply(self, values: Floats) -> Floats:
        own = np.array([[self.mean], [self.sd], [self.low], [self.high]])
        return Standardiser(*own).apply(values[None])[0]


class Log(Struct, frozen=True):
    center: float
    unit: Positive


class Input(Struct, frozen=True, omit_defaults=True):
    """A number goes through the steps from `codes` on, in order, and then its `standard`."""

    column: str
    level: str | None  # of a category: the input is 1 there and 0 at its other levels
    standard: Standard
    effects: list[float] | None = None  # of a category: the input at each of its levels
    codes: list[float] = []  # values that mean missing
    row_mapped: bool = False  # by the model's `row_map`
    minus: str | None = None  # a column to subtract
    least: float | None = None
    most: float | None = None
    log: Log | None = None
    ranks: list[float] | None = None  # knots, then their ranks
    indicates: Literal["missing"] | None = None

    def of_levels(self, level_numbers: Floats, levels: list[str]) -> Floats:
        if self.indicates:
            return np.isnan(level_numbers).astype(float)
        if self.effects is not None:
            return look_up(np.array(self.effects), level_numbers)
        return indicator(level_numbers, levels.index(str(self.level)))

    def source(self, values: Floats, row_terms: Floats | None) -> Floats:
        """The steps before the limits. `values` holds the column, then any one to subtract."""
        x = blank_codes(values, np.array([self.codes]))
        if self.row_mapped and row_terms is not None:
            x = map_rows(x, row_terms)
        return x[0] - x[1:].sum(axis=0)

    def of_source(self, source: Floats) -> Floats:
        x = source[None].copy()
        low = -np.inf if self.least is None else self.least
        high = np.inf if self.most is None else self.most
        center, unit = (self.log.center, self.log.unit) if self.log else (0, 0)
        x = Scales(*np.array([[low], [high], [center], [unit]], float)).apply(x)
        if self.ranks is not None:
            x = to_ranks(x, np.array([self.ranks]))
        return np.isnan(x[0]).astype(float) if self.indicates else x[0]

    def as_measured(self, z: Floats) -> Floats | None:
        """The column's values that give this input; None if it is no plain number's."""
        if self.scale_in_words not in ("linear", "log", "ranks"):
            return None
        x = self.standard.mean + self.standard.sd * z
        if self.ranks is not None:
            x = np.interp(x, *np.reshape(self.ranks, (2, -1))[::-1])
        if self.log is not None:
            x = self.log.center + self.log.unit * np.copysign(np.expm1(abs(x)), x)
        return x

    @property
    def scale_in_words(self) -> str:
        if self.indicates:
            return "whether it is missing"
        if self.effects is not None or self.level is not None:
            return "levels" if self.effects is None else "shrunk levels"
        steps = {
            "derivative": self.minus is not None,
            "relative to its row": self.row_mapped,
            "ranks": self.ranks is not None,
            "log": self.log is not None,
        }
        return ", ".join(words for words, applies in steps.items() if applies) or "linear"

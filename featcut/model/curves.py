"""The bends that a column may have: each a function of its standardised value z."""

from typing import Literal

import numpy as np
from msgspec import Struct

from featcut.arrays import Floats


class Curve(Struct, frozen=True, omit_defaults=True):
    shape: Literal["U", "V", "step", "plateau", "hinge"]
    low: float | None = None
    high: float | None = None

    def apply(self, z: Floats) -> Floats:
        """U: z². V: |z - low|. The others hold z between `low` and `high`."""
        if self.shape == "U":
            return z * z
        if self.shape == "V":
            return abs(z - (self.low or 0))
        return np.clip(z, self.low, self.high)


# A search picks among these, and may add several for one column. A step rises over an eighth of a
# deviation, so that two neighbours can place it between them.
CURVES = (
    Curve("U"),
    *(Curve("V", knot / 2) for knot in range(-2, 3)),
    *(Curve("step", knot / 8 - 1 / 16, knot / 8 + 1 / 16) for knot in range(-12, 13)),
    *(Curve("plateau", -reach, reach) for reach in (0.5, 1.0)),
    *(Curve("hinge", low=knot / 2) for knot in range(-2, 3)),
    *(Curve("hinge", high=knot / 2) for knot in range(-2, 3)),
)
BOWLS = 6  # the first so many are those that a straight line cannot stand in for
KNOT_STEP = 1 / 16  # every knot is a multiple of this

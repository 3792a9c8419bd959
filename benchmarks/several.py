"""Noise in several outcomes, or in several blocks."""

import numpy as np

from benchmarks.nulls import ROWS, normal, table


def outcomes(count):
    def case(rng):
        y = rng.standard_normal(ROWS) + rng.standard_normal((count, ROWS))
        y[::3] = y[::3] > 0
        y[1][rng.random(ROWS) < 0.2] = np.nan
        return table(normal(rng)), {"y": y.T}, {}

    return case


def blocks(rng):
    """Of 10, 90 and 400 columns. A fifth of the rows lack the second."""
    x = normal(rng)
    x[10:100, rng.random(ROWS) < 0.2] = np.nan
    named = ("small=column_?", "middle=column_??")
    return table(x), {"y": rng.standard_normal(ROWS)}, {"block": named}


SEVERAL_NULLS = {"three-outcomes": outcomes(3), "twelve-outcomes": outcomes(12), "blocks": blocks}

"""What random exchanges do to the score on fresh rows."""

from dataclasses import replace

import numpy as np
import polars as pl

from benchmarks.planted import Planted
from featcut import FeatcutSelector

SUPPRESSORS = 10


def suppressed(rng, rows):
    """Each of ten readings is a true effect plus a disturbance, which another column shows."""
    x = rng.standard_normal((600, rows))
    y = x[:SUPPRESSORS].sum(axis=0) + np.sqrt(SUPPRESSORS / 4) * rng.standard_normal(rows)
    x[:SUPPRESSORS] += x[SUPPRESSORS : 2 * SUPPRESSORS]
    return x, y


def from_planted(planted):
    def draw(rng, rows):
        # The generator's seed picks the table, and the number of rows the sample.
        seed = int(rng.bit_generator.seed_seq.entropy)
        x, outcome = replace(planted, seed=seed).draw(rows, sample=rows)
        return x, outcome["y"]

    return draw


SWAPS = {  # how to draw rows, how many, the model's size, and the proposals
    "suppressors": (suppressed, 1000, 40, 10_000),
    "swap-few-true": (from_planted(Planted(1000, true=5)), 300, 75, 1_000_000),
    "swap-few-rows": (from_planted(Planted(2000, true=5)), 100, 25, 1_000_000),
    "swap-dense": (from_planted(Planted(500, true=100, suppressor=False)), 300, 75, 1_000_000),
}


def swap_run(name, seed):
    """R² on fresh rows without proposals and with them, and the gain."""
    draw, rows, size, proposals = SWAPS[name]
    rng = np.random.default_rng(seed)
    (x, y), (fresh, truth) = draw(rng, rows), draw(rng, 5000)
    fresh = pl.from_numpy(fresh.T, [f"x{place}" for place in range(len(x))], orient="row")
    scores = []
    for iterations in (0, proposals):
        settings = {"strategy": "random", "swap_keep": size, "iterations": iterations}
        model = FeatcutSelector(threads=1, **settings).fit(x.T, y).model_
        scores.append(1 - np.mean((truth - model.linear_predictor(fresh)[0]) ** 2) / truth.var())
    return *scores, scores[1] - scores[0]

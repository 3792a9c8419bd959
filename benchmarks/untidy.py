"""Ordinary tables of independent rows, each a random mix of things that invite a wrong guess."""

from dataclasses import dataclass

import numpy as np
import polars as pl
from sklearn.isotonic import IsotonicRegression
from sklearn.metrics import r2_score, roc_auc_score

from featcut import FeatcutSelector

ROWS, FRESH_ROWS, IDLE_COLUMNS = 500, 4000, 30
NAMES = (
    *("years_as_patient", "paid_to_date", "cost_per_subject", "sample_weight_g", "donor_age"),
    *("visits_per_user", "row_spacing", "index_value", "time_to_ship", "id_checks_failed"),
)


def as_it_acts(values):
    return values, values


def with_code(rng, z):
    return np.where(rng.random(len(z)) < 0.04, 9999, (37 + 2 * z).round(1)), z


def with_spikes(rng, z):
    return as_it_acts(z + rng.binomial(1, 0.03, len(z)) * rng.uniform(8, 25, len(z)))


def shops_in_turn(rng, z):
    shop = np.arange(len(z)) % 12
    return np.char.add("shop ", shop.astype(str)), rng.standard_normal(12)[shop]


# From a normal column: what the file holds, and what acts on the outcome.
COLUMNS = (
    lambda rng, z: as_it_acts(z),
    lambda rng, z: as_it_acts((45 + 12 * z).round()),
    lambda rng, z: as_it_acts((70_000 + 15_000 * z).round()),
    lambda rng, z: as_it_acts((30_000 + 4000 * z).round(2)),
    lambda rng, z: as_it_acts((85 + 12 * z).round().clip(0, 100)),
    lambda rng, z: as_it_acts(1.0 * (z > 1.8)),
    lambda rng, z: (np.exp(1.2 * z), z),
    lambda rng, z: (10 ** (2 * z - 7), z),
    with_code,
    with_spikes,
    shops_in_turn,
)
# From the sum of the signal and the noise.
OUTCOMES = (
    lambda v: v,
    lambda v: 1.0 * (v > 0.5),
    lambda v: np.exp(v.clip(-4, 4) / 2),
    lambda v: np.maximum(v - 0.5, 0),
    lambda v: np.where(v < -1.2, -1, 0.1 + v / 40),  # a total loss
    lambda v: np.where(v > 1.1, 999, (60 + 8 * v).round()),  # a flat rate
)


@dataclass(frozen=True)
class Untidy:
    table: pl.DataFrame  # with the outcome, y
    fresh: pl.DataFrame
    possible: float  # on the fresh rows, by one who knows the signal

    def score(self, predicted):
        y = self.fresh["y"]
        return (roc_auc_score if y.n_unique() == 2 else r2_score)(y, predicted)


def untidy(seed):
    rng, rows = np.random.default_rng([seed, 22]), ROWS + FRESH_ROWS
    z, idle = rng.standard_normal((3, rows)), rng.standard_normal((IDLE_COLUMNS, rows))
    batch = rng.integers(0, 3, rows)
    idle[:8] += rng.choice([0, 1.5]) * z[0]
    idle[8:16] += rng.choice([0, 3]) * batch
    columns, signal = {f"m{place}": each for place, each in enumerate(idle)}, np.zeros(rows)
    names = rng.choice(NAMES, 3, replace=False).tolist()
    for place, weight in enumerate((1, 0.75, 0.6)):
        held, acting = COLUMNS[rng.integers(len(COLUMNS))](rng, z[place])
        names[place] = f"outlet_{place}" if held.dtype.kind == "U" else names[place]
        columns[names[place]] = held
        signal += weight * acting / acting.std()
    signal = (signal - signal.mean()) / signal.std()
    y = OUTCOMES[rng.integers(len(OUTCOMES))](signal + rng.normal(0, 0.5, rows))
    table = pl.DataFrame(columns | {"y": y, "batch": batch})
    listings = [], ["y"], [names[0]], ["m0"], ["batch"], ["batch", "y"], ["batch", names[0]]
    keys = listings[rng.integers(len(listings))]
    own = table[:ROWS].sort(keys, maintain_order=True) if keys else table[:ROWS]
    best = IsotonicRegression(out_of_bounds="clip").fit(signal[:ROWS], y[:ROWS])
    drawn = Untidy(own.drop("batch"), table[ROWS:].drop("batch"), np.nan)
    return Untidy(drawn.table, drawn.fresh, drawn.score(best.predict(signal[ROWS:])))


def untidy_run(name, seed):
    drawn = untidy(seed)
    selector = FeatcutSelector(threads=1).fit(drawn.table.drop("y"), drawn.table["y"])
    fresh = drawn.score(selector.model_.linear_predictor(drawn.fresh)[0])
    covered = selector.score_["low"] <= fresh <= selector.score_["high"]
    guessed = bool(selector.inferred_ or selector.set_aside_)
    return fresh, drawn.possible, fresh >= drawn.possible - 0.1, covered, guessed

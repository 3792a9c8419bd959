"""Writes the synthetic demo tables: python sample_data/make_broth.py"""

from pathlib import Path

import numpy as np
import polars as pl

PEAKS, TRAINING_ROWS, NEW_ROWS = 5000, 500, 100
IDLE, ABSENT, REPEATED = 700, 250, 50


def fermentations(rows, rng):
    """Made-up peak areas of made-up fermentation broths. README.md gives the known answer."""
    sugar, stress, dilution, lactate, biotin = rng.standard_normal((5, rows))
    sugars = sugar + 0.29 * rng.standard_normal((3, rows))
    logs = {
        **dict(zip(("glucose", "glucose_13c", "glucose_na"), sugars, strict=True)),
        # Acetate marks stress, but its area also follows the dilution, which the standard shows.
        "acetate": (stress + 1.5 * dilution) / 1.8,
        "internal_standard": dilution,
        "lactate": lactate,
        "biotin": biotin,
    }
    signal = 2 * sugars.mean(axis=0) - 1.8 * stress - lactate + 0.6 * biotin
    named = {name: 1000 * np.exp(0.7 * values) for name, values in logs.items()}

    live = PEAKS - len(named) - IDLE - ABSENT - REPEATED
    pathways = rng.standard_normal((live // 10 + 1, rows)).repeat(10, axis=0)[:live]
    noise = 0.7 * (0.6 * pathways + 0.8 * rng.standard_normal((live, rows)))
    busy = 1000 * np.exp(noise + rng.normal(0, 0.4, (live, 1)))
    idle = 800 + rng.normal(size=(IDLE, rows)) * rng.uniform(2, 6, (IDLE, 1))
    others = rng.permutation(np.vstack([busy, idle, np.zeros((ABSENT, rows)), busy[:REPEATED]]))
    areas = named | {f"peak_{number:04d}": values for number, values in enumerate(others)}
    return pl.DataFrame(
        {
            "broth": [f"F{number:04d}" for number in range(rows)],
            "titre": (30 + signal + 0.9 * rng.standard_normal(rows)).round(2),
            **{name: values.round(1) for name, values in areas.items()},
        }
    )


if __name__ == "__main__":
    table = fermentations(TRAINING_ROWS + NEW_ROWS, np.random.default_rng(0))
    table.head(TRAINING_ROWS).write_csv(Path(__file__).with_name("broth.csv"))
    table.tail(NEW_ROWS).write_csv(Path(__file__).with_name("new_broth.csv"))

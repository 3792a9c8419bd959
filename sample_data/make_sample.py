"""Writes the synthetic sample tables: python sample_data/make_sample.py"""

from pathlib import Path

import numpy as np
import polars as pl

SENSORS, TRAINING_ROWS, NEW_ROWS = 240, 400, 10


def batches(rows, rng):
    """Made-up batches of a made-up plant. README.md gives the known answer."""
    weather, humidity, feed_rate, pressure = rng.standard_normal((4, rows))
    readings = weather + 0.27 * rng.standard_normal((3, rows))
    # The scale reads high in damp air. Humidity says nothing alone, but corrects the scale.
    scale_reading = feed_rate + humidity
    supplier = rng.choice(["north", "south", "west"], rows)
    signal = 3 * readings.mean(axis=0) + 2 * feed_rate + pressure + 1.5 * (supplier == "west")
    columns = {
        "batch": [f"B{number:04d}" for number in range(rows)],
        "yield": 60 + signal + 0.8 * rng.standard_normal(rows),
        **{f"temp_{hour}h": 18 + 4 * r for hour, r in zip((10, 11, 12), readings, strict=True)},
        "scale_reading": 120 + 5 * scale_reading,
        "humidity": 55 + 9 * humidity,
        "pressure": 2.4 + 0.2 * pressure,
        "supplier": supplier,
        "firmware": np.full(rows, 3.1),
    }
    noise = rng.standard_normal((SENSORS, rows)) * rng.lognormal(size=(SENSORS, 1))
    columns |= {f"sensor_{number:03d}": values for number, values in enumerate(noise)}
    columns["sensor_007_backup"] = columns["sensor_007"]
    return pl.DataFrame(columns).with_columns(pl.selectors.float().round(2))


if __name__ == "__main__":
    table = batches(TRAINING_ROWS + NEW_ROWS, np.random.default_rng(1))
    table.head(TRAINING_ROWS).write_csv(Path(__file__).with_name("batches.csv"))
    table.tail(NEW_ROWS).drop("yield").write_csv(Path(__file__).with_name("new_batches.csv"))

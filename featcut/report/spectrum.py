"""The chosen columns on the mean spectrum, where the columns' names are wavelengths."""

import numpy as np
import polars as pl

from featcut.arrays import autocorrelations
from featcut.report.axis import linear_axis
from featcut.report.drawing import Figure, Series, draw, spaced
from featcut.results.saved import Saved, read_parquet

_NAME = r"^(?<before>\D*?)(?<number>\d+(?:[.,]\d+)?)(?<after>\D*(?:-1)?)$"
_UNIT = r"(?i)nm|cm|µm|wave|wl|ppm|m/?z|hz|ev\b"
_FEWEST_BANDS, _MOST_POINTS = 20, 500
_SMOOTH = 0.8  # the autocorrelation of the means; numbered genes or sensors have none


def spectrum_figure(saved: Saved) -> Figure | None:
    if "variance" not in saved.stages:
        return None
    scores = read_parquet(saved.find("variance.scores.parquet"))
    if "mean" not in scores or (bands := _bands(scores.select("name", "mean"))) is None:
        return None
    chosen = bands.filter(pl.col("name").is_in(saved.summary.features or []))
    if chosen.is_empty():
        return None
    shown = bands[spaced(len(bands), _MOST_POINTS)]
    series = [
        Series("curve", shown["place"], shown["mean"], "the mean spectrum"),
        Series("chosen", chosen["place"], chosen["mean"], "chosen"),
    ]
    x, y = (
        linear_axis("The column's name", bands["place"]),
        linear_axis("Mean value", bands["mean"]),
    )
    caption = (
        "Neighbouring bands say nearly the same, so read a mark as a region and not as a point."
    )
    return Figure("The features on the spectrum", caption, draw(x, y, series), series)


def _bands(columns: pl.DataFrame) -> pl.DataFrame | None:
    """Most columns are named by a number in one pattern, and their means follow it smoothly."""
    if columns["name"].head(1000).str.contains(_NAME).mean() == 0:
        return None
    parts = columns.with_columns(pl.col("name").str.extract_groups(_NAME).alias("parts"))
    parts = parts.unnest("parts").drop_nulls()
    size = pl.len().over("before", "after")
    bands = parts.filter(size > max(len(columns) / 2, _FEWEST_BANDS - 1))
    if bands.is_empty():
        return None
    bands = bands.with_columns(place=pl.col("number").str.replace(",", ".").cast(float)).sort(
        "place"
    )
    is_counter = bands["place"][0] <= 1 and (np.diff(bands["place"]) == 1).all()
    has_unit = bands.head(1).select((pl.col("before") + pl.col("after")).str.contains(_UNIT)).item()
    means = bands["mean"].to_numpy()
    smooth = autocorrelations((means - means.mean())[None] / (np.ptp(means) or 1))[0] > _SMOOTH
    return bands if has_unit or (smooth and not is_counter) else None

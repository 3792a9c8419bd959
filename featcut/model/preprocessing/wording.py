"""What was done to the columns, in words."""

import numpy as np
import polars as pl

from featcut.arrays import Indices, Mask
from featcut.model.preprocessing.table import TablePreprocessing
from featcut.phrases import counted

DEPTH, LOG, WHERE_BETTER = "each row's depth taken out", "log scale", " where that predicts better"
_ROW_MAPS = {
    "depth": DEPTH,
    "clr": "centred log-ratios",
    "snv": "each row standardised",
}


def _steps(done: TablePreprocessing, columns: Indices) -> dict[str, Mask]:
    scales, none = done.scales.take(columns), np.zeros(len(columns), bool)
    steps = {
        f"{code:g} read as missing": np.isin(columns, where) for code, where in done.coded.items()
    }
    if done.row_map_of is not None:
        where = "" if done.always_mapped else WHERE_BETTER
        steps[_ROW_MAPS[done.row_maps[0].kind] + where] = done.row_map_of[columns] >= 0
    return steps | {
        "first derivative": none if done.previous is None else done.previous[columns] >= 0,
        "wild cells winsorised": np.isfinite(scales.low) | np.isfinite(scales.high),
        LOG: scales.unit > 0,
        "ranks": none if done.knots is None else ~np.isnan(done.knots[columns, 0]),
    }


def per_column(done: TablePreprocessing, columns: Indices) -> pl.Series:
    """Null for a column that is taken as it is."""
    steps = [
        pl.when(pl.Series(mask)).then(pl.lit(name)) for name, mask in _steps(done, columns).items()
    ]
    return pl.select(
        pl.concat_str(steps, separator=", ", ignore_nulls=True).replace("", None)
    ).to_series()


def in_all(done: TablePreprocessing, columns: Indices) -> list[str]:
    steps = _steps(done, columns).items()
    return [f"{name} in {counted(int(mask.sum()), 'column')}" for name, mask in steps if mask.any()]

"""What a saved model knows of batches: the level of each known one, and how to meet a new one."""

from typing import Annotated

import numpy as np
import polars as pl
from msgspec import Meta, Struct

from featcut.arrays import Floats, zero_missing
from featcut.families.batches import Batches


class BatchEffects(Struct, frozen=True, omit_defaults=True):
    column: str
    levels: dict[str, list[float]]  # per known batch and output, added to the intercept
    # The inputs that lose a new batch's shift; none unless the folds showed that this helps.
    shifted: list[Annotated[int, Meta(ge=0)]] = []
    least_rows: Annotated[int, Meta(ge=2)] = 2  # the mean of fewer is more their own than a shift


def tally(deviations: Floats, batches: Batches) -> Floats:
    """Per input and batch: the sum of the deviations from the training mean, and their count."""
    filled, absent = zero_missing(deviations)
    return np.array([batches.sums(filled), batches.sums(1 - absent)])


def shifts_of(tallied: Floats, least_rows: int) -> Floats:
    sums, counts = tallied
    return sums / np.where(counts >= least_rows, counts, np.inf)


def per_row(known: dict[str, list[float]] | dict[str, Floats], names: pl.Series) -> Floats:
    """Shaped (any, rows), with 0 for a row whose batch is not `known`."""
    places = names.replace_strict(list(known), range(len(known)), default=len(known))
    table = np.array(list(known.values()))
    return np.vstack([table, np.zeros_like(table[:1])])[places.to_numpy()].T

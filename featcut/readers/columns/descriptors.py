"""The columns that may say how rows are related: subjects, batches, IDs, dates, counters."""

import numpy as np
import polars as pl

from featcut.data.dependence.names import BATCH_NAME, SUBJECT_NAME
from featcut.data.table import Table
from featcut.readers.columns.exact import as_text
from featcut.readers.columns.identifiers import DATE_NAME, named_like_ids
from featcut.readers.columns.kinds import DATE
from featcut.readers.columns.spelling import present_text
from featcut.readers.columns.words import Words
from featcut.readers.dataset import Dataset
from featcut.readers.source import Leftovers
from featcut.tuning import MOST_DESCRIPTORS

_ORDERING = ("date", "row counter")


def named_descriptors(names: pl.Series) -> list[str]:
    """Known by name, so that a text file can keep them in the one pass that reads it."""
    subjects = names.filter(names.str.contains(SUBJECT_NAME) | names.str.contains(BATCH_NAME))
    others = names.filter(names.str.contains(DATE_NAME).to_numpy() | named_like_ids(names))
    return list(dict.fromkeys([*subjects[:MOST_DESCRIPTORS], *others[:MOST_DESCRIPTORS]]))


def add_descriptors(
    dataset: Dataset,
    table: Table,
    named: dict[str, pl.Series],
    words: Words,
    typed: Leftovers,
    ids: pl.Series | None,
) -> None:
    """`named` were read by name. To them come the columns that were set aside for their values."""
    source, found = dataset.source, dict(named)
    aside = [name for name in table.set_aside if name not in found][:MOST_DESCRIPTORS]
    positions = source.positions(aside)
    written = words.of(list(positions.values()))
    for name, position in positions.items():
        if typed.unreadable.get(position) == "date":
            (found[name],) = source.columns([position])
        elif len(cells := written.filter(column=position)):
            empty = pl.repeat(None, source.rows, dtype=pl.String, eager=True)
            found[name] = empty.scatter(cells["row"], cells["text"])
        elif table.set_aside[name] in _ORDERING:
            found[name] = pl.Series(table.matrix.values(np.array([position]))[0])
    if ids is not None and source.sample_ids is not None:
        found.setdefault("sample", ids)
    plain = {n: c for n, c in found.items() if not (c.dtype.is_nested() or c.dtype == pl.Binary)}
    table.descriptors = pl.DataFrame({name: _typed(column) for name, column in plain.items()})
    table.dates = [
        column.name
        for column in table.descriptors
        if table.set_aside.get(column.name) in _ORDERING or _holds_dates(column)
    ]


def _typed(column: pl.Series) -> pl.Series:
    """Text stays text unless it is plainly numbers: 007 and 7 are different IDs."""
    if column.dtype != pl.String:
        return column.fill_nan(None) if column.dtype.is_float() else column
    text = present_text(as_text(column))
    numbers = text.cast(pl.Float64, strict=False)
    return numbers if numbers.count() and numbers.n_unique() == text.n_unique() else text


def _holds_dates(column: pl.Series) -> bool:
    if column.dtype == pl.String:
        return 2 * column.str.contains(DATE).sum() > len(column)
    return column.dtype.is_temporal() or column.name.lower() in ("date", "datetime", "timestamp")

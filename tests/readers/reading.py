"""Reading a file in one call, and a plain view of the result."""

from types import SimpleNamespace

import numpy as np
import polars as pl

from featcut.data.matrix.store import Placement
from featcut.model.preprocessing.standardiser import indicator
from featcut.readers import Needs, NewRows, read_table
from featcut.resources import Resources
from featcut.settings import Settings

RESOURCES = Resources(threads=2, memory=10**9)


def save(folder, text, name="data.csv"):
    path = folder / name
    path.write_bytes(text if isinstance(text, bytes) else text.encode())
    return path


def read(path, resources=RESOURCES, **settings):
    return read_table(path, Settings(**settings), Placement(), resources)


def read_new(path, numeric, categories=None, optional=(), resources=RESOURCES, **settings):
    rows = NewRows(
        path, Settings(**settings), resources, Needs(numeric, categories or {}, list(optional))
    )
    return SimpleNamespace(
        frame=pl.concat(rows.chunks()), ids=rows.ids, notes=rows.notes, absent=rows.absent
    )


def features(table):
    """Each usable variable's values, by `name` or `name=level`, with None for missing."""
    found = {}
    for column in np.flatnonzero(table.usable).tolist():
        values, levels = table.matrix.values(np.array([column]))[0], table.levels.get(column)
        shown = {"": values}
        if levels:
            numbered = list(enumerate(levels))[len(levels) == 2 :]
            shown = {f"={level}": indicator(values, number) for number, level in numbered}
        for level, own in shown.items():
            cells = [None if np.isnan(value) else round(float(value), 3) for value in own]
            found[table.names[column] + level] = cells
    return found


def outcome(table):
    return table.roles["target"].to_list()


def noted(result, words):
    return any(words in note for note in result.notes)

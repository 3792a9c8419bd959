"""Columns that name the unit a row belongs to: a patient, a donor, a customer."""

import re
from collections.abc import Iterator

import numpy as np
import polars as pl

from featcut import tuning
from featcut.arrays import Floats, Indices
from featcut.data.dependence.sketch import Sketch

_UNITS = (
    "subject|subj|patient|pat|pt|participant|person|individual|indiv|donor|volunteer|proband|"
    "respondent|speaker|customer|client|user|account|student|employee|player|animal|mouse|rat|"
    "host|family|fam|household|litter|sample|specimen"
)
_ID = "id|identifier|no|nr|num|number|name|code|key"
# For polars too, by which the readers pick the columns that are kept exactly.
SUBJECT_NAME = (
    rf"(?i)(^|[ _.#-])(({_UNITS})[ _.#-]?({_ID})?|u?subjid|ptid|pid|fid|eid|mrn|orig\.ident)$"
)
# Among a file's annotations these can mean nothing else, whatever their values.
_PLAINLY_SUBJECT = (
    r"(?i)donor|patient|subject|individual|participant|mouse|animal|sample|orig\.ident"
)


def level_numbers(column: pl.Series) -> Indices:
    """From 0; a row without a value is a level of its own."""
    ranks = column.rank("dense").fill_null(0).to_numpy().astype(np.intp)
    return np.unique(np.where(ranks, ranks, -np.arange(len(ranks))), return_inverse=True)[1]


def subject_columns(
    columns: list[pl.Series], ids: set[str], annotations: set[str], sketch: Sketch, outcome: Floats
) -> Iterator[pl.Series]:
    """Those named for a subject; else the first that is an ID, or whose rows act as one unit."""
    repeating = [each for each in columns if _could_name_units(each)]
    named = [each for each in repeating if _is_named_subject(each, each.name in annotations)]
    yield from named
    others = (c for c in repeating if c.name in ids or _acts_as_unit(c, sketch, outcome))
    if not named and (finest := max(others, key=pl.Series.n_unique, default=None)) is not None:
        yield finest


def _could_name_units(column: pl.Series) -> bool:
    present = column.drop_nulls()
    if present.dtype.is_float() and not (present == present.round()).all():
        return False
    plain = present.dtype.is_numeric() or present.dtype == pl.String
    return plain and 1 < present.n_unique() < len(present)


def _is_named_subject(column: pl.Series, is_annotation: bool) -> bool:
    """`family` with three words is a category; `donor` with D1, D2 and D3 is not."""
    if not (match := re.search(SUBJECT_NAME, column.name)):
        return False
    levels = column.drop_nulls().unique()
    if len(levels) >= tuning.MANY_LEVELS or match[4]:
        return True
    if (
        is_annotation
        and len(levels) >= tuning.MIN_GROUPS
        and re.fullmatch(_PLAINLY_SUBJECT, column.name)
    ):
        return True
    if column.dtype == pl.String:
        return levels.str.contains(r"\d|^.$").all() and not match[1]
    return len(levels) > tuning.FEW_LEVELS and not match[1]


def _acts_as_unit(column: pl.Series, sketch: Sketch, outcome: Floats) -> bool:
    """Many levels, each with one outcome throughout, or with a few rows that are alike."""
    level = level_numbers(column)
    sizes = np.bincount(level)
    if column.drop_nulls().n_unique() < tuning.MANY_LEVELS or len(sizes) > 0.9 * len(level):
        return False
    first = np.unique(level, return_index=True)[1][level]
    later = np.flatnonzero(first != np.arange(len(level)))
    _, counts = np.unique(outcome, axis=1, return_counts=True)
    by_chance = len(later) * np.log(np.square(counts / len(level)).sum())
    if (outcome == outcome[:, first]).all() and by_chance < np.log(tuning.INFERENCE_LEVEL):
        return True
    directions = sketch.directions()
    likeness = np.vecdot(directions[later], directions[first[later]])
    clear = likeness.mean() > tuning.SUBJECT_LIKENESS + 3 * likeness.std() / np.sqrt(len(later))
    return bool(clear and sizes.mean() <= tuning.SMALL_REPLICATE_SET)

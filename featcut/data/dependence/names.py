"""How far a column's name says that it holds subjects, such as patients, or batches."""

import re
from enum import Enum, auto

import polars as pl

from featcut import tuning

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
_BATCHES = (
    "batch|plate|site|center|centre|cohort|study|dataset|experiment|lab|laboratory|hospital|clinic|"
    "run|lane|flow[ _.]?cell|chip|slide|sentrix|plex|instrument|scanner|platform|pair|set|stratum"
)
BATCH_NAME = rf"(?i)((^|[ _.:#-])({_BATCHES})|batch|(?-i:Plate|Site))[ _.#-]?({_ID})?$"
_AMOUNT_NAME = r"(?i)[ _.-](on|per|to|at|in|from)[ _.-]"  # as in time_on_site


def is_named_like_batch(name: str) -> bool:
    return bool(re.search(BATCH_NAME, name)) and not re.search(_AMOUNT_NAME, name)


class Hint(Enum):
    """How far a column's name says that it holds subjects."""

    NONE = auto()
    FAINT = auto()  # the rows must show it
    PLAIN = auto()  # it does, unless it predicts like a feature


def subject_hint(column: pl.Series, is_annotation: bool) -> Hint:
    """`family` with three words is a category; `donor` with D1, D2 and D3 is not."""
    if not (match := re.search(SUBJECT_NAME, name := column.name.rpartition(":")[2])):
        return Hint.NONE
    levels, is_whole_name, says_id = column.drop_nulls().unique(), not match[1], bool(match[4])
    if says_id:
        return Hint.PLAIN
    if len(levels) >= tuning.MANY_LEVELS:  # a longer name may be `months_as_customer`
        return Hint.PLAIN if is_whole_name or column.dtype == pl.String else Hint.FAINT
    is_plain = is_annotation and re.fullmatch(_PLAINLY_SUBJECT, name)
    if is_plain and len(levels) >= tuning.MIN_GROUPS:
        return Hint.PLAIN
    if column.dtype == pl.String:
        are_labels = levels.str.contains(r"\d|^.$").all()
    else:
        are_labels = len(levels) > tuning.FEW_LEVELS
    return Hint.PLAIN if is_whole_name and are_labels else Hint.NONE

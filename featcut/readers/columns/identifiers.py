"""Sample IDs and row counters, which can predict an outcome in a file and nowhere else."""

import math
import re
from collections.abc import Collection

import numpy as np
import polars as pl

from featcut.arrays import Floats, Indices, Mask
from featcut.data.matrix.protocol import Matrix
from featcut.readers.columns.exact import as_text
from featcut.readers.source import Source

_ID_NAME = (
    r"(?i)(^|[ _.#-])(id|identifier)$|(?-i:[a-z]I[dD]$)|^(unnamed: 0|__index_level_\d+__|\.\.\.1)$"
    r"|^#?(sample|subject|patient|participant|record|row|case|obs)"
    r"[ _.-]?(id|no|nr|num|number|name)?$"
    r"|^(index|idx|#?[fi]id|fid_iid|eid|mrn|uuid|name|barcode|accession|no\.|nr\.?|#)$"
)
_INDEX_NAME = re.compile(r"(?i)unnamed: 0|__index_level_\d+__|\.\.\.1|index|idx|level_0|row|x")
FAMILY_ID = "FID_IID"
DATE_NAME = r"(?i)(^|[ _.-])(date|datetime|timestamp)($|[ _.-])"
# Numbers that can be dates from about 1930 to 2050: a spreadsheet's days, YYYYMMDD, and the time
# since 1970 in seconds and their thousandths.
_DATE_RANGES = [
    (1e4, 5.5e4),
    (1.9e7, 2.06e7),
    *((1e8 * 1000**n, 2.5e9 * 1000**n) for n in range(4)),
]
_RUNNING_TOTAL = r"(?i)[ _.-]to[ _.-]date$"
_MOST_CANDIDATES = 8
_FEW_VALUES = 5  # an ID-like name above this few repeated values, such as arm_id, is a feature
_MOST_COUNTERS = 5  # more of them are ranks or running totals
_EARLY_ROWS = 12
_BLOCK_CELLS = 1 << 20


def id_candidates(source: Source, taken: Collection[str]) -> list[str]:
    """The columns that may hold the sample IDs, likeliest first."""
    if source.sample_ids is not None or source.joins_by_position:
        return []
    named = source.names.filter(named_like_ids(source.names)).head(_MOST_CANDIDATES)
    candidates = dict.fromkeys([*source.index, *named, source.names[0]])
    return [name for name in candidates if name not in taken]


def may_be_ids(source: Source, column: pl.Series) -> bool:
    """An index always is; whole numbers need an ID's name; words need none."""
    if column.name in source.index:
        return True
    if not (column.dtype.is_numeric() or column.dtype == pl.String):
        return False
    text = as_text(column)
    if named_like_ids(pl.Series([column.name]))[0]:
        return not text.str.contains(r"^-?\d*[.,]\d*[1-9]\d*$").any()
    words = text.str.contains(r"\p{L}") & text.cast(pl.Float64, strict=False).is_null()
    return bool(2 * words.sum() > len(text))


def choose_ids(source: Source, candidates: list[pl.Series]) -> pl.Series | None:
    """The first candidate that tells all rows apart, or else the file's own index."""
    plausible = [as_text(column) for column in candidates if may_be_ids(source, column)]
    distinct = [ids for ids in plausible if ids.drop_nulls().n_unique() == len(ids)]
    ranked = sorted(distinct, key=lambda ids: is_row_number(source, ids))
    indexes = [ids for ids in plausible if ids.name in source.index and ids.count()]
    return next(iter(ranked + indexes), None)


def family_ids(columns: dict[str, pl.Series]) -> list[pl.Series]:
    """To PLINK a sample is its FID and its IID together."""
    family = columns.get("FID", columns.get("#FID"))
    if family is None or "IID" not in columns:
        return []
    return [(as_text(family) + "_" + as_text(columns["IID"])).alias(FAMILY_ID)]


def is_index(source: Source, ids: pl.Series) -> bool:
    """Whether `ids` are whole numbers under no name, or under one that programs make up."""
    if source.sample_ids is not None:
        return False
    unnamed = source.spelled[0] == "" and ids.name == source.names[0]
    whole = ids.cast(pl.Int64, strict=False).count() == len(ids)
    return whole and (unnamed or bool(_INDEX_NAME.fullmatch(ids.name)))


def is_row_number(source: Source, ids: pl.Series) -> bool:
    """Whether `ids` is the count that pandas and R write before each row."""
    steps = ids.cast(pl.Int64, strict=False).diff()
    return is_index(source, ids) and ids[0] in ("0", "1") and bool((steps[1:] == 1).all())


def named_like_ids(names: pl.Series) -> Mask:
    return names.str.contains(_ID_NAME).to_numpy()


def numeric_identifiers(store: Matrix, names: pl.Series, numeric: Mask) -> dict[int, str]:
    """Which of the `numeric` columns number or date the rows, each with its reason."""
    found = {}
    is_id = named_like_ids(names)
    is_date = (names.str.contains(DATE_NAME) & ~names.str.contains(_RUNNING_TOTAL)).to_numpy()
    for position in np.flatnonzero(numeric & (is_id | is_date)):
        values = store.values(np.array([position]))[0]
        distinct = np.unique(present := values[~np.isnan(values)])
        many = len(distinct) > _FEW_VALUES or len(distinct) == len(present) > 2
        if is_date[position] and _may_be_dates(distinct, "time" in names[int(position)].lower()):
            found[int(position)] = "date"
        elif is_id[position] and many and (distinct == distinct.round()).all():
            found[int(position)] = "ID"
    candidates = _early_suspects(store, numeric)
    step = max(1, _BLOCK_CELLS // store.rows)
    counters: list[int] = []
    for start in range(0, len(candidates), step):
        block = candidates[start : start + step]
        counters += block[_count_rows(store.values(block), len(names))].tolist()
    if len(counters) > _MOST_COUNTERS:
        counters = [n for n in counters if (np.diff(store.values(np.array([n]))) == 1).all()]
    return dict.fromkeys(counters, "row counter") | found


def _may_be_dates(ascending: Floats, with_times: bool) -> bool:
    if not len(ascending) or not (with_times or (ascending == ascending.round()).all()):
        return False
    return any(low < ascending[0] and ascending[-1] < high for low, high in _DATE_RANGES)


def _early_suspects(store: Matrix, numeric: Mask) -> Indices:
    """Columns that start with distinct whole numbers, which rise or lie close together."""
    complete = np.flatnonzero(numeric & (store.missing == 0) & (store.shift == store.shift.round()))
    early = store.values(complete, np.arange(min(_EARLY_ROWS, store.rows)))
    steps = np.diff(np.sort(early), axis=1)
    distinct = ((steps >= 1) & (steps == steps.round())).all(axis=1)
    close = steps.sum(axis=1) < 2 * store.rows
    return complete[distinct & (close | (np.diff(early, axis=1) > 0).all(axis=1))]


def _count_rows(values: Floats, width: int) -> Mask:
    """Distinct numbers with mostly even steps, as a counter has even where rows were dropped."""
    rows = values.shape[1]
    if rows < 4:
        return np.zeros(len(values), bool)
    steps = np.diff(np.sort(values), axis=1)
    least = np.maximum(steps.min(axis=1, keepdims=True), 1)
    even = (steps > 0).all(axis=1) & (2 * (steps == least).sum(axis=1) >= rows)
    # Measurements that lie so close together would not all differ.
    places = np.maximum(steps.sum(axis=1, keepdims=True) / least + 1, rows)
    surprise = -np.log1p(-np.arange(rows) / places).sum(axis=1)
    return (np.diff(values, axis=1) == 1).all(axis=1) | (
        even & (surprise > math.log(10_000 * width))
    )

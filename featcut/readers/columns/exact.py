"""Single columns at full precision: roles, IDs, and the columns that a model needs."""

from itertools import pairwise

import numpy as np
import polars as pl

from featcut.errors import DataError
from featcut.phrases import counted
from featcut.readers.columns.durations import in_days
from featcut.readers.columns.names import quoted, some
from featcut.readers.columns.spelling import (
    OTHER_MARK,
    WITH_UNIT,
    is_placeholder,
    present_text,
    sort_cells,
)
from featcut.settings import Decimal

_FEW_CLASSES = 10
_NO_STRAY = pl.Series(dtype=pl.String)


def as_text(column: pl.Series) -> pl.Series:
    """Stripped, null where empty, and with whole numbers written without a point."""
    if column.dtype.is_nested() or column.dtype == pl.Binary:
        raise DataError(f"Column {quoted(column.name)} holds nested or binary values. Use another.")
    if column.dtype.is_float() or column.dtype.is_decimal():
        column = _whole_if_possible(_finite(column.cast(pl.Float64)))
    if column.dtype == pl.Duration:
        column = column.to_physical()
    text = column.cast(pl.String).str.strip_chars()
    return text.set(text == "", None)


def as_numbers(column: pl.Series, decimal: Decimal | None) -> tuple[pl.Series, pl.Series]:
    """The numbers, null where missing or infinite; and the stray text among them."""
    if column.dtype.is_integer() or column.dtype.is_float():
        return _finite(column), _NO_STRAY
    if column.dtype == pl.Boolean or column.dtype.is_decimal():
        return column.cast(pl.Float64), _NO_STRAY
    return numbers_of_text({column.name: as_text(column)}, decimal)[column.name]


def numbers_of_text(
    columns: dict[str, pl.Series], decimal: Decimal | None
) -> dict[str, tuple[pl.Series, pl.Series]]:
    """`as_numbers` of each column. They are read as one, which costs the same for thousands."""
    if not columns:
        return {}
    names, text = list(columns), pl.concat(columns.values()).rechunk()
    rows = len(text) // len(names)
    plain = text.str.replace_many([",", "."], [".", ","]) if decimal == "comma" else text
    numbers = plain.cast(pl.Float64, strict=False)
    odd = numbers.is_null().arg_true().to_numpy()
    values, words, spelled = sort_cells(
        text.gather(odd), decimal, lambda cell: f"Column {quoted(names[odd[cell] // rows])}"
    )
    numbers = _finite(numbers.scatter(odd, values) if len(odd) else numbers)
    stray = pl.DataFrame({"column": odd[words] // rows, "word": spelled})
    stray = stray.filter(~is_placeholder(pl.col("word")))
    bounds = np.searchsorted(stray["column"].to_numpy(), np.arange(len(names) + 1)).tolist()
    found = stray["word"]
    return {
        name: (numbers.slice(n * rows, rows).alias(name), found.slice(first, last - first))
        for n, (name, (first, last)) in enumerate(zip(names, pairwise(bounds), strict=True))
    }


def as_role(column: pl.Series, role: str, decimal: Decimal | None, notes: list[str]) -> pl.Series:
    """Numbers if the column is numbers, else text."""
    days = in_days(present_text(column) if column.dtype == pl.String else column)
    if role == "target" and days is not None:
        notes.append(f"Column {quoted(column.name)} holds durations, read as days.")
        return days
    if column.dtype == pl.Boolean or column.dtype.is_temporal():
        return column
    if column.dtype.is_integer():
        return column.cast(pl.Int64, wrap_numerical=True)
    if column.dtype.is_float() and role == "target":  # its classes are spelled 1.0, not 1
        return _finite(column)
    text = present_text(as_text(column))
    whole = text.cast(pl.Int64, strict=False)
    if role in ("batch", "groups", "folds"):  # 007 and 7 are different IDs
        return whole if whole.cast(pl.String).equals(text) else text
    if whole.count() == text.count():
        return whole
    numbers, stray = as_numbers(column, decimal)
    if not _mostly_numbers(numbers, stray, role):
        _refuse_unread_numbers(text, stray)
        return text
    if lost := text.count() - numbers.count():
        examples = f" ({some(stray.unique(maintain_order=True))})" if len(stray) else ""
        notes.append(
            f"Column {quoted(column.name)} has {counted(lost, 'cell')} without a finite "
            f"number{examples}, read as missing."
        )
    return _whole_if_possible(numbers.cast(pl.Float64))


def _mostly_numbers(numbers: pl.Series, stray: pl.Series, role: str) -> bool:
    """Among a few whole numbers, a word that recurs is one more class, as in 1, 2, 3, other."""
    if numbers.count() <= len(stray):
        return False
    recurs = stray.filter(~stray.str.starts_with("#")).is_duplicated().any()
    classes = numbers.n_unique() <= _FEW_CLASSES and (numbers == numbers.round()).all()
    return not (role == "target" and classes and recurs)


def _refuse_unread_numbers(text: pl.Series, stray: pl.Series) -> None:
    """Such an outcome would otherwise pass for many classes."""
    for pattern, fault in ((WITH_UNIT, "a unit"), (OTHER_MARK, "another decimal mark")):
        found = stray.filter(stray.str.contains(pattern))
        if 2 * len(found) > len(stray) and found.n_unique() > min(_FEW_CLASSES, len(text) / 2):
            raise DataError(
                f"Column {quoted(text.name)} holds numbers with {fault}, such as "
                f"{quoted(found[0])}. Write them like the file's other numbers."
            )


def _finite(numbers: pl.Series) -> pl.Series:
    if not numbers.dtype.is_float() or np.isfinite(numbers.to_numpy()).all():
        return numbers
    cell = pl.first()
    return numbers.to_frame().select(pl.when(cell.is_finite()).then(cell)).to_series()


def _whole_if_possible(numbers: pl.Series) -> pl.Series:
    whole = ((numbers == numbers.round()) & (numbers.abs() <= 2**53)).all()
    return numbers.cast(pl.Int64) if whole else numbers

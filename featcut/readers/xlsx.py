"""A worksheet, turned into delimited text so that one set of rules finds its header and types."""

from collections.abc import Collection
from dataclasses import replace
from pathlib import Path

import fastexcel
import numpy as np
import polars as pl

from featcut.errors import DataError
from featcut.readers.content import Content
from featcut.readers.header import read_head
from featcut.readers.names import quoted, some, suggestion
from featcut.readers.spelling import decimal_mark
from featcut.readers.text import TextSource
from featcut.resources import Resources
from featcut.settings import Decimal, Settings


def open_xlsx(
    path: Path, content: Content, settings: Settings, resources: Resources, wanted: Collection[str]
) -> TextSource:
    try:
        book = fastexcel.read_excel(content[:])
        sheet = _choose_sheet(book, path, settings.sheet)
        text, numbers = (
            book.load_sheet(sheet, header_row=None, skip_rows=0, dtypes=dtype).to_polars()
            for dtype in ("string", "float")
        )
    except (fastexcel.FastExcelError, pl.exceptions.PolarsError) as error:
        cause = str(error).partition("\n")[0]
        raise DataError(
            f"{path} is not a readable .xlsx workbook ({cause}). Save it again, or as CSV."
        ) from error
    title = f"{path}, sheet {quoted(sheet)}"
    if text.is_empty():
        raise DataError(f"{title} is empty. Name the table's sheet with --sheet.")
    cells = pl.DataFrame({"text": pl.concat(text), "number": pl.concat(numbers)})
    settings = replace(settings, decimal=settings.decimal or _typed_mark(cells))
    lines = _lines(cells, text.height, "," if settings.decimal == "comma" else ".")
    source = TextSource(read_head(title, lines, b"\t"), settings, resources, wanted)
    source.format = "xlsx"
    if settings.sheet is None and len(book.sheet_names) > 1:
        source.notes.append(
            f"Read the largest sheet, {quoted(sheet)}, of {some(book.sheet_names, 6)}; "
            "--sheet chooses another."
        )
    return source


def _choose_sheet(book: fastexcel.ExcelReader, path: Path, name: str | None) -> str:
    def size(name: str) -> tuple[bool, int]:
        sheet = book.load_sheet(name, header_row=None)
        return sheet.visible == "visible", sheet.total_height * sheet.width

    names = book.sheet_names
    if name is not None and name not in names:
        raise DataError(f"{path} has no sheet {quoted(name)}. {suggestion(name, pl.Series(names))}")
    return name or (names[0] if len(names) == 1 else max(names, key=size, default=""))


def _typed_mark(cells: pl.DataFrame) -> Decimal | None:
    """The decimal mark of the numbers that were typed as text."""
    return decimal_mark(cells.filter(pl.col("number").is_null())["text"].drop_nulls().unique())


def _lines(cells: pl.DataFrame, rows: int, mark: str) -> bytes:
    """The library rounds a number when it makes text of it, so the number itself is written."""
    text, number = pl.col("text").str.replace_all(r"[\r\n\x00]+", " "), pl.col("number")
    rounded = text.cast(pl.Float64, strict=False)
    exact = pl.when(rounded != number).then(number.cast(pl.String)).otherwise(text)
    words = '"' + text.str.strip_chars().str.replace_all('"', '""') + '"'
    written = pl.when(rounded.is_null()).then(words).otherwise(exact.str.replace(r"\.", mark))
    by_row = np.arange(len(cells)).reshape(-1, rows).T.ravel()
    spelled = cells.select(written.fill_null("")).to_series().gather(by_row)
    return "\n".join(spelled.reshape((rows, -1)).arr.join("\t")).encode()

"""A worksheet, turned into delimited text so that one set of rules finds its header and types."""

import re
import zlib
from dataclasses import replace
from typing import TYPE_CHECKING
from zipfile import BadZipFile, ZipFile

import polars as pl

from featcut.errors import DataError
from featcut.readers.columns.names import quoted, respelled, some, suggestion
from featcut.readers.files.unpacking import is_workbook, spooled
from featcut.readers.request import Request
from featcut.readers.text.delimited import TextSource
from featcut.readers.text.header import read_head
from featcut.readers.workbook.cells import fill_merged_cells, lines, typed_decimal_mark

if TYPE_CHECKING:
    from python_calamine import CalamineWorkbook

    from featcut.readers.workbook.survey import Survey

MAX_WORKBOOK_BYTES = 4 * 10**9
_MERGED_IN_ODS = rb'number-rows-spanned="(?!1")'  # which the library does not report


def recognises(request: Request) -> bool:
    marked = request.content[:4] == b"\xd0\xcf\x11\xe0" or is_workbook(request.content)
    return marked or request.path.suffix.lower() == ".xlsx"


def open_table(request: Request) -> TextSource:
    from python_calamine import CalamineError, CalamineWorkbook

    path, settings, resources = request.path, request.settings, request.resources
    try:
        surveys = _surveys(request)
        book = CalamineWorkbook.from_filelike(request.content.stream())
        name = _choose_sheet(book, request, surveys)
        title = f"{path}, sheet {quoted(name)}"
        if name in surveys:
            surveys[name].check(title, resources.memory)
        reports_merges = bool(surveys) or request.content[:2] != b"PK"  # .xlsx and .xls
        sheet = book.get_sheet_by_name(name, load_merged_cells=reports_merges)
        rows = sheet.to_python(skip_empty_area=False)
    except (CalamineError, BadZipFile, zlib.error, KeyError, SyntaxError, RuntimeError) as error:
        cause = str(error).partition("\n")[0]
        raise DataError(
            f"{path} is not a readable .xlsx workbook ({cause}). Save it again, or as CSV."
        ) from error
    if not sheet.start:
        raise DataError(f"{title} is empty. Name the table's sheet with --sheet.")
    fill_merged_cells(rows, (sheet.merged_cell_ranges or []) if reports_merges else [])
    for row in rows:
        del row[: sheet.start[1]]
    decimal = settings.decimal or typed_decimal_mark(rows)
    head = read_head(title, spooled(lines(rows, decimal), path, request.scratch), b"\t")
    source = TextSource(head, replace(settings, decimal=decimal), resources, request.wanted)
    if settings.sheet is None and len(book.sheet_names) > 1:
        source.notes.append(
            f"Read the largest sheet, {quoted(name)}, of {some(book.sheet_names, 6)}; "
            "--sheet chooses another."
        )
    return source


def _surveys(request: Request) -> dict[str, Survey]:
    """Of an .xlsx file's sheets. A workbook is unpacked in memory, unlike the other formats."""
    from featcut.readers.workbook.survey import WORKBOOK, survey_sheets

    if request.content[:2] != b"PK":
        return {}
    archive = ZipFile(request.content.stream())
    size = sum(member.file_size for member in archive.infolist())
    if size > min(MAX_WORKBOOK_BYTES, request.resources.memory):
        raise DataError(
            f"{request.path} unpacks to {size / 1e9:.2f} GB, more than the memory budget or the "
            f"limit of {MAX_WORKBOOK_BYTES / 1e9:.0f} GB. Save the sheet as CSV."
        )
    members = archive.namelist()
    if "content.xml" in members and re.search(_MERGED_IN_ODS, archive.read("content.xml")):
        raise DataError(f"{request.path} is an .ods file with merged cells. Save it as .xlsx.")
    return survey_sheets(archive) if WORKBOOK in members else {}


def _choose_sheet(book: CalamineWorkbook, request: Request, surveys: dict[str, Survey]) -> str:
    from python_calamine import SheetVisibleEnum

    def size(name: str) -> int:
        if any(survey.rows for survey in surveys.values()):
            return surveys[name].rows * surveys[name].columns
        sheet = book.get_sheet_by_name(name, load_merged_cells=False)
        return sheet.height * sheet.width

    names = pl.Series(book.sheet_names, dtype=pl.String)
    if (name := respelled(request.settings.sheet, names)) is None:
        shown = [s.name for s in book.sheets_metadata if s.visible == SheetVisibleEnum.Visible]
        return max(shown or book.sheet_names, key=size, default="")
    if name not in names:
        raise DataError(f"{request.path} has no sheet {quoted(name)}. {suggestion(name, names)}")
    return name

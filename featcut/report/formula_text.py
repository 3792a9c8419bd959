"""A model's formulas to read, and as a sheet to open."""

import polars as pl

from featcut.errors import DataError
from featcut.model.saved import Model
from featcut.report.formula import Formulas
from featcut.results.files import as_text_cells

_SHEET_COLUMNS, _FORMULA_LENGTH = 16_384, 8192  # Excel's limits


def as_text(model: Model) -> str:
    steps = Formulas(model, lambda name: f"[{name}]", "[the row]").steps
    lines = [
        f"# The model of '{model.outcome_columns[0]}'. [name] is the row's cell in that column, or "
        "an earlier line.",
        "# MIN and MAX hold a value near its training range. An empty cell is the training mean.",
    ]
    if model.row_map is not None:
        count = len(model.row_map.columns)
        lines.append(
            f"# [the row] is the range of the {count:,} columns under row_map in model.json."
        )
    if model.batches is not None and model.batches.shifted:
        lines.append("# Unlike `featcut predict`, it cannot take out the shift of a new batch.")
    if model.task == "binary":
        lines.append(f"# The score is the log odds of '{model.classes[1]}'.")
    if model.task == "survival":
        lines.append("# The prediction is the log of the relative hazard.")
    lines += ["# With --csv, this is a sheet that is ready to fill in.", ""]
    for step in steps:
        lines += [f"[{step.name}] = {step.formula}", *(f"    {each}" for each in step.addends)]
    return "\n".join([*lines, ""])


def as_sheet(model: Model) -> str:
    """A header, and a row with an empty cell for each input column and then the formulas."""
    in_row = model.row_map.columns if model.row_map else []
    batch = [] if model.batches is None else [model.batches.column]
    inputs = list(dict.fromkeys([*in_row, *model.features, *model.numeric_columns, *batch]))
    places = {name: place for place, name in enumerate(inputs)}

    def cell(name: str) -> str:
        """Steps take the next column when they are first referred to, which is as they are made."""
        return f"{_letters(places.setdefault(name, len(places)))}2"

    steps = Formulas(model, cell, f"A2:{_letters(max(len(in_row) - 1, 0))}2").steps
    formulas = [" ".join(["=" + step.formula, *step.addends]) for step in steps]
    if len(places) > _SHEET_COLUMNS or max(map(len, formulas)) > _FORMULA_LENGTH:
        raise DataError(
            "The model is too large for a spreadsheet. Run again with --max-features, or with "
            "--preprocess log if it needs each row's total."
        )
    header = as_text_cells(pl.DataFrame({"name": list(places)}))["name"]
    rows = [header.to_list(), [None] * len(inputs) + formulas]
    return pl.DataFrame(rows, orient="row").write_csv(include_header=False)


def _letters(place: int) -> str:
    """A, B, ..., Z, AA, from 0."""
    return (_letters(place // 26 - 1) if place >= 26 else "") + chr(ord("A") + place % 26)

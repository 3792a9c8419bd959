"""A model's formulas to read, and as a sheet to open."""

import polars as pl

from featcut.errors import DataError
from featcut.model.panel import Panel
from featcut.model.saved import Model, RowNormalisation
from featcut.report.formula import Formulas
from featcut.results.files import as_text_cells

_SHEET_COLUMNS, _FORMULA_LENGTH = 16_384, 8192  # Excel's limits


def as_text(panel: Panel) -> str:
    return "\n".join(_text_of(model, prefix) for prefix, model in panel.models.items())


def _text_of(model: Model, prefix: str) -> str:
    def row(whole: RowNormalisation) -> str:
        return "[the row]" if whole is model.row_map else f"[the row of {whole.columns[0]}]"

    steps = Formulas(model, lambda name: f"[{name}]", row, prefix).steps
    lines = [
        f"# The model of '{model.outcome_columns[0]}'. [name] is the row's cell in that column, or "
        "an earlier line.",
        "# MIN and MAX hold a value near its training range. An empty cell is the training mean.",
    ]
    for whole in model.row_maps:
        count, key = len(whole.columns), "row_map" if whole is model.row_map else "further_row_maps"
        lines.append(
            f"# {row(whole)} is the range of the {count:,} columns under {key} in model.json."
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


def as_sheet(panel: Panel) -> str:
    """A header, and a row with an empty cell for each input column and then the formulas."""
    models = panel.outcomes.values()
    inputs = [name for model in models for whole in model.row_maps for name in whole.columns]
    inputs += [name for model in models for name in model.own_columns]
    inputs += [model.batches.column for model in models if model.batches is not None]
    inputs = list(dict.fromkeys(inputs))
    places = {name: place for place, name in enumerate(inputs)}

    def cell(name: str) -> str:
        """Steps take the next column when they are first referred to, which is as they are made."""
        return f"{_letters(places.setdefault(name, len(places)))}2"

    def row(whole: RowNormalisation) -> str:
        return f"{cell(whole.columns[0])}:{cell(whole.columns[-1])}"

    parts = (Formulas(model, cell, row, prefix) for prefix, model in panel.models.items())
    steps = [step for part in parts for step in part.steps]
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

"""A spreadsheet that is given the formulas predicts what `predict` does."""

import csv
import io
import re

import numpy as np
import polars as pl
import pytest
from msgspec import structs
from support import TASKS, Run, frame

from benchmarks.planted import Planted
from featcut.errors import DataError
from featcut.model.panel import Panel
from featcut.report.formula_text import as_sheet, as_text

FUNCTIONS = {
    "IF": lambda test, yes, no: yes if test else no,
    "AND": lambda *tests: all(tests),
    "ISNUMBER": lambda cell: ~np.isnan(cell),
    "SUMPRODUCT": np.nansum,
    "CHOOSE": lambda place, *options: options[place - 1],
    "TRIM": lambda cell: cell.strip() if isinstance(cell, str) else "",
    "LIST": lambda *items: np.array(items),
    **{"MIN": min, "MAX": max, "ABS": abs, "SIGN": np.sign, "LN": np.log},
    **{"EXP": np.exp, "SQRT": np.sqrt, "TANH": np.tanh},
}


def place_of(letters):
    return sum(26**n * (ord(letter) - 64) for n, letter in enumerate(reversed(letters))) - 1


def as_python(formula):
    def translated(code):
        code = re.sub(r"A2:([A-Z]+)2", lambda m: f"LIST(*cells[:{place_of(m[1]) + 1}])", code)
        code = re.sub(r"\b([A-Z]+)2\b", lambda m: f"cells[{place_of(m[1])}]", code)
        for theirs, ours in (("=", "=="), ("<>", "!="), ("^", "**"), ("{", "LIST("), ("}", ")")):
            code = code.replace(theirs, ours)
        return code

    parts = re.split(r'("(?:[^"]|"")*")', formula.removeprefix("="))
    texts = (
        repr(p[1:-1].replace('""', '"')) if n % 2 else translated(p) for n, p in enumerate(parts)
    )
    return "".join(texts)


def calculated(sheet, rows):
    header, formulas = csv.reader(io.StringIO(sheet))
    steps = [compile(as_python(formula), "cell", "eval") for formula in formulas if formula]
    results = []
    for row in rows.select(header[: len(header) - len(steps)]).rows():
        cells = [np.nan if cell is None else cell for cell in row]
        for step in steps:
            with np.errstate(all="ignore"):
                cells.append(eval(step, FUNCTIONS | {"cells": cells}))
        results.append(cells)
    return dict(zip(header, zip(*results, strict=True), strict=True))


def assert_reproduced(model, rows):
    ours, theirs = model.predict(rows), calculated(as_sheet(Panel.of(model)), rows)
    shown = [name for name in ours.columns if name in theirs]
    assert "prediction" in shown
    for name in shown:
        assert list(theirs[name]) == pytest.approx(ours[name].to_list(), abs=1e-8)


def raw_table(task, rows=300):
    """Skew, a code, telling gaps, near-alike columns, few and many levels, and a wild new row."""
    rng = np.random.default_rng(0)
    x = rng.normal(size=(8, rows))
    few, many = rng.integers(0, 3, rows), rng.integers(0, 14, rows)
    signal = x[:4].sum(axis=0) + (few == 1) + 2 * (many % 2) + 2 * (x[5] > 1)
    outcome = Planted(1, r2=0.9, task=task).outcome(signal / signal.std(), rng)
    x[4], x[0] = x[3] + x[4] / 4, np.exp(x[0] + 3)
    x[1, :20], x[5, x[5] > 1] = -999, np.nan
    words = {"few": np.array(["a", 'b "q"', "=c"])[few], "many": [f"m{n}" for n in many]}
    return frame(x, **outcome, **words)


@pytest.mark.parametrize("task", TASKS)
def test_each_task(task):
    table = raw_table(task)
    model = Run(table, task=task, linear=True, folds="3").model
    wild = table.head(2).with_columns(pl.col("x2") * 1e6, few=pl.lit("new"), x3=None)
    assert len(model.features) >= 4
    assert_reproduced(model, pl.concat([table.head(40), wild], how="vertical_relaxed"))


@pytest.mark.parametrize("scale", ["none", "rank", "logcpm", "clr", "snv", "derivative"])
def test_each_preprocessing(scale):
    rng = np.random.default_rng(0)
    x = rng.poisson(rng.lognormal(2, 1, (30, 150))).astype(float)
    table = frame(x, y=np.exp(np.log1p(x[3]) - np.log1p(x[8]) + rng.normal(size=150) / 4))
    assert_reproduced(Run(table, preprocess=scale, linear=True, folds="3").model, table.head(20))


def test_curves_and_products():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(10, 600))
    table = frame(x, y=x[0] ** 2 + 2 * (x[1] > 0) + 2 * x[2] * x[3] + rng.normal(size=600) / 3)
    model = Run(table, interactions=True, folds="3").model
    model = structs.replace(model, forest=None)
    assert {"curve", "product"} <= {term.kind for term in model.terms}
    assert_reproduced(model, table.head(30))


def test_a_coefficient_is_in_the_columns_own_units():
    rng = np.random.default_rng(0)
    x = rng.normal(50, 10, size=(3, 200))
    text = as_text(Panel.of(Run(frame(x, y=7 + 2 * x[0] + rng.normal(size=200) / 100)).model))
    assert re.search(r"\[prediction\] = (7\.0|6\.9)\d+\n +\+ (2\.00|1\.99)\d+ \* \[x0 used\]", text)


def test_trees_have_no_formula():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(4, 400))
    model = Run(frame(x, y=x[0] + x[1] + 2 * x[0] * x[1] + rng.normal(size=400) / 3)).model
    with pytest.raises(DataError, match="--linear"):
        as_text(Panel.of(model))

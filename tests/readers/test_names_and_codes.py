"""Letter case, missing codes, durations, summary rows, and words under a small budget."""

import datetime

import numpy as np
import pandas as pd
import polars as pl
import pytest
from reading import features, noted, outcome, read, read_new, save

from featcut.errors import DataError
from featcut.resources import Resources


def test_names_in_another_letter_case(tmp_path):
    path = save(tmp_path, "Report\nTube,Yield,Age,Junk\n7,1.5,30,1\n9,2.5,20,5\n")
    table = read(path, target="yield", always=("AGE",), exclude=("junk",), id="tube")
    assert (outcome(table), features(table)) == ([1.5, 2.5], {"Age": [30, 20]})
    assert table.id_column == "Tube" and noted(table, "Took")
    assert read_new(path, ["age"], optional=["YIELD"]).frame.to_dict(as_series=False) == {
        "age": [30, 20],
        "YIELD": [1.5, 2.5],
    }
    assert read_new(save(tmp_path, "gene,s1\nTp53,4\n"), ["TP53"]).frame.rows() == [(4,)]


def test_letter_case_is_not_guessed_between_two(tmp_path):
    path = save(tmp_path, "Ab,AB,c\n1,2,3\n")
    assert outcome(read(path, target="AB")) == [2]
    with pytest.raises(DataError, match="no column 'ab'"):
        read(path, target="ab")
    assert read_new(path, ["c", "C"]).absent == ["C"]


@pytest.mark.parametrize("form", ["csv", "parquet"])
def test_missing_codes_in_categories_and_roles(tmp_path, form):
    columns = {
        "y": ["ill", "-9", "well", "Unknown", "ill"],
        "site": [1, 2, -9, 2, 1],
        "sex": ["f", "-9", "-9.0", "m", "-9"],
        "stage": ["1", "2a", "unknown", "2a", "-9"],
    }
    getattr(pl.DataFrame(columns), f"write_{form}")(path := tmp_path / "t")
    table = read(path, target="y", groups="site", missing=("unknown", "-9"))
    assert table.roles.rows() == [("ill", 1), (None, 2), ("well", None), (None, 2), ("ill", 1)]
    assert features(table) == {"sex=m": [0, None, None, 1, None], "stage=2a": [0, 1, None, 1, None]}


@pytest.mark.parametrize("form", ["csv", "parquet"])
def test_a_duration_is_an_outcome_in_days(tmp_path, form):
    spans = [datetime.timedelta(hours=36), None, datetime.timedelta(days=-0.25)]
    getattr(pd.DataFrame({"y": spans, "a": [1.5, 2, 4]}), f"to_{form}")(path := tmp_path / "t")
    assert outcome(read(path, target="y")) == [1.5, None, -0.25]


def with_last_rows(folder, **last):
    values = np.random.default_rng(0).normal(20, 3, (30, 6))
    rows = {f"s{number}": row for number, row in enumerate(values)}
    rows |= {label: make(values).round(1) for label, make in last.items()}
    pd.DataFrame(rows, list("abcdef")).T.to_csv(path := folder / "t.csv")
    return path


@pytest.mark.parametrize("label", ["STD", "Mean", "total", "Max"])
def test_a_last_sample_may_be_named_like_a_summary(tmp_path, label):
    assert read(with_last_rows(tmp_path, **{label: lambda x: x[0] + 1})).matrix.rows == 31


@pytest.mark.parametrize(
    "last",
    [
        {"STD": lambda x: x.std(axis=0, ddof=1)},
        {"Mean": lambda x: x.mean(axis=0), "SD": lambda x: x.std(axis=0)},
        {"Total": lambda x: x[:20].sum(axis=0)},  # rows were added later
    ],
)
def test_rows_that_hold_what_their_name_says(tmp_path, last):
    with pytest.raises(DataError, match="last row"):
        read(with_last_rows(tmp_path, **last))


@pytest.mark.parametrize("form", ["csv", "parquet"])
def test_a_small_budget_changes_no_word_and_no_batch(tmp_path, form):
    random = np.random.default_rng(0)
    columns = {f"w{n}": random.choice(["AA", "AB", "BB", "NA"], 200) for n in range(20)}
    columns |= {f"m{n}": random.choice(["1", "2a", "2b"], 200) for n in range(20)}
    columns["x"] = [*map(str, random.random(199)), "lost"]
    columns["tube"] = [f"t{n}" for n in range(200)]
    getattr(pl.DataFrame(columns), f"write_{form}")(path := tmp_path / "t")
    small = Resources(2, 500_000)
    whole, packed = read(path), read(path, small)
    assert (features(packed), packed.notes) == (features(whole), whole.notes)
    assert packed.descriptors.equals(whole.descriptors) and len(packed.levels) == 40
    needs = ["x"], {"w1": ["AA", "AB"], "m3": ["1", "2a"]}, ["w7"]
    whole, batched = read_new(path, *needs), read_new(path, *needs, resources=small)
    assert batched.frame.equals(whole.frame) and batched.notes == whole.notes != []

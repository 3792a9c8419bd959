import numpy as np
import polars as pl
import pytest
from reading import features, noted, outcome, read, save

from featcut.errors import DataError
from featcut.readers.columns.names import near_names

ROWS = 60
RANDOM = np.random.default_rng(0)


@pytest.fixture(params=["csv", "parquet"])
def read_frame(request, tmp_path):
    def write_and_read(columns, **settings):
        path = tmp_path / f"data.{request.param}"
        getattr(pl.DataFrame(columns), f"write_{request.param}")(path)
        return read(path, **settings)

    return write_and_read


def test_categories_become_indicators(read_frame):
    table = read_frame(
        {
            "pain": ["None", "mild", "Mild ", "severe", None, "None"],
            "smokes": ["Yes", "yes ", "YES", "no", "no", "NA"],
            "ill": [True, False, None, True, True, False],
            "stage": ["1", "2a", "2b", "2a", "2b", "1"],
        }
    )
    assert features(table) == {
        "pain=Mild": [0, 1, 1, 0, None, 0],
        "pain=None": [1, 0, 0, 0, None, 1],
        "pain=severe": [0, 0, 0, 1, None, 0],
        "smokes=YES": [1, 1, 1, 0, 0, None],
        "ill=true": [1, 0, None, 1, 1, 0],
        "stage=1": [1, 0, 0, 0, 0, 1],
        "stage=2a": [0, 1, 0, 1, 0, 0],
        "stage=2b": [0, 0, 1, 0, 1, 0],
    }
    assert table.levels[table.names.index_of("smokes")] == ["no", "YES"]
    assert table.levels[table.names.index_of("ill")] == ["false", "true"]


SET_ASIDE = {
    "counter": ("n", np.arange(ROWS), "row counter"),
    "counter with gaps": ("n", np.cumsum(1 + (RANDOM.integers(1, 500, ROWS) > 400)), "row counter"),
    "shuffled counter": ("n", RANDOM.permutation(ROWS) + 1001, "row counter"),
    "shuffled ID": ("id", RANDOM.choice(10**9, ROWS, replace=False), "ID"),
    "repeated ID": ("PatientID", np.arange(ROWS) // 4, "ID"),
    "repeated text ID": ("subject", [f"p{n // 4}" for n in range(ROWS)], "ID"),
    "text ID": ("tube", [f"t{n}" for n in range(ROWS)], "ID"),
    "free text": ("remark", [f"seen again after {n} days" for n in range(ROWS)], "free text"),
    "date": ("when", [f"{n % 3 + 1}/12/2020" for n in range(ROWS)], "date"),
    "typed date": ("when", np.arange(ROWS).astype("datetime64[D]"), "date"),
    "serial date": ("visit_date", RANDOM.integers(44_000, 45_000, ROWS), "date"),
    "units": ("mass", [f"{n}.5 kg" for n in range(ROWS)], "numbers with a unit"),
}


@pytest.mark.parametrize("kind", SET_ASIDE)
def test_set_aside_with_a_reason(read_frame, kind):
    name, values, reason = SET_ASIDE[kind]
    table = read_frame({"a": RANDOM.normal(size=ROWS), name: values})
    assert table.set_aside == {name: reason}
    assert list(features(table)) == ["a"]


def test_honest_integers_constants_and_empty_columns_stay(read_frame):
    columns = {
        "income": RANDOM.choice(10**5, ROWS, replace=False),
        "sorted_age": np.sort(RANDOM.integers(20, 80, ROWS)),
        "lipid": RANDOM.integers(0, 999, ROWS),
        "cases": RANDOM.integers(0, 999, ROWS),
        "constant": [0.1] * ROWS,
        "empty": pl.Series([None] * ROWS, dtype=pl.Float64),
    }
    columns |= {f"rank{n}": RANDOM.permutation(ROWS) for n in range(8)}
    assert list(features(read_frame(columns))) == list(columns)


def test_always_overrules_and_exclude_sets_aside(read_frame):
    columns = {"id": np.arange(ROWS), "a": RANDOM.normal(size=ROWS), "b": RANDOM.normal(size=ROWS)}
    table = read_frame(columns, always=("id",), exclude=("a",))
    assert list(features(table)) == ["id", "b"]
    assert table.set_aside == {"a": "excluded"}


def test_roles_are_exact_and_never_candidates(read_frame):
    columns = {
        "time": [1e10 + 0.125, 0.1, None],
        "dead": [1.0, 0.0, 1.0],
        "site": ["007", "7", "8"],
        "a": [1, 5, 2],
    }
    table = read_frame(columns, target="time", event="dead", groups="site")
    assert table.roles.rows() == [(1e10 + 0.125, 1, "007"), (0.1, 0, "7"), (None, 1, "8")]
    assert table.roles.dtypes == [pl.Float64, pl.Int64, pl.String]
    assert list(features(table)) == ["a"] and not table.set_aside


def test_stray_text_in_a_numeric_outcome(read_frame):
    table = read_frame({"y": ["1.5", "lost", "2", "inf", "7"], "a": [1, 5, 2, 2, 3]}, target="y")
    assert outcome(table) == [1.5, None, 2, None, 7]
    assert noted(table, "2 cells without a finite number ('lost')")


def test_a_recurring_word_among_class_numbers_is_a_class(read_frame):
    classes = ["1", "2", "other", "1", "2", "other"]
    assert outcome(read_frame({"y": classes, "a": [1, 5, 2, 2, 3, 3]}, target="y")) == classes


def test_mostly_error_messages_is_still_numeric(tmp_path):
    path = save(tmp_path, "a,b\n0.5,1\n" + "max() arg is an empty sequence,1\n" * 3)
    assert features(read(path))["a"] == [0.5, None, None, None]


@pytest.mark.parametrize("setting", ["exclude", "always"])
def test_an_unknown_name_fails_before_the_rows_are_read(tmp_path, setting):
    path = save(tmp_path, "height,weight\n" + "1,2\n" * 500 + "3\n")
    with pytest.raises(DataError, match=f"--{setting}: no column 'wieght'.*mean 'weight'"):
        read(path, **{setting: ("wieght",)})


def test_near_names_among_many():
    names = "x" + pl.int_range(200_000, eager=True).cast(pl.String)
    assert near_names("Outcom", pl.concat([names, pl.Series(["outcome"])])) == ["outcome"]

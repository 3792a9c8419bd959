"""What ties rows together is inferred, and only where it is there."""

import json

import numpy as np
import polars as pl
import pytest
from support import frame, job, shell, study, summary

from benchmarks.independent import INDEPENDENT
from featcut import FeatcutSelector
from featcut.data.dependence.times import declared_times
from featcut.errors import DataError
from featcut.settings import STAGES


def visits(rng, spread, subjects=40, times=3, columns=300):
    who = rng.permutation(np.repeat(np.arange(subjects), times))
    x = rng.normal(size=(columns, subjects))[:, who]
    return x + spread * rng.normal(size=x.shape), who


def same_partition(found, expected):
    return len(set(zip(found, expected, strict=True))) == len(set(found)) == len(set(expected))


@pytest.mark.parametrize(
    ("name", "spell"),
    [
        ("patient_id", "P{}".format),
        ("Donor", int),
        ("MouseNo", float),
        ("store_id", "{:03}".format),
    ],
)
def test_a_repeating_id_makes_groups_and_is_no_candidate(rng, name, spell):
    x, who = visits(rng, 100)
    found = study(frame(x, y=rng.normal(size=120), **{name: list(map(spell, who))}))
    assert same_partition(found.layout.structure.groups, who)
    assert name in found.layout.structure.inferred
    assert (found.table.set_aside[name], len(found.candidates)) == ("subject", 300)


@pytest.mark.parametrize("evidence", ["one outcome each", "rows alike"])
def test_a_subject_under_any_name_shows_in_its_rows(rng, evidence):
    x, who = visits(rng, 2 if evidence == "rows alike" else 100)
    y = rng.normal(size=120) if evidence == "rows alike" else rng.integers(0, 2, 40)[who]
    found = study(frame(x, y=y, tag=[f"t{n}" for n in who]))
    assert same_partition(found.layout.structure.groups, who)


@pytest.mark.parametrize(
    "column",
    [
        {"animal": ["cat", "dog", "hen"] * 40},
        {"family_size": [*range(1, 9)] * 15},
        {"arm_id": [1, 2] * 60},
    ],
)
def test_a_real_category_is_no_subject(rng, column):
    found = study(frame(rng.normal(size=(50, 120)), y=rng.normal(size=120), **column))
    assert (found.layout.structure.inferred, len(found.candidates)) == (None, 51)


def test_patients_in_families_stay_with_their_families(rng):
    x, who = visits(rng, 100, subjects=60, times=2)
    found = study(frame(x, y=rng.normal(size=120), patient=who, family_id=who // 3))
    assert same_partition(found.layout.structure.groups, who // 3)


@pytest.mark.parametrize(("spread", "columns"), [(0, 6), (0, 300), (0.02, 20), (0.8, 300)])
def test_copies_and_replicates_need_no_id(rng, spread, columns):
    x, who = visits(rng, spread, columns=columns)
    assert same_partition(
        study(frame(np.exp(x), y=rng.normal(size=120))).layout.structure.groups, who
    )


def test_one_copied_row_is_found_and_rows_that_differ_in_one_cell_are_no_copies(rng):
    x = rng.normal(size=(3000, 100))
    x[:, 1], x[:, 3] = x[:, 0], x[:, 2]
    x[1, 3] += 1  # not among the sketch's columns
    groups = study(frame(x, y=rng.normal(size=100))).layout.structure.groups
    assert (groups[0] == groups[1], len(set(groups))) == (True, 99)


def test_replicates_are_found_without_comparing_all_pairs(rng, monkeypatch):
    monkeypatch.setattr("featcut.tuning.LEAF_ROWS", 200)
    x, who = visits(rng, 0.3, subjects=500, times=2, columns=100)
    groups = study(frame(x, y=rng.normal(size=1000))).layout.structure.groups
    assert len(set(zip(groups, who, strict=True))) == len(set(groups)) < 510


@pytest.mark.parametrize("case", INDEPENDENT)
def test_nothing_is_inferred_of_independent_rows(case, rng):
    x, y = case(rng)
    assert study(x.with_columns(y=pl.Series(y))).layout.structure.inferred is None


def test_a_unit_that_is_the_outcome_or_too_few_units_are_named(rng):
    x, who = visits(rng, 100, subjects=6, times=20)
    donors = [f"D{n}" for n in who]
    found = study(frame(x, y=[f"c{n}" for n in who], donor=donors)).layout.structure
    assert (found.groups, "the classes themselves" in found.inferred) == (None, True)
    donors = [f"D{n % 3}" for n in who]
    found = study(frame(x, y=rng.normal(size=120), donor=donors)).layout.structure
    assert (found.groups, "only 3 groups" in found.inferred) == (None, True)
    with pytest.raises(DataError, match="--independent-rows"):
        study(frame(x, y=who % 3 == 0, donor=donors))


@pytest.mark.parametrize("spelling", [None, "%d/%m/%Y", "%b %d, %Y"])
def test_drift_along_a_date_gives_a_time_order(rng, spelling):
    walks, day = rng.normal(size=(101, 150)).cumsum(axis=1), np.arange(150)
    dates = pl.Series(np.datetime64("2024-01-01") + day.astype("m8[D]"))
    table = frame(walks[1:], y=walks[0], seen=dates.dt.strftime(spelling) if spelling else dates)
    order = rng.permutation(150)
    assert study(table[order]).layout.structure.times.argsort().tolist() == order.argsort().tolist()
    assert "file's own order" in study(table.drop("seen")).layout.structure.inferred
    for flags in ({"independent_rows": True}, {"groups": "seen"}):
        assert study(table, **flags).layout.structure.inferred is None


def test_a_file_sorted_by_its_outcome_has_no_time_order(rng):
    y = np.sort(rng.normal(size=150))
    assert study(frame(rng.normal(size=(200, 150)) + 3 * y, y=y)).layout.structure.inferred is None


def test_every_interface_says_what_was_inferred(rng, tmp_path):
    x, who = visits(rng, 3, columns=30)
    y, samples = 3 * x[0] + rng.normal(size=120), [f"s{n}" for n in range(120)]
    frame(x, sample=samples).write_csv(tmp_path / "t.csv")
    labels = pl.DataFrame({"sample": samples, "y": y, "patient": [f"P{n}" for n in who]})
    labels.reverse().write_csv(tmp_path / "l.csv")
    flags = "t.csv --labels l.csv --target y"
    line = json.loads(shell(f"featcut inspect {flags} --json", tmp_path).stdout)["inferred"]
    assert "'patient' make 40 groups" in line and "--independent-rows" in line
    assert f"inferred: {line}\n" in shell(f"featcut run {flags} --out a", tmp_path).stderr
    assert "make 40 groups" in (tmp_path / "a/report.html").read_text()
    names = None
    for stage in STAGES:
        names, _ = job(
            tmp_path / "t.csv", tmp_path / "b", [stage], names, labels=str(tmp_path / "l.csv")
        )
    selector = FeatcutSelector().fit(frame(x, patient=labels["patient"]), y)
    assert summary(tmp_path / "b")["inferred"] == selector.inferred_ == line
    assert summary(tmp_path / "b")["score"] == summary(tmp_path / "a")["score"]
    assert "grouped" in selector.score_["method"]


@pytest.mark.parametrize(
    "cells",
    [
        ["2024-01-31 12:30 AM", "2024-01-31 11:00 AM", "2024-01-31 01:00 PM"],
        ["12:05 am", "9:15 a.m.", "1:00:30 pm"],
        ["2024-01-31", "2024-01-31T00:00:01.5Z", "2024-01-30T23:00:00-02:00"],
        ["31/12/2023", "01/02/2024", "13/02/2024"],
        ["12/31/2023 23:00", "1/2/2024 9:00", "1/2/2024 10:00"],
        ["Sun, 31 Dec 2023", "Thu, 1 February 2024", "Mon, 1 Apr 2024"],
        ["Dec 3rd, 2023", "Feb 1st, 2024", "April 2nd, 2024"],
        ["31-Dec-99", "01-Feb-00", "01-Apr-00"],
        ["2023-12", "2024-02", "2024-10"],
    ],
)
def test_times_are_ordered_as_times(cells):
    assert declared_times(pl.Series(cells[::-1]), "t").tolist() == [3, 2, 1]


@pytest.mark.parametrize(
    ("cells", "message"),
    [(["01/02/2024", "02/01/2024"], "day from the month"), (["2024-01-31", "soon"], "'soon'")],
)
def test_unclear_times_are_refused(cells, message):
    with pytest.raises(DataError, match=message):
        declared_times(pl.Series(cells), "t")


@pytest.mark.parametrize("seed", range(5))
def test_a_holdout_of_unequal_groups_comes_near_its_share(seed, rng, tmp_path):
    group = np.repeat(np.arange(12), [100, 50, 14, 10, 6, 5, 4, 3, 2, 2, 2, 2])
    table = frame(rng.normal(size=(3, 200)), y=rng.normal(size=200), g=group)
    table.write_csv(tmp_path / "t.csv")
    job(tmp_path / "t.csv", tmp_path / "out", ["variance"], groups="g", holdout=0.25, seed=seed)
    assert any(f"{n} of 200 rows" in summary(tmp_path / "out")["notes"][-1] for n in (49, 50, 51))

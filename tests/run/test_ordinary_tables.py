"""No guess may spoil an ordinary table, and how a table is written down changes no answer."""

import numpy as np
import polars as pl
import pytest
from support import Run, frame, job, study, summary

from benchmarks.untidy import untidy
from featcut.errors import DataError
from featcut.families.positive import positive_place
from featcut.model.saved import Model

SEEDS = range(4)


def assert_same_answer(first, second, renamed=None):
    assert [(renamed or {}).get(name, name) for name in first.names[:3]] == second.names[:3]
    assert len(first.names) == pytest.approx(len(second.names), abs=2)
    assert first.score["value"] == pytest.approx(second.score["value"], abs=0.03)


@pytest.mark.parametrize("seed", SEEDS)
def test_the_order_of_the_rows_changes_no_answer(seed):
    table = untidy(seed).table
    first = Run(table.sample(fraction=1, shuffle=True, seed=0))
    for keys in (["y"], [first.names[0], "y"]):
        listed = Run(table.sort(keys))
        assert listed.study.layout.structure.inferred is None
        assert_same_answer(first, listed)


@pytest.mark.parametrize("seed", SEEDS)
def test_names_and_units_change_no_answer(seed):
    table = untidy(10 + seed).table
    renamed = {name: f"c{place}" for place, name in enumerate(table.drop("y").columns)}
    uncoded = [c.name for c in table.drop("y") if c.dtype.is_float() and c.max() != 9999]
    other = table.with_columns(pl.col(uncoded) * 2.54).rename(renamed)
    assert_same_answer(Run(table), Run(other), renamed)


@pytest.mark.parametrize("seed", SEEDS[:2])
def test_the_format_of_the_file_changes_no_answer(seed, tmp_path):
    table = untidy(20 + seed).table
    table.write_parquet(tmp_path / "t.parquet")
    table.write_csv(tmp_path / "t.csv")
    table.write_csv(tmp_path / "t.txt", separator=";", decimal_comma=True)
    table.write_ipc(tmp_path / "t.arrow")
    files = sorted(tmp_path.iterdir())
    lists = [job(file, tmp_path / file.suffix[1:])[0] for file in files]
    scores = [summary(tmp_path / file.suffix[1:])["score"]["value"] for file in files]
    assert lists[1:] == lists[:-1]
    assert np.ptp(scores) < 0.005


@pytest.mark.parametrize("keys", [["site", "y"], ["site", "x5"], ["x5"], ["site"]])
def test_a_sorted_file_is_no_series(rng, keys):
    x, size, site = rng.normal(size=(30, 400)), rng.normal(size=400), rng.integers(0, 3, 400)
    x[5:20] += 3 * size
    x[20:] += 4 * site
    table = frame(x, site=site, y=size + rng.normal(0, 0.3, 400)).sort(keys)
    for listed in (table, table.drop("site")):
        assert study(listed).layout.structure.times is None


def test_a_series_without_dates_gets_cautious_folds_and_no_trend(rng):
    walks = rng.normal(size=(40, 300)).cumsum(axis=1)
    found = study(frame(walks[1:], y=walks[0]))
    assert [np.ptp(fold.test) + 1 for fold in found.layout.splits.folds] == [60] * 5
    assert not len(found.final.trend)


@pytest.mark.parametrize(("special", "usual"), [(-1, 0.08), (99, 10), (999, 60)])
def test_a_value_of_the_outcome_is_real_if_columns_predict_it(rng, special, usual):
    x = rng.normal(size=(10, 500))
    y = usual * (1 + rng.normal(0, 0.1, 500))
    predicted = frame(x, y=np.where(x[1] + rng.normal(size=500) > 1.7, special, y))
    assert study(predicted).layout.codes == []
    at_random = frame(x, y=np.where(rng.random(500) < 0.1, special, y))
    assert study(at_random).layout.codes == [special]
    assert study(at_random, missing=("none",)).layout.codes == []


def test_the_censoring_time_is_no_code(rng):
    died = rng.random(300) < 0.3
    table = frame(rng.normal(size=(5, 300)), y=np.where(died, rng.integers(1, 15, 300), 90))
    assert study(table.with_columns(event=died)).layout.target.known.all()


def test_missing_none_leaves_the_codes_in_the_features(rng):
    x = rng.normal(10, 1, size=(5, 200))
    x[0, :10] = -999
    table = frame(x, y=x[1])
    assert -999 in study(table).preprocessing.codes
    assert -999 not in study(table, missing=("none",)).preprocessing.codes


def test_rare_large_outcomes_stay_if_a_column_predicts_them(rng):
    x, carrier = rng.normal(size=(10, 1500)), np.arange(1500) % 150 == 7
    y = 100 + 10 * x[0] + rng.normal(0, 5, 1500) + 400 * carrier
    run = Run(frame(x, carrier=1 * carrier, y=y))
    assert run.names[:2] == ["carrier", "x0"]
    assert (run.score["value"] > 0.9, run.score["outliers"]) == (True, [])


@pytest.mark.parametrize(
    ("name", "draw"),
    [
        ("months_as_customer", lambda rng: rng.integers(1, 120, 400)),
        ("sales_to_date", lambda rng: rng.integers(20_000, 50_000, 400)),
        ("claims_per_patient", lambda rng: rng.poisson(30, 400)),
        ("odometer", lambda rng: np.sort(rng.choice(200_000, 400, replace=False))),
    ],
)
def test_a_column_that_predicts_is_not_set_aside_for_its_name_or_order(rng, name, draw):
    values = draw(rng)
    y = values / values.std() + rng.normal(0, 0.5, 400)
    found = study(frame(rng.normal(size=(10, 400)), y=y, **{name: values}))
    assert (found.table.set_aside, found.layout.structure.inferred) == ({}, None)


@pytest.mark.parametrize("values", [60, 100_000])
def test_rows_listed_by_batch_make_no_subject_of_an_amount(rng, values):
    amount, batch = rng.integers(0, values, 500), np.sort(rng.integers(0, 3, 500))
    amount[1] = amount[0]
    x = rng.normal(size=(20, 500)) + 3 * batch
    table = frame(x, y=amount / values + rng.normal(0, 0.2, 500), years_as_patient=amount)
    assert study(table).table.set_aside == {}


def test_the_saved_model_keeps_levels_that_come_in_turn(rng):
    x, store = rng.normal(size=(5, 1200)), np.arange(1200) % 20
    y = rng.normal(0, 1.5, 20)[store] + x[0] / 2 + rng.normal(0, 0.5, 1200)
    table = frame(x, store=[f"s{n}" for n in store], y=y)
    run = Run(table[:600])
    assert run.r2_on(table[600:]) == pytest.approx(run.score["value"], abs=0.04)
    assert run.score["value"] > 0.75


def test_the_saved_model_keeps_the_codes_of_its_row_totals(rng):
    z, depth = rng.normal(size=(40, 1200)), rng.lognormal(0, 0.7, 1200)
    level = 0.6 * z + 3.5
    level[5] = 7.8
    x = rng.poisson(np.exp(level) * depth).astype(float)
    x[30:] = np.where(rng.random((10, 1200)) < 0.05, 9999, x[30:])
    table = frame(x, y=z[0] + z[1] + rng.normal(0, 0.5, 1200))
    run = Run(table[:400], preprocess="logcpm")
    assert run.model.row_map.own_codes
    assert run.r2_on(table[400:]) == pytest.approx(run.score["value"], abs=0.08)


def test_no_model_is_saved_that_predicts_otherwise_than_the_fit(rng, monkeypatch):
    x = rng.normal(size=(5, 100))
    right = Model.linear_predictor
    monkeypatch.setattr(Model, "linear_predictor", lambda *given: right(*given) + 0.2)
    with pytest.raises(DataError, match="would not predict what was scored"):
        Run(frame(x, y=x[0] + rng.normal(0, 0.3, 100)), linear=True)


def test_spikes_that_the_outcome_follows_are_not_clipped(rng):
    amount = rng.normal(50, 10, 3000) + (rng.random(3000) < 0.03) * rng.uniform(50, 500, 3000)
    table = frame(rng.normal(size=(5, 3000)), amount=amount, y=amount / 10 + rng.normal(size=3000))
    assert Run(table[:1000]).r2_on(table[1000:]) > 0.93


def test_small_values_survive_a_start_of_large_ones(rng):
    values = np.r_[np.full(8, 0.1), 10 ** rng.uniform(-12, 0, 300)]
    stored = study(frame([values], y=rng.normal(size=308))).table.matrix.values(np.array([0]))
    assert stored[0] == pytest.approx(values, rel=1e-4, abs=0)


def test_the_holdouts_outcomes_are_no_evidence_of_groups(rng):
    who = np.repeat(np.arange(40), 3)
    table = frame(rng.normal(size=(20, 120)), y=rng.normal(size=120), patient=who)
    first = study(table, holdout=0.25)
    held = first.layout.splits.final.test
    changed = table["y"].clone().scatter(held, table["y"][held] + 1e-9)
    second = study(table.with_columns(changed), holdout=0.25)
    assert first.layout.structure.inferred == second.layout.structure.inferred
    assert not set(who[held]) & set(who[first.layout.splits.final.train])


def test_folds_with_the_same_training_rows_are_one(rng):
    who = np.r_[np.arange(200) // 5, 40 + np.arange(200) % 20]
    table = frame(rng.normal(size=(5, 400)), y=rng.normal(size=400), who=who, day=np.arange(400))
    with pytest.raises(DataError, match="--order-by"):
        Run(table, groups="who", order_by="day")


@pytest.mark.parametrize("pair", [("Inactive", "Active"), ("impossible", "possible")])
def test_a_negated_label_is_the_reference(pair):
    assert positive_place(list(pair), None) == 1 - positive_place(list(pair[::-1]), None) == 1

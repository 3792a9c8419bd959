"""`evaluate`, and the same figures from `run`."""

import json

import numpy as np
import polars as pl
import pytest
from sklearn.metrics import r2_score, roc_auc_score
from support import ROOT, TASKS, frame, job, shell, summary

from benchmarks.planted import Planted
from featcut.errors import DataError, UsageError
from featcut.model.saved import Model
from featcut.report.page import render_evaluation
from featcut.run.applying.evaluation import evaluate
from featcut.run.applying.model_rows import NewTable
from featcut.settings import Settings


def trained(folder, table, **given):
    table.write_parquet(folder / "train.parquet")
    job(folder / "train.parquet", folder / "out", **{"folds": "3", "linear": True} | given)
    return folder / "out"


def evaluated(out, table, by=None, threshold=None, **settings):
    table.write_csv(file := out.parent / "other.csv")
    ((found, _),) = evaluate(out, NewTable(file, Settings(**settings)), by, threshold).values()
    return found


@pytest.fixture(scope="module")
def cases():
    planted = Planted(40, true=3, r2=0.8, task="binary")
    words = pl.col("y").replace_strict({0: "NonInfected", 1: "Infected"})
    return [planted.frame(300, sample).with_columns(words) for sample in (0, 1)]


@pytest.fixture(scope="module")
def out(cases, tmp_path_factory):
    return trained(tmp_path_factory.mktemp("cases"), cases[0])


def test_the_json_and_the_page(out, cases, tmp_path):
    other = cases[1].with_columns(site=pl.Series(["<b>", "B", "B"] * 100))
    other.write_csv(tmp_path / "new.csv")
    done = shell(
        f"featcut evaluate {out} new.csv --by site --json --report proof.html -q", tmp_path
    )
    found = json.loads(done.stdout)
    chance = Model.load(out / "model.json").predict(other)["probability_Infected"]
    truth, in_b = other["y"] == "Infected", other["site"] == "B"
    assert (done.stderr, found["rows"], found["drift"], found["positive"]) == (
        "",
        300,
        {},
        "Infected",
    )
    assert found["score"]["low"] < found["score"]["value"] < found["score"]["high"]
    assert found["score"]["value"] == pytest.approx(roc_auc_score(truth, chance))
    assert found["by"]["B"]["rows"] == 200
    own = roc_auc_score(truth.filter(in_b), chance.filter(in_b))
    assert found["by"]["B"]["score"]["value"] == pytest.approx(own)
    share = (cases[0]["y"] == "Infected").mean()
    assert found["metrics"]["sensitivity"] == pytest.approx((chance.filter(truth) >= share).mean())
    assert found["metrics"].keys() == summary(out)["performance"]["metrics"].keys()
    page = (tmp_path / "proof.html").read_text()
    assert "ROC curve" in page
    assert "&lt;b&gt;" in page
    assert (
        "sensitivity for 'Infected' at" in shell(f"featcut evaluate {out} new.csv", tmp_path).stdout
    )


def test_training_rows_are_left_out_whatever_their_order_and_precision(out, cases):
    mixed = pl.concat([cases[0].head(120), cases[1]]).sample(fraction=1, shuffle=True, seed=0)
    found = evaluated(out, mixed.with_columns(pl.selectors.float().cast(float).round_sig_figs(7)))
    assert (found.rows, found.training_rows_left_out) == (300, 120)
    assert found.score.value == pytest.approx(evaluated(out, cases[1]).score.value)
    assert "Left out 120 rows that the model was trained on." in found.notes
    with pytest.raises(DataError, match="trained on every row"):
        evaluated(out, cases[0])


def test_few_discrete_features_do_not_make_new_rows_look_trained_on(tmp_path):
    rng = np.random.default_rng(0)
    x = rng.binomial(2, 0.3, (200, 500))
    table = frame(x, y=x[0] + x[1] + rng.normal(size=500) / 2)
    found = evaluated(trained(tmp_path, table.head(300)), table.tail(250))
    assert (found.rows, found.training_rows_left_out) == (200, 50)


def test_on_its_own_table_a_model_is_scored_by_its_holdout(cases, tmp_path):
    out = trained(tmp_path, cases[0], holdout=0.3)
    found, own = evaluated(out, cases[0]), summary(out)
    assert found.rows == 90
    assert found.metrics == pytest.approx(own["performance"]["metrics"], abs=1e-4)
    assert found.confusion == own["performance"]["confusion"]


def test_one_class_other_spellings_and_labels_in_a_second_file(out, cases, tmp_path):
    other = cases[1].with_columns(
        pl.col("y").str.to_uppercase(), id=pl.format("s{}", pl.int_range(300))
    )
    alone = evaluated(out, other.filter(y="INFECTED"), threshold=0.9)
    assert (alone.score.value, alone.metrics["specificity"], alone.metrics["threshold"]) == (
        None,
        None,
        0.9,
    )
    other.select("id", "y").head(100).write_csv(tmp_path / "labels.csv")
    joined = evaluated(out, other.drop("y"), labels=str(tmp_path / "labels.csv"))
    assert joined.score.value == evaluated(out, other.head(100)).score.value


def test_faults_are_named_and_drift_is_no_refusal(out, cases):
    other, feature = cases[1], summary(out)["features"][0]
    with pytest.raises(DataError, match="no column 'y'"):
        evaluated(out, other.drop("y"))
    with pytest.raises(DataError, match="'site', which --by"):
        evaluated(out, other, by="site")
    with pytest.raises(DataError, match="holds 'Other'"):
        evaluated(out, other.with_columns(pl.col("y").replace("Infected", "Other")))
    assert list(evaluated(out, other.with_columns(pl.col(feature) * 100)).drift) == [feature]


@pytest.mark.parametrize("task", TASKS)
def test_what_the_features_add_to_the_covariates(task, tmp_path):
    planted = Planted(30, true=3, r2=0.8, task=task, suppressor=False)
    covariate, event = min(planted.answer), {"event": "event"} if task == "survival" else {}
    out = trained(tmp_path, planted.frame(300), task=task, always=(covariate,), **event)
    planted.frame(400, 1).write_parquet(tmp_path / "other.parquet")
    found, said = evaluate(out, NewTable(tmp_path / "other.parquet", Settings())).popitem()[1]
    own = summary(out)["performance"]
    assert found.intervals["added_score"][0] > 0 < own["intervals"]["added_score"][0]
    total = found.metrics["covariates_score"] + found.metrics["added_score"]
    assert total == pytest.approx(found.score.value)
    assert "what the features add" in render_evaluation([(found, said.table())])
    if task == "regression":
        train, other = planted.frame(300), planted.frame(400, 1)
        line = np.polyval(np.polyfit(train[covariate], train["y"], 1), other[covariate])
        assert found.metrics["covariates_score"] == pytest.approx(
            r2_score(other["y"], line), abs=1e-4
        )
        with pytest.raises(UsageError, match="--threshold"):
            evaluated(out, other, threshold=0.5)


def test_a_model_of_format_version_1(tmp_path):
    folder = ROOT / "tests/released/format-1"
    model = Model.load(folder / "model.json")
    rows = pl.read_csv(folder / "rows.csv").with_columns(y=pl.int_range(pl.len()) / 2)
    rows.write_csv(tmp_path / "rows.csv")
    found, _ = evaluate(folder, NewTable(tmp_path / "rows.csv", Settings())).popitem()[1]
    assert found.score.value == pytest.approx(
        r2_score(rows["y"], model.predict(rows)["prediction"])
    )
    assert "could not be noticed" in found.notes[-1]


def test_predict_applies_the_threshold_that_was_validated(out, cases, tmp_path):
    cases[1].write_csv(tmp_path / "new.csv")
    done = shell(f"featcut predict {out} new.csv --threshold 0.8", tmp_path)
    named = pl.read_csv(done.stdout.encode())["prediction"] == "Infected"
    confusion = evaluated(out, cases[1], threshold=0.8).confusion
    assert 0 < named.sum() == sum(own["Infected"] for own in confusion.values()) < 140
    assert shell(f"featcut predict {out} new.csv --threshold 2", tmp_path).returncode == 2


def test_a_run_across_cohorts_scores_each(cases, tmp_path):
    table = cases[0].with_columns(cohort=pl.Series(["north", "south", "west"] * 100))
    out = trained(tmp_path, table, folds="cohort")
    south = pl.read_parquet(out / "held_out.parquet").filter(fold=2)
    expected = roc_auc_score(south["truth"] == "Infected", south["probability_Infected"])
    assert summary(out)["performance"]["by"]["south"]["score"]["value"] == pytest.approx(expected)
    assert "By cohort" in (out / "report.html").read_text()

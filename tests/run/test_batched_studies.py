"""Studies with sites, plates and matched pairs, from the file to the predictions."""

import json

import numpy as np
import polars as pl
import pytest
import statsmodels.api as sm
from sklearn.metrics import r2_score, roc_auc_score
from support import TASKS, Run, frame, job, shell, study, summary

from benchmarks.batches import Batched
from featcut import FeatcutSelector
from featcut.errors import DataError
from featcut.learners.scans import single_statistics
from featcut.report.prediction_figures import roc_corners
from featcut.run.output.export import export_model
from featcut.validation.performance import performance


def drawn(rng, task="binary", batches=4, size=50, name="site", **more):
    x, arguments = Batched(task, batches, size, **more).draw(rng)
    names = pl.Series([f"B{n}" for n in arguments.pop("batch")])
    return frame(x.to_numpy().T[:60], **arguments, **{name: names})


def structure(table, **given):
    return study(table, **given).layout.structure


def sites(rng, count=5, size=80):
    """Each site shifts every column, the true ones too."""
    site, z = np.arange(count).repeat(size), rng.normal(size=(30, count * size))
    y = z[0] + z[1] + rng.normal(0, 0.7, len(site))
    return frame(z + 2 * rng.normal(size=(30, count))[:, site], site=[f"s{n}" for n in site], y=y)


@pytest.mark.parametrize("task", TASKS)
@pytest.mark.parametrize(("batches", "size"), [(2, 120), (5, 50), (150, 2)])
def test_true_columns_are_found_and_those_of_the_batch_are_not(rng, task, batches, size):
    matched = task == "binary" and size == 2
    table = drawn(rng, task, batches, size, effect=0.7 if task == "count" else 1.2, matched=matched)
    run = Run(table, batch="site", task=task, skip_score=True)
    confirmed = {run.study.table.names[c] for c, q in run.fitted.q_values.items() if q <= 0.1}
    assert set(run.names[:3]) == {"x0", "x1", "x2"} >= confirmed
    assert len(run.model.batches.levels) == batches


@pytest.mark.parametrize("given", [{}, {"batch": "site"}, {"folds": "site"}])
def test_a_batch_that_goes_with_the_outcome_is_no_signal(rng, given):
    site = np.arange(4).repeat(50)
    x = rng.normal(size=(60, 200)) + 1.5 * rng.normal(size=(60, 4))[:, site]
    table = frame(x, site=site, y=rng.random(200) < np.where(site % 2, 0.85, 0.15))
    assert Run(table, skip_score=True, **given).names == []
    assert Run(table.drop("site"), skip_score=True).names


@pytest.mark.parametrize("gaps", [False, True])
@pytest.mark.parametrize("size", [2, 50])
def test_the_screen_is_the_test_beside_an_indicator_for_each_batch(rng, size, gaps):
    table = drawn(rng, "regression", 200 // size, size, effect=0.4)
    if gaps:
        table[7, "x0"] = None
    plan = study(table, batch="site", always=("x5",), preprocess="none")
    found = single_statistics([plan.final], plan.candidates)[:4, 0]
    known = np.column_stack([table["site"].to_dummies().to_numpy(), table["x5"]])
    y = sm.OLS(table["y"].to_numpy(), known).fit().resid
    for name, statistic in zip(["x0", "x1", "x2", "x3"], found, strict=True):
        x = sm.OLS(table[name].fill_null(strategy="mean").to_numpy(), known).fit().resid
        share = np.corrcoef(x, y)[0, 1] ** 2
        assert statistic / plan.final.outcome.free_rows == pytest.approx(share, abs=1e-4)


def test_a_few_large_batches_are_left_out_in_turn_and_small_sets_stay_together(rng):
    few = study(drawn(rng), batch="site").layout
    tested = [set(few.structure.batching.of_rows[fold.test]) for fold in few.splits.folds]
    assert tested == [{0}, {1}, {2}, {3}]
    many = study(drawn(rng, batches=60, size=2, matched=True), batch="site").layout
    for fold in many.splits.folds:
        assert not set(fold.train // 2) & set(fold.test // 2)


def test_one_dominant_batch_is_not_left_out(rng):
    table = drawn(rng, batches=2, size=100)[:115]
    assert structure(table, batch="site").cohorts is None


@pytest.mark.parametrize("task", ["binary", "regression", "survival"])
def test_a_fold_s_outcomes_cannot_change_its_predictions(rng, task):
    table = drawn(rng, task, effect=1.2, size=40)
    other = table.with_columns(pl.concat([table["y"][:40].reverse(), table["y"][40:]]))
    first, second = (Run(each, batch="site").held_out()[:40, -1] for each in (table, other))
    assert first.std() > 0
    assert first.to_list() == second.to_list()


@pytest.mark.parametrize("task", TASKS)
def test_the_score_is_of_what_a_saved_model_predicts_in_a_new_batch(rng, task):
    table = drawn(rng, task, effect=0.9, size=45)
    run = Run(table, batch="site", task=task)
    part, plan = run.held.parts[0], run.study
    as_final = type(plan)(**vars(plan) | {"sets": [part.training], "learning_rows": np.r_[45:180]})
    fit = part.model.fit
    model = export_model(as_final, fit, fit.features(part.training))
    assert model.linear_predictor(table[:45]) == pytest.approx(part.eta, abs=2e-3)


def test_a_new_site_loses_its_shift_and_a_lone_row_is_taken_as_it_is(rng):
    table = sites(rng)
    model, new = Run(table[:320], batch="site", skip_score=True).model, table[320:]
    assert r2_score(new["y"], model.predict(new)["prediction"]) > 0.65
    assert r2_score(table["y"][:80], model.predict(table[:80])["prediction"]) > 0.65
    assert model.predict(new[:1]).equals(model.predict(new[:1].drop("site")))


def test_a_real_difference_between_cohorts_is_kept(rng):
    cohort = np.arange(5).repeat(80)
    x = rng.normal(size=(20, 400))
    x[0] += np.array([-2, 0, 1, 2, 3])[cohort]
    table = frame(x, cohort=cohort, y=x[0] + rng.normal(0, 0.5, 400))
    model = Run(table[:320], batch="cohort", skip_score=True).model
    assert r2_score(table["y"][320:], model.predict(table[320:])["prediction"]) > 0.6


def test_known_batches_keep_their_own_level(rng):
    table = drawn(rng, size=400, effect=0.8).sample(fraction=1, shuffle=True, seed=0)
    model, new = Run(table[:800], batch="site", skip_score=True).model, table[800:]
    said = new.with_columns(said=model.predict(new)["probability_1"])
    shares = said.group_by("site").agg(pl.mean("y"), pl.mean("said"))
    assert shares["said"].to_list() == pytest.approx(shares["y"].to_list(), abs=0.1)


def test_the_curve_and_the_rates_agree_with_the_score(rng):
    run = Run(drawn(rng, effect=0.8, size=70), batch="site")
    held, found = run.held_out(), performance(run.held.predictions, 0)
    false, true = roc_corners(held["truth"] == "1", held["probability_1"], held["batch"])
    assert np.trapezoid(true, false) == pytest.approx(run.score["value"], abs=1e-5)
    overall = roc_auc_score(held["truth"] == "1", held["probability_1"])
    assert found.metrics["overall_score"] == pytest.approx(overall)
    said = run.held.predictions
    only_batch = type(said)(**vars(said) | {"eta": said.outcome.batches.numbers[None] - 1.5})
    blind = performance(only_batch, 0).metrics
    assert blind["sensitivity"] + blind["specificity"] == pytest.approx(1)


@pytest.mark.parametrize("name", ["plate", "Batch_ID", "sequencing run", "StudySite", "cohort"])
def test_a_column_named_like_a_batch_is_one_if_the_features_differ(rng, name):
    table = drawn(rng, name=name)
    numbered = table.with_columns(pl.col(name).str.strip_prefix("B").cast(int))
    for each in (table, numbered):
        assert structure(each).batching.column == name
        assert name not in study(each).catalog.names(study(each).candidates)
    assert structure(table, batch="none").batching is None
    assert structure(table.with_columns(pl.col(name).shuffle(0))).batching is None


@pytest.mark.parametrize("name", ["batch_size", "plate_thickness", "time_on_site", "run"])
def test_an_amount_is_no_batch(rng, name):
    amount = rng.integers(1, 15, 400)
    x = rng.normal(size=(20, 400)) + 0.2 * amount
    assert structure(frame(x, y=amount + rng.normal(size=400), **{name: amount})).batching is None


def test_more_cases_at_one_site_are_no_shift_of_that_site(rng):
    site = rng.integers(0, 2, 400)
    y = rng.random(400) < 0.2 + 0.6 * site
    assert structure(frame(rng.normal(size=(20, 400)) + y, y=y, site=site)).batching is None


def test_folds_that_are_alike_are_no_batches(rng):
    x = rng.normal(size=(20, 200))
    table = frame(x, y=x[0] + rng.normal(size=200), fold=np.arange(200) % 5)
    assert structure(table, folds="fold").batching is None


def test_batches_of_one_class_each_cannot_be_told_from_the_outcome(rng):
    table = drawn(rng, batches=2).with_columns(y=pl.col("site") == "B1")
    with pytest.raises(DataError, match="cannot be told apart"):
        structure(table, batch="site")
    assert "cannot be told apart" in structure(table).inferred


@pytest.mark.parametrize("given", [{}, {"groups": "patient"}, {"always": ("patient",)}])
def test_tumour_and_normal_of_one_patient_are_compared(rng, given):
    patient, y = np.arange(60) // 2, np.arange(60) % 2
    x = rng.normal(size=(100, 60)) + 3 * rng.normal(size=(100, 30))[:, patient]
    x[:3] += 2 * y
    table = frame(x, patient=[f"P{n}" for n in patient], y=y)
    assert set(Run(table, skip_score=True, **given).names[:3]) == {"x0", "x1", "x2"}


def test_groups_that_differ_in_their_outcome_keep_their_own_features(rng):
    who = np.arange(60).repeat(6)
    risk = rng.normal(size=60)[who]
    table = frame([risk, *rng.normal(size=(9, 360))], who=who, y=risk + rng.normal(size=360) > 0)
    assert structure(table, groups="who").batching is None


@pytest.mark.parametrize(
    "given",
    [
        {"groups": "subject"},
        {"always": ("x9",), "weights": "weight"},
        {"folds": "part"},
        {"folds": "3"},
        {"order_by": "day"},
        {"holdout": 0.25, "stability": 2},
        {"strategy": "random", "iterations": 200},
        {"interactions": True},
    ],
)
def test_the_batch_combines_with_the_other_flags(rng, given):
    table = drawn(rng, "regression", effect=1).sample(fraction=1, shuffle=True, seed=0)
    more = {"subject": np.arange(200) // 2, "part": np.arange(200) % 4, "day": np.arange(200)}
    more |= {"weight": rng.uniform(1, 2, 200)}
    table = table.with_columns(**{k: v for k, v in more.items() if k in given.values()})
    run = Run(table, batch="site", **given)
    assert set(run.names[:3]) == {"x0", "x1", "x2"}
    assert 0.55 < run.score["value"] < 0.87


def test_the_selector_takes_a_batch(rng):
    table = sites(rng)
    selector = FeatcutSelector(threads=1).fit(
        table.drop("site", "y")[:320], table["y"][:320], batch=table["site"][:320]
    )
    said = selector.model_.predict(table[320:].rename({"site": "batch"}))
    assert set(selector.features_) == {"x0", "x1"}
    assert r2_score(table["y"][320:], said["prediction"]) > 0.65


def test_a_study_of_cohorts_from_the_file_to_a_new_site(rng, tmp_path):
    table = sites(rng).with_row_index("id").with_columns(id="S" + pl.col("id").cast(str))
    table.drop("site", "y")[:320].write_csv(tmp_path / "x.csv")
    table.drop("site", "y")[320:].write_csv(tmp_path / "new.csv")
    table.select("id", "site", "y").write_csv(tmp_path / "labels.csv")
    flags = "--labels labels.csv --target y --folds site --always site"
    done = shell(f"featcut run x.csv {flags}", tmp_path)
    assert sorted(done.stdout.split()) == ["x0", "x1"], done.stderr
    assert "leave-one-cohort-out" in done.stderr and "R² by site: s0 0." in done.stderr
    page = (tmp_path / "featcut-out/report.html").read_text()
    assert "R² by site: s0" in page and "Does it replicate?" in page
    effects = pl.read_csv(tmp_path / "featcut-out/batches.csv").filter(feature="x0", batch="s1")
    own = table.filter(site="s1")
    deviation = table[:320].select((pl.var("x0").over("site")).mean().sqrt()).item()
    reference = sm.OLS(own["y"].to_numpy(), sm.add_constant(own["x0"].to_numpy() / deviation)).fit()
    expected = [reference.params[1], *reference.conf_int()[1]]
    assert list(effects.row(0)[2:]) == pytest.approx(expected, rel=3e-3)

    named = shell("featcut predict featcut-out new.csv --labels labels.csv --memory 20KB", tmp_path)
    said = pl.read_csv(named.stdout.encode())["prediction"]
    assert r2_score(table["y"][320:], said) > 0.65 and "shift was taken out" in named.stderr
    assert "name no 'site'" in shell("featcut predict featcut-out new.csv", tmp_path).stderr
    proof = shell("featcut evaluate featcut-out new.csv --labels labels.csv --json", tmp_path)
    overall = json.loads(proof.stdout)["metrics"]["overall_score"]
    assert overall == pytest.approx(r2_score(table["y"][320:], said))


def test_a_label_that_predicts_as_well_as_the_features_is_named(rng, tmp_path):
    male, x = rng.integers(0, 2, 200), rng.normal(size=(30, 200))
    ids, y = [f"S{n}" for n in range(200)], 2 * male + rng.normal(size=200)
    frame(x + 3 * male * (np.arange(30) < 5)[:, None], id=ids).write_csv(tmp_path / "x.csv")
    labels = {
        "id": ids,
        "y": y,
        "GENDER": np.where(male, "M", "F"),
        "cage": rng.integers(0, 9, 200),
    }
    pl.DataFrame(labels).write_csv(tmp_path / "labels.csv")
    job(tmp_path / "x.csv", tmp_path / "out", labels=str(tmp_path / "labels.csv"))
    (note,) = summary(tmp_path / "out")["stages"][-1]["notes"]
    assert "'GENDER' alone predicts" in note and "--always GENDER" in note
    assert float(note.split("R² ")[1][:4]) == pytest.approx(
        np.corrcoef(male, y)[0, 1] ** 2, abs=0.04
    )
    assert "--always GENDER" in (tmp_path / "out/report.html").read_text()
    shown = shell("featcut inspect x.csv --labels labels.csv --target y", tmp_path).stdout
    assert "--always GENDER" in shown and "cage" not in shown


@pytest.mark.parametrize("echoes", [0, 1])
def test_one_column_far_ahead_of_all_others_is_a_possible_leak(rng, echoes):
    x = rng.normal(size=(30, 1000))
    y = x[:5].sum(axis=0) + rng.normal(0, 4, 1000) > 5
    x[10:13] += 3 * y * echoes
    run = Run(frame(x, calls=rng.poisson(0.1 + 4 * y), y=y), skip_score=True)
    assert ("--exclude calls" in str(run.results["screen"].facts.notes)) == (not echoes)


@pytest.mark.parametrize("strays", [8, 40])
def test_stray_rows_beside_a_few_cohorts_hide_no_signal(rng, strays):
    table = sites(rng, count=3)
    table = table.with_columns(site=pl.Series([*map(str, range(strays)), *table["site"][strays:]]))
    run = Run(table, batch="site", linear=True)
    assert {"x0", "x1"} <= set(run.names)
    assert len(run.study.layout.splits.folds) == 4


def test_a_batch_in_a_table_of_its_own_serves_outcomes_of_two_tasks(rng, tmp_path):
    table = sites(rng, count=3).with_columns(
        sample=pl.format("s{}", pl.row_index()), ill=pl.col("y") > 0
    )
    table.drop("site").write_csv(tmp_path / "rna.csv")
    table["sample", "site", "x9"].write_csv(tmp_path / "clin.csv")
    flags = "--target y --target ill --batch clin:site --holdout 0.3 --linear --out out"
    done = shell(f"featcut run rna.csv clin.csv {flags}", tmp_path)
    assert done.returncode == 0 and (tmp_path / "out/report.html").is_file(), done.stderr
    plain, by_site = (
        json.loads(shell(f"featcut evaluate out rna.csv clin.csv --json {by}", tmp_path).stdout)
        for by in ("", "--by site")
    )
    assert by_site["outcomes"]["y"]["score"] == plain["outcomes"]["y"]["score"]
    assert "'rna:x0' was selected" in shell("featcut explain out x0", tmp_path).stdout
    typo = shell("featcut run rna.csv clin.csv --target y --always sit", tmp_path)
    assert "--always: no column 'sit' in rna.csv or clin.csv" in typo.stderr

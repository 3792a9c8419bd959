"""What the five stages find together, on tables with a known answer."""

import msgspec
import numpy as np
import polars as pl
import pytest
from support import TASKS, Run, frame, job, summary

from benchmarks.planted import Planted
from featcut.settings import STAGES


@pytest.mark.parametrize("task", TASKS)
def test_planted_columns_are_found_past_the_screen(task):
    planted = Planted(4000, true=5, task=task)
    run = Run(planted.frame(1200), task=task, screen_keep="100")
    assert set(run.names) == planted.answer
    assert run.results["swap"].facts.rescued >= 1


@pytest.mark.parametrize("task", ["regression", "binary", "count", "survival"])
def test_the_largest_effect_is_found_without_marginal_correlation(task, rng):
    factor = rng.normal(size=400)
    x = (rng.normal(size=(5000, 400)) + factor) / 2**0.5
    signal = x[:3].sum(axis=0) - 1.5 * x[3]
    outcome = {
        "regression": {"y": signal + rng.normal(size=400)},
        "binary": {"y": 3 * signal + rng.logistic(size=400) > 0},
        "count": {"y": rng.poisson(np.exp(0.6 * signal))},
        "survival": {"y": rng.exponential(np.exp(-signal)), "event": rng.random(400) < 0.7},
    }[task]
    names = Run(frame(x, **outcome), task=task).names
    assert names[0] == "x3"
    assert {"x0", "x1", "x2"} <= set(names)
    assert len(names) <= 8


def test_signal_that_lies_only_in_a_difference_is_found(rng):
    x = rng.normal(size=(40, 300))
    x[1] = x[0] + 0.05 * rng.normal(size=300)
    run = Run(frame(x, y=(x[0] - x[1]) * 40 + rng.normal(size=300)))
    assert set(run.names) == {"x0", "x1"}
    assert run.final.facts.groups == 0
    assert run.score["value"] > 0.7


def test_noise_gives_no_features():
    runs = [Run(Planted(500, r2=0, seed=seed).frame(60)) for seed in range(30)]
    assert sum(bool(run.names) for run in runs) <= 4


def test_the_score_is_that_of_fresh_rows():
    gaps, covered = [], 0
    for seed in range(12):
        planted = Planted(1000, true=5, r2=0.65, seed=seed)
        run = Run(planted.frame(150))
        fresh = run.r2_on(planted.frame(2000, sample=1))
        gaps.append(run.score["value"] - fresh)
        covered += run.score["low"] <= fresh <= run.score["high"]
    assert -0.10 < np.mean(gaps) < 0.03
    assert covered >= 10


def test_held_out_rows_shape_nothing(planted, rng):
    table = planted.frame(300)
    run = Run(table, holdout=0.3)
    held = pl.int_range(300).is_in(run.study.layout.splits.final.test.tolist())
    changed = table.with_columns(pl.when(held).then(pl.exclude("y") * 9).otherwise(pl.exclude("y")))
    other = Run(changed, holdout=0.3)
    assert list(map(other.listed, STAGES)) == list(map(run.listed, STAGES))
    assert other.model.predict(table).to_numpy() == pytest.approx(
        run.model.predict(table).to_numpy(), abs=1e-4
    )
    assert run.score["value"] == pytest.approx(run.r2_on(table.filter(held)), abs=1e-5)


def test_column_order_changes_nothing(rng):
    x = rng.integers(0, 3, (2500, 80)).astype(float)  # many exact ties
    x[7] = x[0]
    table = frame(x, y=x[:12].sum(axis=0) + 2 * x[0] + rng.normal(size=80) > 14)
    first, second = Run(table), Run(table.select(rng.permutation(table.columns).tolist()))
    assert first.names
    assert (first.names, first.score) == (second.names, second.score)


@pytest.mark.parametrize("task", ["regression", "binary"])
def test_skipping_the_score_gives_the_same_list_and_model(task, tmp_path):
    Planted(2500, true=12, r2=0.9, task=task, skewed=True).frame(150).write_parquet(
        tmp_path / "t.parquet"
    )
    names, _ = job(tmp_path / "t.parquet", tmp_path / "a", threads=1)
    assert job(tmp_path / "t.parquet", tmp_path / "b", skip_score=True, threads=1)[0] == names != []
    assert (tmp_path / "a/model.json").read_bytes() == (tmp_path / "b/model.json").read_bytes()
    assert summary(tmp_path / "b")["score"]["value"] is None
    assert "--skip-score" in (tmp_path / "b/report.html").read_text()


@pytest.mark.parametrize(("scale", "offset"), [(1e-15, 0), (1e50, 0), (1, 1e10)])
def test_units_change_nothing(planted, scale, offset):
    table = planted.frame(300).cast(pl.Float64)
    moved = table.with_columns(pl.col(*planted.answer) * scale + offset)
    plain, other = Run(table), Run(moved)
    assert other.names == plain.names
    assert other.score["value"] == pytest.approx(plain.score["value"], abs=1e-4)
    assert other.r2_on(moved) == pytest.approx(plain.r2_on(table), abs=1e-4)


def test_the_literal_recipe_keeps_its_sizes_and_long_swapping_does_no_harm():
    planted = Planted(2000, true=5)
    table, fresh = planted.frame(600), planted.frame(2000, sample=1)
    recipe = {"variance_keep": "90%", "screen_keep": "900", "swap_keep": "50", "holdout": 0.5}
    short, long = (Run(table, strategy="random", iterations=n, **recipe) for n in (0, 200_000))
    assert [len(long.listed(s)) for s in ("variance", "screen", "swap")] == [1800, 900, 50]
    assert "holdout of 300 rows" in long.score["method"]
    assert long.r2_on(fresh) >= short.r2_on(fresh) - 0.005


def test_repeated_subjects_give_no_signal_with_groups(rng):
    subject = np.repeat(np.arange(50), 6)
    x = rng.normal(size=(1000, 50))[:, subject] + 0.3 * rng.normal(size=(1000, 300))
    table = frame(x, y=rng.normal(size=50)[subject], subject=subject)
    assert Run(table.drop("subject"), independent_rows=True).names
    assert not Run(table, groups="subject").names


def test_echoes_of_a_covariate_are_not_selected(rng):
    age, x = rng.normal(size=300), rng.normal(size=(500, 300))
    x[:20] = age + 0.3 * x[:20]
    table = frame(x, age=age, y=2 * age + rng.normal(size=300))
    assert Run(table, always=("age",)).names == ["age"]
    run = Run(table.with_columns(pl.col("y") + pl.col("x99")), always=("age",))
    assert run.names == ["age", "x99"]
    assert all("age" in run.listed(stage) for stage in STAGES)


def test_weights_decide_which_rows_count(rng):
    x, first = rng.normal(size=(50, 400)), np.arange(400) < 200
    y = np.where(first, x[0], x[1]) + 0.3 * rng.normal(size=400)
    assert Run(frame(x, y=y, w=np.where(first, 1, 1e-4)), weights="w").names == ["x0"]


@pytest.mark.parametrize(("rows", "columns", "binary"), [(2000, 1500, False), (600, 300, True)])
def test_a_pure_product_is_found(rng, rows, columns, binary):
    x = rng.normal(size=(columns, rows))
    y = x[3] * x[77] + rng.normal(size=rows) * (0.3 if binary else 1)
    run = Run(frame(x, y=y > 0 if binary else y), interactions=True)
    assert set(run.names) == {"x3", "x77"}
    assert "x3 * x77" in [term.name for term in run.model.terms]


def test_a_product_is_found_where_not_all_pairs_can_be_tried(rng, monkeypatch):
    monkeypatch.setattr("featcut.tuning.PAIR_WORK", 1e7)
    x = rng.normal(size=(3000, 1000))
    run = Run(frame(x, y=x[3] * x[77] + rng.normal(size=1000)), interactions=True)
    assert set(run.names) == {"x3", "x77"}


def test_preferences_trade_size_for_score(rng):
    x = rng.normal(size=(300, 1400)) + 0.6 * rng.normal(size=(10, 1400)).repeat(30, axis=0)
    table = frame(x, y=x[:60].mean(axis=0) * 3 + rng.normal(size=1400))
    small, best, capped = (
        Run(table[:200], **given) for given in ({}, {"prefer": "accuracy"}, {"max_features": 4})
    )
    assert len(capped.names) == 4 < len(small.names) < len(best.names)
    assert capped.r2_on(table[200:]) < small.r2_on(table[200:]) < best.r2_on(table[200:])
    curve = small.table("lasso", "sizes.csv")
    assert curve.filter("chosen")["size"].item() == len(small.names)


@pytest.mark.parametrize("task", ["regression", "binary"])
def test_a_column_equal_to_the_outcome_is_first_and_the_fit_finite(task):
    table = Planted(200, true=3, task=task).frame(200).with_columns(leak=pl.col("y") * 1.0)
    run = Run(table)
    assert run.names == ["leak"]
    assert run.score["value"] > 0.99
    assert "leak" in run.results["screen"].facts.notes[0]
    assert run.model.to_json()  # refuses what is not finite


def test_one_feature_named_y(rng):
    y = rng.normal(size=40)
    table = pl.DataFrame({"y": y, "out": y + 0.5 * rng.normal(size=40)})
    assert Run(table, target="out", screen_keep="99", swap_keep="99").names == ["y"]


def test_rare_classes_and_columns_constant_in_a_fold(rng):
    y = np.array(["a"] * 40 + ["b"] * 40 + ["pair"] * 2 + ["single"])
    x = np.vstack([(y == "a") * 3 + rng.normal(size=83), np.eye(83)[:20] * 0.1 + 0.7])
    run = Run(frame(x, y=y))
    assert run.names[0] == "x0"
    assert run.model.classes == ["a", "b", "pair", "single"]
    assert 0.8 < run.score["value"] < 1


@pytest.mark.parametrize("seed", range(25))
def test_any_small_messy_table_gives_a_finite_model(seed):
    rng = np.random.default_rng(seed)
    task, rows = TASKS[seed % 5], rng.integers(16, 70)
    planted = Planted(int(rng.integers(4, 40)), true=2, r2=0.95, task=task, seed=seed)
    x, outcome = planted.draw(rows)
    x[rng.random(x.shape) < 0.1] = np.nan
    x[-1] = rng.random(rows) < 0.1
    table = frame(x, **outcome, kind=rng.choice(list("uvw"), rows))
    options = [
        {"interactions": True},
        {"strategy": "random"},
        {"merge": "always"},
        {"stability": 2},
    ]
    run = Run(table, task=task, min_correlation=0.5, **options[seed % 4])
    assert np.isfinite(run.model.linear_predictor(table)).all()
    assert run.model.to_json()
    assert [each.feature for each in run.evidence()] == run.names


def test_the_saved_model_predicts_what_was_scored(rng):
    x = rng.normal(size=(30, 900)) * 5 + 100
    x[1:3] = x[0] + rng.normal(size=(2, 900))
    kind = rng.choice(list("uvw"), 900)
    y = (
        x[:3].sum(axis=0)
        + (x[4] - 100) * (x[5] - 100) / 5
        + 4 * (kind == "w")
        + rng.normal(size=900)
    )
    x[4, :30] = np.nan
    table = frame(x, y=y, kind=kind)
    run = Run(table, interactions=True, holdout=0.3, merge="always")
    assert {term.kind for term in run.model.terms} == {"column", "product", "component"}
    held = run.held_out()
    said = run.model.predict(table[held["row"] - 1])["prediction"].to_numpy()
    assert said == pytest.approx(held["prediction"].to_numpy(), abs=1e-3)


def test_evidence_agrees_with_refits(planted):
    table = planted.frame(400)
    run = Run(table, holdout=0.25, stability=6)
    evidence = pl.DataFrame(msgspec.to_builtins(run.evidence()))
    train, test = (
        table[run.study.layout.splits.final.train],
        table[run.study.layout.splits.final.test],
    )

    def refit(names):
        x, new = (np.c_[np.ones(len(rows)), rows[names].to_numpy()] for rows in (train, test))
        coef = np.linalg.lstsq(x, train["y"])[0]
        return coef[1:], 1 - np.mean((test["y"].to_numpy() - new @ coef) ** 2) / test["y"].var(0)

    coef, score = refit(run.names)
    assert evidence["coefficient"].to_numpy() == pytest.approx(coef, rel=1e-3)
    losses = [score - refit([n for n in run.names if n != name])[1] for name in run.names]
    assert evidence["loss_without"].to_numpy() == pytest.approx(losses, abs=1e-3)
    assert evidence["stability"][0] == evidence["fold_frequency"][0] == 1
    likeness = train.drop("y").corr()[run.names[0]].abs()
    assert evidence["stand_ins"][0][0]["column"] == planted.names[likeness.arg_sort()[-2]]


def test_drifting_series_give_no_signal_with_order_by():
    found = 0
    for seed in range(8):
        walks = np.random.default_rng(seed).normal(size=(201, 120)).cumsum(axis=1)
        found += bool(Run(frame(walks[1:], y=walks[0], t=np.arange(120)), order_by="t").names)
    assert found <= 1


@pytest.mark.parametrize("role", ["order_by", "groups"])
def test_four_periods_or_groups_are_enough_for_a_clear_signal(role, rng):
    x = rng.normal(size=(200, 120))
    table = frame(x, y=2 * x[0] + x[1] + rng.normal(size=120), part=np.arange(120) // 30)
    assert Run(table, **{role: "part"}).names[:2] == ["x0", "x1"]


def test_a_covariate_of_a_noisy_count_stays(rng):
    c = rng.normal(size=120)
    y = rng.poisson(np.exp(1 + 1.5 * c) * rng.gamma(1, size=120))
    assert Run(frame(rng.normal(size=(50, 120)), y=y, c=c), task="count", always=("c",)).names == [
        "c"
    ]


def test_a_model_without_features_has_an_auc_of_one_half(rng):
    run = Run(frame(rng.normal(size=(50, 120)), y=np.arange(120) < 5))
    assert (run.names, run.score["value"]) == ([], 0.5)


@pytest.mark.parametrize("seed", [1, 3])
def test_a_shared_factor_displaces_its_many_stand_ins(seed):
    rng = np.random.default_rng(seed)
    factor = rng.normal(size=400)
    x = (rng.normal(size=(5000, 400)) + factor) / 2**0.5
    x[3] = factor
    y = 4 * (x[:3].sum(axis=0) - 3 * factor / 2**0.5) + rng.logistic(size=400) > 0
    assert set(Run(frame(x, y=y)).names) == {"x0", "x1", "x2", "x3"}


def test_a_path_that_does_not_converge_ends_there_with_a_note(rng, monkeypatch):
    monkeypatch.setattr("featcut.solvers.ridge._MAX_STEPS", 1)
    x = rng.normal(size=(100, 100))
    run = Run(frame(x, y=x[:20].sum(axis=0) + 2 * x[0] + rng.normal(size=100)))
    assert "ridge path did not converge" in run.results["lasso"].facts.notes[0]
    assert run.names[0] == "x0"


def test_the_gain_of_trees_is_not_taken_for_the_worth_of_more_rows(rng):
    x = rng.normal(size=(5, 1500))
    run = Run(frame(x, y=np.maximum(x[:3].sum(axis=0) - 1, 0) + rng.normal(0, 0.4, 1500)))
    assert run.model.forest is not None
    assert run.score["high"] - run.score["value"] < 0.08

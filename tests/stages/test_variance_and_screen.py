from types import SimpleNamespace

import numpy as np
import polars as pl
import pytest
import statsmodels.api as sm
from scipy import stats
from sklearn.feature_selection import f_classif, f_regression
from support import frame, study

from benchmarks.planted import Planted
from featcut.learners.scans import single_statistics
from featcut.report.text import stage_detail
from featcut.run.chain import everything
from featcut.stages.screen import screen
from featcut.stages.variance import variance


def run(stage, table, **given):
    own = study(table, **given)
    result = stage(own, everything(own))
    return SimpleNamespace(**vars(result), names=own.catalog.names(result.kept))


def scores(result, names):
    by_name = result.tables["scores.parquet"]
    return pl.DataFrame({"name": names}).join(by_name, "name", maintain_order="left")


def test_deviation_is_right_at_any_offset_and_scale(rng):
    x = rng.normal(size=(6, 500)) * [[1], [1e-15], [1e50], [1], [1e-3], [1]]
    x[3:5] += 1e10
    x[5, rng.random(500) < 0.3] = np.nan
    table = frame(x, y=rng.normal(size=500))
    found = scores(run(variance, table), table.columns[1:])["sd"].to_numpy()
    assert found == pytest.approx(np.nanstd(x, axis=1, ddof=1), rel=1e-5, abs=0)


def test_only_constant_empty_and_duplicate_columns_go(rng):
    a = rng.normal(size=50)
    columns = {"b": a, "a": a, "shifted": a + 1, "tiny": a * 1e-30, "same": np.full(50, 0.1 + 0.2)}
    result = run(variance, pl.DataFrame({"y": a**2, **columns, "none": np.full(50, np.nan)}))
    assert set(result.names) == {"a", "shifted", "tiny"}
    reasons = scores(result, ["b", "same", "none"])["reason"].to_list()
    assert reasons == ["duplicate of a", "constant", "empty"]


def test_a_column_that_varies_only_in_rows_without_an_outcome_is_constant(rng):
    table = pl.DataFrame({"y": [None, *rng.normal(size=30)], "x": rng.normal(size=31)})
    assert run(variance, table.with_columns(c=pl.Series([0.01] + [0.7] * 30))).names == ["x"]


@pytest.mark.parametrize(
    ("given", "count"),
    [({"variance_keep": "10%"}, 10), ({"variance_keep": "999"}, 100), ({"min_sd": 10}, 30)],
)
def test_deeper_cuts_and_the_jump(rng, given, count):
    x = rng.normal(size=(100, 80))
    x[:30] *= 100
    result = run(variance, frame(x, y=rng.normal(size=80)), **given)
    assert result.names == [f"x{place}" for place in np.argsort(-x.std(axis=1))[:count]]
    assert (result.facts.jump.kept, result.facts.jump.clear) == (30, True)
    quantiles = result.tables["quantiles.csv"]
    assert quantiles["sd"][50] == pytest.approx(np.median(x.std(axis=1, ddof=1)), rel=1e-5)
    assert quantiles["kept"][[0, 50, 100]].to_list() == [100, 50, 1]


@pytest.mark.parametrize("task", ["regression", "binary", "multiclass"])
def test_p_and_q_values_agree_with_scikit_learn(task):
    planted = Planted(300, true=3, task=task)
    table = planted.frame(200)
    x, y = table.drop("y").to_numpy().astype(float), table["y"].to_numpy()
    _, reference = (f_regression if task == "regression" else f_classif)(x, y)
    found = scores(run(screen, table), planted.names)
    assert found["p_value"].to_numpy() == pytest.approx(reference, rel=0.01, abs=0)
    rates = stats.false_discovery_control(reference)
    assert found["q_value"].to_numpy() == pytest.approx(rates, rel=0.01, abs=0)


def test_poisson_and_cox_statistics_are_score_tests(rng):
    x = rng.normal(size=(4, 400))
    count, time = rng.binomial(6, 0.3, 400), rng.exponential(np.exp(0.2 * x[0]))
    null = sm.GLM(count, np.ones(400), sm.families.Poisson()).fit()
    reference = [null.score_test(exog_extra=column[:, None])[0][0] for column in x]
    found = scores(run(screen, frame(x, y=count), task="count"), frame(x).columns)
    assert found["statistic"].to_numpy() == pytest.approx(reference, rel=1e-3)
    models = [sm.PHReg(time, column[:, None]) for column in x]
    reference = [-(m.score(np.zeros(1))[0] ** 2) / m.hessian(np.zeros(1))[0, 0] for m in models]
    found = scores(run(screen, frame(x, y=time, event=np.ones(400))), frame(x).columns)
    assert found["statistic"].to_numpy() == pytest.approx(reference, rel=0.05)


def test_screen_adjusts_for_covariates(rng):
    x = rng.normal(size=(5, 150))
    x[1:] += x[0]
    y = x[0] + 0.3 * x[1] + rng.normal(size=150)
    found = scores(run(screen, frame(x, y=y), always=("x0",)), ["x1", "x2", "x3", "x4"])
    fits = [sm.OLS(y, sm.add_constant(x[[0, place]].T)).fit() for place in range(1, 5)]
    assert found["p_value"].to_list() == pytest.approx([fit.pvalues[2] for fit in fits], rel=1e-3)


def test_each_fold_fills_missing_cells_from_its_own_rows(rng):
    x, y = rng.lognormal(size=(30, 90)), rng.normal(size=90)
    x[rng.random(x.shape) < 0.2] = np.nan
    own = study(frame(x, y=y), preprocess="none")
    statistics = single_statistics(own.folds, own.candidates)
    for found, rows in zip(statistics.T, own.layout.splits.folds, strict=True):
        seen = x[:, rows.train]
        seen = np.where(np.isnan(seen), np.nanmean(seen, axis=1, keepdims=True), seen)
        reference = len(rows.train) * np.corrcoef(seen, y[rows.train])[-1, :-1] ** 2
        gaps = (
            len(rows.train) * np.corrcoef(np.isnan(x[:, rows.train]), y[rows.train])[-1, :-1] ** 2
        )
        reference = np.maximum(reference, gaps)
        assert found == pytest.approx(reference, abs=1e-3)


def test_a_column_scores_by_its_missing_cells_where_those_say_more(rng):
    x, y = rng.normal(size=(3, 200)), rng.normal(size=200)
    x[0, y + rng.normal(size=200) > 1] = np.nan
    x[1] = np.where(rng.random(200) < 0.1, np.nan, x[1] + y)
    own = study(frame(x, y=y))
    seen = [np.isnan(x[0]), np.nan_to_num(x[1], nan=np.nanmean(x[1])), x[2]]
    reference = [200 * np.corrcoef(each, y)[0, 1] ** 2 for each in seen]
    assert single_statistics([own.final], own.candidates)[:, 0] == pytest.approx(
        reference, rel=1e-3
    )


def test_a_skewed_perfect_separator_comes_first_with_a_warning(rng):
    y = np.arange(200) % 2
    x = np.array([y + rng.normal(0, 0.4, 200), y * rng.lognormal(0, 2, 200)])
    result = run(screen, frame(x, y=y))
    assert result.names == ["x1", "x0"]
    assert "'x1'" in result.facts.notes[0]
    assert "leak" in result.facts.notes[0]


def test_noise_passes_the_noise_level_one_time_in_twenty(rng):
    x = rng.normal(size=(200, 40))
    runs = [run(screen, frame(x, y=rng.normal(size=40))) for _ in range(60)]
    assert 1 <= sum(result.facts.above_noise > 0 for result in runs) <= 8


@pytest.mark.parametrize(
    ("change", "columns", "advised"),
    [
        (lambda x: 100 + (x - 100) / 100, 20, True),  # idle channels, at the others' level
        (lambda x: x / 1000, 20, False),
        (lambda x: x * 1000, 6, False),
        (lambda x: (x - 100) / 1000, 20, False),
        (lambda x: 100 + (x - 100) / 100, 94, False),  # most columns cannot all be idle
    ],
)
def test_a_jump_that_may_only_reflect_units_is_no_place_to_cut(rng, change, columns, advised):
    x = rng.normal(100, 30, size=(100, 80))
    x[:columns] = change(x[:columns])
    facts = run(variance, frame(x, y=rng.normal(size=80))).facts
    assert facts.jump.clear
    assert ("cuts there" in stage_detail(facts)) == advised

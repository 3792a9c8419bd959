"""The test for signal holds its level and keeps its power. `make accuracy` has the long form."""

import numpy as np
import polars as pl
import pytest
import statsmodels.api as sm
from scipy import stats
from support import Run, frame, shell, study

from benchmarks.nulls import NULLS
from featcut.learners.scans import Adjustment, robust_statistics, single_statistics
from featcut.learners.signal.permutation import permutation_test


@pytest.mark.parametrize("case", NULLS)
def test_null_tables_seldom_pass_the_permutation_test(case):
    alarms = 0
    for seed in range(12):
        x, given, settings = NULLS[case](np.random.default_rng(seed))
        roles = {role: role for role in ("groups", "order_by") if role in given}
        own = study(x.hstack(pl.DataFrame(given)), **settings, **roles)
        alarms += permutation_test(own.final, own.candidates, 0) <= 0.04
    assert alarms <= 2


def test_the_robust_statistic_is_the_sandwich_score_test(rng):
    x, y = rng.normal(size=(5, 80)), rng.standard_t(3, 80)
    own = study(frame(x, y=y))
    null = Adjustment.of(own.final)
    statistics, inflations = robust_statistics(null, [null.residual], own.candidates)
    parts = (x - x.mean(axis=1, keepdims=True)) * null.residual
    reference = parts.sum(axis=1) ** 2 / np.square(parts).sum(axis=1)
    assert (statistics / inflations)[:, 0] == pytest.approx(reference, rel=1e-3)


def test_a_category_is_tested_as_a_whole(rng):
    level = rng.integers(0, 12, 600)
    y = 0.25 * rng.normal(size=12)[level] + rng.normal(size=600)
    own = study(pl.DataFrame({"y": y, "kind": [f"k{n}" for n in level]}))
    found = single_statistics([own.final], own.candidates).item()
    explained = sm.OLS(y, np.eye(12)[level]).fit().rsquared
    assert stats.chi2.sf(found, 1) == pytest.approx(stats.chi2.sf(600 * explained, 11), rel=1e-3)


def test_unequal_spread_lets_no_noise_past_the_entry_threshold():
    extra = 0
    for seed in range(5):
        rng = np.random.default_rng(seed)
        spread = np.exp(rng.normal(size=200) / 2)
        x = rng.normal(size=(1000, 200)) * spread
        run = Run(frame(x, y=2 * x[0] + rng.normal(size=200) * spread))
        extra += run.results["swap"].facts.beat_chance - 1
        assert run.names[0] == "x0"
    assert extra <= 2


@pytest.mark.parametrize("features", ["white", "walks"])
def test_a_trend_hides_no_signal_and_adds_no_features(features, rng):
    x = rng.normal(size=(300, 300))
    x = x.cumsum(axis=1) if features == "walks" else x
    y = 2 * x[0] + rng.normal(size=300).cumsum() / 3 + np.arange(300) / 20 + rng.normal(size=300)
    run = Run(frame(x, y=y, t=np.arange(300)), order_by="t")
    assert run.names[0] == "x0" and len(run.names) <= 3
    latest = frame(x)[-10:]
    assert run.model.predict(latest)["prediction"].mean() == pytest.approx(y[-10:].mean(), abs=1.5)


def test_the_last_line_says_when_only_covariates_predict(rng, tmp_path):
    x = rng.normal(size=(60, 100))
    frame(x, y=x[0] + rng.normal(size=100) / 2).write_csv(tmp_path / "t.csv")
    said = shell("featcut run t.csv --target y --always x0", tmp_path).stderr
    assert said.splitlines()[-1].startswith("No feature adds to the --always covariates")


@pytest.mark.parametrize(("rows", "named"), [(22, False), (60, True)])
def test_a_leak_is_named_only_where_chance_would_not_separate(rows, named, rng):
    x, y = rng.normal(size=(2000, rows)), np.arange(rows) % 2
    x[0] += 8 * y
    assert bool(Run(frame(x, y=y)).results["screen"].facts.notes) == named

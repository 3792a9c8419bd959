"""A covariate of many levels has no indicators while it is fitted, and gives their results."""

import numpy as np
import polars as pl
import pytest
import statsmodels.api as sm
from support import TASKS, Run, frame, study

from benchmarks.planted import Planted
from featcut.learners.design import Design
from featcut.learners.fit import Fit
from featcut.learners.scans import single_statistics
from featcut.learners.swap.search import Limits, search_within
from featcut.model.terms import singles, variable
from featcut.run.output.export import export_model
from featcut.solvers.newton import refit

LEVELS, ROWS = 60, 600


def sites(seed=0):
    """x0 acts. x1 only echoes the site, which acts too."""
    rng = np.random.default_rng(seed)
    site, shift = rng.integers(LEVELS, size=ROWS), rng.normal(size=LEVELS)
    x = rng.normal(size=(8, ROWS))
    x[:2] += 2 * shift[site]
    return x, site, (x[0] - shift[site]) / 1.5


def named(site):
    return [f"s{each}" for each in site]


def searched(run):
    fit = run.results["swap"].value.shortlists[run.study.final.key].searched[0]
    return fit.terms[Design(run.study.final, []).fixed :]


@pytest.mark.parametrize("weighted", [False, True])
def test_least_squares_equals_the_fit_with_indicators(weighted):
    (x, site, signal), rng = sites(), np.random.default_rng(1)
    y, weights = signal + rng.normal(size=ROWS), rng.uniform(0.2, 3, ROWS) ** weighted
    table = frame(x, y=y, w=weights, site=named(site))
    own = study(table, always=("site", "x2"), weights="w", independent_rows=True)
    columns = np.flatnonzero(own.table.names.is_in(["x0", "x1"]).to_numpy())
    design = Design(own.final, singles(variable(columns)), precise=True)
    assert len(design.x) == 5
    fit = Fit.of(design, np.arange(5), refit(design.x, design.outcome, design.baseline))
    model = export_model(own, fit, np.r_[own.catalog.always, columns])
    reference = sm.WLS(y, np.c_[np.eye(LEVELS)[site], x[:3].T], weights).fit()
    predicted = model.predict(table)["prediction"].to_numpy()
    assert predicted == pytest.approx(reference.fittedvalues, abs=1e-4)


def test_the_screen_is_the_score_test_given_the_indicators():
    x, site, signal = sites()
    y = signal + np.random.default_rng(1).normal(size=ROWS)
    own = study(frame(x, y=y, site=named(site)), always=("site",), independent_rows=True)
    indicators, both = np.eye(LEVELS)[site], np.c_[y, x.T]
    left = both - indicators @ np.linalg.lstsq(indicators, both)[0]
    reference = ROWS * np.corrcoef(left.T)[0, 1:] ** 2
    found = single_statistics([own.final], own.candidates)[:, 0]
    assert found == pytest.approx(reference, rel=2e-3, abs=1e-3)


@pytest.mark.parametrize("task", TASKS)
def test_an_echo_of_the_levels_stays_out_and_the_saved_model_is_the_fit(task):
    x, site, signal = sites()
    outcome = Planted(8, task=task).outcome(signal, np.random.default_rng(1))
    table = frame(x, **outcome, site=named(site))
    table = table.with_columns(pl.when(pl.int_range(ROWS) % 50 > 0).then("site"))
    run = Run(table, task=task, always=("site",), independent_rows=True)
    assert {"site", "x0"} <= set(run.names)
    assert [run.study.catalog.label(t) for t in searched(run)] == ["x0"]
    fitted = run.fitted.final.fit.predict(run.study.final, run.study.final.rows)
    assert run.model.linear_predictor(table) == pytest.approx(fitted, abs=1e-3)


def test_levels_of_two_rows_do_not_let_noise_in():
    """Half of the rows' freedom is spent on them, which doubles what a useless column gains."""
    entered = 0
    for seed in range(60):
        rng, site = np.random.default_rng(seed), np.arange(300) // 2
        y = rng.normal(size=150)[site] + rng.normal(size=300)
        table = frame(rng.normal(size=(200, 300)), y=y, site=named(site))
        own = study(table, always=("site",), independent_rows=True, folds="2")
        found = search_within(own.final, own.candidates, Limits(200, 0.03))
        entered += len(found.fit.terms) > Design(own.final, []).fixed
    assert entered <= 6

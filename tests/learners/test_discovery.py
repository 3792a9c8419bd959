"""Q-values, `--fdr` and `--within`."""

from itertools import combinations
from math import factorial

import numpy as np
import pytest
from support import Run, frame, job, summary

from benchmarks.planted import Planted
from featcut.report.text import score_line
from featcut.results.saved import Saved
from featcut.solvers.inclusion import Posterior


@pytest.mark.parametrize("rows", [15, 60])
def test_the_sampler_agrees_with_fitting_every_subset(rows):
    rng = np.random.default_rng(0)
    x = np.vstack([np.ones(rows), rng.normal(size=(8, rows))])
    x[2] = x[1] + x[2] / 2
    y = (0.6 * x[1] + 0.4 * x[3] + rng.normal(size=rows))[None]
    y -= y.mean()
    penalties, sets = rng.uniform(2, 4, 9), np.eye(9, dtype=bool)[[1, 1, 3, 5]]
    sets[1, 2] = True
    subsets = [list(each) for size in range(7) for each in combinations(range(1, 9), size)]
    weights = []
    for own in subsets:
        left = np.linalg.lstsq(x[[0, *own]].T, y[0])[1][0] / np.square(y).sum()
        weights.append(
            (left + 1 / 20) ** (-(rows - 1) / 2)
            * np.exp(-penalties[own].sum())
            * factorial(len(own))
        )
    met = np.array([sets[:, own].any(axis=1) for own in subsets])
    found = Posterior(x, y, np.square(y).sum(), 1, rows - 1, 20, penalties, most=6).chances(
        sets, np.array([0]), 6000, rng
    )
    assert found == pytest.approx(np.average(met, axis=0, weights=weights), abs=0.03)


def test_a_member_with_a_vast_penalty_leaves():
    rng = np.random.default_rng(0)
    x = np.vstack([np.ones(50), rng.normal(size=(2, 50))])
    y = (x[1] + rng.normal(size=50) / 2)[None]
    y -= y.mean()
    posterior = Posterior(x, y, np.square(y).sum(), 1, 49, 5, np.array([0, 3, 5000.0]), most=2)
    found = posterior.chances(np.eye(3, dtype=bool)[1:], np.arange(3), 200, rng)
    assert found == pytest.approx([1, 0], abs=1e-3)


@pytest.fixture(scope="module")
def weak():
    planted = Planted(2000, true=12, r2=0.65, suppressor=False)
    return planted, planted.frame(200)


def test_fdr_lists_just_the_confirmed_features_and_scores_that_list(weak):
    planted, table = weak
    whole, strict = Run(table, folds="4"), Run(table, folds="4", fdr=0.1)
    rates = {each.feature: each.q_value for each in whole.evidence()}
    assert set(strict.names) == {name for name, rate in rates.items() if rate <= 0.1}
    assert 3 <= len(strict.names) < len(whole.names)
    near = {int(name[1:]) + step for name in planted.answer for step in (-1, 0, 1)}
    assert sum(int(name[1:]) not in near for name in strict.names) <= len(strict.names) / 4
    assert {each.feature: each.q_value for each in strict.evidence()}.items() <= rates.items()
    assert strict.score["low"] < strict.r2_on(planted.frame(3000, 1)) < strict.score["high"]


def test_near_alike_columns_vouch_for_each_other():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(300, 150))
    x[:3] = (shared := rng.normal(size=150)) + x[:3] / 10
    found = Run(frame(x, y=shared + rng.normal(size=150)), folds="4").evidence()
    assert (
        0
        < sum(each.q_value < 0.01 for each in found)
        == sum(int(each.feature[1:]) < 3 for each in found)
    )


def test_many_faint_effects_predict_but_confirm_nothing(tmp_path):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(120, 200))
    frame(x, y=x.sum(axis=0)).write_parquet(tmp_path / "t.parquet")
    assert job(tmp_path / "t.parquet", tmp_path / "out", folds="3", fdr=1e-12)[0] == []
    assert summary(tmp_path / "out")["stages"][3]["signal"]
    assert "No feature is confirmed" in score_line(Saved([tmp_path / "out"]).summary)
    assert "No predictor of" in (tmp_path / "out/report.html").read_text()


@pytest.mark.parametrize("margin", [0.0, 0.05, 0.2])
def test_within_takes_the_shortest_list_that_scores_near_the_best(weak, margin):
    run = Run(weak[1], folds="4", within=margin)
    sizes = run.table("lasso", "sizes.csv")
    near = sizes.filter(sizes["score"] >= sizes["score"].max() - margin)
    assert near["size"].min() == len(run.names) == sizes.filter("chosen")["size"].item()

"""Changing the outcomes of a fold's test rows changes nothing that the fold learns."""

import numpy as np
import polars as pl
import pytest
from sklearn.metrics import roc_auc_score
from support import TASKS, Run, frame

from benchmarks.planted import Planted
from featcut.settings import STAGES

ROWS = 150
VARIANTS = {
    "plain": {"folds": "part"},
    "groups": {"folds": "part", "groups": "pair"},
    "time": {"order_by": "day"},
    "interactions": {"folds": "part", "interactions": True},
    "merging": {"folds": "part", "min_correlation": 0.6},
    "accuracy": {"folds": "part", "prefer": "accuracy"},
    "random swaps": {"folds": "part", "strategy": "random", "swap_keep": "8", "max_q": 0.9},
    "confirmed": {"folds": "part", "fdr": 0.3, "within": 0.02, "linear": True},
    "two cohorts": {"folds": "cohort"},
}


def table_for(task, given):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(60, ROWS)) + 1.5 * rng.normal(size=(20, ROWS)).repeat(3, axis=0)
    x[30:] = np.exp(x[30:] / 2)
    signal = x[:12].sum(axis=0) + x[0] * x[3]
    outcome = Planted(1, r2=0.8, task=task).outcome(signal / signal.std(), rng)
    row = np.arange(ROWS)
    roles = {"part": row // 2 % 5, "pair": row // 2, "day": row, "cohort": row % 2}
    used = {name: values for name, values in roles.items() if name in given.values()}
    return frame(x, **outcome, **used, kind=rng.choice(list("abcdefghijklmno"), ROWS))


def learned_by(run, fold):
    training, held = run.study.folds[fold], run.held_out().filter(fold=fold + 1)
    lists = [run.results[stage].value.columns_for(training).tolist() for stage in STAGES[1:3]]
    said = held.select(pl.selectors.float() - pl.selectors.matches("truth")).to_numpy()
    return [*lists, sorted(run.fitted.folds[fold].fit.terms)], said


@pytest.mark.parametrize("variant", VARIANTS)
@pytest.mark.parametrize("task", TASKS)
def test_a_fold_never_sees_its_test_outcomes(task, variant, monkeypatch):
    monkeypatch.setattr("featcut.tuning.POOL_COLUMNS", (10, 15))  # so that rescreens have work
    given = {"screen_keep": "25"} | VARIANTS[variant]
    table, fold = table_for(task, given), 1
    first = Run(table, task=task, **given)
    test = first.study.layout.splits.folds[fold].test
    outcome = [name for name in ("y", "event") if name in table.columns]
    others = np.random.default_rng(1).choice(ROWS, len(test))
    changed = table.with_columns(table[n].clone().scatter(test, table[n][others]) for n in outcome)
    second = Run(changed, task=task, **given)

    (lists, said), (other_lists, other_said) = learned_by(first, fold), learned_by(second, fold)
    assert lists == other_lists
    assert said == pytest.approx(other_said, abs=1e-9)
    assert first.score != second.score
    assert len(lists[0]) <= 25


def test_the_sealed_table_needs_its_rescreens(monkeypatch):
    monkeypatch.setattr("featcut.tuning.POOL_COLUMNS", (10, 15))
    run = Run(table_for("regression", {}), screen_keep="25")
    scores = run.table("swap").filter(pl.col("score").is_not_null())
    assert set(scores["name"]) - set(run.listed("screen"))


def test_the_score_is_that_of_the_held_out_table():
    run = Run(Planted(100, true=3, task="binary").frame(200), folds="4")
    held = run.held_out()
    assert held["fold"].value_counts().sort("fold").rows() == [(n, 50) for n in (1, 2, 3, 4)]
    assert run.score["value"] == pytest.approx(roc_auc_score(held["truth"], held["probability_1"]))

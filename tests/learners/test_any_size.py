"""One algorithm at every size: the budget sets amounts, and those change no clear answer."""

from itertools import pairwise

import numpy as np
import pytest
from support import TASKS, Run, frame

from benchmarks.planted import Planted
from featcut.budget import Budget
from featcut.learners.swap.curves import curve_gains
from featcut.model.curves import CURVES


def test_the_budget_has_no_cliff():
    budgets = [Budget.of(int(rows), 1) for rows in np.geomspace(10, 1e7, 500)]
    for fewer_rows, more_rows in pairwise(budgets):
        assert 0 <= fewer_rows.pool - more_rows.pool <= max(1, 0.05 * fewer_rows.pool)
        assert 0 <= fewer_rows.neighbours - more_rows.neighbours <= 1


@pytest.mark.parametrize("task", ["regression", "binary"])
def test_a_tall_tables_budget_finds_what_a_short_ones_does(task, monkeypatch):
    planted = Planted(600, true=8, task=task)
    table = planted.frame(2000)
    ample = Run(table)
    monkeypatch.setattr(
        Budget,
        "of",
        lambda *_: Budget(pool=10, tuning_rows=800, validation_rows=10_000, neighbours=1),
    )
    scant = Run(table)
    assert len(scant.listed("swap")) < 100 < len(ample.listed("swap"))
    assert set(scant.names) == set(ample.names) == planted.answer
    assert scant.score["value"] == pytest.approx(ample.score["value"], abs=0.01)


def test_faint_effects_are_found_on_many_rows():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(120, 60_000))
    x[2] = 0.95 * x[1] + np.sqrt(1 - 0.95**2) * x[2]
    faint = 0.08 * (x[2] - 0.95 * x[1]) + 0.025 * x[3] + 0.02 * x[0] ** 2
    run = Run(frame(x, y=x[0] + x[1] + faint + rng.normal(size=60_000)), skip_score=True)
    assert set(run.names) == {"x0", "x1", "x2", "x3"}
    assert any(term.curve for term in run.model.terms)


@pytest.mark.parametrize("seed", range(3))
def test_the_gain_of_a_curve_on_bins_is_that_on_the_rows(seed):
    rng = np.random.default_rng(seed)
    z = rng.standard_t(6, 20_000) / 1.22
    y = 0.15 * CURVES[9 * seed].apply(z) + rng.normal(size=len(z))

    def residual(*terms):
        x = np.c_[np.ones(len(z)), *terms]
        return y - x @ np.linalg.lstsq(x, y)[0]

    left = residual(z)
    reference = [left @ left - np.square(residual(z, c.apply(z))).sum() for c in CURVES]
    found = curve_gains(z, z[None], left[None], np.ones(len(z)))
    assert found == pytest.approx(reference, rel=0.05, abs=1)


@pytest.mark.parametrize("task", TASKS)
def test_a_very_rare_outcome_is_still_explained(task, monkeypatch):
    monkeypatch.setattr("featcut.tuning.TUNING_ROWS", 3000)
    rng, rows = np.random.default_rng(0), 12_000
    x, rare = rng.normal(size=(6, rows)), rng.permutation(rows) < 25
    x[3] += 3 * rare
    outcome = {
        "regression": {"y": rare * rng.lognormal(size=rows)},
        "binary": {"y": rare},
        "multiclass": {"y": np.where(rare, "c", np.where(x[5] > 0, "a", "b"))},
        "count": {"y": rare * rng.integers(1, 9, rows)},
        "survival": {"y": rng.uniform(1, 9, rows), "event": rare},
    }[task]
    run = Run(frame(x, **outcome), task=task, linear=True)
    assert "x3" in run.names
    if run.study.outcome.classes:
        assert all(each.observed.shares().min() > 1e-3 for each in run.study.sets)

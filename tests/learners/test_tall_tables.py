"""What a tall table leaves out changes no answer."""

import numpy as np
import pytest
from support import TASKS, Run, frame, study

from featcut import tuning
from featcut.learners.shapes import _best_curve_gain
from featcut.model.curves import CURVES


def test_what_the_scout_cannot_see_is_found_on_all_rows():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(120, 60_000))
    x[2] = 0.95 * x[1] + np.sqrt(1 - 0.95**2) * x[2]
    faint = 0.08 * (x[2] - 0.95 * x[1]) + 0.025 * x[3] + 0.02 * x[0] ** 2
    run = Run(frame(x, y=x[0] + x[1] + faint + rng.normal(size=60_000)))
    assert len(run.study.final.scout.rows) == pytest.approx(tuning.TELLING_ROWS, rel=0.05)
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
    reference = left @ left - min(np.square(residual(z, c.apply(z))).sum() for c in CURVES)
    found = _best_curve_gain(z, z[None], left[None], np.ones(len(z)))
    assert found == pytest.approx(reference, rel=0.05, abs=1)


@pytest.mark.parametrize("task", TASKS)
def test_an_outcome_too_rare_for_the_scout_is_still_explained(task):
    rng = np.random.default_rng(0)
    x, rows = rng.normal(size=(6, 41_000)), np.arange(41_000)
    scouted = study(frame(x, y=rows + 0.5), independent_rows=True).final.scout.observed.y[0]
    rare = np.isin(rows, rng.choice(np.delete(rows, scouted.astype(int)), 40, replace=False))
    x[3] += 3 * rare
    outcome = {
        "regression": {"y": rare * rng.lognormal(size=len(rows))},
        "binary": {"y": rare},
        "multiclass": {"y": np.where(rare, "c", np.where(x[5] > 0, "a", "b"))},
        "count": {"y": rare * rng.integers(1, 9, len(rows))},
        "survival": {"y": rng.uniform(1, 9, len(rows)), "event": rare},
    }[task]
    assert "x3" in Run(frame(x, **outcome), task=task, independent_rows=True, linear=True).names

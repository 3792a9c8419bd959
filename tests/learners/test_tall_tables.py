"""What a tall table leaves out changes no answer."""

import numpy as np
import pytest
from support import Run, frame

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

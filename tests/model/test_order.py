"""Order statistics by bisection, against counting."""

import numpy as np
import pytest
from scipy import stats

from featcut.data.matrix.tally import Tally
from featcut.model.preprocessing.order import Negated, Ordered


@pytest.mark.parametrize("counted", [False, True])
@pytest.mark.parametrize("rows", [1, 2, 7, 64, 201])
def test_counts_places_and_shapes_are_those_of_the_values(rows, counted):
    rng = np.random.default_rng(rows)
    cells = rng.lognormal(size=(6, rows)).round(1).astype(np.float32)
    cells[:, 1:][rng.random((6, rows - 1)) < 0.2] = np.nan
    counts = rng.integers(1, 4, cells.shape) if counted else None
    shift, scale = rng.normal(size=6) * 100, 2.0 ** rng.integers(-3, 3, 6)
    ordered = Ordered(Tally(cells, counts), shift, scale)
    negated, limits = Negated(ordered), ordered.at(ordered.count // 3)
    skewness, kurtosis = ordered.shape_within(limits, ordered.most)
    for n, own in enumerate(cells):
        own = own.repeat(counts[n] if counted else 1).astype(float)
        values = np.sort(own[~np.isnan(own)]) * scale[n] + shift[n]
        assert (ordered.present[n], limits[n]) == (len(values), values[len(values) // 3])
        assert ordered.count_up_to(limits)[n] == (values <= limits[n]).sum()
        assert ordered.count_below(limits)[n] == (values < limits[n]).sum()
        assert negated.count_up_to(-limits)[n] == (values >= limits[n]).sum()
        assert negated.at(ordered.count // 3)[n] == np.sort(-values)[len(values) // 3]
        if np.ptp(held := values.clip(limits[n])):
            reference = stats.skew(held), stats.kurtosis(held)
            assert (skewness[n], kurtosis[n]) == pytest.approx(reference, abs=1e-3)

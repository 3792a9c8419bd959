"""What `--fdr 0.1` lists, beside two other ways to control false discoveries."""

from dataclasses import replace

import numpy as np
from scipy.stats import false_discovery_control, pearsonr
from sklearn.linear_model import lars_path

from benchmarks.planted import Planted
from featcut import FeatcutSelector

ROWS, RATE = 250, 0.1
FIFTEEN = Planted(10_000, true=15, suppressor=False)
DISCOVERIES = {  # the table, and the runs
    "fdr-regression": (FIFTEEN, 50),
    "fdr-binary": (replace(FIFTEEN, task="binary", r2=0.9), 50),
    "fdr-noise": (replace(FIFTEEN, r2=0.0), 20),
    "fdr-noise-binary": (replace(FIFTEEN, task="binary", r2=0.0), 20),
}


def confirmed(x, y):
    return FeatcutSelector(threads=1, fdr=RATE).fit(x, y).get_support(indices=True)


def stability_selection(x, y, halves=50, share=0.6):
    """Meinshausen and Bühlmann's, with as many columns a half as bound the false ones by 1."""
    steps = int(np.sqrt((2 * share - 1) * x.shape[1]))
    rng, counts = np.random.default_rng(0), np.zeros(x.shape[1])
    for _ in range(halves):
        rows = rng.permutation(len(y))[: len(y) // 2]
        own = (x[rows] - x[rows].mean(axis=0)) / x[rows].std(axis=0)
        centred = (y[rows] - y[rows].mean()).astype(own.dtype)
        counts[lars_path(own, centred, max_iter=steps, return_path=False)[1]] += 1
    return np.flatnonzero(counts >= share * halves)


def one_at_a_time(x, y):
    """Benjamini and Hochberg's rule on each column's own test."""
    p_values = pearsonr(x.astype(float), y[:, None].astype(float), axis=0).pvalue
    return np.flatnonzero(false_discovery_control(p_values) <= RATE)


METHODS = {"featcut": confirmed, "stability": stability_selection, "BH": one_at_a_time}


def discovery_run(name, seed):
    """Per method: the true columns listed, and the false share with neighbours as true or not."""
    planted = replace(DISCOVERIES[name][0], seed=seed)
    x, outcome = planted.draw(ROWS)
    true = np.flatnonzero(np.isin(planted.names, list(planted.answer)) & bool(planted.r2))
    results = []
    for method in METHODS.values():
        listed = method(x.T, outcome["y"])
        exact, near = np.isin(listed, true), np.isin(listed, [true - 1, true, true + 1])
        results += [exact.sum(), *((~right).sum() / max(len(listed), 1) for right in (near, exact))]
    return results

"""Tables of independent rows that could be mistaken for related ones."""

import numpy as np

from benchmarks.nulls import normal, sparse, table


def plain(rng):
    return table(normal(rng)), rng.standard_normal(100)


def narrow(rng):
    x = rng.standard_normal((rng.integers(2, 15), rng.integers(30, 400)))
    return table(x), x[0] + rng.standard_normal(x.shape[1])


def yes_or_no(rng):
    x = (rng.random((rng.integers(4, 40), 400)) < 0.2) * 1.0
    return table(x), x[0] + rng.standard_normal(400)


def mostly_zero(rng):
    return table(sparse(rng, 300) * (rng.random((500, 300)) < 0.1)), rng.integers(0, 2, 300)


def sorted_cell_types(rng):
    types = rng.integers(3, 13)
    kind = np.sort(rng.choice(types, 400, p=rng.dirichlet(np.full(types, 8))))
    return table(normal(rng, types)[:, kind] + normal(rng, 400)), np.char.add(
        "type", kind.astype(str)
    )


def spectra(rng):
    amounts = rng.random((rng.integers(1, 8), 200))
    bands = np.exp(-np.square((np.linspace(0, 1, 300)[:, None] - rng.random(len(amounts))) / 0.1))
    return table(bands @ amounts + rng.normal(0, 1e-3, (300, 200))), amounts[0]


def idle_date_and_site(rng):
    x, day = normal(rng, 200), np.datetime64("2024-01-01") + np.arange(200).astype("m8[D]")
    site = np.char.add("s", rng.integers(0, 25, 200).astype(str))
    return table(x, date=day, site=site), x[0] + rng.standard_normal(200)


INDEPENDENT = [
    plain,
    narrow,
    yes_or_no,
    mostly_zero,
    sorted_cell_types,
    spectra,
    idle_date_and_site,
]

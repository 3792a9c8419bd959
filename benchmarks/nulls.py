"""Tables in which no feature predicts the outcome of a new subject or a later day.

Each case takes a random generator, and gives the features, `fit`'s arguments and any settings.
"""

import numpy as np
import polars as pl

from benchmarks.planted import Planted

ROWS, COLUMNS = 100, 500


def table(x, **more):
    return pl.from_numpy(x.T, orient="row").with_columns(
        **{k: pl.Series(v) for k, v in more.items()}
    )


def normal(rng, rows=ROWS):
    return rng.standard_normal((COLUMNS, rows))


def sparse(rng, rows=ROWS):
    present = rng.random((COLUMNS, rows)) < rng.uniform(0.02, 0.3, (COLUMNS, 1))
    return present * np.ceil(np.exp(normal(rng, rows) + 1))


def of_task(task):
    def case(rng):
        outcome = Planted(1, r2=0, task=task).outcome(np.zeros(ROWS), rng)
        return table(normal(rng)), outcome, {"task": task}

    return case


def skewed(rng):
    return table(np.exp(1.5 * normal(rng))), {"y": rng.lognormal(size=ROWS)}, {}


def sparse_counts(rng):
    y = rng.negative_binomial(1, 0.2, ROWS)
    return table(sparse(rng)), {"y": y}, {"task": "count"}


def discrete(rng):
    x = rng.binomial(2, rng.uniform(0.03, 0.5, (COLUMNS, 1)), (COLUMNS, ROWS))
    words = {f"kind{n}": rng.choice(list("abcdefghijklmnop")[: 3 + n], ROWS) for n in range(12)}
    return table(x, **words), {"y": rng.standard_normal(ROWS)}, {}


def rare_class(rng):
    return table(sparse(rng)), {"y": rng.permutation(np.arange(ROWS) < 8)}, {}


def rare_classes(rng):
    y = rng.permutation(np.repeat(list("abcd"), [70, 22, 5, 3]))
    return table(np.exp(normal(rng))), {"y": y}, {}


def unequal_spread(declared):
    def case(rng):
        depth = rng.standard_normal(ROWS)
        x, noise = normal(rng) * np.exp(depth / 2), rng.standard_normal(ROWS) * np.exp(depth / 2)
        if declared:
            return table(x, depth=depth), {"y": depth + noise}, {"always": ("depth",)}
        return table(x), {"y": noise}, {}

    return case


def visits(rng, subjects, spread):
    """From one to five rows a subject."""
    who = rng.permutation(np.repeat(np.arange(subjects), rng.integers(1, 6, subjects)))
    return normal(rng, subjects)[:, who] + spread * normal(rng, len(who)), who


def declared_groups(subjects):
    def case(rng):
        x, who = visits(rng, subjects, 1)
        y = rng.standard_normal(subjects)[who] + 0.5 * rng.standard_normal(len(who))
        return table(x), {"y": y, "groups": who}, {}

    return case


def subject_column(rng):
    x, who = visits(rng, 40, 1.5)
    y = rng.permutation(np.arange(40) < 10)[who]
    return table(np.exp(x), patient=[f"P{n}" for n in who]), {"y": y}, {}


def replicates(rng):
    x, who = visits(rng, 40, 0.5)
    return table(x), {"y": rng.standard_normal(40)[who]}, {}


def walks(declared):
    def case(rng):
        x, y = normal(rng, 150).cumsum(axis=1), rng.standard_normal(150).cumsum()
        return table(x), {"y": y} | ({"order_by": np.arange(150)} if declared else {}), {}

    return case


def dated_trends(rng):
    """Everything follows one trend and one season, and nothing more."""
    day = rng.permutation(150)
    course = np.array([day / 50, np.sin(day / 12)])
    x = rng.standard_normal((COLUMNS, 2)) @ course + normal(rng, 150)
    y = course.sum(axis=0) + rng.standard_normal(150)
    return table(x, date=np.datetime64("2024-01-01") + day.astype("m8[D]")), {"y": y}, {}


NULLS = {
    **{t: of_task(t) for t in ("regression", "binary", "multiclass", "count", "survival")},
    "skewed": skewed,
    "sparse": sparse_counts,
    "discrete": discrete,
    "rare-class": rare_class,
    "rare-classes": rare_classes,
    "spread-declared": unequal_spread(True),
    "spread-hidden": unequal_spread(False),
    "groups": declared_groups(40),
    "few-groups": declared_groups(14),
    "subject-column": subject_column,
    "replicates": replicates,
    "walks-declared": walks(True),
    "walks-undated": walks(False),
    "trends-dated": dated_trends,
}

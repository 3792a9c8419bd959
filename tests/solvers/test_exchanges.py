"""The random walk's closed forms, against leaving each row out and refitting."""

import numpy as np
import pytest

from featcut.solvers.exchanges import Walk


def problem(outputs, columns=30, rows=40):
    rng = np.random.default_rng(outputs)
    x = np.vstack([np.ones(rows), rng.normal(size=(columns, rows)) + rng.normal(size=rows)])
    y = rng.normal(size=(outputs, 3)) @ x[-3:] + rng.normal(size=(outputs, rows))
    return x, y, np.r_[1e-9, np.full(columns, 0.5)]


def refitted(x, y, ridge):
    return np.linalg.solve(x @ x.T + np.diag(ridge), x @ y.T)


def left_out_error(x, y, ridge):
    others = ~np.eye(x.shape[1], dtype=bool)
    fits = (refitted(x[:, rest], y[:, rest], ridge) for rest in others)
    return sum(np.square(y[:, row] - x[:, row] @ coef).sum() for row, coef in enumerate(fits))


@pytest.mark.parametrize("outputs", [1, 3])
def test_each_accepted_exchange_lowers_the_error_of_real_refits(outputs):
    x, y, ridge = problem(outputs)
    walk = Walk(x, y, ridge, np.arange(7), fixed=1)
    errors = [walk.press]
    for _ in walk.exchanges(2000, np.random.default_rng(0)):
        own = x[walk.members], y, ridge[walk.members]
        assert walk.press == pytest.approx(left_out_error(*own))
        assert walk.coef == pytest.approx(refitted(*own), abs=1e-8)
        errors.append(walk.press)
    assert len(errors) > 5
    assert errors == sorted(errors, reverse=True)


def test_a_long_walk_ends_where_no_exchange_is_better():
    x, y, ridge = problem(1, columns=15)
    walk = Walk(x, y, ridge, np.arange(5), fixed=1)
    made = list(walk.exchanges(3000, np.random.default_rng(0)))
    assert made[-1].proposal <= 3000
    assert walk.members[0] == 0
    assert len(set(walk.members)) == 5
    for slot in range(1, 5):
        for column in set(range(len(x))) - set(walk.members):
            other = walk.members.copy()
            other[slot] = column
            assert left_out_error(x[other], y, ridge[other]) > walk.press


def test_a_pool_of_several_windows_is_proposed_whole():
    x, y, ridge = problem(1, columns=700, rows=200)
    y = y / 10 + x[-3] - x[-2] + x[-1]
    walk = Walk(x, y, ridge, np.arange(21), fixed=1)
    list(walk.exchanges(2 * 680, np.random.default_rng(0)))
    assert {698, 699, 700} <= set(walk.members)
    assert walk.coef == pytest.approx(refitted(x[walk.members], y, ridge[walk.members]), abs=1e-8)

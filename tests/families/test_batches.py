"""The loss and the score within batches, against statsmodels and against plain loops."""

import itertools

import numpy as np
import pytest
import scipy.optimize
import statsmodels.api as sm
from statsmodels.discrete.conditional_models import ConditionalLogit, ConditionalPoisson
from statsmodels.duration.hazard_regression import PHReg
from support import TASKS, example

from featcut.families.binary import Binary
from featcut.solvers.newton import minimise


def fitted(x, outcome):
    """Without the weak prior. Terms are centred, as in a design."""
    x = np.vstack([x[0], outcome.batches.centred(x[1:])])
    start, none = np.zeros((len(x), outcome.outputs)), np.zeros(len(x))
    return minimise(x, outcome, start, none, np.r_[outcome.intercept_precision, none[1:]], 1e-11)[
        1:, 0
    ]


def in_batches(task, size, **more):
    x, outcome = example(task, **more)
    return x, outcome.within(np.random.default_rng(1).permutation(outcome.rows) // size)


def matched(sets, size, rng):
    x = np.vstack([np.ones(sets * size), rng.normal(size=(3, sets * size))])
    luck = (x[1] - 0.5 * x[2] + rng.gumbel(size=sets * size)).reshape(sets, size)
    y = (luck == luck.max(axis=1, keepdims=True)).reshape(1, -1).astype(float)
    return x, Binary(y, np.ones(sets * size), ["0", "1"]).within(np.arange(sets).repeat(size))


@pytest.mark.parametrize(("size", "tolerance"), [(2, 1e-3), (3, 0.1), (5, 0.1)])
def test_matched_sets_give_conditional_logistic_regression(rng, size, tolerance):
    x, outcome = matched(200, size, rng)
    reference = ConditionalLogit(outcome.y[0], x[1:].T, groups=outcome.batches.numbers).fit(disp=0)
    assert fitted(x, outcome) == pytest.approx(reference.params, rel=tolerance, abs=tolerance / 10)
    null, best = (outcome.deviance(b[None] @ x[1:]) for b in (np.zeros(3), reference.params))
    gain = 2 * (reference.llf - reference.model.loglike(np.zeros(3)))
    assert null - best == pytest.approx(gain, rel=tolerance)


@pytest.mark.filterwarnings("ignore:Dropped")
@pytest.mark.parametrize("size", [6, 20])
def test_so_do_batches_of_any_shares(size):
    x, outcome = in_batches("binary", size)
    reference = ConditionalLogit(outcome.y[0], x[1:].T, groups=outcome.batches.numbers).fit(disp=0)
    assert fitted(x, outcome) == pytest.approx(reference.params, rel=0.3 / size, abs=0.005)


@pytest.mark.parametrize("size", [2, 7, 100])
def test_survival_is_the_stratified_cox_model(size):
    x, outcome = in_batches("survival", size)
    time, event = outcome.y
    reference = PHReg(time, x[1:].T, event, strata=outcome.batches.numbers, ties="efron").fit()
    assert fitted(x, outcome) == pytest.approx(reference.params, abs=1e-4)
    information = outcome.hessian(reference.params[None] @ x[1:], x[1:], np.zeros(4, int))
    assert np.sqrt(np.linalg.inv(information).diagonal()) == pytest.approx(reference.bse, rel=1e-4)


@pytest.mark.filterwarnings("ignore:Dropped")
def test_counts_give_conditional_poisson_regression():
    x, outcome = in_batches("count", 30)
    model = ConditionalPoisson(outcome.y[0], x[1:].T, groups=outcome.batches.numbers)
    assert fitted(x, outcome) == pytest.approx(model.fit(disp=0).params, abs=1e-3)


def test_a_quantity_is_least_squares_with_an_indicator_for_each_batch():
    x, outcome = in_batches("regression", 3, weighted=True)
    indicators = np.eye(100)[outcome.batches.numbers]
    reference = sm.WLS(outcome.y[0], np.hstack([x[1:].T, indicators]), outcome.weights).fit()
    coef = fitted(x, outcome)
    assert coef == pytest.approx(reference.params[:4], abs=1e-4)
    assert outcome.dispersion(coef[None] @ x[1:]) == pytest.approx(reference.ssr / 201, rel=1e-6)


@pytest.mark.parametrize("task", TASKS)
@pytest.mark.parametrize("size", [2, 9])
def test_what_a_batch_shares_changes_nothing_and_the_gradient_is_the_loss_s(task, size, rng):
    _, outcome = in_batches(task, size, weighted=True, rows=36)
    eta = 2 * rng.normal(size=(outcome.outputs, 36))
    shifted = eta + outcome.batches.per_row(9 * rng.normal(size=(outcome.outputs, 36 // size)))
    assert outcome.losses(shifted).sum() == pytest.approx(outcome.losses(eta).sum(), abs=1e-4)
    slopes = scipy.optimize.approx_fprime(
        eta.ravel(), lambda flat: outcome.losses(flat.reshape(eta.shape)).sum(), 1e-5
    )
    assert -outcome.derivatives(eta)[0].ravel() == pytest.approx(slopes, abs=5e-3)


@pytest.mark.parametrize("task", ["binary", "survival"])
def test_ranking_scores_count_the_pairs_of_one_batch(task, rng):
    _, outcome = in_batches(task, 15, weighted=True, rows=60)
    eta, y, right, pairs = rng.integers(0, 6, 60).astype(float), outcome.y, 0, 0
    for a, b in itertools.permutations(range(60), 2):
        if task == "binary":
            counts = y[0, a] > y[0, b]
        else:
            counts = y[1, a] and (y[0, a] < y[0, b] or (y[0, a] == y[0, b] and not y[1, b]))
        if counts and outcome.batches.numbers[a] == outcome.batches.numbers[b]:
            pairs += (weight := outcome.weights[a] * outcome.weights[b])
            right += weight * (np.sign(eta[a] - eta[b]) + 1) / 2
    assert outcome.score(eta[None]) == pytest.approx(right / pairs)

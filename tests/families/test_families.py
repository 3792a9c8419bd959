"""Every family against statsmodels, scikit-learn or the definition."""

import numpy as np
import polars as pl
import pytest
import statsmodels.api as sm
from sklearn import metrics
from support import TASKS, example

from featcut.arrays import linear
from featcut.errors import DataError
from featcut.families.encode import encode_target
from featcut.families.multiclass import softmax
from featcut.settings import Settings
from featcut.solvers.newton import minimise


def fitted(x, outcome):
    none = np.zeros(len(x))
    return minimise(x, outcome, np.zeros((len(x), outcome.outputs)), none, none, 1e-12)


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize(
    ("task", "family"),
    [("regression", "Gaussian"), ("binary", "Binomial"), ("count", "Poisson")],
)
def test_glm_fit_agrees_with_statsmodels(task, family, weighted):
    x, outcome = example(task, weighted)
    family = getattr(sm.families, family)()
    reference = sm.GLM(outcome.y[0], x.T, family, var_weights=outcome.weights).fit()
    assert fitted(x, outcome)[:, 0] == pytest.approx(reference.params, abs=1e-6)


def test_multinomial_fit_agrees_with_statsmodels():
    x, outcome = example("multiclass")
    reference = sm.MNLogit(outcome.strata(), x.T).fit(disp=0).predict(x.T)
    assert pytest.approx(reference, abs=1e-6) == softmax(linear(fitted(x, outcome), x)).T


def test_cox_fit_with_ties_agrees_with_statsmodels():
    x, outcome = example("survival")
    reference = sm.PHReg(outcome.y[0], x[1:].T, outcome.y[1], ties="efron").fit()
    coef = fitted(x, outcome)
    assert coef[1:, 0] == pytest.approx(reference.params, abs=1e-6)
    assert -outcome.losses(linear(coef, x)).sum() == pytest.approx(reference.llf)


@pytest.mark.parametrize("task", TASKS)
def test_derivatives_agree_with_differences(task):
    x, outcome = example(task, weighted=True, rows=60)
    coef = np.random.default_rng(1).normal(0, 0.3, (len(x), outcome.outputs))
    columns, outputs = np.nonzero(coef)

    def pull(at):
        return (x @ outcome.derivatives(linear(at, x))[0].T).ravel()

    nudges = 1e-5 * np.eye(coef.size).reshape(-1, *coef.shape)
    losses = [[outcome.losses(linear(coef + s * n, x)).sum() for s in (1, -1)] for n in nudges]
    assert np.diff(losses).ravel() / 2e-5 == pytest.approx(pull(coef), abs=1e-5)
    slopes = np.array([pull(coef - nudge) - pull(coef + nudge) for nudge in nudges]) / 2e-5
    assert outcome.hessian(linear(coef, x), x[columns], outputs) == pytest.approx(slopes, abs=1e-5)


def harrell(outcome, risk):
    (time, event), weights = outcome.y, outcome.weights
    later = (time[:, None] < time) | ((time[:, None] == time) & (event == 0))
    pairs = later * (event * weights)[:, None] * weights
    return (pairs * (np.sign(risk[:, None] - risk) + 1) / 2).sum() / pairs.sum()


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("task", TASKS)
def test_score_agrees_with_reference(task, seed):
    x, outcome = example(task, weighted=True, seed=seed)
    eta = linear(fitted(x, outcome), x).round(1)  # with ties
    y, weighing = outcome.y[0], {"sample_weight": outcome.weights}
    reference = {
        "regression": lambda: metrics.r2_score(y, eta[0], **weighing),
        "binary": lambda: metrics.roc_auc_score(y, eta[0], **weighing),
        "multiclass": lambda: metrics.accuracy_score(outcome.strata(), eta.argmax(0), **weighing),
        "count": lambda: metrics.d2_tweedie_score(y, np.exp(eta[0]), power=1, **weighing),
        "survival": lambda: harrell(outcome, eta[0]),
    }[task]
    assert outcome.score(eta) == pytest.approx(reference())


def encoded(values, **given):
    return encode_target(pl.DataFrame({"target": values}), Settings(target="y", **given))


@pytest.mark.parametrize(
    ("values", "task"),
    [
        ([0.5, 2.5] * 10, "binary"),
        (["b", "a"] * 10, "binary"),
        ([1, 2, 3] * 10, "multiclass"),
        ([1.5, 2.5, 3.5] * 10, "regression"),
        (list(range(15)) * 10, "regression"),
    ],
)
def test_task_is_inferred(values, task):
    assert encoded(values).outcome.task == task


def test_labels_that_differ_in_case_or_spaces_are_one_class():
    target = encoded(["Yes", "yes ", "YES", "Yes", "no", None, "no"])
    assert target.outcome.classes == ["no", "Yes"]
    assert target.outcome.y[0, target.known].tolist() == [1, 1, 1, 1, 0, 0]


def test_numeric_classes_sort_as_numbers():
    assert encoded([10, 2, 10, 2]).outcome.classes == ["2", "10"]


@pytest.mark.parametrize(
    ("values", "given", "message"),
    [
        ([3.0] * 9, {}, "only one value"),
        (["a", "A"] * 5, {}, "only one value"),
        (["a"] * 9 + ["rare"], {}, "'rare'"),
        (list("abc") * 3, {"task": "binary"}, "needs two classes"),
        (list("abcdefgh"), {}, "too many for classes"),
        ([1, 2, -3], {"task": "count"}, "row 3 has -3"),
        (["1", "x", "2"], {"task": "regression"}, "row 2 has 'x'"),
    ],
)
def test_unusable_outcome_names_its_cause(values, given, message):
    with pytest.raises(DataError, match=message):
        encoded(values, **given)


def test_events_coded_1_and_2_are_refused():
    roles = pl.DataFrame({"target": [1, 2, 3, 4], "event": [1, 2, 1, 2]})
    with pytest.raises(DataError, match="1 for an event"):
        encode_target(roles, Settings(target="t", event="e"))

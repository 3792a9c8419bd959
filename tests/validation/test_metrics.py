"""Each metric against scikit-learn, statsmodels or SciPy."""

import numpy as np
import pytest
import statsmodels.api as sm
from scipy.special import expit, softmax
from scipy.stats import CensoredData, ecdf
from sklearn import metrics as reference
from sklearn.calibration import calibration_curve
from statsmodels.stats.proportion import proportion_confint
from support import example

from featcut.validation.performance import performance
from featcut.validation.predictions import Predictions

weightings = pytest.mark.parametrize("weighted", [False, True])


def predictions(task, weighted=False, rows=300, seed=0):
    x, outcome = example(task, weighted, rows, seed)
    signal = (0.7 * x[1] - 0.5 * x[2] + x[3] / 3).round(1)  # with ties
    eta = np.outer([-1, 0, 1], signal) + x[[3, 4, 3]] / 3 if task == "multiclass" else signal[None]
    return Predictions(outcome, eta, np.arange(rows), np.full(rows, 0.4))


@weightings
def test_two_classes(weighted):
    said = predictions("binary", weighted)
    y, eta, weights = said.outcome.y[0], said.eta[0], said.outcome.weights
    chance, by = expit(eta), {"sample_weight": weights}
    named, glm = chance >= 0.4, {"family": sm.families.Binomial(), "var_weights": weights}
    found = performance(said, 0)
    assert found.metrics == pytest.approx(
        {
            "auc": reference.roc_auc_score(y, chance, **by),
            "average_precision": reference.average_precision_score(y, chance, **by),
            "brier": reference.brier_score_loss(y, chance, **by),
            "calibration_slope": sm.GLM(y, sm.add_constant(eta), **glm).fit().params[1],
            "calibration_intercept": sm.GLM(y, np.ones(300), offset=eta, **glm).fit().params[0],
            "sensitivity": reference.recall_score(y, named, **by),
            "specificity": reference.recall_score(y, named, pos_label=0, **by),
            "ppv": reference.precision_score(y, named, **by),
            "npv": reference.precision_score(y, named, pos_label=0, **by),
            "accuracy": reference.accuracy_score(y, named, **by),
            "threshold": 0.4,
        },
        abs=1e-5,
    )
    counts = [list(row.values()) for row in found.confusion.values()]
    assert counts == reference.confusion_matrix(y, named).tolist()


def test_the_calibration_curve():
    said = predictions("binary")
    said.eta[:] += np.random.default_rng(0).normal(size=300) / 10
    observed, predicted = calibration_curve(
        said.outcome.y[0], expit(said.eta[0]), n_bins=10, strategy="quantile"
    )
    bins = performance(said, 0).calibration
    assert [each.observed for each in bins] == pytest.approx(observed)
    assert [each.predicted for each in bins] == pytest.approx(predicted)


@weightings
def test_many_classes(weighted):
    said = predictions("multiclass", weighted)
    y, chances = said.outcome.y.argmax(axis=0), softmax(said.eta, axis=0).T
    named, by, indicators = (
        chances.argmax(axis=1),
        {"sample_weight": said.outcome.weights},
        said.outcome.y,
    )
    found = performance(said, 0)
    assert found.metrics == pytest.approx(
        {
            "accuracy": reference.accuracy_score(y, named, **by),
            "balanced_accuracy": reference.balanced_accuracy_score(y, named, **by),
            "auc": reference.roc_auc_score(y, chances, multi_class="ovr", **by),
            "average_precision": reference.average_precision_score(indicators.T, chances, **by),
            "brier": sum(
                reference.brier_score_loss(*pair, **by)
                for pair in zip(indicators, chances.T, strict=True)
            ),
        }
    )
    for name, theirs in (
        ("sensitivity", reference.recall_score),
        ("ppv", reference.precision_score),
    ):
        ours = [rates[name] for rates in found.per_class.values()]
        assert ours == pytest.approx(theirs(y, named, average=None, **by))


@weightings
@pytest.mark.parametrize("task", ["regression", "count"])
def test_quantities(task, weighted):
    said = predictions(task, weighted)
    y, by = said.outcome.y[0], {"sample_weight": said.outcome.weights}
    mean = np.exp(said.eta[0]) if task == "count" else said.eta[0]
    expected = {
        "r2": reference.r2_score(y, mean, **by),
        "rmse": reference.root_mean_squared_error(y, mean, **by),
        "mae": reference.mean_absolute_error(y, mean, **by),
        "bias": np.average(mean - y, weights=said.outcome.weights),
    }
    if task == "count":
        expected["d2"] = reference.d2_tweedie_score(y, mean, power=1, **by)
    assert performance(said, 0).metrics == pytest.approx(expected)


def test_survival():
    said = predictions("survival")
    (time, event), risk = said.outcome.y, said.eta[0]
    later = (time[:, None] < time) | ((time[:, None] == time) & (event == 0))
    comparable = later & (event[:, None] == 1)
    concordant = (risk[:, None] > risk) + (risk[:, None] == risk) / 2
    slope = sm.PHReg(time, risk[:, None], event, ties="efron").fit().params[0]
    found = performance(said, 0)
    assert found.metrics == pytest.approx(
        {"harrell_c": concordant[comparable].mean(), "calibration_slope": slope}, abs=1e-4
    )
    high = found.risk_groups[-1]
    rows = np.argsort(-risk)[: high.rows]
    curve = ecdf(CensoredData.right_censored(time[rows], event[rows] == 0)).sf
    assert high.surviving == pytest.approx(curve.evaluate(high.times))
    assert high.median_time == sm.SurvfuncRight(time[rows], event[rows]).quantile(0.5)


def test_a_rates_interval_is_near_wilsons_and_never_a_point():
    said = predictions("binary", rows=1000)
    found = performance(said, 0)
    hits, missed = (found.confusion["True"][label] for label in ("True", "False"))
    wilson = proportion_confint(hits, hits + missed, method="wilson")
    assert found.intervals["sensitivity"] == pytest.approx(wilson, abs=0.015)
    said.eta[:] = 6 * said.outcome.y - 3
    flawless = performance(said, 0)
    assert 0.98 < flawless.intervals["sensitivity"][0] < 1
    assert flawless.metrics["calibration_slope"] is None


@pytest.mark.parametrize("task", ["binary", "regression"])
def test_the_intervals_cover(task):
    truth = performance(predictions(task, rows=60_000), 0).metrics
    runs = [
        performance(predictions(task, rows=150, seed=seed), 0).intervals for seed in range(1, 61)
    ]
    for name in runs[0]:
        assert sum(own[name][0] <= truth[name] <= own[name][1] for own in runs) >= 52, name


def test_a_sample_of_very_many_rows_gives_their_own_width():
    said = predictions("regression", rows=200_000)
    low, high = performance(said, 0).intervals["bias"]
    expected = 2 * 2.06 * np.std(said.eta - said.outcome.y) / np.sqrt(200_000)
    assert high - low == pytest.approx(expected, rel=0.35)

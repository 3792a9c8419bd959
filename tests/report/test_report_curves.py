"""The curves that the report works out itself, against independent implementations."""

from functools import partial

import numpy as np
import polars as pl
import pytest
from reporting import planted_run
from scipy.stats import CensoredData, ecdf

from featcut.model.saved import Model
from featcut.report.effect_figures import effect_figures
from featcut.report.prediction_figures import prediction_plots
from featcut.results.saved import Saved


def plots(saved):
    summary, columns = saved.summary, partial(saved.parquet, "held_out.parquet")
    return prediction_plots(summary.task, list(summary.classes), columns, None)


def test_the_area_under_the_roc_curve_is_the_score(tmp_path):
    saved = Saved([planted_run(tmp_path, "binary")])
    curve = plots(saved).figures[0].series[0]
    area = np.trapezoid(curve.y, curve.x)
    assert area == pytest.approx(saved.summary.score.value, abs=0.002)


def test_the_diagonal_of_the_confusion_table_is_the_score(tmp_path):
    saved = Saved([planted_run(tmp_path, "multiclass")])
    counts = np.array([list(row.values()) for row in plots(saved).confusion.values()])
    assert counts.sum(axis=1).tolist() == list(saved.summary.classes.values())
    assert counts.trace() / counts.sum() == pytest.approx(saved.summary.score.value)


def test_the_low_risk_curve_is_the_kaplan_meier_estimate(tmp_path):
    out = planted_run(tmp_path, "survival")
    rows = pl.read_parquet(out / "held_out.parquet").sort("prediction").head(67)
    expected = ecdf(CensoredData.right_censored(rows["truth"], ~rows["event"])).sf
    curve = plots(Saved([out])).figures[0].series[0]
    assert curve.label == "low risk (67 rows)"
    assert curve.y[2::2] == pytest.approx(expected.evaluate(curve.x[2::2]))


def test_an_effects_curve_is_the_prediction_with_the_others_missing(tmp_path):
    model = Model.load(planted_run(tmp_path, "binary", linear=True) / "model.json")
    figure = effect_figures(model)[1]
    curve = figure.series[0]
    others = dict.fromkeys(model.features, np.full(len(curve.x), np.nan))
    said = model.predict(pl.DataFrame(others | {figure.title: curve.x}))
    assert curve.y == pytest.approx(said["probability_1"].to_numpy())
    assert np.ptp(curve.y) > 0.3

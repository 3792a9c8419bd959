import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import parametrize_with_checks
from support import ROOT, job, summary

from benchmarks.planted import Planted
from featcut import FeatcutSelector


@pytest.mark.filterwarnings("ignore:No features were selected")
@parametrize_with_checks([FeatcutSelector(threads=1)])
def test_scikit_learn_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("kind", ["polars", "pandas"])
def test_same_features_and_score_as_run(kind, tmp_path):
    data = ROOT / "sample_data" / "batches.csv"
    names, _ = job(data, tmp_path, target="yield")
    table = (pl if kind == "polars" else pd).read_csv(data)
    x = table[[name for name in table.columns if name != "yield"]]
    selector = FeatcutSelector().set_output(transform=kind).fit(x, table["yield"])
    assert selector.features_ == names
    assert selector.score_["value"] == pytest.approx(summary(tmp_path)["score"]["value"], abs=1e-6)
    assert set(selector.get_feature_names_out()) == set(names)
    reduced = selector.transform(x)
    assert all(list(reduced[name]) == list(x[name]) for name in names)
    assert reduced["pressure"].dtype == x["pressure"].dtype


def test_array_in_a_pipeline(planted):
    x, outcome = planted.draw(300)
    pipeline = make_pipeline(FeatcutSelector(), LinearRegression())
    assert cross_val_score(pipeline, x.T, outcome["y"], cv=3).mean() > 0.7
    chosen = pipeline.fit(x.T, outcome["y"])[0].get_support(indices=True)
    assert {planted.names[place] for place in chosen} == planted.answer


def test_survival_and_text_labels():
    for task in ("survival", "multiclass"):
        planted = Planted(200, true=3, task=task)
        table = planted.frame(600).to_pandas()
        selector = FeatcutSelector().fit(table[planted.names], table["y"], event=table.get("event"))
        assert (selector.task_, set(selector.features_)) == (task, planted.answer)


def test_no_signal_selects_nothing():
    rng = np.random.default_rng(0)
    selector = FeatcutSelector().fit(rng.normal(size=(60, 300)), rng.normal(size=60))
    assert not selector.get_support().any()


def test_pandas_categoricals_missing_labels_dates_and_a_feature_named_y():
    rng = np.random.default_rng(0)
    code, value = rng.integers(0, 3, 400), rng.normal(size=400)
    x = pd.DataFrame(
        {
            "code": pd.Categorical.from_codes(code, list("abc")),
            "band": pd.cut(value, 3),
            "y": rng.random(400),
        }
    )
    labels = np.where(3 * (code == 1) + 2 * value > 1, "high", "low").astype(object)
    labels[:5] = np.nan
    days = np.arange(400).astype("datetime64[D]").astype("datetime64[s]")
    selector = FeatcutSelector(always="y").fit(x, labels, order_by=days)
    assert selector.model_.classes == ["high", "low"]
    assert set(selector.model_.categories) == {"code", "band"}

"""`predict` and `transform`."""

import json
import shutil
from contextlib import suppress
from functools import reduce
from operator import getitem

import numpy as np
import polars as pl
import pytest
from support import ROOT, Run, frame, job, shell

from benchmarks.planted import Planted
from featcut.errors import DataError, FeatcutError
from featcut.report.explain import explain_column
from featcut.report.page import render_report
from featcut.resources import silent
from featcut.run.applying.apply import Application
from featcut.run.applying.model_rows import NewTable
from featcut.settings import Settings

BATCHES, NEW = (ROOT / "sample_data" / name for name in ("batches.csv", "new_batches.csv"))
RELEASED = ROOT / "tests" / "released"
SHOWN = {  # of each released folder: a feature, its first stand-in, and the first reduced columns
    "format-1": ("x0", "x1 (0.97)", ["pc1(x0+x1)", "x2", "x2 * x3"]),
    "format-2": ("x0", "x1 (0.97)", ["x2", "x2 * x2", "x2 * x2 * x2"]),
    "format-2-trees": ("x1", "x0 (0.98)", ["x2", "x1", "x3"]),
}


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    out = tmp_path_factory.mktemp("finished")
    job(BATCHES, out, target="yield")
    return out


def apply_model(out, data, settings, transform):
    application = Application(out, NewTable(data, settings), transform)
    return pl.concat(application.chunks()), application.notes


def predict(out, table, tmp_path):
    table.write_csv(tmp_path / "new.csv")
    return apply_model(out, tmp_path / "new.csv", Settings(), transform=False)


def test_columns_are_matched_by_name(finished, tmp_path):
    table = pl.read_csv(NEW)
    said, _ = predict(finished, table, tmp_path)
    assert said.columns == ["batch", "prediction"]
    assert said.equals(predict(finished, table[table.columns[::-1]], tmp_path)[0])
    assert said[3:4].equals(predict(finished, table[3:4], tmp_path)[0])
    with pytest.raises(DataError, match="'pressure'"):
        predict(finished, table.drop("pressure"), tmp_path)


def test_an_unseen_category_is_missing(finished, tmp_path):
    table = pl.read_csv(NEW).head(2)
    unseen, notes = predict(finished, table.with_columns(supplier=pl.lit("east")), tmp_path)
    assert unseen.equals(predict(finished, table.with_columns(supplier=None), tmp_path)[0])
    assert "'east'" in notes[0]


def test_transform_keeps_values_and_makes_one_column_of_a_group(finished, tmp_path):
    assert shell(f"featcut transform {finished} {BATCHES} -o t.parquet", tmp_path).returncode == 0
    reduced, group = pl.read_parquet(tmp_path / "t.parquet"), "pc1(temp_10h+temp_11h+temp_12h)"
    plain = ["batch", "scale_reading", "humidity", "pressure", "supplier", "yield"]
    assert sorted(reduced.columns) == sorted([*plain, group])
    assert reduced[plain].equals(pl.read_csv(BATCHES)[plain])


@pytest.mark.parametrize("task", ["binary", "multiclass", "count", "survival"])
def test_predictions_suit_the_task(task, tmp_path):
    table = Planted(50, true=2, r2=0.95, task=task).frame(300)
    table.write_parquet(tmp_path / "t.parquet")
    event = {"event": "event"} if task == "survival" else {}
    job(tmp_path / "t.parquet", tmp_path / "out", task=task, **event)
    said, _ = predict(tmp_path / "out", table.drop("y"), tmp_path)
    if task == "count":
        assert said["prediction"].mean() == pytest.approx(table["y"].mean(), rel=0.01)
    elif task == "survival":
        assert np.corrcoef(said["prediction"], table["y"].log())[0, 1] < -0.5
    else:
        labels = table["y"].cast(pl.String)
        assert said.columns[1:] == [f"probability_{label}" for label in labels.unique().sort()]
        assert said.drop("prediction").sum_horizontal().to_numpy() == pytest.approx(1)
        assert (said["prediction"] == labels).mean() > 0.6


@pytest.mark.parametrize("labels", [[0.0, 1.0], [False, True], [-1, 1]])
def test_classes_keep_their_spelling(labels, tmp_path):
    table = Planted(20, true=2, task="binary").frame(100)
    table.with_columns(y=pl.Series(labels).gather(table["y"])).write_parquet(tmp_path / "t.parquet")
    job(tmp_path / "t.parquet", tmp_path)
    said, _ = predict(tmp_path, table, tmp_path)
    assert said.columns[1:] == [f"probability_{label}" for label in labels]


@pytest.mark.parametrize(
    ("text", "message"),
    [("{", "damaged"), ('{"format_version": 99}', "Upgrade"), ("[]", "damaged")],
)
def test_an_unusable_model_is_named(text, message, tmp_path):
    (tmp_path / "model.json").write_text(text)
    with pytest.raises(DataError, match=message):
        predict(tmp_path, pl.read_csv(NEW), tmp_path)


@pytest.mark.parametrize("version", sorted(folder.name for folder in RELEASED.glob("format-*")))
def test_a_released_results_folder_still_opens(version, tmp_path):
    """These folders are never rewritten: a new format version adds one."""
    out = shutil.copytree(RELEASED / version, tmp_path / "out")
    said, _ = predict(out, pl.read_csv(out / "rows.csv"), tmp_path)
    expected = pl.read_csv(out / "expected.csv")["prediction"].to_numpy()
    assert said["prediction"].to_numpy() == pytest.approx(expected)
    feature = json.loads((out / "model.json").read_text())["features"][0]
    assert feature in render_report([out])
    assert "lasso" in explain_column(out, feature)
    column, stand_in, terms = SHOWN[version]
    assert f"stand-ins           {stand_in}" in explain_column(out, column)
    reduced, _ = apply_model(out, out / "rows.csv", Settings(), transform=True)
    assert reduced.columns[:3] == terms
    assert job(BATCHES, out, target="yield")[0]


def numbers_in(value, path=()):
    """The place of each number in a JSON value; of a list, only the first."""
    if isinstance(value, dict | list):
        for key in value if isinstance(value, dict) else range(min(1, len(value))):
            yield from numbers_in(value[key], (*path, key))
    elif isinstance(value, int | float):
        yield path


@pytest.mark.parametrize("damage", [0, -1, 1e308, 10**30, None])
def test_a_damaged_number_in_the_model_is_refused_or_predicts_numbers(damage, tmp_path):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(4, 200))
    table = frame(np.exp(x), y=np.exp(x[0] + x[1] * x[2] + abs(x[3]) + rng.normal(0, 0.1, 200)))
    table.write_parquet(tmp_path / "t.parquet")
    text = Run(table, skip_score=True).model.to_json()
    for *parents, key in numbers_in(json.loads(text)):
        content = json.loads(text)
        reduce(getitem, parents, content)[key] = damage
        (tmp_path / "model.json").write_text(json.dumps(content))
        with suppress(FeatcutError):
            rows = NewTable(tmp_path / "t.parquet", Settings(), False, silent)
            (said,) = Application(tmp_path, rows, False, True, None).chunks()
            assert said["prediction"].is_finite().all(), (*parents, key)

import json
import re
import shutil

import numpy as np
import polars as pl
import pytest
from reporting import ODD_NAMES, ODD_TARGET, SAMPLE, odd_names_run, page, planted_run, run, words

from benchmarks.planted import Planted
from featcut.errors import DataError
from featcut.report.page import render_report


@pytest.fixture(scope="module")
def sample(tmp_path_factory):
    return run(tmp_path_factory.mktemp("sample"), SAMPLE, target="yield")


@pytest.fixture
def copy(sample, tmp_path):
    return shutil.copytree(sample, tmp_path / "copy [1]")


def summary_of(out):
    return json.loads((out / "summary.json").read_bytes())


@pytest.mark.parametrize(
    ("task", "form"),
    [
        ("regression", "Observed against predicted"),
        ("count", "Observed against predicted"),
        ("binary", "ROC curve"),
        ("multiclass", "Confusion table"),
        ("survival", "Kaplan-Meier"),
    ],
)
def test_each_task_gets_its_answer_and_its_form_of_predictions(tmp_path, task, form):
    out = planted_run(tmp_path, task)
    summary, opening = summary_of(out), words(page(out), "answer")
    score = summary["score"]
    assert " ".join(summary["features"]) in opening
    assert f"{score['value']:.3f} cross-validated {score['metric']}" in opening
    assert f"{score['low']:.3f} to {score['high']:.3f}" in opening
    assert score["method"] in opening
    assert form in words(page(out), "predictions")
    assert render_report([out]) == page(out)


def test_the_sections_come_in_order_with_their_marks(sample):
    markup = page(sample)
    assert re.findall(r'<section id="(\w+)"', markup) == [
        *("features", "effects", "groups", "predictions", "funnel", "stages", "reading"),
        *("methods", "command"),
    ]
    for mark in ("cut at", "largest jump", "noise level", "best penalty", "chosen: "):
        assert mark in words(markup, "stages")
    assert re.search(r"temp_10h 0\.\d\d", words(markup, "groups"))
    assert "temp_12h 0.93" in words(markup, "features")
    assert "batch ID" in words(markup, "reading")
    assert summary_of(sample)["command"] in words(markup, "command")


def test_no_signal_is_explained(tmp_path):
    out = planted_run(tmp_path, r2=0)
    stages = {stage["name"]: stage for stage in summary_of(out)["stages"]}
    opening = words(page(out), "answer")
    assert "Nothing predicts y better than chance" in opening
    assert f"{stages['screen']['noise_level']:.3g}, the noise level" in opening
    assert "LASSO path" in words(page(out), "stages")
    assert 'id="features"' not in page(out)

    summary = summary_of(out)
    summary["stages"][3]["p_value"] = 0.415
    (out / "summary.json").write_text(json.dumps(summary))
    assert "p = 0.415" in words(render_report([out]), "answer")


def test_a_foreign_list_claims_no_score(tmp_path):
    out = run(tmp_path, SAMPLE, ("lasso", "merge"), b"pressure\ntemp_10h\n", target="yield")
    markup = page(out)
    assert "No score is claimed" in words(markup, "answer")
    assert "on a list from elsewhere" in words(markup, "command")
    for absent in ("cross-validated", "Screen:", "Score against size", "Loss without", "Held-out"):
        assert absent not in words(markup)
    assert render_report([out]) == markup


def test_a_leak_is_named_before_the_score(tmp_path):
    table = Planted(20, true=2).frame(100).with_columns(copied=pl.col("y") * 2)
    opening = words(page(run(tmp_path, table)), "answer")
    assert opening.index("'copied' alone gives the outcome away") < opening.index("cross-validated")


def test_stability_and_a_holdout_are_shown(tmp_path):
    markup = page(planted_run(tmp_path, stability=2, holdout=0.25))
    assert "a holdout of 50 rows" in words(markup, "answer")
    assert "Stability" in words(markup, "features")


def test_odd_names_are_escaped_and_exact(tmp_path):
    markup = page(odd_names_run(tmp_path))
    assert not re.search("<script|<img|<b>unwanted", markup)
    assert ODD_TARGET in words(markup, "answer")
    for name in ODD_NAMES:
        assert f" {name} " in words(markup, "features")
    assert " -twin 0." in words(markup, "features")
    assert "'=1+1" not in words(markup)


@pytest.mark.parametrize("scale", [1e-30, 1e30])
def test_one_column_of_an_extreme_scale_is_drawn(tmp_path, scale):
    x, noise = np.random.default_rng(0).standard_normal((2, 60))
    markup = page(run(tmp_path, pl.DataFrame({"x": x * scale, "y": (2 * x + noise) * scale})))
    assert "1 of 1 column predicts y" in words(markup, "answer")
    assert not re.search(r"\b(nan|inf)\b", markup)


def test_long_lists_and_many_rows_leave_the_page_small(copy):
    summary = summary_of(copy)
    summary["set_aside"] = {f"text_{number}": "free text" for number in range(100_000)}
    summary["command"] += " --exclude x" * 500_000
    (copy / "summary.json").write_text(json.dumps(summary))
    values = np.random.default_rng(0).standard_normal((2, 200_000))
    pl.DataFrame(values.T, ["truth", "prediction"]).write_parquet(copy / "held_out.parquet")
    markup = render_report([copy])
    assert len(markup) < 200_000
    assert "99,900 more, in summary.json" in words(markup, "reading")
    assert "of 200,000 rows" in words(markup, "predictions")


@pytest.mark.parametrize("content", [None, b"", b"{}", b"\xff,junk\n1,2,3\n"])
@pytest.mark.parametrize(
    "name",
    ["summary.json", "model.json", "screen.quantiles.csv", "lasso.path.csv", "held_out.parquet"],
)
def test_a_missing_or_damaged_file_is_one_message(copy, name, content):
    (copy / name).unlink()
    if content is not None:
        (copy / name).write_bytes(content)
    with pytest.raises(DataError, match="damaged" if content is not None else f"has no {name}"):
        render_report([copy])


def test_an_unfinished_pipe_shows_where_one_might_cut(tmp_path):
    markup = render_report([run(tmp_path, SAMPLE, ("variance", "screen"), target="yield")])
    assert "247 of 249 columns left after screen" in words(markup, "answer")
    assert "--screen-keep 10% 25 the top tenth" in words(markup, "stages")


def test_the_methods_paragraph_is_true_to_its_run(sample, tmp_path):
    said, score = words(page(sample), "methods"), summary_of(sample)["score"]
    for fact in (
        "249 columns on 400 samples",
        "1 constant",
        "first principal component",
        "nested 5-fold",
    ):
        assert fact in said
    assert f"was {score['value']:.3f} " in said
    assert not re.search("trees|set aside|random exchanges", said)
    other = planted_run(tmp_path, "binary", holdout=0.25, strategy="random", fdr=0.2, linear=True)
    said = words(page(other), "methods")
    for fact in (
        "positive class: 1",
        "25% of the samples",
        "10,000 random",
        "at most 0.2 were kept",
    ):
        assert fact in said
    assert not re.search("nested|Curved", said)


@pytest.mark.parametrize(("name", "drawn"), [("{}", True), ("nm{}", True), ("gene_{}", False)])
def test_wavelengths_get_their_spectrum(tmp_path, name, drawn):
    rng = np.random.default_rng(0)
    means = np.sin(np.arange(60) / 9) if drawn else rng.normal(size=60)
    x = 5 * means[:, None] + rng.normal(size=(60, 120))
    columns = {name.format(1100 + 2 * place): values for place, values in enumerate(x)}
    markup = page(run(tmp_path, pl.DataFrame({"y": x[7] + rng.normal(size=120) / 2, **columns})))
    assert ("The features on the spectrum" in markup) == drawn


def test_every_one_of_many_classes_is_shown_with_its_marker(tmp_path):
    rng = np.random.default_rng(0)
    label = np.arange(440) % 22
    x = rng.normal(size=(22, 440)) + 6 * (label == np.arange(22)[:, None])
    table = pl.DataFrame(
        {"y": [f"c{n:02d}" for n in label]} | {f"g{n:02d}": x[n] for n in range(22)}
    )
    markup = page(run(tmp_path, table, linear=True, folds="3"))
    for number in range(22):
        assert f"{number + 1}. c{number:02d}" in words(markup, "predictions")
    assert sum(f"c{n:02d} g{n:02d} " in words(markup, "markers") for n in range(22)) >= 21


def test_a_fault_in_drawing_is_no_damage_and_costs_no_model(tmp_path, monkeypatch):
    monkeypatch.setattr("featcut.report.page.stage_figures", lambda saved: {}["slip"])
    with pytest.warns(UserWarning, match="could not be drawn"):
        out = planted_run(tmp_path)
    assert (out / "features.txt").read_text().split() == summary_of(out)["features"] != []
    assert not (out / "report.html").exists()
    with pytest.raises(KeyError):
        render_report([out])

"""The recipe, one stage at a time: cutting again, the top of a list, and the holdout."""

import json

import numpy as np
import polars as pl
import pytest
from support import ROOT, Run, frame, job, shell, summary

from benchmarks.swaps import suppressed
from featcut.errors import DataError, UsageError
from featcut.report.explain import explain_column
from featcut.settings import STAGES

SAMPLE = ROOT / "sample_data/batches.csv"


def finish(data, out, names, after, **given):
    for stage in STAGES[STAGES.index(after) + 1 :]:
        names, _ = job(data, out, [stage], names, **given)
    return names


@pytest.mark.parametrize("holdout", [0.0, 0.5])
def test_the_top_of_the_screens_list_equals_a_cut(tmp_path, holdout):
    by_hand, whole, outcome = tmp_path / "a", tmp_path / "b", {"target": "yield"}
    listed, _ = job(SAMPLE, by_hand, ["screen"], holdout=holdout, **outcome)
    names = finish(SAMPLE, by_hand, listed[:100], "screen", **outcome)
    assert names == job(SAMPLE, whole, screen_keep="100", holdout=holdout, **outcome)[0]
    for key in ("score", "evidence", "command"):
        assert summary(by_hand)[key] == summary(whole)[key]
    assert (by_hand / "model.json").read_bytes() == (whole / "model.json").read_bytes()
    assert summary(by_hand)["stages"][0]["cut"] == summary(whole)["stages"][1]["cut"]
    assert (by_hand / "screen.txt").read_text().splitlines() == listed
    assert "only the top 100" in explain_column(by_hand, listed[-1]).split("\n")[2]
    assert "left at screen: constant" in explain_column(by_hand, "firmware")


@pytest.mark.parametrize(("stage", "count"), [("variance", 300), ("swap", 2), ("lasso", 2)])
def test_the_top_of_any_list_keeps_the_score(wide, tmp_path, stage, count):
    listed, _ = job(wide, tmp_path, [stage])
    names = finish(wide, tmp_path, sorted(listed[:count]), stage)
    assert set(names) <= set(listed[:count])
    assert summary(tmp_path)["stages"][0]["kept"] == count
    assert "cross-validation" in summary(tmp_path)["score"]["method"]


def test_each_fold_takes_its_own_top_so_noise_gives_nothing(noise, tmp_path):
    listed, _ = job(noise, tmp_path, ["screen"])
    assert finish(noise, tmp_path, listed[:10], "screen") == []


def test_an_edited_list_is_scored_on_the_earlier_holdout(planted, wide, tmp_path):
    out = tmp_path / "a"
    listed, _ = job(wide, out, ["screen"], holdout=0.4, seed=3)
    useless = next(name for name in listed if name not in planted.answer)
    listed.remove(useless)
    assert set(finish(wide, out, listed, "screen")) == planted.answer
    assert "holdout of 160 rows" in summary(out)["score"]["method"]
    job(wide, tmp_path / "b", holdout=0.4, seed=3)
    rows = [pl.read_parquet(each / "held_out.parquet")["row"] for each in (out, tmp_path / "b")]
    assert rows[0].equals(rows[1])
    with pytest.raises(UsageError, match="--seed"):
        job(wide, out, ["lasso"], listed[1:], seed=4)


def test_a_holdout_that_comes_with_a_foreign_list_scores_nothing(planted, wide, tmp_path):
    for names in (sorted(planted.answer), [*planted.answer, "x0000599"]):
        finish(wide, tmp_path, names, "swap", holdout=0.4)
        assert summary(tmp_path)["score"]["value"] is None


@pytest.mark.parametrize("stage", ["variance", "screen"])
def test_cutting_again_makes_no_pass_over_the_table(wide, tmp_path, monkeypatch, stage):
    listed, _ = job(wide, tmp_path, [stage])
    monkeypatch.setattr("featcut.data.matrix.scanner.Scanner.scan", pytest.fail)
    assert job(wide, tmp_path, [stage], **{f"{stage}_keep": "7"})[0] == listed[:7]


@pytest.mark.parametrize("rule", [{"min_score": 0.02}, {"max_q": 0.1}])
def test_each_fold_applies_a_rule_to_its_own_scores(planted, rule):
    table = planted.frame(300)
    run = Run(table, **rule)
    scores = run.table("screen")
    passing = pl.col("score") >= 0.02 if "min_score" in rule else pl.col("q_value") <= 0.1
    assert run.listed("screen") == scores.filter(passing)["name"].to_list()
    alone = Run(table[run.study.layout.splits.folds[0].train], **rule)
    own = run.results["screen"].value.columns_for(run.study.folds[0])
    assert run.study.catalog.names(own) == alone.listed("screen")


def test_a_rule_that_keeps_nothing(noise, tmp_path):
    with pytest.raises(DataError, match="the best scores"):
        job(noise, tmp_path, ["screen"], min_score=0.9)
    first = f"featcut screen {noise} --target y --max-q 0.01"
    done = shell(f"{first} | featcut lasso {noise} --features -", tmp_path)
    assert (done.returncode, done.stdout) == (3, "")
    assert "No signal" in done.stderr
    assert (tmp_path / "featcut-out/features.txt").read_text() == ""


def test_a_report_after_any_stage_goes_with_its_results(wide, tmp_path):
    names = None
    for stage, figure in zip(STAGES, ["Variance:", "Screen:", "Swap:", "LASSO path"], strict=False):
        target = None if stage == "variance" else "y"
        names, _ = job(wide, tmp_path / "out", [stage], names, target=target)
        assert not (tmp_path / "out/report.html").exists()
        assert shell("featcut report out", tmp_path).returncode == 0
        page = (tmp_path / "out/report.html").read_text()
        assert f"left after {stage}" in page
        assert figure in page
    assert job(wide, tmp_path / "out", ["merge"], names)[0]


def test_predict_and_transform_work_in_a_pipe(wide, tmp_path):
    job(wide, tmp_path / "out")
    pl.read_parquet(wide).head(30).write_csv(tmp_path / "new.csv")
    for command in ("predict", "transform"):
        expected = shell(f"featcut {command} out new.csv -o x.csv && cat x.csv", tmp_path).stdout
        assert len(expected.splitlines()) == 31
        for line in (
            f"gzip -c new.csv | featcut {command} out -",
            f"featcut {command} out - < new.csv",
        ):
            assert shell(line, tmp_path).stdout == expected


def test_random_exchanges_bring_in_suppressors_and_the_trace_marks_the_stop():
    rng = np.random.default_rng(0)
    table, fresh = (frame(x, y=y) for x, y in (suppressed(rng, 1000), suppressed(rng, 2000)))
    still, walked = (
        Run(table, strategy="random", swap_keep="40", iterations=n) for n in (0, 10_000)
    )
    assert walked.r2_on(fresh) > still.r2_on(fresh) + 0.2
    trace = walked.table("swap", "trace.csv")
    (stop,) = trace.filter("stop").to_dicts()
    assert trace["own_value"].is_sorted()
    assert stop["held_out_value"] == pytest.approx(trace["held_out_value"].max(), abs=0.01)
    assert trace["own_value"][-1] > trace["held_out_value"][-1] + 0.02
    inside = set(still.listed("swap"))
    for removed, added in trace[1 : stop["step"] + 1].select("removed", "added").rows():
        inside = inside - {removed} | {added}
    assert inside == set(walked.listed("swap"))


def test_the_walks_stop_reaches_the_summary_and_the_report(wide, tmp_path):
    job(wide, tmp_path, strategy="random", swap_keep="10")
    facts = json.loads((tmp_path / "summary.json").read_text())["stages"][2]
    assert 0 < facts["stop"]["step"] <= facts["accepted"]
    assert f"stop: step {facts['stop']['step']}" in (tmp_path / "report.html").read_text()

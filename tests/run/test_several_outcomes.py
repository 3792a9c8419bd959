"""One list for several outcomes, and one for each."""

import json

import numpy as np
import polars as pl
import pytest
from sklearn.metrics import r2_score, roc_auc_score
from support import frame, job, shell, summary

from featcut import FeatcutSelector
from featcut.errors import DataError
from featcut.settings import STAGES


def traits(rng, rows):
    """All depend on x0 and x1, and the classes on x2 as well. One is noise."""
    x = rng.normal(size=(60, rows))
    a, b = (x[0] + sign * x[1] + rng.normal(size=rows) for sign in (1, -1))
    ill = np.where(x[:3].sum(axis=0) + rng.normal(size=rows) > 0, "yes", "no")
    b[rng.random(rows) < 0.2] = np.nan
    return frame(x, y_a=a, y_b=b, y_ill=ill, y_noise=rng.normal(size=rows)).fill_nan(None)


@pytest.fixture(scope="module")
def panel(tmp_path_factory):
    folder, table = tmp_path_factory.mktemp("traits"), traits(np.random.default_rng(0), 1300)
    table[:300].write_csv(folder / "t.csv")
    table[300:].write_csv(folder / "new.csv")
    done = shell("featcut run t.csv --target 'y_*' --linear --out out", folder)
    assert done.returncode == 0, done.stderr
    return folder, table[300:], done


def test_one_list_has_a_model_and_a_score_for_each(panel):
    folder, new, done = panel
    assert sorted(done.stdout.split()) == ["x0", "x1", "x2"]
    assert "y_noise (regression): no signal" in done.stderr
    found = summary(folder / "out")
    scores = {name: each["score"]["value"] for name, each in found["outcomes"].items()}
    assert found["score"]["value"] == pytest.approx(np.mean(list(scores.values())))
    assert found["outcomes"]["y_b"]["rows"] < 270 and found["columns"] == 60
    said = pl.read_csv(shell("featcut predict out new.csv", folder).stdout.encode())
    assert r2_score(new["y_a"], said["y_a:prediction"]) == pytest.approx(scores["y_a"], abs=0.07)
    auc = roc_auc_score(new["y_ill"] == "yes", said["y_ill:probability_yes"])
    assert auc == pytest.approx(scores["y_ill"], abs=0.05)
    assert said["y_noise:prediction"].n_unique() == 1
    proof = json.loads(shell("featcut evaluate out new.csv --json --report p.html", folder).stdout)
    assert proof["outcomes"]["y_ill"]["score"]["value"] == pytest.approx(auc)
    assert "y_ill" in (folder / "p.html").read_text()


def test_the_other_commands_know_each_outcome(panel):
    folder = panel[0]
    assert "Features against outcomes" in (folder / "out/report.html").read_text()
    narrow = pl.read_csv(shell("featcut transform out new.csv", folder).stdout.encode())
    assert sorted(narrow.columns) == ["x0", "x1", "x2", "y_a", "y_b", "y_ill", "y_noise"]
    assert "[y_ill:probability_yes] =" in shell("featcut formula out", folder).stdout
    sheet = pl.read_csv(shell("featcut formula out --csv", folder).stdout.encode())
    assert {"x0", "y_a:prediction", "y_b:prediction"} <= set(sheet.columns)
    explained = shell("featcut explain out x2", folder).stdout
    assert "For 'y_ill':\n'x2' was selected" in explained and "For 'y_a':\n'x2' left" in explained
    assert (
        "'y_ill' has 300 rows; task binary"
        in shell("featcut inspect t.csv --target 'y_*'", folder).stdout
    )
    assert pl.read_csv(folder / "out/features.csv").filter(feature="x2")["outcome"].to_list() == [
        "y_ill"
    ]


def test_a_pipe_gives_the_run_s_list_and_score(panel):
    folder, _, done = panel
    (folder / "names").write_text("y_a\ny_b\ny_ill\ny_noise\n")
    later = [f"featcut {stage} t.csv --out piped --features -" for stage in STAGES[1:]]
    first = "featcut variance t.csv --target @names --linear --out piped"
    piped = shell(" | ".join([first, *later]), folder)
    assert piped.stdout == done.stdout, piped.stderr
    assert summary(folder / "piped")["score"] == summary(folder / "out")["score"]


def test_no_outcome_of_a_fold_s_rows_changes_any_of_its_predictions(rng, tmp_path):
    table = traits(rng, 200).with_columns(part=np.arange(200) % 4)
    given = {"target": None, "targets": ("y_*",), "folds": "part", "batch": "none"}
    changed = table.with_columns(pl.col("y_a", "y_b") * pl.when(part=0).then(-3).otherwise(1))
    said = []
    for name, each in ("a", table), ("b", changed):
        each.write_parquet(tmp_path / f"{name}.parquet")
        job(tmp_path / f"{name}.parquet", tmp_path / name, **given)
        held = pl.read_parquet(tmp_path / name / "held_out.parquet").filter(fold=1)
        said.append(held.select("outcome", "prediction", "probability_yes"))
    assert said[0].equals(said[1])


def test_outcomes_share_the_columns_that_stand_in_for_each_other(rng):
    hidden = rng.normal(size=(3, 1400))
    x = frame(hidden.repeat(8, axis=0) + rng.normal(0, 0.15, (24, 1400)))
    y = (rng.normal(size=(8, 3)) @ hidden + rng.normal(0, 1, (8, 1400))).T
    selector = FeatcutSelector(threads=1, skip_score=True, linear=True)
    alone = {name for own in y.T for name in selector.fit(x[:200], own[:200]).features_}
    selector.fit(x[:200], y[:200])
    assert len(selector.features_) <= 0.6 * len(alone)
    possible = np.mean(1 - 1 / y.var(axis=0))
    assert r2_score(y[200:], selector.model_.predict(x[200:]).to_numpy()) > possible - 0.04
    assert selector.task_ == ["regression"] * 8
    assert selector.transform(x).width == len(selector.features_)
    assert len(selector.set_params(max_features=2).fit(x[:200], y[:200]).features_) == 2


def test_an_outcome_too_rare_for_the_shared_folds_is_named(rng):
    table = traits(rng, 100).with_columns(y_b=pl.when(pl.int_range(100) < 5).then("y_a"))
    with pytest.raises(DataError, match="Only 5 rows have 'y_b'"):
        FeatcutSelector(threads=1).fit(table[:, 4:], table["y_a", "y_b"])


def test_separate_lists_equal_separate_runs_and_resume(rng, tmp_path):
    traits(rng, 300).with_columns(y_noise=1).write_csv(tmp_path / "t.csv")
    command = "featcut run t.csv --target 'y_*' --separate --out out"
    done = shell(command, tmp_path)
    assert done.returncode == 1 and "failed, and the others are saved: y_noise" in done.stderr
    others = ("y_a", "y_ill", "y_noise")
    alone, _ = job(tmp_path / "t.csv", tmp_path / "alone", target="y_b", exclude=others)
    assert [line for line in done.stdout.splitlines() if "y_b" in line] == [
        f"y_b\t{n}" for n in alone
    ]
    for file in ("model.json", "features.csv"):
        assert (tmp_path / "out/y_b" / file).read_text() == (tmp_path / "alone" / file).read_text()
    again = shell(command, tmp_path)
    assert again.stdout == done.stdout and again.stderr.count("[reused]") == 15


def test_an_outcome_that_cannot_name_a_folder_is_refused(rng, tmp_path):
    traits(rng, 50).rename({"y_b": "y_../b"}).write_csv(tmp_path / "t.csv")
    done = shell("featcut run t.csv --target 'y_*' --separate --out out", tmp_path)
    assert done.returncode == 1 and "cannot be the name" in done.stderr
    assert not (tmp_path / "out/y_a").exists()

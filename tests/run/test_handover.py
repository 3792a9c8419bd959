"""What a stage makes of its incoming list."""

import numpy as np
import polars as pl
import pytest
from support import frame, job, summary

from featcut.errors import DataError, UsageError
from featcut.settings import STAGES


def piped(data, out, first, stages=STAGES, **last):
    names, _ = job(data, out, stages[:1], **first)
    for stage in stages[1:]:
        names, _ = job(data, out, [stage], names, **last if stage == stages[-1] else {})
    return names


def test_later_stages_inherit_the_first_ones_settings(wide, tmp_path):
    given = {
        "holdout": 0.3,
        "seed": 4,
        "variance_keep": "90%",
        "stability": 2,
        "always": ("x0000009",),
    }
    assert piped(wide, tmp_path / "a", given) == job(wide, tmp_path / "b", **given)[0]
    assert summary(tmp_path / "a") == summary(tmp_path / "b")


@pytest.mark.parametrize("stages", [STAGES[:2], STAGES[1:3]])
def test_a_late_holdout_is_refused(wide, tmp_path, stages):
    with pytest.raises(UsageError, match="--holdout"):
        piped(wide, tmp_path, {}, stages, holdout=0.5)


def test_a_variance_list_without_a_target_is_honest(wide, tmp_path):
    names = piped(wide, tmp_path / "a", {"target": None})
    assert names == job(wide, tmp_path / "b")[0]
    assert summary(tmp_path / "a")["score"] == summary(tmp_path / "b")["score"]


@pytest.mark.parametrize("stages", [["lasso"], ["screen", "lasso"], ["variance", "swap", "merge"]])
def test_stages_can_be_skipped(planted, wide, tmp_path, stages):
    assert set(piped(wide, tmp_path, {}, stages)) >= planted.answer
    assert summary(tmp_path)["score"]["value"] is not None


@pytest.mark.parametrize("stages", [["lasso"], ["merge"], ["screen", "swap", "lasso"]])
@pytest.mark.parametrize("count", [2, 200])
def test_a_foreign_list_that_fits_noise_yields_nothing(noise, tmp_path, stages, count):
    table = pl.read_parquet(noise)
    fits = np.abs(np.corrcoef(table.to_numpy().T)[0, 1:])
    names = [table.columns[1 + place] for place in np.argsort(-fits)[:count]]
    for stage in stages:
        names, _ = job(noise, tmp_path, [stage], names)
    assert names == []
    assert summary(tmp_path)["score"]["value"] is None


def test_an_edited_list_keeps_true_features_inside_it_and_claims_no_score(planted, wide, tmp_path):
    names, _ = job(wide, tmp_path, ["screen"])
    left_out = names.pop(0)
    for stage in STAGES[2:]:
        names, _ = job(wide, tmp_path, [stage], names)
    assert left_out not in names
    assert len(set(names) & planted.answer) >= 2
    assert summary(tmp_path)["score"]["value"] is None


def test_a_list_of_unknown_names_is_refused(wide, tmp_path):
    with pytest.raises(DataError, match="'gene'"):
        job(wide, tmp_path, ["lasso"], ["x0000001", "gene"])


def test_a_pipe_reads_the_file_once(wide, tmp_path, monkeypatch):
    names, _ = job(wide, tmp_path, ["variance"])
    monkeypatch.delattr("featcut.run.opening.read_table")
    assert job(wide, tmp_path, ["screen"], names)[0]


def test_a_pipe_does_not_inherit_an_earlier_runs_later_flags(planted, wide, tmp_path):
    job(wide, tmp_path, max_features=1)
    assert set(piped(wide, tmp_path, {})) == planted.answer


def test_a_foreign_list_yields_nothing_on_skewed_noise(tmp_path):
    found = 0
    for seed in range(6):
        cells = np.random.default_rng(seed).lognormal(size=(1001, 120))
        frame(cells[1:], y=cells[0]).write_parquet(file := tmp_path / f"{seed}.parquet")
        best = np.argsort(-np.abs(np.corrcoef(cells)[0, 1:]))[:200]
        found += bool(job(file, tmp_path / "out", ["lasso"], [f"x{n}" for n in best])[0])
    assert found <= 1


def test_merge_does_not_pass_max_features(wide, tmp_path):
    with pytest.raises(DataError, match="lasso"):
        job(wide, tmp_path, ["merge"], max_features=3)

"""Kills, full disks, reruns and rivals never leave a folder that misleads."""

import errno
import os
import shutil
import signal
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import polars as pl
import pytest
from support import ENVIRONMENT, ROOT, job, shell, summary

from featcut.errors import DataError
from featcut.run.applying.apply import Application
from featcut.run.applying.model_rows import NewTable
from featcut.settings import STAGES, Settings


def visible(out):
    return {file.name: file.read_bytes() for file in out.glob("[!.]*")}


def predictions(out, data):
    return pl.concat(Application(out, NewTable(data, Settings()), False).chunks())[
        "prediction"
    ].to_list()


def test_a_rerun_reuses_the_stages_that_still_hold(wide, tmp_path):
    names, reused = job(wide, tmp_path)
    assert reused == []
    assert job(wide, tmp_path) == (names, list(STAGES))
    assert job(wide, tmp_path, max_features=1)[1] == ["variance", "screen", "swap"]
    assert job(wide, tmp_path, seed=1)[1] == []


def test_changed_data_never_meets_the_cache(planted, tmp_path):
    file, table = tmp_path / "t.csv", planted.frame(200)
    table.write_csv(file)
    before = file.stat()
    job(file, tmp_path / "out", ["variance"])
    first = job(file, tmp_path / "out")[0][0]
    file.write_bytes(file.read_bytes().replace(first.encode(), b"renamed!"))
    os.utime(file, ns=(before.st_atime_ns, before.st_mtime_ns))
    names, reused = job(file, tmp_path / "out")
    assert (names[0], reused) == ("renamed!", [])


def test_ten_kills_rerun_to_the_same_result(wide, tmp_path):
    job(wide, tmp_path / "clean")
    expected = visible(tmp_path / "clean")
    marks = ["lock", "scratch/table", *(f"scratch/{stage}" for stage in STAGES)]
    marks = [f".featcut/{mark}" for mark in marks] + [".featcut.json", "lasso.txt", "model.json"]
    for turn, mark in enumerate(marks):
        out = tmp_path / str(turn)
        command = ["featcut", "run", wide, "--target", "y", "--out", out, "-q"]
        with subprocess.Popen(command, stdout=subprocess.DEVNULL, env=ENVIRONMENT) as process:
            while not (out / mark).exists() and process.poll() is None:
                time.sleep(0.0005)
            process.send_signal(signal.SIGKILL)
        left = visible(out)
        assert left.items() <= expected.items()
        assert "features.txt" not in left or left == expected
        job(wide, out)
        assert visible(out) == expected


def test_a_failure_at_any_step_of_publishing_keeps_a_model_and_mixes_nothing(
    wide, tmp_path, monkeypatch
):
    old, new = tmp_path / "old", tmp_path / "new"
    job(wide, old, max_features=1, seed=1)
    shutil.copytree(old, new)
    job(wide, new)
    either = [predictions(old, wide), predictions(new, wide)]
    job(wide, old)
    job(wide, old, max_features=1, seed=1)  # both runs now have records, so only publishing is left
    steps = 0

    def failing(real):
        def step(*arguments, **options):
            nonlocal steps
            if (steps := steps - 1) == 0:
                raise OSError(errno.ENOSPC, "No space left on device")
            return real(*arguments, **options)

        return step

    for name in ("replace", "rename", "unlink"):
        monkeypatch.setattr(Path, name, failing(getattr(Path, name)))
    for fails_at in range(1, 60, 2):
        out = shutil.copytree(old, tmp_path / str(fails_at))
        steps = fails_at
        with pytest.raises(OSError, match="No space"):
            job(wide, out)
        assert any(visible(out).items() <= visible(run).items() for run in (old, new))
        assert predictions(out, wide) in either
        job(wide, out)
        assert visible(out) == visible(new)


def test_ctrl_c_ends_quietly(wide, tmp_path):
    command = ["featcut", "run", wide, "--target", "y", "--out", tmp_path, "--stability", "500"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, env=ENVIRONMENT, text=True) as process:
        process.stderr.readline()
        process.send_signal(signal.SIGINT)
        assert "Traceback" not in process.stderr.read()
    assert (process.returncode, visible(tmp_path)) == (130, {})


def test_a_failed_run_leaves_the_last_good_one(wide, tmp_path):
    job(wide, tmp_path)
    before = visible(tmp_path)
    with pytest.raises(DataError):
        job(wide, tmp_path, min_sd=1e9)
    assert visible(tmp_path) == before
    done = shell(f"ulimit -f 8; featcut run {wide} --target y --out . --seed 1 -q", tmp_path)
    assert (done.returncode, len(done.stderr.splitlines())) == (1, 1)
    assert visible(tmp_path) == before


def test_a_new_pipe_withdraws_the_old_run_but_its_model_still_predicts(wide, tmp_path):
    job(wide, tmp_path)
    before = predictions(tmp_path, wide)
    job(wide, tmp_path, ["variance"], variance_keep="10")
    assert {name.split(".")[0] for name in visible(tmp_path)} == {"variance", "summary"}
    assert not summary(tmp_path)["finished"]
    assert predictions(tmp_path, wide) == before


def test_two_runs_on_one_folder_take_turns(wide, tmp_path):
    command = f"featcut run {wide} --target y -q --max-features "
    with ThreadPoolExecutor(2) as pool:
        runs = list(pool.map(lambda size: shell(command + size, tmp_path), "13"))
    assert [len(done.stdout.split()) for done in runs] == [1, 3]
    facts = summary(tmp_path / "featcut-out")
    assert (tmp_path / "featcut-out/lasso.txt").read_text().split() == facts["features"]
    assert len(facts["features"]) == facts["settings"]["max_features"]


@pytest.mark.parametrize("name", ["summary.json", "screen.txt"])
def test_a_users_file_is_never_overwritten(wide, tmp_path, name):
    (tmp_path / name).write_text("mine")
    with pytest.raises(DataError, match="not written by featcut"):
        job(wide, tmp_path)
    assert visible(tmp_path) == {name: b"mine"}


def test_the_copy_of_the_data_is_private_and_easy_to_clear(wide, tmp_path):
    job(wide, tmp_path, ["variance"])
    assert list(tmp_path.rglob("cells"))
    assert (tmp_path / ".featcut").stat().st_mode & 0o077 == 0
    before = visible(tmp_path)
    assert shell("featcut clean .", tmp_path).returncode == 0
    assert (list(tmp_path.rglob("cells")), visible(tmp_path)) == ([], before)


def test_a_memory_cap_changes_nothing_and_leaves_no_copy(wide, tmp_path):
    job(wide, tmp_path / "a")
    job(wide, tmp_path / "b", memory="2MB")
    assert (tmp_path / "a/model.json").read_text() == (tmp_path / "b/model.json").read_text()
    assert not list(tmp_path.rglob("cells"))


def test_the_example_makefile(tmp_path):
    folder = shutil.copytree(ROOT / "sample_data", tmp_path / "job")
    done = shell("make -s && make -q", folder)
    assert (done.returncode, done.stderr) == (0, "")
    assert len((folder / "featcut-out/predictions.csv").read_text().splitlines()) == 11
    assert summary(folder / "featcut-out")["score"]["value"] > 0.9
    assert shell("touch batches.csv; make -q", folder).returncode == 1
    (folder / "cut.toml").write_text("max-features = 2\nlinear = true")
    assert shell("make -s CONFIG=cut.toml", folder).returncode == 0
    assert len(summary(folder / "featcut-out")["features"]) == 2


def test_a_stage_of_another_run_does_not_stand_beside_old_ones(wide, tmp_path):
    job(wide, tmp_path)
    job(wide, tmp_path, ["lasso"], seed=1)
    assert {name.split(".")[0] for name in visible(tmp_path)} == {"lasso", "summary"}

"""The contract, in real shells."""

import json
import os
import pty
import re
import subprocess
import sys

import numpy as np
import polars as pl
import pytest
from support import ENVIRONMENT, frame, job, pipe, shell, summary

from featcut.settings import STAGES

FILES = [f"{stage}.{ending}" for stage in STAGES for ending in ("txt", "scores.parquet")] + [
    *("variance.quantiles.csv", "screen.quantiles.csv", "swap.trace.csv", "lasso.path.csv"),
    *("merge.groups.csv", "features.txt", "model.json", "summary.json", "report.html"),
]


def test_a_pipe_equals_run(planted, wide, tmp_path):
    whole = shell(f"featcut run {wide} --target y --out a", tmp_path)
    piped = shell(pipe(wide, "--out b"), tmp_path)
    assert (whole.returncode, piped.returncode) == (0, 0)
    assert set(whole.stdout.split()) == planted.answer
    assert whole.stdout == piped.stdout == (tmp_path / "a/features.txt").read_text()
    # A busy machine adds lines of progress.
    said = [re.sub(r".*\d+% \(.*s\)\n", "", each.stderr) for each in (whole, piped)]
    assert said[0] == said[1] and len(said[0].splitlines()) == 9
    for name in FILES:
        assert (tmp_path / "a" / name).read_bytes() == (tmp_path / "b" / name).read_bytes(), name
    times = {name: (tmp_path / "a" / name).stat().st_mtime_ns for name in FILES}
    assert times["features.txt"] == max(times.values())
    facts = summary(tmp_path / "a")
    assert (facts["task"], facts["rows"], facts["columns"]) == ("regression", 400, 600)
    assert [(s["name"], s["in"], s["kept"]) for s in facts["stages"]][3] == ("lasso", 600, 4)
    assert facts["score"]["low"] < facts["score"]["value"] < facts["score"]["high"]


def test_no_signal_is_exit_3_down_a_pipe_and_replaces_the_old_model(wide, noise, tmp_path):
    job(wide, tmp_path / "featcut-out")
    done = shell(pipe(noise, "-q") + '; echo "${PIPESTATUS[*]}"', tmp_path)
    assert (done.stdout, done.stderr) == ("0 0 0 3 3\n", "")
    assert (tmp_path / "featcut-out/features.txt").read_text() == ""
    assert json.loads((tmp_path / "featcut-out/model.json").read_text())["terms"] == []
    done = shell(f"featcut run {noise} --target y --out other", tmp_path)
    assert (done.returncode, done.stdout) == (3, "")
    assert "No signal" in done.stderr
    done = shell(f"featcut predict other {noise} -q", tmp_path)
    assert (done.returncode, done.stdout, "no features" in done.stderr) == (3, "", True)


@pytest.mark.parametrize(
    ("arguments", "code", "message"),
    [
        ("run missing.csv --target y", 1, "missing.csv: No such file"),
        ("run {wide} --target yy", 1, "'y'"),
        ("run {wide}", 2, "--target"),
        ("screen {wide} --target y --features -", 1, "empty"),
        ("screen {wide} --target y --keep 0", 2, "count such as"),
        ("run {wide} --target y --holdout 1.5", 2, "--holdout"),
        ("run {wide} --target y --task survival", 2, "--event"),
        ("run {wide} --target y --memory lots", 2, "4GB"),
        ("predict nowhere {wide}", 1, "model.json"),
        ("predict . {wide} -o {wide}", 2, "overwrite"),
    ],
)
def test_a_failure_is_one_message(wide, tmp_path, arguments, code, message):
    done = shell("featcut " + arguments.format(wide=wide), tmp_path)
    assert (done.returncode, done.stdout) == (code, "")
    assert message in done.stderr
    assert len(done.stderr.splitlines()) == 1


def test_names_come_back_as_spelled_and_stay_text_in_reports(tmp_path):
    rng = np.random.default_rng(0)
    names, x = ["=1+1", "dose[mg]", "温度 °C", "-x, y"], rng.normal(size=(4, 200))
    y = x.sum(axis=0) + 0.3 * rng.normal(size=200)
    frame(x, y=y).rename({f"x{n}": name for n, name in enumerate(names)}).write_csv(
        tmp_path / "t.csv"
    )
    done = shell("LC_ALL=C featcut run t.csv --target y -q", tmp_path)
    assert (sorted(done.stdout.splitlines()), done.stderr) == (sorted(names), "")
    reported = pl.read_csv(tmp_path / "featcut-out/features.csv")["feature"]
    assert set(reported) == {"'=1+1", "dose[mg]", "温度 °C", "'-x, y"}


def test_a_closed_pipe_is_harmless(wide, tmp_path):
    done = shell(f"featcut variance {wide} -q | true", tmp_path)
    assert (done.returncode, done.stderr) == (0, "")
    assert len((tmp_path / "featcut-out/variance.txt").read_text().split()) == 601


def test_config_file_and_name_files(planted, wide, tmp_path):
    first = min(planted.answer)
    (tmp_path / "names.txt").write_bytes(f"\ufeff{first}\r\n".encode())
    config = 'target = "y"\nscreen-keep = 50\nmax_features = 1\nout = "cut"\nquiet = true\n'
    (tmp_path / "a.toml").write_text(config + 'exclude = ["@names.txt"]\nseed = 5')
    done = shell(f"featcut run {wide} --config a.toml --max-features 2 --seed 0", tmp_path)
    settings = summary(tmp_path / "cut")["settings"]
    assert (len(done.stdout.split()), done.stderr) == (2, "")
    assert (settings["exclude"], settings["screen_keep"], settings["seed"]) == ([first], "50", 0)
    for line, message in [("sed = 1", "Did you mean 'seed'"), ('seed = "a"', "must be a number")]:
        (tmp_path / "a.toml").write_text(config + line)
        done = shell(f"featcut run {wide} --config a.toml", tmp_path)
        assert (done.returncode, message in done.stderr) == (2, True)


def test_inspect_fits_and_writes_nothing(tmp_path):
    rows = [
        f"s{n},{['Yes', 'no', 'YES', ''][n % 4]},{n * n % 7},1,2020-01-{n + 1:02}"
        for n in range(20)
    ]
    (tmp_path / "t.csv").write_text("\n".join(["id,y,a,same,day", *rows]))
    facts = json.loads(shell("featcut inspect t.csv --target y --json", tmp_path).stdout)
    assert (facts["rows"], facts["columns"], facts["task"]) == (15, 2, "binary")
    assert set(facts["set_aside"]) == {"id", "day"}
    assert "no: 5" in shell("featcut inspect t.csv --target y", tmp_path).stdout
    assert os.listdir(tmp_path) == ["t.csv"]  # noqa: PTH208


@pytest.mark.parametrize("no_color", [False, True])
def test_a_terminal_shows_deciles_the_funnel_and_the_features(planted, wide, tmp_path, no_color):
    reader, terminal = pty.openpty()
    environment = ENVIRONMENT | {"TERM": "xterm", "COLUMNS": "100", "NO_COLOR": "1" * no_color}
    command = ["featcut", "run", wide, "--target", "y", "--out", tmp_path]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=terminal, env=environment):
        os.close(terminal)
        shown = subprocess.run(["cat"], stdin=reader, capture_output=True).stdout.decode()
    os.close(reader)
    assert shown.count("90%") >= 5
    assert "600 -> 600 -> 600 -> 600 -> 4 -> 4" in shown
    assert all(name in shown for name in planted.answer)
    assert ("32m" in shown) != no_color


@pytest.mark.parametrize(
    ("arguments", "absent"),
    [("--help", "numpy polars pyarrow scipy"), ("predict . {wide}", "sklearn scipy pygal")],
)
def test_light_commands_import_little(wide, tmp_path, arguments, absent):
    job(wide, tmp_path)
    command = f"{sys.executable} -X importtime -m featcut {arguments.format(wide=wide)}"
    done = shell(command, tmp_path)
    imported = {line.split("|")[-1].strip() for line in done.stderr.splitlines()}
    assert (done.returncode, "typer" in imported) == (0, True)
    assert not imported & set(absent.split())


def test_inspect_explains_a_table_whose_only_candidate_names_the_subject(tmp_path):
    lines = [f"{n % 7 + n / 100},p{n // 4}" for n in range(80)]
    (tmp_path / "visits.csv").write_text("\n".join(["y,patient", *lines]))
    done = shell("featcut inspect visits.csv --target y", tmp_path)
    assert done.returncode == 0
    assert "patient" in done.stdout
    assert "No column could be a feature" in done.stdout

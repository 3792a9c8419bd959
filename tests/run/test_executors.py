"""Threads and processes give what one thread does, keep to the memory, and leave nothing behind."""

import os
import re
import signal
import subprocess
import sys
import threading
import time
from functools import partial

import numpy as np
import psutil
import pytest
from support import ENVIRONMENT, frame, job, shell

from benchmarks.planted import Planted
from featcut import memory
from featcut.errors import DataError
from featcut.executors import Executor, on_threads
from featcut.processes import Worker, on_processes
from featcut.resources import Resources
from featcut.run import backends

ROOMY = Resources(2, 10**10)


@pytest.mark.parametrize("backend", ["processes", "threads"])
def test_several_cores_give_the_files_of_one(backend, tmp_path, monkeypatch):
    table, sent = Planted(2000, true=30, task="binary", skewed=True).frame(120), []
    table.write_parquet(data := tmp_path / "t.parquet")
    job(data, tmp_path / "one", threads=1)
    run, holding = Worker.run, Worker.holding

    def once_ready(worker, sets):
        holding(worker, sets).result()
        return holding(worker, sets)

    monkeypatch.setattr(Worker, "holding", once_ready)
    monkeypatch.setattr(Worker, "run", lambda *task: sent.append(1) or run(*task))
    monkeypatch.setattr(backends, "_COPIED_ROWS", 200 if backend == "processes" else 0)
    job(data, tmp_path / "two", threads=2, memory="4GB")
    assert (len(sent) > 10) == (backend == "processes")
    for name in ("model.json", "features.csv", "held_out.parquet", "lasso.sizes.csv"):
        assert (tmp_path / "one" / name).read_bytes() == (tmp_path / "two" / name).read_bytes()


@pytest.mark.parametrize(
    ("work", "error", "said"),
    [
        (divmod, ZeroDivisionError, "by zero"),
        (partial(os.execl, "/bin/true", "true"), DataError, "killed"),
    ],
)
def test_an_error_or_a_death_in_a_worker_is_an_error_here(work, error, said):
    sets, task = (1, 0) if work is divmod else ("", "")
    (worker := Worker([])).holding(sets).result()
    with pytest.raises(error, match=said):
        list(on_processes([worker], work, sets, [task]))
    worker.stop()


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGKILL])
def test_no_process_outlives_a_run(ending, noise, tmp_path):
    command = ["featcut", "run", noise, "--target", "y", "--threads", "2", "--stability", "300"]
    with subprocess.Popen(command, cwd=tmp_path, env=ENVIRONMENT, stderr=subprocess.PIPE) as run:
        assert any(line.startswith(b"screen:") for line in run.stderr)
        children = psutil.Process(run.pid).children(recursive=True)
        run.send_signal(ending)
        assert not re.search(rb"Traceback|Warning", run.stderr.read())
    _, left = psutil.wait_procs(children, timeout=5)
    assert children
    assert all(each.status() == psutil.STATUS_ZOMBIE for each in left)


def test_a_script_needs_no_main_guard_even_in_a_grid_search(tmp_path):
    (tmp_path / "script.py").write_text("""
import numpy as np
from sklearn.linear_model import Ridge
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from featcut import FeatcutSelector

print("once")
x = np.random.default_rng(0).normal(size=(80, 30))
steps = make_pipeline(FeatcutSelector(threads=2, folds=3, skip_score=True), Ridge())
search = GridSearchCV(steps, {"ridge__alpha": [1]}, cv=2, n_jobs=2, error_score="raise")
print(*search.fit(x[:, 1:], 3 * x[:, 1] + x[:, 0]).best_estimator_[0].features_[:1])
""")
    done = shell(f"{sys.executable} script.py", tmp_path)
    assert (done.stdout.split(), done.stderr) == (["once", "x0"], "")


def test_a_task_too_large_for_its_share_runs_alone_or_is_refused():
    def work(own, terms):
        memory.claim_design(100_000, terms)
        return terms

    executor = Executor("ab", on_threads(Resources(2, 10**9), held=10**8), ROOMY)
    assert executor.each("", work, {"a": 200, "b": 10}) == {"a": 200, "b": 10}
    with pytest.raises(DataError, match="needs about 1,300 MB"):
        executor.each("", work, {"a": 300, "b": 10})


def test_the_memory_that_a_refusal_asks_for_is_enough(tmp_path):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(20, 100_000)).astype(np.float32)
    table = frame(x, y=x[0] + x[1] ** 2 + (1 + x[0]) * x[2] + rng.normal(size=100_000))
    table.write_parquet(tmp_path / "t.parquet")
    command = "featcut run t.parquet --target y --threads 2 -q --memory {}MB"
    refused = shell(command.format(60), tmp_path)
    needed = int(re.search(r"needs about (\d+) MB", " ".join(refused.stderr.split()))[1])
    peak = (
        "import os, sys; os.system(sys.argv[1]); import resource as r; "
        "print(r.getrusage(r.RUSAGE_CHILDREN).ru_maxrss * 1024)"
    )
    said = shell(
        f"{sys.executable} -c '{peak}' '{command.format(needed)}'", tmp_path
    ).stdout.split()
    assert (refused.returncode, sorted(said[:-1])) == (1, ["x0", "x1", "x2"])
    assert int(said[-1]) < needed * 10**6 + memory.BASE_BYTES


def test_a_task_that_scans_takes_no_further_threads():
    resources, seen = Resources(2, 10**9), set()

    def scan(_):
        list(resources.map(lambda _: seen.add(threading.get_ident()) or time.sleep(0.01), range(8)))

    list(resources.map(scan, range(2)))
    assert len(seen) == 2

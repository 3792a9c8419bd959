"""Two threads that import at once can deadlock, so only the main one may."""

import sys

import numpy as np
import polars as pl
import pytest
import scipy.sparse
from support import frame, shell

from featcut.settings import STAGES

WATCHED = """
import os, sys, threading

class Watch:
    def find_spec(self, name, path, target=None):
        if threading.current_thread() is not threading.main_thread():
            os.write(2, f"a thread imports {name}\\n".encode())

sys.meta_path.insert(0, Watch())
from featcut.cli import main
main()
"""
FEATCUT = f"{sys.executable} -W error::DeprecationWarning watched.py"


@pytest.fixture
def folder(tmp_path):
    """Trees, a merged group, a category and a covariate of many levels, on rows enough to share."""
    rng = np.random.default_rng(0)
    x = rng.normal(size=(30, 450))
    x[1] = x[0] + rng.normal(size=450) / 10
    y = x[0] + x[1] + 3 * (x[2] > 0) * (x[3] > 0) + rng.normal(size=450) / 3
    x[10:] = np.exp(x[10:])
    x[20, ::9] = np.nan
    levels = {"kind": rng.choice(list("abcd"), 450), "site": [f"s{n % 60}" for n in range(450)]}
    table = frame(x, y=y, **levels)
    table.write_parquet(tmp_path / "t.parquet")
    table.write_csv(tmp_path / "t.csv")
    table.write_ipc(tmp_path / "t.arrow")
    scipy.sparse.save_npz(tmp_path / "t.npz", scipy.sparse.csr_array(np.nan_to_num(x.T).clip(0)))
    pl.DataFrame({"y": y > 1}).write_csv(tmp_path / "labels.csv")
    (tmp_path / "watched.py").write_text(WATCHED)
    return tmp_path


def chained(data):
    later = [f"{FEATCUT} {stage} {data} --threads 2 -q --features -" for stage in STAGES[1:]]
    return " | ".join([f"{FEATCUT} variance {data} --target y --threads 2 -q", *later])


@pytest.mark.parametrize(
    "command",
    [
        chained("t.parquet"),
        f"{FEATCUT} run t.csv --target y --always site --threads 2 -q"
        f" && {FEATCUT} predict featcut-out t.csv --threads 2 -q",
        f"{FEATCUT} run t.arrow --target y --strategy random --iterations 200 --threads 2 -q",
        f"{FEATCUT} run t.npz --labels labels.csv --target y --threads 2 -q",
    ],
    ids=["pipe", "text", "random", "sparse"],
)
def test_no_other_thread_imports(command, folder):
    done = shell(command, folder)
    assert (done.returncode, done.stderr) == (0, "")

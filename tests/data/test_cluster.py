"""Scans on a real Dask cluster on loopback."""

import os
import signal
import socket

import numpy as np
import polars as pl
import pytest
from fields import genotypes, write_bed, write_pgen, write_vcf
from support import job, shell

from featcut.data.matrix import cluster as dask_cluster
from featcut.data.matrix import scanner
from featcut.data.matrix.packed import PackedBlock
from featcut.readers.typed import arrow
from featcut.readers.typed.arrow import ArrowSource

distributed = pytest.importorskip("distributed")


@pytest.fixture
def cluster():
    options = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 1}
    with distributed.LocalCluster(n_workers=2, **options) as running:
        yield running


def test_same_result_also_when_a_worker_is_killed(wide, tmp_path, cluster, monkeypatch):
    monkeypatch.setattr(scanner, "_CHUNK_CELLS", 400 * 32)  # many tasks
    job(wide, tmp_path / "one")
    victims, result = [next(iter(cluster.workers.values())).pid], dask_cluster._result

    def kill_after_the_first_chunk(client, future):
        found = result(client, future)
        while victims:
            os.kill(victims.pop(), signal.SIGKILL)
        return found

    monkeypatch.setattr(dask_cluster, "_result", kill_after_the_first_chunk)
    job(wide, tmp_path / "many", scheduler=cluster.scheduler_address)
    assert not victims
    for name in ("model.json", "screen.txt", "screen.scores.parquet", "features.csv"):
        assert (tmp_path / "one" / name).read_bytes() == (tmp_path / "many" / name).read_bytes()


def test_workers_decode_their_own_ranges(tmp_path, cluster, monkeypatch):
    x = genotypes(100, 40)
    y = np.nan_to_num(x[:, 0]) + np.random.default_rng(0).normal(0, 0.5, 100)
    labels = pl.DataFrame({"id": [f"p{n}" for n in range(100)], "y": y, "site": list("ab") * 50})
    labels.write_csv(tmp_path / "y.csv")
    labels.hstack(pl.DataFrame(x)).write_parquet(tmp_path / "g.parquet")
    files = [
        tmp_path / "g.parquet",
        *(w(tmp_path / "g", x) for w in (write_bed, write_pgen, write_vcf)),
    ]
    given = {"labels": str(tmp_path / "y.csv"), "always": ("site",), "folds": "2"}
    stages = ["variance", "screen"]
    alone = [job(file, tmp_path / f"one{file.suffix}", stages, **given) for file in files]
    # The workers are other processes, and keep these.
    monkeypatch.setattr(ArrowSource, "decode", None)
    monkeypatch.setattr(PackedBlock, "__init__", None)
    monkeypatch.setattr(arrow, "BLOCK_CELLS", 100)
    for file, expected in zip(files, alone, strict=True):
        out = tmp_path / f"many{file.suffix}"
        assert job(file, out, stages, scheduler=cluster.scheduler_address, **given) == expected


def test_an_unreachable_scheduler_is_a_clear_error(wide, tmp_path):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))  # ours, and never listening
        address = f"tcp://127.0.0.1:{unused.getsockname()[1]}"
        done = shell(f"featcut run {wide} --target y --scheduler {address}", tmp_path)
    assert (done.returncode, len(done.stderr.splitlines())) == (1, 1)
    assert address in done.stderr

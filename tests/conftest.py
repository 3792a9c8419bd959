import os

os.environ["OPENBLAS_NUM_THREADS"] = "1"  # as the command line sets it; test processes share cores

import numpy as np
import pytest

from benchmarks.planted import Planted


@pytest.fixture(scope="session")
def planted():
    return Planted(600, true=4, r2=0.8)


@pytest.fixture(scope="session")
def wide(planted, tmp_path_factory):
    file = tmp_path_factory.mktemp("data") / "wide.parquet"
    planted.frame(400).write_parquet(file)
    return file


@pytest.fixture(scope="session")
def noise(tmp_path_factory):
    file = tmp_path_factory.mktemp("data") / "noise.parquet"
    Planted(2000, r2=0, seed=1).frame(120).write_parquet(file)
    return file


@pytest.fixture
def rng():
    return np.random.default_rng(0)

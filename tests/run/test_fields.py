"""Whole runs on sparse and packed matrices, against the same data as Parquet."""

import sys
import tracemalloc

import numpy as np
import polars as pl
import pytest
from fields import genotypes, write_bed, write_h5ad, write_raw, write_vcf
from scipy import sparse
from support import frame, job, shell

from featcut import FeatcutSelector
from featcut.data.matrix import sparse_store
from featcut.data.matrix.scanner import Scanner
from featcut.data.matrix.store import Placement
from featcut.errors import DataError
from featcut.readers import read_table
from featcut.readers.matrices import grid
from featcut.resources import Resources
from featcut.run.applying.apply import Application
from featcut.run.applying.evaluation import evaluate
from featcut.run.applying.model_rows import NewTable
from featcut.settings import Settings
from featcut.stages.study import prepare

QUICK = {"folds": "3", "linear": True, "threads": 1}


def cells(rows=300, genes=80):
    rng = np.random.default_rng(0)
    depth, activity = rng.lognormal(0, 0.6, (rows, 1)), rng.normal(size=(rows, 3))
    means = np.tile(rng.lognormal(-2.2, 1, genes), (rows, 1))
    means[:, :3] = 2 * np.exp(activity)
    return rng.poisson(depth * means).astype(float), activity.sum(axis=1)


def predictions(out, data, absent_as_zero=False, **given):
    batches = Application(out, NewTable(data, Settings(**given), absent_as_zero), False).chunks()
    return pl.concat(batches)["prediction"].to_numpy()


def study_of(path, placement=None, **given):
    settings, resources = Settings(target="y", **given), Resources(1, 10**9)
    table = read_table(path, settings, placement or Placement(), resources)
    return prepare(table, settings, Scanner(table.matrix, resources))


@pytest.mark.parametrize("mode", ["auto", "log", "rank", "logcpm", "clr", "snv", "derivative"])
def test_sparse_counts_are_preprocessed_and_screened_as_dense_ones(tmp_path, mode):
    x, y = cells()
    x[::9, 4], x[::11, 5] = -999, np.nan
    frame(x.T, y=y).write_parquet(dense := tmp_path / "c.parquet")
    scores = []
    for data in (dense, write_h5ad(tmp_path / "c", sparse.csr_matrix(x), {"y": y})):
        out = tmp_path / data.suffix
        job(data, out, ["variance", "screen"], preprocess=mode, holdout=0.2, **QUICK)
        tables = (pl.read_parquet(out / f"{s}.scores.parquet") for s in ("variance", "screen"))
        scores.append(pl.DataFrame.join(*tables, "name").sort("name"))
    assert scores[0]["preprocessing"].equals(scores[1]["preprocessing"])
    for column in ("sd", "statistic"):
        np.testing.assert_allclose(scores[1][column], scores[0][column], 1e-3, 1e-3)


def test_single_cells_give_the_list_and_the_predictions_of_parquet(tmp_path):
    x, y = cells()
    frame(x.T, y=y).write_parquet(dense := tmp_path / "c.parquet")
    layers = {"counts": sparse.csr_matrix(x)}
    data = write_h5ad(tmp_path / "c", 0 * x, {"y": y}, layers=layers)
    names, _ = job(data, out := tmp_path / "out", layer="counts", memory="1MB", **QUICK)
    assert names == job(dense, tmp_path / "dense", **QUICK)[0]
    assert {"x0", "x1", "x2"} <= set(names)
    expected = predictions(tmp_path / "dense", dense)
    np.testing.assert_allclose(predictions(out, data), expected, atol=1e-3)
    np.testing.assert_allclose(predictions(out, dense), expected, atol=1e-3)
    selector = FeatcutSelector(**QUICK).fit(sparse.csr_array(x), y)
    assert selector.features_ == names
    assert selector.transform(sparse.csr_array(x)).shape == (len(x), len(names))


@pytest.mark.parametrize("mode", ["logcpm", "clr"])
def test_a_matrix_gives_its_rows_totals_without_their_columns(tmp_path, mode):
    x, y = cells(100, 40)
    frame(x.T, y=y).write_parquet(dense := tmp_path / "c.parquet")
    job(dense, out := tmp_path / "out", preprocess=mode, max_features=3, **QUICK)
    x[:, -1] = 0
    frame(x.T).write_parquet(dense)
    for form in (np.array, sparse.csr_matrix, sparse.csc_matrix):
        data = write_h5ad(tmp_path / "c", form(x[:, :-1]), {"x0": -y})
        np.testing.assert_allclose(predictions(out, data, True), predictions(out, dense), 1e-6)


def test_genotypes_give_the_list_of_parquet_and_predict_from_any_format(tmp_path):
    x, rng = genotypes(300, 60), np.random.default_rng(1)
    age = rng.normal(size=300)
    y = np.nan_to_num(x[:, :3], nan=1) @ [1, -1, 1] + age + rng.normal(0, 0.5, 300)
    labels = pl.DataFrame({"IID": [f"p{n}" for n in range(300)], "y": y, "age": age})
    labels.write_csv(file := tmp_path / "labels.csv")
    labels.hstack(pl.DataFrame(x, [f"rs{n}" for n in range(60)])).write_parquet(tmp_path / "g.pq")
    given, out = {"always": ("age",), "folds": "3"}, tmp_path / "out"
    names, _ = job(write_bed(tmp_path / "g", x), out, labels=str(file), **given)
    assert names == job(tmp_path / "g.pq", tmp_path / "dense", **given)[0]
    assert set(names) == {"age", "rs0", "rs1", "rs2"}
    expected = predictions(tmp_path / "dense", tmp_path / "g.pq")
    for write in (write_vcf, write_raw):
        new = write(tmp_path / "new", 2 - x, None, [("G", "A")] * 60)
        np.testing.assert_allclose(predictions(out, new, labels=str(file)), expected, atol=1e-3)
        with pytest.raises(DataError, match="trained on every row"):
            evaluate(out, NewTable(new, Settings(labels=str(file))))


@pytest.mark.parametrize(("write", "ending"), [(write_bed, ""), (write_raw, "_A")])
def test_variants_that_cannot_be_judged_leave_with_their_reason(tmp_path, write, ending):
    x = genotypes(400, 5)
    x[:, :3], x[:9, 0], x[:10, 1], x[:100, 3] = [0, 0, 2], 1, 1, np.nan
    x[:2, 2] = 0
    job(write(tmp_path / "g", x), tmp_path / "out", ["variance"], target=None)
    scores = pl.read_parquet(tmp_path / "out" / "variance.scores.parquet").sort("name")
    assert scores["name"].to_list() == [f"rs{n}{ending}" for n in range(5)]
    assert scores["reason"].to_list() == ["too rare", None, "too rare", "too often missing", None]


@pytest.mark.parametrize("write", [write_vcf, write_h5ad])
def test_piped_stages_parse_a_file_once(tmp_path, monkeypatch, write):
    x = genotypes(100, 30) // 2
    labels = {"id": [f"{'p' if write is write_vcf else 'c'}{n}" for n in range(100)], "y": x[:, 0]}
    pl.DataFrame(labels | {"site": list("ab") * 50}).write_csv(tmp_path / "y.csv")
    data = write(tmp_path / "x", x if write is write_vcf else sparse.csr_matrix(x))
    given = {"labels": str(tmp_path / "y.csv"), "always": ("site",)}
    expected, _ = job(data, tmp_path / "whole", ["variance", "screen"], **given)
    names, _ = job(data, tmp_path / "out", ["variance"], **given)
    monkeypatch.setattr("featcut.run.opening.read_table", None)
    assert job(data, tmp_path / "out", ["screen"], names, **given)[0] == expected


def test_a_donor_keeps_its_cells_together_and_a_cluster_does_not(tmp_path):
    x, _ = cells()
    cluster = np.arange(300) % 25
    obs = {"y": cluster % 2, "leiden": cluster.astype(str), "n_genes": cluster + 100}
    obs["stage"] = [("I", "II")[n % 4 // 2] if sick else None for n, sick in enumerate(obs["y"])]
    assert study_of(write_h5ad(tmp_path / "c", x, obs)).layout.structure.groups is None
    obs["donor"] = np.array(["north", "south", "east", "west", "middle"]).repeat(60)
    assert (
        "'donor' make 5 groups"
        in study_of(write_h5ad(tmp_path / "c", x, obs)).layout.structure.inferred
    )


def test_over_the_budget_more_cells_take_disk_and_no_memory(tmp_path, monkeypatch):
    monkeypatch.setattr(grid, "PIECE_CELLS", 20_000)
    monkeypatch.setattr(sparse_store, "_MERGED_CELLS", 20_000)
    monkeypatch.setattr("featcut.data.matrix.sparse._MOST_LISTED", 20_000)
    rng, peaks = np.random.default_rng(0), []
    for density in (0.05, 0.2):
        x = sparse.csr_matrix(
            rng.geometric(0.5, (1000, 4000)) * (rng.random((1000, 4000)) < density)
        )
        path, file = write_h5ad(tmp_path / "c", x, {"y": rng.random(1000)}), tmp_path / str(density)
        tracemalloc.start()
        study = study_of(path, Placement(0, file), independent_rows=True)
        assert study.preprocessing.scales.unit.any()
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
        assert file.stat().st_size == 8 * x.nnz
    assert peaks[1] - peaks[0] < x.nnz  # where holding the cells would take six times that


def test_a_plain_run_imports_no_optional_library(wide, tmp_path):
    code = (
        "import sys; from pathlib import Path; from featcut.run.job import Job; "
        f"Job(Path('{wide}'), Path('out'), {{}}, print, print).run(('variance',)); "
        "print({'h5py', 'pgenlib', 'cyvcf2', 'dask'} & set(sys.modules))"
    )
    assert shell(f'{sys.executable} -c "{code}"', tmp_path).stdout.splitlines()[-1] == "set()"

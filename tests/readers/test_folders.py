"""Folders of Parquet parts, and the indexes that pandas saves."""

import gzip
import sys
import uuid

import fastparquet
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from deltalake import DeltaTable, write_deltalake
from reading import features, noted, outcome, read, read_new, save
from support import job, shell

from featcut.errors import DataError
from featcut.resources import Resources
from featcut.run.cache.keys import file_key


def part(path, *values):
    path.parent.mkdir(parents=True, exist_ok=True)
    pl.DataFrame({"x": values}).write_parquet(path)
    return path


@pytest.fixture
def lake(tmp_path):
    rows = {"site": ["a b", "c", "c"], "x": [1.5, 2.5, 3.5]}
    write_deltalake(path := tmp_path / "lake", pa.table(rows), partition_by=["site"])
    rows["x"] = [4.5, 5.5, 6.5]
    write_deltalake(path, pa.table(rows), mode="overwrite")
    DeltaTable(path).delete("x > 6")
    return path


def test_a_delta_table_gives_only_its_live_rows(lake):
    table = read(lake, target="site")
    assert (outcome(table), features(table)) == (["a b", "c"], {"x": [4.5, 5.5]})
    before = file_key(lake)
    DeltaTable(lake).delete("site = 'c'")  # which changes only the log
    assert file_key(lake) != before


def test_a_delta_table_that_cannot_be_read_right_is_refused(lake, monkeypatch):
    for folder in (lake.parent, lake / "site=c"):
        with pytest.raises(DataError, match="lake is a Delta Lake table"):
            read(folder)
    DeltaTable(lake).alter.set_table_properties({"delta.enableDeletionVectors": "true"})
    with pytest.raises(DataError, match=r"(?i)deletionVectors"):
        read(lake)
    monkeypatch.setitem(sys.modules, "deltalake", None)
    with pytest.raises(DataError, match=r"install featcut\[delta\]"):
        read(lake)


@pytest.mark.parametrize("inner", [".", "data"])
@pytest.mark.parametrize(
    ("mark", "kind"), [("metadata/v1.metadata.json", "Iceberg"), (".hoodie/x", "Hudi")]
)
def test_other_versioned_tables_are_refused(tmp_path, mark, kind, inner):
    part(tmp_path / "data/1.parquet", 1.5)
    (tmp_path / mark).parent.mkdir()
    save(tmp_path, "{}", mark)
    with pytest.raises(DataError, match=kind):
        read(tmp_path / inner)


def test_every_part_is_read_once_whatever_its_name_or_link(tmp_path):
    table = tmp_path / "t"
    first = part(table / "site=a/1.parquet", 1.5)
    part(table / "site=a/2.parquet.gzip", 2.5)
    part(table / "site=a/3.c000", 3.5)
    save(table, gzip.compress(first.read_bytes()), "site=a/4.parquet.gz")
    save(table, first.read_bytes(), "site=a/1.parquet.bak")
    save(table, "About the data", "README")
    linked = part(tmp_path / "elsewhere/1.parquet", 4.5)
    (table / "site=b").symlink_to(linked.parent)
    (table / "latest").symlink_to(table / "site=a")
    (table / "site=a/up").symlink_to(table)
    found = read(table, target="site")
    assert (outcome(found), features(found)) == (list("aaaab"), {"x": [1.5, 2.5, 3.5, 1.5, 4.5]})
    assert noted(found, "Skipped 2 other files")
    before = file_key(table)
    part(linked, 9.5)
    assert file_key(table) != before


def test_a_lost_part_is_an_error(tmp_path):
    part(tmp_path / "1.parquet", 1.5)
    empty = save(tmp_path, "", "2.parquet")
    with pytest.raises(DataError, match=r"2\.parquet is empty"):
        read(tmp_path)
    empty.unlink()
    (tmp_path / "site=b").symlink_to(tmp_path / "unmounted")
    with pytest.raises(DataError, match="link to nothing"):
        read(tmp_path)


def test_more_parts_than_open_files(tmp_path):
    for number in range(200):
        part(tmp_path / f"t/{number}.parquet", number + 0.5)
    assert features(read(tmp_path / "t")) == {"x": [number + 0.5 for number in range(200)]}
    assert "200 usable" in shell("ulimit -n 128; featcut inspect t", tmp_path).stdout


@pytest.mark.parametrize("out", [".", "cut[1]"])
def test_results_inside_the_folder_are_no_data(planted, tmp_path, out):
    planted.frame(200).write_parquet(tmp_path / "1.parquet")
    names, _ = job(tmp_path, tmp_path / out)
    assert len(job(tmp_path, tmp_path / out)[1]) == 5
    listed, _ = job(tmp_path, tmp_path / out, ["variance"], seed=1)
    assert set(job(tmp_path, tmp_path / out, ["lasso"], listed)[0]) == set(names)


@pytest.mark.parametrize("engine", ["pyarrow", "fastparquet"])
@pytest.mark.parametrize(
    "index",
    [pd.Index([7.5, 1.5, 4.5], name="well"), pd.RangeIndex(1001, 1004), pd.RangeIndex(3, name="n")],
)
def test_the_index_of_a_wide_pandas_frame_is_the_id(tmp_path, engine, index):
    wide = pd.DataFrame(np.random.default_rng(0).random((3, 300)), index).add_prefix("x")
    write = fastparquet.write if engine == "fastparquet" else lambda file, x: x.to_parquet(file)
    write(str(path := tmp_path / "t.parquet"), wide)
    assert list(features(read(path))) == list(wide.columns)
    for memory in (10**9, 1):
        found = read_new(path, ["x0"], resources=Resources(1, memory))
        assert found.ids.to_list() == [str(value) for value in index]


def test_batches_of_parts_with_other_types_and_a_partition(tmp_path):
    part(tmp_path / "site=a/1.parquet", 1, 2, 3)
    part(tmp_path / "site=b/1.parquet", 4.5)
    found = read_new(tmp_path, ["x"], {"site": ["a", "b"]}, resources=Resources(1, 4_000))
    assert found.frame.rows() == [(1, "a"), (2, "a"), (3, "a"), (4.5, "b")]
    alone = read_new(tmp_path, [], {"site": ["a", "b"]}, resources=Resources(1, 2_000))
    assert alone.frame["site"].to_list() == list("aaab")


@pytest.mark.parametrize("type_", [pa.binary(16), pa.uuid()])
def test_a_uuid_is_an_id(tmp_path, type_):
    ids = [uuid.UUID(int=2**100 * number) for number in (3, 1, 2)]
    columns = {"id": pa.array([each.bytes for each in ids], type_), "x": [1.5, 2.5, 0.5]}
    pq.write_table(pa.table(columns), path := tmp_path / "t.parquet")
    labels = save(tmp_path, "id,y\n" + "".join(f"{i},{i.int >> 100}\n" for i in sorted(ids)))
    assert outcome(read(path, labels=str(labels), target="y")) == [3, 1, 2]
    assert read_new(path, ["x"], id="id").ids.to_list() == list(map(str, ids))

import subprocess
import sys

import polars as pl
import pytest
from reading import noted, read_new, save

from featcut.errors import DataError


def test_columns_are_found_by_name_and_typed_by_the_model(tmp_path):
    text = "tube,kind,y,b,a\n007,YES ,ill,oops,10000000000.125\n7,maybe,well,2,inf\n"
    path = save(tmp_path, text)
    found = read_new(path, ["a", "b"], {"kind": ["no", "Yes"]}, ["y", "z"], id="tube")
    assert found.frame.to_dict(as_series=False) == {
        "a": [1e10 + 0.125, None],
        "b": [None, 2],
        "kind": ["Yes", "maybe"],
        "y": ["ill", "well"],
    }
    assert (found.ids.name, found.ids.to_list()) == ("tube", ["007", "7"])
    assert noted(found, "stray text in 'b'")


def test_one_row_without_the_id_column(tmp_path):
    found = read_new(save(tmp_path, "a,stage\n3,1.0\n"), ["a"], {"stage": ["1", "2a"]}, id="tube")
    assert found.frame.rows() == [(3, "1")] and found.ids is None


def test_one_column_keeps_its_empty_lines(tmp_path):
    found = read_new(save(tmp_path, 'body mass\n\n1.5\n""\n2\n'), ["body mass"])
    assert found.frame["body mass"].to_list() == [None, 1.5, None, 2]


def test_one_column_of_decimal_commas(tmp_path):
    path = save(tmp_path, "a\n1,5\n2,25\n")
    with pytest.raises(DataError, match="--decimal"):
        read_new(path, ["a"])
    assert read_new(path, ["a"], decimal="comma").frame["a"].to_list() == [1.5, 2.25]


def test_an_absent_column_is_named(tmp_path):
    assert read_new(save(tmp_path, "a,b\n1,2\n"), ["a", "weight"]).absent == ["weight"]


def test_the_orientation_is_where_the_names_are(tmp_path):
    turned = read_new(save(tmp_path, "gene,s1\nb,2\na,1\n"), ["a", "b"])
    assert turned.frame.rows() == [(1, 2)] and turned.ids.to_list() == ["s1"]
    upright = read_new(save(tmp_path, ",a,b\ns1,1,2\n"), ["a", "b"], features_in_rows=True)
    assert upright.frame.rows() == [(1, 2)] and upright.ids.name == "id"


def test_covariates_come_from_the_labels(tmp_path):
    labels = str(save(tmp_path, "id,age\ns2,50\ns1,40\n", "labels.csv"))
    found = read_new(save(tmp_path, "gene,s1,s2\na,1,2\n"), ["a", "age"], labels=labels)
    assert found.frame.rows() == [(1, 40), (2, 50)]


def test_parquet_keeps_its_types(tmp_path):
    frame = pl.DataFrame({"a": [0.1], "n": [3], "ok": [True]}).cast({"a": pl.Float32, "n": pl.Int8})
    frame.write_parquet(path := tmp_path / "t.parquet")
    found = read_new(path, ["a", "n"], {"ok": ["False", "True"]})
    assert found.frame.dtypes == [pl.Float32, pl.Int8, pl.String]
    assert found.frame["ok"].to_list() == ["True"]


def test_an_absent_svmlight_index_is_zero(tmp_path):
    found = read_new(save(tmp_path, "1 2:5\n"), ["0", "2", "900"], optional=["label"])
    assert found.frame.rows() == [(0, 5, 0, 1)]


def test_importing_the_readers_loads_no_heavy_library():
    code = "import sys, featcut.readers; print({'sklearn', 'pandas', 'pyarrow'} & {*sys.modules})"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"

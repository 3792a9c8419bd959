import pandas as pd
import pytest
from reading import features, noted, outcome, read, save

from featcut.errors import DataError

BY_SAMPLE = "sample,a,b\ns1,1,5\ns2,2.5,3\ns3,4,9\n"
BY_FEATURE = "gene,symbol,Length,s1,s2,s3\na,TP53,900,1,2.5,4\nb,MYC,1200,5,3,9\n"
LABELS = "sample,y,age,sex\ns3,ill,61,f\ns9,well,30,m\ns1,well,45,m\n"
EXPECTED = {"a": [1, 2.5, 4], "b": [5, 3, 9]}


def read_labelled(folder, data, labels=LABELS, **settings):
    labels = str(save(folder, labels, "labels.csv"))
    return read(save(folder, data), labels=labels, target="y", **settings)


@pytest.mark.parametrize("data", [BY_SAMPLE, BY_FEATURE])
def test_labels_join_on_ids_and_tell_the_orientation(tmp_path, data):
    table = read_labelled(tmp_path, data)
    assert features(table) == EXPECTED
    assert outcome(table) == ["well", None, "ill"]
    assert table.features_in_rows == (data == BY_FEATURE)
    assert noted(table, "Matched 2 samples") and noted(table, "1 sample had no label row and 1")


def test_annotations_are_set_aside(tmp_path):
    table = read(save(tmp_path, BY_FEATURE), features_in_rows=True)
    assert features(table) == EXPECTED
    assert table.set_aside == {"symbol": "annotation", "Length": "annotation"}


def test_the_outcome_and_a_category_in_rows(tmp_path):
    text = ",s1,s2,s3\ny,ill,well,ill\nsex,f,m,m\na,1,2.5,4\nb,5,3,9\n"
    table = read(save(tmp_path, text), features_in_rows=True, target="y")
    assert features(table) == {"sex=m": [0, 1, 1], **EXPECTED}
    assert outcome(table) == ["ill", "well", "ill"]


def test_parquet_with_features_in_rows(tmp_path):
    pd.read_csv(save(tmp_path, BY_FEATURE), index_col=0).to_parquet(path := tmp_path / "t.parquet")
    table = read(path, labels=str(save(tmp_path, LABELS)), target="y")
    assert features(table) == EXPECTED
    assert outcome(table) == ["well", None, "ill"]


def test_covariates_from_the_labels(tmp_path):
    table = read_labelled(tmp_path, BY_SAMPLE, always=("age", "sex"))
    assert features(table) == {**EXPECTED, "age": [45, None, 61], "sex=m": [1, None, 0]}


def test_ids_in_another_place_and_under_another_name(tmp_path):
    labels = ",y,tube\n0,7,s3\n1,8,s1\n2,9,s2\n"
    data = ",sample,a\n0,s1,1\n1,s2,5\n2,s3,2\n"
    assert outcome(read_labelled(tmp_path, data, labels)) == [8, 9, 7]


def test_numbers_as_ids_are_no_features(tmp_path):
    table = read_labelled(tmp_path, "a,tube\n1,30\n5,10\n2,20\n", "tube,y\n10,1\n20,2\n30,3\n")
    assert outcome(table) == [3, 1, 2]
    assert list(features(table)) == ["a"]


@pytest.mark.parametrize(
    ("data", "labels", "message"),
    [
        (BY_SAMPLE, LABELS + "s1,ill,1,f\n", "labels.csv repeats the sample ID 's1'"),
        (BY_SAMPLE + "s1,0,0\n", LABELS, "data.csv repeats the sample ID 's1'"),
        (BY_SAMPLE, "sample,y\nS-1,1\nS-2,2\n", r"No sample ID.*'s1'.*'S-1'"),
        (BY_SAMPLE, "y\n1\n2\n3\n", "never joined by position"),
        (",a\n0,5.5\n1,7\n", ",y\n0,1.5\n1,0\n", "never joined by position"),
        (",a\n0,5.5\n1,7\n", ",sample,y\n0,s1,1\n1,s2,0\n", "No sample ID"),
        ("a,b\n1,5\n2,3\n", "id,y\n1,1\n2,0\n", "never joined by position"),
    ],
)
def test_labels_that_cannot_be_joined(tmp_path, data, labels, message):
    with pytest.raises(DataError, match=message):
        read_labelled(tmp_path, data, labels)

import numpy as np
import polars as pl
import pytest
from support import frame, study

from featcut.errors import DataError


def split_of(rows, seed=0, **given):
    rng = np.random.default_rng(seed)
    roles = {"y": rng.integers(0, 2, rows), "g": rng.integers(0, rows // 3, rows)}
    table = frame(rng.normal(size=(2, rows)), t=rng.integers(0, rows // 2, rows), **roles)
    return table, study(table, seed=seed, **given).layout.splits


@pytest.mark.parametrize("seed", range(5))
def test_folds_partition_the_rows_outside_the_holdout(seed):
    _, split = split_of(100 + 77 * seed, seed, holdout=0.3, stability=2)
    assert abs(len(split.final.test) - 0.3 * (100 + 77 * seed)) <= 0.5
    assert sorted(np.concatenate([fold.test for fold in split.folds])) == split.final.train.tolist()
    for rows in [split.final, *split.folds, *split.subsamples]:
        assert not set(rows.train) & {*rows.test, *split.final.test}


@pytest.mark.parametrize("seed", range(5))
def test_groups_stay_on_one_side(seed):
    table, split = split_of(120, seed, groups="g", holdout=0.25)
    for rows in [split.final, *split.folds, *split.subsamples]:
        assert not set(table["g"][rows.train]) & set(table["g"][rows.test])


@pytest.mark.parametrize("seed", range(5))
def test_ordered_splits_only_look_forward(seed):
    table, split = split_of(120, seed, order_by="t", holdout=0.2)
    for rows in [split.final, *split.folds, *split.subsamples]:
        assert table["t"][rows.train].max() < table["t"][rows.test].min()


def test_classes_are_spread_evenly():
    table, split = split_of(400)
    counts = [table["y"][fold.test].sum() for fold in split.folds]
    assert max(counts) - min(counts) <= 1


def test_dates_that_could_be_read_two_ways_are_refused():
    table = pl.DataFrame({"y": range(20), "x": [0.5, 0.1] * 10, "t": ["01/02/2024"] * 20})
    with pytest.raises(DataError, match="01/02/2024"):
        study(table, order_by="t").layout.splits  # noqa: B018


def test_five_rows_are_too_few():
    with pytest.raises(DataError, match="Only 5 rows"):
        study(frame(np.eye(5), y=[0.1, 0.5, 0.2, 0.9, 0.7])).layout.splits  # noqa: B018


@pytest.mark.parametrize(
    "given",
    [{}, {"groups": "g"}, {"order_by": "t"}, {"folds": "2"}, {"folds": "3"}, {"folds": "12"}],
)
def test_inner_folds_lie_inside_their_training_rows(given):
    table, split = split_of(300, **given)
    assert len(split.folds) == int(given.get("folds", 5))
    for fold in split.folds:
        assert 2 <= len(fold.inner) <= 4
        for inner in fold.inner:
            assert {*inner.train, *inner.test} <= set(fold.train)
            assert not set(inner.train) & set(inner.test)
            if "groups" in given:
                assert not set(table["g"][inner.train]) & set(table["g"][inner.test])


@pytest.mark.parametrize(("rows", "folds", "inner"), [(100, 10, 20), (300, 5, 10)])
def test_the_folds_share_their_inner_training_sets(rows, folds, inner):
    assert len(study(split_of(rows)[0]).sets) == 1 + folds + inner


def test_a_column_gives_the_folds():
    table = split_of(90)[0].with_columns(site=pl.Series(["b", "a", "c"] * 30))
    folds = study(table, folds="site").layout.splits.folds
    assert [set(table["site"][fold.test]) for fold in folds] == [{"a"}, {"b"}, {"c"}]
    with pytest.raises(DataError, match="several folds"):
        study(table, folds="site", groups="g").layout.splits  # noqa: B018
    with pytest.raises(DataError, match="two or more"):
        study(table.with_columns(site=1), folds="site").layout.splits  # noqa: B018

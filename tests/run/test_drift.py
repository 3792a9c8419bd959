"""`predict` refuses rows that are unlike the training rows, and only those."""

import numpy as np
import polars as pl
import pytest
from support import Run, frame, job, shell

from featcut.errors import DataError
from featcut.run.applying.apply import Application
from featcut.run.applying.model_rows import NewTable
from featcut.settings import Settings
from featcut.validation.drift import DriftWatch

COLUMNS = ["price", "weight", "level", "centred", "skewed", "reads", "marker", "sex"]


def draw(rows, seed, site=0.0):
    """`site` shifts each column by about so many deviations, as another cohort would."""
    rng = np.random.default_rng(seed)
    z = rng.normal(size=(6, rows)) + site * np.array([[1], [-1], [1], [-1], [1], [1]])
    y = rng.choice(["a", "b", "rare"], rows, p=[0.49, 0.49, 0.02])
    columns = {
        "price": 50 + 10 * z[0],
        "weight": 75 * np.exp(0.15 * z[1]),
        "level": 8 + 1.5 * z[2],
        "centred": z[3],
        "skewed": np.exp(3 + z[4]),
        "reads": rng.poisson(np.exp(z[5] - 1)),
        "marker": rng.lognormal(size=rows) * np.where(y == "rare", 500, 1),
        "sex": rng.choice(["F", "M"], rows),
    }
    return pl.DataFrame({"y": y, **columns, "noise": rng.normal(size=rows) + (y == "a")})


@pytest.fixture(scope="module")
def model():
    return Run(draw(500, 0), always=tuple(COLUMNS), linear=True, folds="3").model


def drift(model, rows):
    watch = DriftWatch(model, len(rows))
    for batch in rows.iter_slices(4000):
        watch.see(batch)
    return watch.drift()


CHANGES = {
    "cents": ("price", pl.col("price") * 100),
    "euros": ("price", pl.col("price") / 100),
    "pounds": ("weight", pl.col("weight") * 2.2),
    "unlogged": ("level", 2 ** pl.col("level")),
    "logged": ("skewed", pl.col("skewed").log() - 3),
    "standardised": ("level", (pl.col("level") - 8) / 1.5),
    "centred, larger": ("centred", pl.col("centred") * 100),
    "centred, smaller": ("centred", pl.col("centred") / 100),
    "skewed, larger": ("skewed", pl.col("skewed") * 100),
    "empty": ("weight", pl.lit(None, float)),
    "empty category": ("sex", pl.lit(None, str)),
    "zeros": ("price", pl.lit(0)),
    "stuck": ("level", pl.lit(8.0)),
    "beyond the range": ("price", pl.col("price") + 110),
    "a new code": ("price", pl.when(pl.int_range(pl.len()) % 2 == 0).then(999).otherwise("price")),
    "recoded": ("sex", pl.col("sex").replace({"F": "female", "M": "male"})),
}


@pytest.mark.parametrize("rows", [30, 12_000])
@pytest.mark.parametrize("change", CHANGES)
def test_another_unit_or_scale_is_severe(model, change, rows):
    name, changed = CHANGES[change]
    assert list(drift(model, draw(rows, 1).with_columns(changed.alias(name))).severe) == [name]


def test_one_row_in_cents_is_severe_too(model):
    assert "price" in drift(model, draw(1, 1).with_columns(pl.col("price") * 100)).severe


def test_fresh_rows_pass_alone_by_class_and_in_any_number(model):
    fresh = draw(20_000, 2)
    extremes = [fresh.sort(name)[[place]] for name in COLUMNS for place in (0, -1)]
    few = [fresh.slice(start * 10, 1 + start % 10) for start in range(200)]
    for rows in (*extremes, *few, *fresh.partition_by("y"), *fresh.partition_by("sex"), fresh):
        found = drift(model, rows)
        assert (found.severe, found.mild) == ({}, {})


@pytest.mark.parametrize("site", [-1.5, 1.5])
def test_another_cohort_is_a_note(model, site):
    found = drift(model, draw(300, 3, site).with_columns(sex=pl.lit("X")))
    assert found.severe == {}
    assert {"price", "weight"} <= found.mild.keys()


def test_all_shares_as_percentages_are_severe_despite_long_tails():
    rng = np.random.default_rng(0)
    z = rng.normal(size=(5, 400))
    table = frame(np.exp(3 * z - 8), y=z.sum(axis=0) + rng.normal(size=400))
    model, rest = Run(table.head(300), linear=True, folds="3").model, table.tail(100)
    assert len(drift(model, rest * 100).severe) >= 3
    assert drift(model, rest).severe == {}


def test_exit_4_writes_nothing_unless_drift_is_allowed(wide, tmp_path):
    (feature, *_), _ = job(wide, tmp_path / "out")
    pl.read_parquet(wide).with_columns(pl.col(feature) * 100).write_csv(tmp_path / "new.csv")
    (tmp_path / "old.csv").write_text("kept")
    for command in ("predict out new.csv -q", "transform out new.csv -o old.csv"):
        done = shell(f"featcut {command}", tmp_path)
        assert (done.returncode, done.stdout) == (4, "")
        assert f"'{feature}': its values are" in done.stderr
    assert (tmp_path / "old.csv").read_text() == "kept"
    done = shell("featcut predict out new.csv --allow-drift", tmp_path)
    assert (done.returncode, len(done.stdout.splitlines())) == (0, 401)
    assert f"Allowed the drift in '{feature}'" in done.stderr


@pytest.fixture(scope="module")
def counts(tmp_path_factory):
    rng, folder = np.random.default_rng(0), tmp_path_factory.mktemp("counts")
    x = rng.poisson(0.7, (10, 200))
    table = frame(x, id=[f"s{n}" for n in range(200)], y=x[0] + x[1] + rng.normal(size=200) / 3)
    table.write_csv(folder / "counts.csv")
    job(folder / "counts.csv", folder / "out")
    return folder, table


def predicted(folder, rows, zeros=False, **settings):
    rows.write_csv(folder / "new.csv")
    table = NewTable(folder / "new.csv", Settings(**settings), zeros)
    return pl.concat(Application(folder / "out", table, transform=False).chunks())


def test_a_count_that_is_left_out_needs_its_flag(counts):
    folder, table = counts
    rows = table.filter(x0=0)
    with pytest.raises(DataError, match="--absent-as-zero"):
        predicted(folder, rows.drop("x0"))
    assert predicted(folder, rows.drop("x0"), zeros=True).equals(predicted(folder, rows))
    with pytest.raises(DataError, match="lacks"):
        predicted(folder, rows.drop("x0", "x1"), zeros=True)


def test_with_labels_only_the_matched_rows_are_written(counts):
    folder, table = counts
    table.select("id", "y")[[150, 20, 90]].write_csv(folder / "labels.csv")
    said = predicted(folder, table.drop("y"), labels=str(folder / "labels.csv"))
    assert said.equals(predicted(folder, table)[[20, 90, 150]])


def test_a_count_that_was_mostly_there_and_is_now_all_zero_is_severe():
    rng = np.random.default_rng(0)
    reads = rng.lognormal(size=300) * (rng.random(300) > 0.12)
    table = pl.DataFrame({"reads": reads, "y": np.log1p(reads) + rng.normal(0, 0.3, 300)})
    model = Run(table, linear=True, folds="3").model
    assert list(drift(model, table.with_columns(reads=0.0)).severe) == ["reads"]
    assert not drift(model, table.filter(reads=0).head(3)).severe


def test_one_value_far_beyond_the_training_range_is_a_note(model):
    rows = draw(30, 1)
    found = drift(model, rows.with_columns(rows["skewed"].scatter(0, 1e6)))
    assert (list(found.mild), found.severe) == (["skewed"], {})


@pytest.mark.parametrize("count", [0, 1])
def test_a_usual_value_is_no_drift_however_many_rows_have_it(model, count):
    found = drift(model, draw(3000, 1).with_columns(reads=count))
    assert (found.severe, found.mild) == ({}, {})

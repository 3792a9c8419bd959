"""Several tables of the same samples, from the files to the predictions."""

import json

import numpy as np
import polars as pl
import pytest
import scipy.sparse
from sklearn.metrics import r2_score
from support import Run, frame, job, shell, study, summary

from featcut import FeatcutSelector
from featcut.data.matrix.store import Placement
from featcut.errors import DataError, UsageError
from featcut.learners.scans import single_statistics
from featcut.readers import read_table
from featcut.resources import Resources
from featcut.run.applying.apply import Application
from featcut.run.applying.model_rows import NewTable
from featcut.settings import Settings

IDS = pl.Series("sample", [f"s{n}" for n in range(700)])
FLAGS = "rna.csv protein.parquet taxa.tsv --labels labels.csv --target y"


@pytest.fixture(scope="module")
def assays(tmp_path_factory):
    """rna and protein each hold half of the signal. 20 training samples lack protein."""
    folder, rng = tmp_path_factory.mktemp("assays"), np.random.default_rng(0)
    x = rng.normal(size=(3, 30, 700))
    x[0, 1] = x[1, 0] + rng.normal(0, 0.5, 700)
    labels = pl.DataFrame({"sample": IDS, "y": x[0, 0] + x[1, 0] + rng.normal(0, 0.5, 700)})
    labels.with_columns(age=rng.normal(50, 9, 700)).write_csv(folder / "labels.csv")
    (folder / "new").mkdir()
    rna, protein, taxa = (frame(cells, sample=IDS) for cells in x)
    for place, rows in (folder, slice(300)), (folder / "new", slice(300, None)):
        rna[rows].write_csv(place / "rna.csv")
        protein[rows][20:].sample(fraction=1, shuffle=True, seed=0).write_parquet(
            place / "protein.parquet"
        )
        turned = taxa[rows].drop("sample").transpose(include_header=True, column_names=IDS[rows])
        turned.write_csv(place / "taxa.tsv", separator="\t")
    done = shell(f"featcut run {FLAGS} --compare-blocks --out out", folder)
    assert done.returncode == 0, done.stderr
    return folder, labels, done


def fresh(assays, arguments):
    folder, labels, _ = assays
    done = shell(f"featcut predict out {arguments}", folder)
    assert done.returncode == 0, done.stderr
    said = pl.read_csv(done.stdout.encode()).join(labels, on="sample")
    assert len(said) == 400
    return r2_score(said["y"], said["prediction"]), done.stderr


def test_tables_of_any_format_and_order_are_joined_and_compared(assays):
    folder, _, done = assays
    assert (
        {"rna:x0", "protein:x0"} <= set(done.stdout.split()) <= {"rna:x0", "protein:x0", "rna:x1"}
    )
    assert "300 samples: rna has 300, protein has 280, taxa has 300; 280 are in all" in done.stderr
    blocks = pl.read_csv(folder / "out/blocks.csv").rows_by_key("block", named=True, unique=True)
    assert blocks["rna"]["loss_without_low"] > 0.3 and abs(blocks["taxa"]["loss_without"]) < 0.02
    assert blocks["protein"]["score_alone"] == pytest.approx(0.42, abs=0.1)
    assert "What each block gives" in (folder / "out/report.html").read_text()
    assert fresh(assays, "new/taxa.tsv new/rna.csv new/protein.parquet")[0] > 0.84


def test_an_absent_block_is_refused_or_estimated_at_its_stated_cost(assays):
    refused = shell("featcut predict out new/rna.csv", assays[0])
    assert refused.returncode == 1 and "'protein:x0'" in refused.stderr
    assert "Did you mean" not in refused.stderr
    whole, _ = fresh(assays, "new/rna.csv new/protein.parquet")
    left, said = fresh(assays, "protein=new/protein.parquet rna=new/rna.csv --allow-absent")
    assert left == whole and "Estimated" not in said
    left, said = fresh(assays, "rna=new/rna.csv --allow-absent")
    stated = int(said.rpartition(": ")[2].rstrip("%.\n")) / 100
    assert left == pytest.approx(0.89 * (1 - stated), abs=0.06)


def test_the_other_commands_take_the_tables(assays):
    folder, new = assays[0], "new/rna.csv new/protein.parquet"
    proof = json.loads(
        shell(f"featcut evaluate out {new} --labels labels.csv --json", folder).stdout
    )
    assert proof["score"]["value"] == pytest.approx(fresh(assays, new)[0])
    narrow = shell("featcut transform out new/rna.csv --allow-absent", folder).stdout
    estimate = pl.read_csv(narrow.encode())[20:]["protein:x0"]
    real = pl.read_parquet(folder / "new/protein.parquet").sort("sample")["x0"]
    assert np.corrcoef(estimate, real)[0, 1] > 0.85
    assert "91 candidates" in shell(f"featcut inspect {FLAGS}", folder).stdout


def test_a_pipe_with_covariates_gives_the_run_s_list(assays):
    flags = f"{FLAGS} --always age --always taxa:x3"
    whole = shell(f"featcut run {flags} --out whole", assays[0]).stdout
    stages = [f"featcut {stage} {flags} --out piped" for stage in ("screen", "lasso", "merge")]
    piped = shell(f"{stages[0]} | {stages[1]} --features - | {stages[2]} --features -", assays[0])
    assert {"age", "taxa:x3", "rna:x0", "protein:x0"} <= set(whole.split())
    assert set(piped.stdout.split()) == set(whole.split()), piped.stderr
    assert summary(assays[0] / "piped")["score"]["value"] > 0.75


@pytest.mark.parametrize("batches", [0, 3, 100])
def test_blocks_scan_like_their_joined_table(rng, tmp_path, batches):
    x = rng.poisson(0.4, (12, 200)).astype(float)
    x[6:, :30] = np.nan
    more = {"y": x[0] + rng.normal(size=200), "site": np.arange(200) % max(batches, 1)}
    table, given = frame(x, sample=IDS[:200], **more), {"batch": "site" if batches else "none"}
    table[:, :9].write_csv(tmp_path / "a.csv")
    later = table[30:].reverse()
    scipy.sparse.save_npz(tmp_path / "c.npz", scipy.sparse.csr_array(np.nan_to_num(x[:3].T)))
    later.select("sample", *later.columns[9:]).write_parquet(tmp_path / "b.parquet")
    files = {
        name: tmp_path / f"{name}.{end}"
        for name, end in zip("abc", ["csv", "parquet", "npz"], strict=True)
    }
    names, _ = job(files, tmp_path / "out", ["screen"], preprocess="none", **given)
    scores = dict(
        pl.read_parquet(tmp_path / "out/screen.scores.parquet")["name", "statistic"].rows()
    )
    plan = study(
        table.drop("sample"), preprocess="none", exclude=() if batches else ("site",), **given
    )
    expected = single_statistics([plan.final], plan.candidates)[:12, 0]
    found = [scores.get(f"{'ab'[n >= 6]}:x{n}") for n in range(12)]
    assert found == pytest.approx(expected.tolist(), abs=2e-3)
    assert "missing(b)" in names


def test_each_block_has_its_own_row_totals(rng, tmp_path):
    level, depth = rng.lognormal(0, 0.6, (2, 40, 600)), rng.lognormal(0, 0.8, (2, 1, 600))
    counts, y = rng.poisson(20 * level * depth), np.log(level[:, 0]).sum(axis=0)
    files = {name: tmp_path / f"{name}.csv" for name in ("genes", "taxa")}
    frame(counts[0], sample=IDS[:600], y=y).write_csv(files["genes"])
    frame(counts[1], sample=IDS[:600]).reverse().write_csv(files["taxa"])
    job(files, tmp_path / "out", skip_score=True)
    model = json.loads((tmp_path / "out/model.json").read_text())
    maps = [model["row_map"], *model["further_row_maps"]]
    assert [{name.partition(":")[0] for name in each["columns"]} for each in maps] == [
        {"genes"},
        {"taxa"},
    ]
    said = pl.concat(Application(tmp_path / "out", NewTable(files, Settings()), False).chunks())
    assert r2_score(y, said["prediction"]) > 0.7


def test_a_small_block_does_not_drown_in_a_large_one(rng):
    small, noise = rng.normal(size=(10, 2120)), rng.normal(size=(5000, 120))
    y = small.sum(axis=0) + rng.normal(0, 2.5, 2120)
    clinical = {f"c{n}": column for n, column in enumerate(small)}
    table = frame(noise, y=y[:120], **{name: own[:120] for name, own in clinical.items()})
    selector = FeatcutSelector(block=["clinical=c*"], skip_score=True, threads=1)
    features = selector.fit(table.drop("y"), table["y"]).features_
    new = pl.DataFrame(clinical | {n: rng.normal(size=2120) for n in features if n[0] == "x"})[120:]
    assert r2_score(y[120:], selector.model_.predict(new)["prediction"]) > 0.45


@pytest.mark.parametrize("sporadic", [0, 0.03])
def test_columns_with_the_same_gaps_are_one_fact(rng, sporadic):
    x, y = rng.normal(size=(60, 200)), rng.integers(0, 2, 200)
    x[0] += 1.2 * y
    x[20:, rng.random(200) < np.where(y, 0.1, 0.7)] = np.nan
    x[20:][rng.random((40, 200)) < sporadic] = np.nan
    table = frame(x, y=y)
    run = Run(table, linear=True)
    confirmed = {each.feature for each in run.evidence() if each.q_value <= 0.1}
    (gap,) = (name for name in confirmed if name.startswith("missing("))
    assert gap.endswith(" and 39 more)") and not confirmed & {f"x{n}" for n in range(20, 60)}
    chance = run.model.predict(table)["probability_1"].to_numpy()
    assert chance[~np.isnan(x[20])].mean() > chance[np.isnan(x[20])].mean() + 0.3


def test_bad_blocks_are_refused_before_any_work(rng, tmp_path):
    table = frame(rng.normal(size=(3, 40)), sample=IDS[:40])
    table[:20].write_csv(tmp_path / "a.csv")
    table[20:].write_csv(tmp_path / "b.csv")
    table.select("sample", y="x0").write_csv(tmp_path / "y.csv")
    settings = Settings(target="y", labels=str(tmp_path / "y.csv"))
    files = {name: tmp_path / f"{name}.csv" for name in "ab"}
    with pytest.raises(DataError, match="'a' shares no sample"):
        read_table(files, settings, Placement(), Resources(1, 10**9))
    twice = shell("featcut run a.csv ./a.csv --labels y.csv --target y", tmp_path)
    assert twice.returncode == 2 and "Two blocks are named 'a'" in twice.stderr
    with pytest.raises(DataError, match="no candidate column matches 'z"):
        study(table.rename({"x0": "y"}), block=("b=z*",))
    with pytest.raises(UsageError, match="NAME=PATTERN"):
        Settings(block=("x*",))

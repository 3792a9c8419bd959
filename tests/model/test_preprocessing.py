"""Each rule of preprocessing against its definition, and the saved model against the fit."""

import json

import numpy as np
import polars as pl
import pytest
from scipy import stats
from sklearn.ensemble import ExtraTreesRegressor
from support import Run, frame, job, shell, study, summary

from featcut.errors import DataError
from featcut.learners.lasso.trees import Grown
from featcut.model.preprocessing.level_effects import level_effects
from featcut.model.preprocessing.wording import per_column
from featcut.model.saved import Model
from featcut.model.terms import Basis, variable

ROWS = 300


def prepared(x, basis=Basis.VALUE, **given):
    """The columns as fits see them, and what was done to each."""
    own = study(frame(x, y=np.random.default_rng(1).normal(size=x.shape[1])), **given)
    precise, fast = (own.final.rows.read(variable(own.candidates, basis), p) for p in (True, False))
    for one, other in zip(precise, fast, strict=True):  # scans see the same, up to units
        assert (np.isnan(one) == np.isnan(other)).all()
        assert np.ma.corrcoef(np.ma.masked_invalid([one, other]))[0, 1] > 0.99999
    return precise, per_column(own.preprocessing, own.candidates).to_list()


def test_only_skewed_and_long_tailed_columns_get_a_log(rng):
    z = rng.normal(size=ROWS)
    counts = rng.poisson(np.exp(1.5 * z - 1))
    x = np.array([z, z > 1.5, rng.binomial(2, 0.1, ROWS), np.exp(z), counts, np.sinh(2 * z)])
    values, done = prepared(x)
    assert done == [None] * 3 + ["log scale"] * 3
    assert values[:3] == pytest.approx(x[:3], abs=1e-6)
    assert np.corrcoef(values[3], z)[0, 1] > 0.9999
    assert values[4] == pytest.approx(np.log1p(2 * counts), abs=1e-5)
    assert prepared(x, preprocess="none")[1] == [None] * 6


def test_wild_cells_are_held_in_but_a_sparse_column_has_none(rng):
    x = np.array([rng.normal(10, 2, ROWS), np.zeros(ROWS)])
    x[0, :2], x[1, :4] = [1200, -40], [3, 500, 1, 7]
    values, done = prepared(x)
    assert (values[0].min() > 0, values[0].max() < 20, done[0]) == (
        True,
        True,
        "wild cells winsorised",
    )
    assert values[0, 2:] == pytest.approx(x[0, 2:], abs=1e-5)
    assert values[1].argsort()[-4:].tolist() == [2, 0, 3, 1]


@pytest.mark.parametrize("codes", [[-999], [9999], [-9], [-999, -998, 9999], [-99.9], [-32768]])
@pytest.mark.parametrize("share", [0.01, 0.4])
def test_codes_are_missing(rng, codes, share):
    x = rng.normal(20, 2, (30, ROWS))
    x[20:] = rng.poisson(0.3, (10, ROWS))
    coded = rng.random(x.shape) < share
    values, done = prepared(np.where(coded, rng.choice(codes, x.shape), x))
    assert (np.isnan(values) == coded).all()
    assert any(f"{codes[0]:g} read as missing" in (words or "") for words in done)


def test_long_tails_zeros_and_real_values_are_no_codes(rng):
    counts = rng.poisson(np.exp(rng.normal(size=(3000, 1)) + 1.5 * rng.normal(size=(3000, 60))))
    x = np.vstack([counts, rng.normal(25, 1, 60) * (rng.random(60) < 0.8), rng.integers(-1, 2, 60)])
    assert study(frame(x, y=rng.normal(size=60))).preprocessing.coded == {}
    x = np.array([rng.normal(size=ROWS), rng.normal(-990, 20, ROWS).round()])
    x[:, :5] = -999
    assert np.isnan(prepared(x)[0]).sum(axis=1).tolist() == [5, 0]


def test_a_named_code_is_missing_wherever_it_stands(rng):
    x = rng.integers(0, 5, (3, ROWS)) * 0.1
    assert (np.isnan(prepared(x, missing=("0",), preprocess="none")[0]) == (x == 0)).all()


def test_the_named_scales_agree_with_their_definitions(rng):
    x = rng.poisson(np.exp(rng.normal(2, 1, (40, 60)) + rng.normal(size=60))).astype(float)
    logs = np.log(x + 0.5)
    references = {
        "snv": stats.zscore(x, axis=0),
        "derivative": np.diff(x, axis=0, prepend=x[1:2]),
        "rank": stats.rankdata(x, axis=1),
        "clr": logs - logs.mean(axis=0),
        "logcpm": np.log(x / x.sum(axis=0) + 0.5 / np.median(x.sum(axis=0))),
        "log": logs,
    }
    for mode, reference in references.items():
        values, _ = prepared(x, preprocess=mode)
        agreement = [np.corrcoef(*pair)[0, 1] for pair in zip(values, reference, strict=True)]
        assert np.median(agreement) > (0.999 if "log" in mode else 0.9999), mode  # some are held in


def test_level_effects_are_the_best_linear_predictions(rng):
    level, true = np.arange(4000) % 200, rng.normal(0, 0.3, 200)
    residual = true[level] + rng.normal(size=4000)
    residual -= residual.mean()
    units = rng.permutation(4000)
    effects, rows = level_effects(level.astype(float), 200, residual, np.ones(4000), units)
    means = np.bincount(level, residual) / 20
    assert effects == pytest.approx(means * (1 - 1 / 20 / means.var(ddof=1)), rel=0.02)
    others = (level == level[0]) & (units % 10 != units[0] % 10)
    assert np.sign(rows[0]) == np.sign(residual[others].sum())
    assert abs(np.corrcoef(rows, residual - true[level])[0, 1]) < 0.06


def test_saved_trees_predict_as_scikit_learn_does(rng):
    x, new = rng.normal(size=(2, 200, 5)).astype(np.float32)
    fitted = ExtraTreesRegressor(10, min_samples_leaf=3).fit(x, np.c_[x[:, 0] * x[:, 1], x[:, 2]])
    forest = Grown([tree.tree_ for tree in fitted.estimators_], 0.1).weighted(1).forest
    assert np.quantile(abs(forest.predict(new.T).T - fitted.predict(new)), 0.98) < 1e-5


def messy_table(rng, rows=700):
    z, depth = rng.normal(size=(60, rows)), np.exp(rng.normal(size=rows))
    x = rng.poisson(np.exp(z + 3) * depth).astype(float)
    site, bent, gappy = rng.integers(0, 30, rows), rng.normal(size=rows), rng.normal(size=rows)
    signal = (
        z[0] + z[1] + z[2] + 1.5 * abs(bent) + np.sin(site) + gappy + 2 * (z[0] > 0) * (z[1] > 0)
    )
    bent[rng.random(rows) < 0.02] = -999
    y = np.exp(signal / 3 + rng.normal(0, 0.1, rows))
    gappy[gappy < -0.3] = np.nan
    return frame(x, y=y, site=[f"s{n}" for n in site], bent=bent, gappy=gappy)


@pytest.mark.parametrize(
    "mode", ["auto", "none", "log", "rank", "logcpm", "clr", "snv", "derivative"]
)
def test_the_saved_model_takes_raw_rows_and_predicts_what_was_scored(rng, mode, tmp_path):
    table = messy_table(rng)
    run = Run(table, holdout=0.3, preprocess=mode, folds="4")
    (tmp_path / "model.json").write_text(run.model.to_json())
    model, held = Model.load(tmp_path / "model.json"), run.held_out()
    rows = table[held["row"] - 1]
    said = model.predict(rows)["prediction"].to_numpy()
    assert np.quantile(abs(said / held["prediction"].to_numpy() - 1), 0.97) < 1e-3
    assert model.predict(rows[5:6])["prediction"][0] == pytest.approx(said[5])
    if mode == "auto":
        scales = model.scales_in_words()
        assert set(model.features) >= {"x0", "x1", "x2", "site", "bent", "gappy"}
        assert "relative to its row, log" in scales["x0"] and "shrunk levels" in scales["site"]
        assert "missing" in scales["gappy"] and "V" in scales["bent"]
        assert (model.log_outcome.origin, run.score["value"] > 0.68) == (0, True)
        reduced = {column.name: column for column in model.transform(rows)}
        assert all(reduced[name].equals(rows[name]) for name in model.features)


def test_a_pipe_equals_run_and_every_report_says_what_was_done(rng, tmp_path):
    messy_table(rng, 400).write_csv(file := tmp_path / "t.csv")
    names = None
    for stage in ("variance", "screen", "swap", "lasso", "merge"):
        names, _ = job(file, tmp_path / "a", [stage], names)
    assert job(file, tmp_path / "b")[0] == names
    assert (tmp_path / "a/model.json").read_text() == (tmp_path / "b/model.json").read_text()
    said = "-999 read as missing in 1 column"
    assert said in summary(tmp_path / "a")["preprocessing"]
    assert said in shell("featcut inspect t.csv --target y", tmp_path).stdout
    assert said in (tmp_path / "a/report.html").read_text()
    assert "log scale" in shell("featcut explain a x30", tmp_path).stdout
    scales = dict(pl.read_csv(tmp_path / "a/features.csv").select("feature", "scale").rows())
    assert "log" in scales["x0"]
    assert len(shell("featcut predict a t.csv", tmp_path).stdout.splitlines()) == 401


def test_trees_that_could_loop_are_refused(rng, tmp_path):
    x = rng.normal(size=(5, 400))
    run = Run(frame(x, y=3 * (x[0] > 0) * (x[1] > 0) + rng.normal(size=400) / 3))
    content = json.loads(run.model.to_json())
    content["forest"]["other"][0] = 0
    (tmp_path / "model.json").write_text(json.dumps(content))
    with pytest.raises(DataError, match="trees are not whole"):
        Model.load(tmp_path / "model.json")


def test_what_trees_gain_from_other_inputs_equals_predicting_again(rng):
    x, others = rng.normal(size=(2, 5, ROWS))
    y = np.c_[x[0] * x[1], x[2]]
    trees = [each.tree_ for each in ExtraTreesRegressor(20, random_state=0).fit(x.T, y)]
    forest, groups = Grown(trees, 1.0).weighted(1.0).forest, [[0], [1, 3], []]
    changes = forest.changes(x, others, [np.array(each, int) for each in groups])
    for change, group in zip(changes, groups, strict=True):
        altered = np.where(np.isin(range(5), group)[:, None], others, x)
        assert change == pytest.approx(forest.predict(altered) - forest.predict(x), abs=1e-9)

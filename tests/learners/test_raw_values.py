"""What default runs find in values as they were measured."""

import numpy as np
import polars as pl
import pytest
from support import Run, frame, study

ROWS, TRUE = 300, {"x0", "x1", "x2"}


def noisy(signal, rng):
    return signal / signal.std() + 0.6 * rng.normal(size=len(signal))  # R² is 0.735 at best


def fitted(x, y, **given):
    table = frame(x, y=y)
    run = Run(table[:ROWS], **given)
    return run, run.r2_on(table[ROWS:])


SPOILED = {
    "log-normal": lambda z, rng: np.exp(2 * z),
    "coded": lambda z, rng: np.where(rng.random(z.shape) < 0.02, 9999, z),
    "slipped": lambda z, rng: (z + 6) * np.where(rng.random(z.shape) < 0.003, 1000, 1),
    "failed sample": lambda z, rng: (z + 6) * np.where(np.arange(z.shape[1]) == 3, 0.001, 1),
    "sequenced": lambda z, rng: rng.poisson(np.exp(z + 4 + rng.normal(size=z.shape[1]))),
}


@pytest.mark.parametrize("kind", SPOILED)
def test_spoiled_columns_give_the_clean_answer(kind, rng):
    z = rng.normal(size=(300, 1300))
    run, fresh = fitted(SPOILED[kind](z, rng), noisy(z[:3].sum(axis=0), rng))
    assert (set(run.names), fresh > 0.66) == (TRUE, True)


def test_amounts_that_act_linearly_stay_so_and_so_does_their_sum(rng):
    x = np.exp(0.8 * rng.normal(size=(200, 1300)))
    run, fresh = fitted(x, 5 + noisy(x[:3].sum(axis=0), rng))
    assert run.model.scales_in_words() == dict.fromkeys(TRUE, "linear")
    assert (run.model.log_outcome, fresh > 0.7) == (None, True)


def test_a_skewed_outcome_is_predicted_and_scored_in_its_own_units(rng):
    z = rng.normal(size=(200, 3000))
    y = np.exp(0.7 * noisy(z[:3].sum(axis=0), rng))
    run, fresh = fitted(z, y)
    assert (set(run.names), fresh > 0.6, run.study.layout.notes) == (TRUE, True, [])
    assert run.model.predict(frame(z))["prediction"].mean() == pytest.approx(y.mean(), rel=0.06)
    assert run.held_out()["truth"].to_numpy() == pytest.approx(y[:ROWS])


@pytest.mark.parametrize("task", ["regression", "count"])
def test_a_wild_outcome_and_a_code_are_named_and_ruin_nothing(task, rng):
    z = rng.normal(size=(200, 1300))
    y = (40 + 8 * noisy(z[:3].sum(axis=0), rng)).round().clip(0)
    y[7], y[[20, 21, 22, 23]] = 10 * y[7], 9999
    run, fresh = fitted(z, y, task=task)
    coded, wild = run.study.layout.notes
    assert "rows 21, 22, 23, 24" in coded and "row 8" in wild and run.score["outliers"] == [8]
    assert (set(run.names), fresh > 0.66) == (TRUE, True)
    assert run.score["value"] < 0.4 < 0.6 < run.score["value_without_outliers"]


@pytest.mark.parametrize("tail", ["lognormal", "pareto", "exponential"])
def test_a_real_tail_is_not_trimmed(tail):
    draws = (getattr(np.random.default_rng(seed), tail)(1.5, size=ROWS) for seed in range(30))
    tables = (pl.DataFrame({"y": y, "x": np.arange(ROWS) % 7 / 2}) for y in draws)
    assert sum(len(study(table).layout.notes) for table in tables) <= 1


@pytest.mark.parametrize(
    ("shape", "effect"), [("U", np.square), ("V", np.abs), ("step", lambda z: z > 0.5)]
)
def test_a_curve_is_found_among_many_columns_and_fitted_as_such(shape, effect, rng):
    z = rng.normal(size=(3000, 1300))
    run, fresh = fitted(z, noisy(effect(z[0]) * 1.0, rng))
    assert (run.names, fresh > 0.66) == (["x0"], True)
    assert shape in run.model.scales_in_words()["x0"]


def test_trees_join_only_where_they_win_and_linear_rules_them_out(rng):
    z = rng.normal(size=(50, 1300))
    y = noisy(1.0 * (z[0] > 0) * (z[1] > 0) * (z[2] > -0.5), rng)
    (run, fresh), (plain, less) = fitted(z, y), fitted(z, y, linear=True)
    assert run.model.forest is not None and fresh > less + 0.15
    assert plain.model.forest is None and {term.kind for term in plain.model.terms} == {"column"}
    assert min(each.loss_without for each in run.evidence()[:2]) > 0.1
    assert fitted(z, noisy(z[:3].sum(axis=0), rng))[0].model.forest is None


def test_many_categories_of_many_levels(rng):
    levels = rng.integers(0, 100, (60, 2000))
    table = pl.DataFrame(
        {f"c{n}": np.char.add("k", own.astype(str)) for n, own in enumerate(levels)}
    )
    table = table.with_columns(y=noisy(rng.normal(size=100)[levels[7]], rng))
    run = Run(table[:1000])
    assert (run.names, run.r2_on(table[1000:]) > 0.66) == (["c7"], True)
    assert run.score["value"] == pytest.approx(run.r2_on(table[1000:]), abs=0.05)


@pytest.mark.parametrize("seed", range(3))
def test_smooth_spectra_are_fitted_accurately(seed):
    rng = np.random.default_rng(seed)
    bands = np.exp(-np.square((np.linspace(0, 1, 400) - rng.random((8, 1))) / 0.08))
    amounts = rng.random((600, 8))
    x = (amounts @ bands + rng.normal(0, 1e-4, (600, 400))).T.astype(np.float32)
    run, fresh = fitted(x, amounts[:, 0] + rng.normal(0, 0.02, 600))
    assert min(fresh, run.score["value"]) > 0.97


def test_many_effects_that_add_up_keep_a_skewed_outcome_on_its_own_scale():
    rng = np.random.default_rng(0)
    x = rng.gamma(0.15, size=(40, 3400))
    mean = 0.3 + x.sum(axis=0)
    table = frame(x, y=mean * rng.lognormal(0, 0.15, 3400))
    model = Run(table[:400], folds="3").model
    predicted = model.predict(table[400:])["prediction"].to_numpy()
    assert model.log_outcome is None
    assert np.mean((predicted - mean[400:]) ** 2) < 0.12 * mean.var()

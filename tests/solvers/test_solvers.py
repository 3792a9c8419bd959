import numpy as np
import pytest
import statsmodels.api as sm
from sklearn.linear_model import Lasso, LogisticRegression, Ridge
from support import TASKS, example

from featcut.errors import ConvergenceError
from featcut.families.multiclass import Multiclass
from featcut.families.regression import Regression
from featcut.solvers.gram import Gram
from featcut.solvers.newton import minimise, prior, refit
from featcut.solvers.ridge import Components, ridge_fit
from featcut.solvers.sandwich import variance_inflations
from featcut.solvers.subset import Subset


def fit_ridge(x, outcome, start, ridge, tolerance):
    solve = Components(x, np.arange(len(x)) > 0).preconditioner(outcome, start.T @ x, ridge)
    return ridge_fit(x, outcome, start, ridge, tolerance, solve)


def problem(seed, columns=40, rows=30):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(columns, rows)) + rng.normal(size=rows)
    x[0] = 1
    return x, x[1:4].sum(axis=0) + rng.normal(size=rows), np.arange(columns) > 0


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("alpha", [0.5, 0.05])
def test_lasso_agrees_with_scikit_learn(seed, alpha):
    x, y, free = problem(seed)
    outcome = Regression(y[None], np.ones(len(y)))
    coef = minimise(x, outcome, np.zeros((len(x), 1)), alpha * len(y) * free, 0 * free, 1e-12)
    reference = Lasso(alpha, tol=1e-12, max_iter=100_000).fit(x[1:].T, y).coef_
    assert coef[1:, 0] == pytest.approx(reference, abs=1e-6)
    assert (coef[1:, 0] != 0).tolist() == (reference != 0).tolist()


@pytest.mark.parametrize("task", ["binary", "multiclass"])
def test_logistic_lasso_agrees_with_scikit_learn(task):
    x, outcome = example(task)
    free = np.arange(len(x)) > 0
    coef = minimise(x, outcome, np.zeros((len(x), outcome.outputs)), 8.0 * free, 0 * free, 1e-12)
    reference = LogisticRegression(alpha=8, l1_ratio=1, solver="saga", tol=1e-10, max_iter=9999)
    assert pytest.approx(reference.fit(x[1:].T, outcome.strata()).coef_, abs=1e-5) == coef[1:].T


@pytest.mark.parametrize("seed", range(3))
def test_a_lasso_of_hundreds_of_terms_agrees_with_scikit_learn(seed):
    x, y, free = problem(seed, columns=400, rows=300)
    outcome = Regression(y[None], np.ones(len(y)))
    coef = minimise(x, outcome, np.zeros((len(x), 1)), 0.01 * len(y) * free, 0 * free, 1e-12)
    reference = Lasso(0.01, tol=1e-12, max_iter=100_000).fit(x[1:].T, y).coef_
    assert np.count_nonzero(reference) > 200
    assert coef[1:, 0] == pytest.approx(reference, abs=1e-6)


def test_a_refit_of_many_classes_reaches_newtons_optimum():
    rng = np.random.default_rng(0)
    classes = rng.integers(40, size=700)
    x = np.vstack([np.ones(700), rng.normal(size=(8, 700)) + rng.normal(size=(8, 40))[:, classes]])
    outcome = Multiclass(np.eye(40)[:, classes], np.ones(700), list(map(str, range(40))))
    start = np.zeros((9, 40))
    reference = minimise(x, outcome, start, np.zeros(9), prior(9, outcome), 1e-9)
    found, best = (outcome.deviance(c.T @ x) for c in (refit(x, outcome, start), reference))
    assert found == pytest.approx(best, abs=2)


@pytest.mark.parametrize("kind", [Gram.whole, Gram.by_rows])
def test_a_gram_solves_and_drops_terms_as_a_refit_does(kind):
    x, y, _ = problem(0, columns=8)
    weights, none = np.random.default_rng(0).uniform(0.5, 2, len(y)), np.zeros(len(x))
    right, members = x @ (weights * y)[:, None], np.array([0, 2, 3, 7])
    refit = np.linalg.lstsq((x[members] * weights**0.5).T, (y * weights**0.5)[:, None])[0]
    assert kind(x, weights).solve(members, right, none) == pytest.approx(refit)
    everything = Subset(kind(x, weights), right, none, np.arange(len(x)))
    assert everything.coef_without([1, 4, 5, 6])[members] == pytest.approx(refit)


def test_ridge_agrees_with_scikit_learn():
    x, y, free = problem(0)
    coef = fit_ridge(x, Regression(y[None], np.ones(len(y))), np.zeros((40, 1)), 3.0 * free, 1e-14)
    assert coef[1:, 0] == pytest.approx(Ridge(3).fit(x[1:].T, y).coef_, abs=1e-6)


@pytest.mark.parametrize("task", TASKS)
def test_ridge_agrees_with_newton_in_every_family(task):
    x, outcome = example(task, weighted=True)
    ridge, start = np.array([1e-3, 20, 20, 20, 20]), np.zeros((len(x), outcome.outputs))
    reference = minimise(x, outcome, start, 0 * ridge, ridge, 1e-12)
    assert fit_ridge(x, outcome, start, ridge, 1e-14)[1:] == pytest.approx(reference[1:], abs=1e-5)


@pytest.mark.parametrize("seed", range(5))
def test_every_closed_form_gain_equals_a_refit(seed):
    x, y, free = problem(seed, columns=12)
    y, ridge, rng = np.array([y, y**2]).T, 0.5 * free, np.random.default_rng(seed)

    def explained(members):
        gram = x[members] @ x[members].T + np.diag(ridge[members])
        return np.trace((x[members] @ y).T @ np.linalg.solve(gram, x[members] @ y))

    subset = Subset(Gram.by_rows(x, np.ones(x.shape[1])), x @ y, ridge, np.array([0, 5, 7]))
    for _ in range(6):
        members = subset.members.tolist()
        now, slot = explained(members), rng.integers(1, len(members))
        column = rng.choice(np.setdiff1d(np.arange(12), members))
        rest = members[:slot] + members[slot + 1 :]
        gains = subset.addition_gains()[column], -subset.removal_losses()[slot]
        gains += (subset.exchange_gains(np.array([slot]), np.array([column]))[0],)
        refits = [explained(each) - now for each in ([*members, column], rest, [*rest, column])]
        assert gains == pytest.approx(refits, abs=1e-4)
        subset.add(column) if rng.random() < 0.5 else subset.exchange(slot, column)


@pytest.mark.parametrize("solver", ["newton", "ridge"])
def test_a_solver_that_runs_out_of_steps_says_so(solver, monkeypatch):
    monkeypatch.setattr(f"featcut.solvers.{solver}._MAX_STEPS", 1)
    x, outcome = example("binary")
    start, none = np.zeros((len(x), 1)), np.zeros(len(x))
    solve, penalties = {"newton": (minimise, [none, none]), "ridge": (fit_ridge, [none])}[solver]
    with pytest.raises(ConvergenceError, match="did not converge"):
        solve(x, outcome, start, *penalties, 1e-12)


@pytest.mark.parametrize("task", ["binary", "multiclass"])
def test_a_refit_recovers_from_a_start_without_curvature(task):
    x, outcome = example(task)
    cold = np.zeros((len(x), outcome.outputs))
    saturated = cold.copy()
    saturated[0, 0] = -60
    fits = (refit(x, outcome, start, 1e-9) for start in (cold, saturated))
    best, found = (outcome.deviance(coef.T @ x) for coef in fits)
    assert found == pytest.approx(best, abs=1e-3)


def test_variance_inflation_is_the_ratio_of_hc3_to_the_plain_variance():
    x, y, _ = problem(0, columns=5, rows=300)
    y += x[1] * np.random.default_rng(1).normal(size=300)
    fit = sm.OLS(y, x.T).fit()
    found = variance_inflations(x, Regression(y[None], np.ones(300)), fit.fittedvalues[None], None)
    plain = fit.normalized_cov_params.diagonal() * np.mean(fit.get_influence().resid_press ** 2)
    assert found == pytest.approx(fit.HC3_se**2 / plain, rel=1e-4)


def test_ridge_reaches_the_faint_components_of_a_spectrum():
    rng = np.random.default_rng(0)
    bands = np.exp(-(((np.linspace(0, 1, 400) - rng.random((20, 1))) / 0.08) ** 2))
    amounts = rng.random((20, 300))
    x = bands.T @ amounts + rng.normal(0, 1e-4, (400, 300))
    x = (x - x.mean(axis=1, keepdims=True)) / x.std(axis=1, keepdims=True)
    x, y = np.vstack([np.ones(300), x]).astype(np.float32), amounts[0] / amounts[0].std()
    ridge, exact = np.r_[0, np.full(400, 1e-3)], x.astype(float)
    reference = np.linalg.solve(exact @ exact.T + np.diag(ridge), exact @ y) @ exact
    coef = fit_ridge(x, Regression(y[None], np.ones(300)), np.zeros((401, 1)), ridge, 1e-3)
    assert np.std(coef[:, 0] @ exact - reference) < 0.01

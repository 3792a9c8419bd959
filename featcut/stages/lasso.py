"""Stage 4: the LASSO path, and from it and the other learners the final few features."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from featcut.arrays import Floats, Indices
from featcut.learners.importance import by_importance
from featcut.learners.lasso.selection import Origin, Selection, keep_all, pruned_again, select
from featcut.learners.lasso.sizing import list_sizes
from featcut.learners.training import TrainingSet
from featcut.model.terms import columns_of, distinct
from featcut.results.summary import LassoFacts
from featcut.stages.plan import Plan
from featcut.stages.tables import scores_table
from featcut.stages.values import Fitted, Searched, StageResult


def lasso(plan: Plan, incoming: Searched, offered: Indices) -> StageResult[Fitted]:
    """`offered` is the incoming list, which may be longer than the shortlist."""
    catalog, foreign = plan.catalog, incoming.candidates.foreign
    final, *folds = _selections(plan, incoming, select)
    assert final.average is not None
    kept = by_importance(plan.final, final.model.fit)
    halves = [catalog.always[:0] for _ in plan.subsamples]
    if len(catalog.without_always(kept)):
        lists = {half: incoming.shortlists[half.key] for half in plan.subsamples}
        work = partial(pruned_again, goal=None, average=final.average, sizes=[len(kept)])
        fits = plan.executor.each("stability", work, lists)
        halves = [columns_of(fits[half][0].terms) for half in plan.subsamples]
    models = [each.model for each in folds]
    value = Fitted(incoming.candidates, final.model, models, halves, final.q_values)

    ranked = catalog.without_always(distinct(kept, incoming.columns_for(plan.final), offered))
    entry = np.zeros(len(ranked))
    for step in reversed(final.lasso):
        entry[np.isin(ranked, step.columns)] = step.penalty
    reason = "the model does as well without it" if final.signal.found else "nothing beats chance"
    doubts = {c: f"not confirmed at --fdr (q = {q:.2f})" for c, q in final.q_values.items()}
    reasons = pl.Series([doubts.get(column, reason) for column in ranked.tolist()], dtype=pl.String)
    by_size = final.scores_by_size or _scores_by_size(plan, incoming, folds, len(kept))
    steps = [(s.penalty, len(s.columns), s.score, s.is_best) for s in final.lasso]
    sizes = [(size, score, size == len(kept)) for size, score in by_size.items()]
    tables = {
        "scores.parquet": scores_table(catalog, ranked, kept, reasons, score=entry),
        "path.csv": _table(steps, {"penalty": float, "size": int}, foreign),
        "sizes.csv": _table(sizes, {"size": int}, foreign),
    }
    blend = {
        name: float(s.sum() * (1 - final.tree_share)) for name, s in final.average.shares.items()
    }
    blend |= {"trees": float(final.tree_share)} if final.tree_share else {}
    facts = LassoFacts(
        penalty=next(step.penalty for step in final.lasso if step.is_best),
        blend={name: round(weight, 3) for name, weight in blend.items()},
        signal=final.signal.found,
        unconfirmed=len(final.q_values.keys() - kept.tolist()),
        p_value=final.signal.p_value,
        log_outcome=final.model.fit.log_outcome,
        notes=[
            f"A fit on the {name} path did not converge, so that path ends at the step before."
            for name in sorted({name for each in (final, *folds) for name in each.unconverged})
        ],
    )
    return StageResult(value, kept, facts, tables)


def without_selection(plan: Plan, incoming: Searched) -> Fitted:
    """Models that keep their whole lists, for a pipe that leaves this stage out."""
    final, *folds = _selections(plan, incoming, keep_all)
    halves = [np.r_[plan.catalog.always, incoming.columns_for(half)] for half in plan.subsamples]
    return Fitted(
        incoming.candidates, final.model, [f.model for f in folds], halves, final.q_values
    )


def _selections(
    plan: Plan, incoming: Searched, learner: Callable[..., Selection]
) -> list[Selection]:
    """The final set's, then each fold's. Each gets only its own lists and its inner sets'."""
    candidates = incoming.candidates
    columns, limits = candidates.chosen_from(plan), candidates.limits(plan)
    origin = Origin(columns, limits, candidates.foreign, candidates.ruled_out, plan.outcomes)
    lists = {own: incoming.with_inner_lists(own) for own in (plan.final, *plan.folds)}
    is_final = {own: own is plan.final for own in lists}
    work = partial(learner, origin=origin, settings=plan.settings)
    return list(plan.executor.each("lasso", work, lists, is_final).values())


def _scores_by_size(
    plan: Plan, incoming: Searched, folds: list[Selection], chosen: int
) -> dict[int, float]:
    """The out-of-fold score of the folds' pruned averages, at each number of input columns."""
    if not folds:
        return {chosen: np.nan}
    most = min(plan.settings.max_features or 2 * chosen, 2 * chosen)
    sizes = sorted({*list_sizes(len(plan.catalog.always), most), chosen} - {0})
    found = {own: each for own, each in zip(plan.folds, folds, strict=True) if each.signal.found}
    lists = {own: incoming.shortlists[own.key] for own in found}
    goals = {own: each.goal for own, each in found.items()}
    averages = {own: each.average for own, each in found.items()}
    fits = plan.executor.each("sizes", partial(pruned_again, sizes=sizes), lists, goals, averages)

    def predictions(training: TrainingSet, selection: Selection, test: Indices) -> list[Floats]:
        own = fits.get(training, [selection.model.fit])
        design = own[-1].design(training, precise=False)  # it has the others' terms too
        x, inputs = design.with_inputs(plan.rows(test))
        etas = [design.training.scale.backward(fit.eta(design, x, inputs)) for fit in own]
        return etas + etas[-1:] * (len(sizes) - len(etas))

    tests = [fold.test for fold in plan.layout.splits.folds]
    by_fold = map(predictions, plan.folds, folds, tests, strict=True)
    outcome = plan.final.observed.take(plan.learning_rows.searchsorted(np.concatenate(tests)))
    scores = [outcome.score(np.hstack(etas)) for etas in zip(*by_fold, strict=True)]
    return dict(zip(sizes, scores, strict=True))


def _table(rows: list[Any], first: dict[str, type], foreign: bool) -> pl.DataFrame:
    """No score is shown for a foreign list, which may have been chosen on these rows."""
    table = pl.DataFrame(rows, first | {"score": float, "chosen": bool}, orient="row")
    return table.with_columns(score=pl.when(not foreign).then("score").fill_nan(None))

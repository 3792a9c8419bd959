"""The end of `lasso` for several outcomes: their models move onto one list."""

from dataclasses import replace
from functools import partial

import numpy as np
import polars as pl
from msgspec import structs

from featcut.learners.importance import by_importance
from featcut.learners.lasso.sharing import restacked, shared_fits
from featcut.stages.plan import Plan
from featcut.stages.values import Fitted, StageResult


def share(plans: list[Plan], results: list[StageResult[Fitted]]) -> list[StageResult[Fitted]]:
    """Each fold finds its own list, from its own models."""
    models = [result.value.by_set(plan) for plan, result in zip(plans, results, strict=True)]
    by_fold = map(dict, zip(*(each.items() for each in models), strict=True))
    limits = results[0].value.candidates.limits(plans[0])
    choose = partial(shared_fits, limits=limits, settings=plans[0].settings)
    fits = {
        t: fit for own in plans[0].scanner.resources.map(choose, by_fold) for t, fit in own.items()
    }
    shared = []
    for plan, result, own in zip(plans, results, models, strict=True):
        changed = {training: fits[training] for training in own if training in fits}
        work = partial(restacked, settings=plan.settings)
        final, *folds = (own | plan.executor.each("sharing", work, changed, own)).values()
        value = replace(result.value, final=final, folds=folds)
        shared.append(_relisted(plan, replace(result, value=value)))
    return shared


def _relisted(plan: Plan, result: StageResult[Fitted]) -> StageResult[Fitted]:
    kept = by_importance(plan.final, result.value.final.fit)
    names, scores = (
        pl.Series("name", plan.catalog.names(kept), pl.String),
        result.tables["scores.parquet"],
    )
    scores = pl.concat(
        [scores, names.filter(~names.is_in(scores["name"].implode())).to_frame()], how="diagonal"
    )
    stays = pl.col("name").is_in(names.implode())
    reason = pl.col("reason").fill_null("the shared list does as well without it")
    scores = scores.with_columns(kept=stays, reason=pl.when(~stays).then(reason))
    facts, tables = structs.replace(result.facts, kept=len(kept)), {"scores.parquet": scores}
    return StageResult(result.value, np.asarray(kept), facts, result.tables | tables)

"""Stage 5: replace each group of near-alike features by its first principal component."""

from dataclasses import replace
from functools import partial

import numpy as np
import polars as pl

from featcut import tuning
from featcut.arrays import Indices
from featcut.errors import DataError
from featcut.learners.importance import by_importance
from featcut.learners.merging import merge_groups, near_alike
from featcut.model.terms import column_of, distinct
from featcut.results.summary import MergeFacts
from featcut.stages.plan import Plan
from featcut.stages.tables import scores_table
from featcut.stages.values import Fitted, StageResult

_GROUPS = {
    "group": pl.String,
    "member": pl.String,
    "loading": pl.Float64,
    "explained_variance": pl.Float64,
}


def require_mergeable(plan: Plan, offered: Indices) -> None:
    """For a list that does not come from `lasso`."""
    size = len(plan.catalog.always) + len(offered)
    if size > (most := min(tuning.MOST_MERGED_FEATURES, plan.settings.max_features or size)):
        raise DataError(
            f"merge keeps every feature that it is given, and {size:,} are more than {most:,}. "
            "Pipe the list through `featcut lasso` first."
        )


def merge(plan: Plan, incoming: Fitted, offered: Indices) -> StageResult[Fitted]:
    catalog, settings = plan.catalog, plan.settings
    work = partial(merge_groups, settings=settings)
    final, *folds = plan.executor.each("merge", work, incoming.by_set(plan)).values()

    fit, kept = final.fit, by_importance(plan.final, final.fit)
    rows = [
        (group.name(catalog), catalog.label((member,)), loading, group.explained)
        for group in fit.groups
        for member, loading in zip(group.members, group.loadings.tolist(), strict=True)
    ]
    ranked = catalog.without_always(distinct(kept, offered))
    sizes = zip(np.linalg.norm(fit.coef, axis=1), fit.terms, strict=True)
    largest = {column_of(term[0]): size for size, term in sorted(sizes) if len(term) == 1}
    score = np.array([largest.get(column, np.nan) for column in ranked.tolist()])
    tables = {
        "scores.parquet": scores_table(catalog, ranked, kept, "nothing beats chance", score=score),
        "groups.csv": pl.DataFrame(rows, schema=_GROUPS, orient="row"),
    }
    made = [group.members for group in fit.groups]
    alike = near_alike(fit.design(plan.final), settings.min_correlation)
    facts = MergeFacts(
        groups=len(made),
        left_apart=[
            catalog.names(map(column_of, g.members)) for g in alike if g.members not in made
        ],
        terms=len(fit.terms)
        - 1
        - len(plan.final.trend)
        - sum(len(members) - 1 for members in made),
    )
    return StageResult(replace(incoming, final=final, folds=folds), kept, facts, tables)

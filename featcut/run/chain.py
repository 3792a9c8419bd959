"""The one chain of stages, for the command line and the selector alike.

Only this module decides what runs. Where a pipe leaves a stage out, it makes up for it silently.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import cast

import polars as pl
from msgspec import structs

from featcut import tuning
from featcut.arrays import Indices
from featcut.learners.importance import by_importance
from featcut.learners.swap.search import as_shortlist
from featcut.settings import STAGES
from featcut.stages.lasso import lasso, without_selection
from featcut.stages.merge import merge, require_mergeable
from featcut.stages.plan import Plan
from featcut.stages.screen import screen
from featcut.stages.shared_list import share
from featcut.stages.study import Study
from featcut.stages.swap import list_size, swap
from featcut.stages.values import Candidates, Fitted, Screened, Searched, StageResult, Value
from featcut.stages.variance import variance

_FOREIGN = (
    "No score is claimed: the incoming list has no record in this folder, so it may have been "
    "chosen on these very rows. The threshold for chance counted all the table's columns."
)
_EDITED = (
    "The incoming list was edited, so the threshold for chance counted all the table's columns. "
    "The score holds if the holdout's rows had no say in the edit."
)


def everything(study: Study) -> Candidates:
    return Candidates(study.candidates, foreign=False)


def run_stages(*plans: Plan) -> dict[str, list[StageResult[Value]]]:
    """All five, on a plan for each outcome."""
    results: dict[str, list[StageResult[Value]]] = {}
    values = None
    for stage in STAGES:
        results[stage] = run_for_each(plans, stage, values)
        values = [result.value for result in results[stage]]
    return results


def run_for_each(
    studies: Sequence[Study], stage: str, incoming: list[Value] | None
) -> list[StageResult[Value]]:
    """Each outcome is screened, searched and fitted by itself; then their lists become one."""
    values = [None] * len(studies) if incoming is None else incoming
    if stage == "variance":  # it sees no outcome
        return [run_stage(studies[0], stage, values[0])] * len(studies)
    results = [run_stage(study, stage, own) for study, own in zip(studies, values, strict=True)]
    if stage == "lasso" and len(studies) > 1:
        return list(share(cast(list[Plan], studies), cast(list[StageResult[Fitted]], results)))
    return results


def run_stage(study: Study, stage: str, incoming: Value | None) -> StageResult[Value]:
    """`incoming` is the value of any earlier stage, or None to start from the whole table.

    All but `variance` need a study that is a `Plan`.
    """
    if incoming is None:
        return _from_the_start(study, stage)
    offered, candidates = _listed(study, incoming), incoming.candidates
    result: StageResult[Value]
    if stage == "variance":
        result = variance(study, candidates)
    else:
        assert isinstance(study, Plan)
        result = _dispatch(study, stage, incoming, offered)
    entered = len(offered) + len(study.catalog.always) * bool(len(offered) or len(result.kept))
    caution = _EDITED if candidates.has_holdout else _FOREIGN
    facts = structs.replace(
        result.facts,
        entered=entered,
        kept=len(result.kept),
        task=None if study.layout is None else study.layout.target.outcome.task,
        notes=result.facts.notes
        + [caution] * (isinstance(result.value, Fitted) and candidates.foreign),
    )
    return replace(result, facts=facts)


def _from_the_start(study: Study, stage: str) -> StageResult[Value]:
    """A later stage accounts for what `variance` drops, as if that were its own doing."""
    first = run_stage(study, STAGES[0], everything(study))
    if stage == STAGES[0]:
        return first
    result = run_stage(study, stage, first.value)
    dropped = (
        first.tables["scores.parquet"].filter(~pl.col("kept")).select("name", "kept", "reason")
    )
    scores = pl.concat([result.tables["scores.parquet"], dropped], how="diagonal")
    facts = structs.replace(result.facts, entered=first.facts.entered)
    return replace(result, facts=facts, tables=result.tables | {"scores.parquet": scores})


def _listed(study: Study, value: Value) -> Indices:
    """The columns that a value offers to the next stage."""
    if isinstance(value, Candidates):
        return study.catalog.by_name(value.columns)
    assert isinstance(study, Plan)
    if isinstance(value, Fitted):
        return study.catalog.without_always(by_importance(study.final, value.final.fit))
    columns = value.columns_for(study.final)
    return columns[:0] if value.candidates.rules_out(study.final) else columns


def _dispatch(plan: Plan, stage: str, incoming: Value, offered: Indices) -> StageResult[Value]:
    match stage, incoming:
        case "screen", Candidates() as candidates:
            return screen(plan, candidates)
        case "swap", Screened() as screened:
            return swap(plan, screened, list_size(plan, max(1, len(offered))))
        case "swap", Candidates() as candidates:
            return _screen_and_swap(plan, candidates)
        case "lasso", Candidates() as candidates:
            return lasso(plan, _screen_and_swap(plan, candidates).value, offered)
        case "lasso", (Screened() | Searched()) as listed:
            return lasso(plan, _shortlisted(plan, listed), offered)
        case "merge", Fitted() as fitted:
            return merge(plan, fitted, offered)
        case "merge", (Candidates() | Screened() | Searched()) as listed:
            require_mergeable(plan, offered)
            return merge(plan, without_selection(plan, _shortlisted(plan, listed)), offered)
    raise ValueError(f"{stage} cannot follow {type(incoming).__name__}")


def _screen_and_swap(plan: Plan, candidates: Candidates) -> StageResult[Searched]:
    size = list_size(plan, len(candidates.columns))
    outside = tuning.WIDEST_POOL if plan.settings.strategy == "random" else 0
    return swap(plan, screen(plan, candidates, at_least=size + outside).value, size)


def _shortlisted(plan: Plan, listed: Candidates | Screened | Searched) -> Searched:
    """Each training set's list as it is, with a search inside it."""
    if isinstance(listed, Searched):
        return listed
    lists = {training: listed.columns_for(training) for training in plan.sets}
    work = partial(as_shortlist, limits=listed.candidates.limits(plan))
    found = plan.executor.each("swap", work, lists)
    return Searched(listed.candidates, {training.key: own for training, own in found.items()})

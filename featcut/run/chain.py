"""The one chain of stages, for the command line and the selector alike.

Only this module decides what runs. Where a pipe leaves a stage out, it makes up for it silently.
"""

from dataclasses import replace

import polars as pl
from msgspec import structs

from featcut import tuning
from featcut.arrays import Indices
from featcut.learners.importance import by_importance
from featcut.learners.search import Shortlist, search_within
from featcut.learners.training import TrainingSet
from featcut.settings import STAGES
from featcut.stages.lasso import lasso, without_selection
from featcut.stages.merge import merge, require_mergeable
from featcut.stages.screen import screen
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


def run_stages(study: Study) -> dict[str, StageResult[Value]]:
    results: dict[str, StageResult[Value]] = {}
    value: Value | None = None
    for stage in STAGES:
        results[stage] = run_stage(study, stage, value)
        value = results[stage].value
    return results


def run_stage(study: Study, stage: str, incoming: Value | None) -> StageResult[Value]:
    """`incoming` is the value of any earlier stage, or None to start from the whole table."""
    if incoming is None:
        return _from_the_start(study, stage)
    offered, candidates = _listed(study, incoming), incoming.candidates
    result = _dispatch(study, stage, incoming, offered)
    entered = len(offered) + len(study.catalog.always) * bool(len(offered) or len(result.kept))
    caution = _EDITED if candidates.has_holdout else _FOREIGN
    facts = structs.replace(
        result.facts,
        entered=entered,
        kept=len(result.kept),
        task=study.outcome.task if study.has_target else None,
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
    if isinstance(value, Fitted):
        return study.catalog.without_always(by_importance(study.final, value.final.fit))
    columns = value.columns_for(study.final)
    return columns[:0] if value.candidates.rules_out(study.final) else columns


def _dispatch(study: Study, stage: str, incoming: Value, offered: Indices) -> StageResult[Value]:
    match stage, incoming:
        case "variance", Candidates() as candidates:
            return variance(study, candidates)
        case "screen", Candidates() as candidates:
            return screen(study, candidates)
        case "swap", Screened() as screened:
            return swap(study, screened, list_size(study, max(1, len(offered))))
        case "swap", Candidates() as candidates:
            return _screen_and_swap(study, candidates)
        case "lasso", Candidates() as candidates:
            return lasso(study, _screen_and_swap(study, candidates).value, offered)
        case "lasso", (Screened() | Searched()) as listed:
            return lasso(study, _shortlisted(study, listed), offered)
        case "merge", Fitted() as fitted:
            return merge(study, fitted, offered)
        case "merge", (Candidates() | Screened() | Searched()) as listed:
            require_mergeable(study, offered)
            return merge(study, without_selection(study, _shortlisted(study, listed)), offered)
    raise ValueError(f"{stage} cannot follow {type(incoming).__name__}")


def _screen_and_swap(study: Study, candidates: Candidates) -> StageResult[Searched]:
    size = list_size(study, len(candidates.columns))
    outside = tuning.RANDOM_POOL if study.settings.strategy == "random" else 0
    return swap(study, screen(study, candidates, at_least=size + outside).value, size)


def _shortlisted(study: Study, listed: Candidates | Screened | Searched) -> Searched:
    """Each training set's list as it is, with a search inside it."""
    if isinstance(listed, Searched):
        return listed
    limits = listed.candidates.limits(study)

    def shortlist(training: TrainingSet) -> Shortlist:
        columns = listed.columns_for(training)
        return Shortlist(columns, search_within(training, columns, limits).fit, [])

    found = study.resources.each(shortlist, study.training_sets, "swap")
    return Searched(listed.candidates, {training.key: own for training, own in found.items()})

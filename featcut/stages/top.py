"""The top of a stage's list as a cut: every training set keeps the top of its own."""

from dataclasses import replace
from functools import partial

from featcut.learners.lasso.shortening import top_of_model, top_of_shortlist
from featcut.learners.swap.guided import Ranking
from featcut.stages.plan import Plan
from featcut.stages.values import Fitted, Screened, Searched, Value


def top_of(plan: Plan, value: Value, count: int) -> Value:
    """`count` leaves out the covariates."""
    match value:
        case Screened():
            rankings = {
                key: Ranking(each.columns[:count], each.gains[:count])
                for key, each in value.rankings.items()
            }
            return replace(value, rankings=rankings)
        case Searched():
            return _top_of_shortlists(plan, value, count)
        case Fitted():
            return _top_of_models(plan, value, count)
    raise ValueError("all training sets share the variance list, so its names are the cut")


def _top_of_shortlists(plan: Plan, value: Searched, count: int) -> Searched:
    top = partial(top_of_shortlist, count=count, limits=value.candidates.limits(plan))
    sets = {training.key: training for training in plan.sets}
    inner = {
        key: list(map(top, sets[key].inner_sets, lists, strict=True))
        for key, lists in value.inner_shortlists.items()
    }
    own = {key: top(sets[key], each) for key, each in value.shortlists.items()}
    return Searched(value.candidates, own, inner)


def _top_of_models(plan: Plan, value: Fitted, count: int) -> Fitted:
    work = partial(top_of_model, count=count, settings=plan.settings)
    final, *folds = plan.executor.each("cutting", work, value.by_set(plan)).values()
    return replace(value, final=final, folds=folds)

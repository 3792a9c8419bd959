"""The top of a stage's list as a cut: every training set keeps the top of its own."""

from dataclasses import replace

from featcut.learners.design import Tuned
from featcut.learners.search import Ranking, Shortlist
from featcut.learners.shortening import leading_features, shortened, top_of_shortlist
from featcut.learners.stacking import stack
from featcut.learners.training import TrainingSet
from featcut.learners.trees import import_trees
from featcut.stages.study import Study
from featcut.stages.values import Fitted, Screened, Searched, Value


def top_of(study: Study, value: Value, count: int) -> Value:
    """`count` leaves out the covariates."""
    match value:
        case Screened():
            rankings = {
                key: Ranking(each.columns[:count], each.statistics[:count])
                for key, each in value.rankings.items()
            }
            return replace(value, rankings=rankings)
        case Searched():
            return _top_of_shortlists(study, value, count)
        case Fitted():
            return _top_of_models(study, value, count)
    raise ValueError("all training sets share the variance list, so its names are the cut")


def _top_of_shortlists(study: Study, value: Searched, count: int) -> Searched:
    sets, limits = {each.key: each for each in study.training_sets}, value.candidates.limits(study)

    def tops(lists: dict[str, Shortlist]) -> dict[str, Shortlist]:
        return {
            key: top_of_shortlist(sets[key], each, count, limits) for key, each in lists.items()
        }

    inner = {key: tops(lists) for key, lists in value.inner_shortlists.items()}
    return Searched(value.candidates, tops(value.shortlists), inner)


def _top_of_models(study: Study, value: Fitted, count: int) -> Fitted:
    models = dict(zip([study.final, *study.folds], [value.final, *value.folds], strict=True))

    def top(training: TrainingSet) -> Tuned:
        model = models[training]
        if len(features := leading_features(training, model.fit, count + 1)) <= count:
            return model
        shorter = shortened(training, model, features[:count])
        return stack(training, shorter, model.fit.trees is not None, study.settings)[0]

    if any(model.fit.trees for model in models.values()):
        import_trees()
    final, *folds = study.resources.each(top, models, "cutting").values()
    return replace(value, final=final, folds=folds)

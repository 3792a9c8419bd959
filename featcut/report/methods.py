"""A paragraph for a paper, which says what this run did and no more."""

import re

from featcut.model.preprocessing.wording import DEPTH, LOG, WHERE_BETTER
from featcut.phrases import counted
from featcut.report.text import confirmed_features, confirming_rate
from featcut.results.saved import Saved
from featcut.results.summary import Facts, LassoFacts, ScreenFacts, SwapFacts, VarianceFacts

_OVERRULING = re.compile("; --.*?overrules this")
_MODELS = {
    "regression": "linear",
    "binary": "logistic",
    "multiclass": "multinomial logistic",
    "count": "Poisson",
    "survival": "Cox proportional hazards",
}
_LEARNERS = {
    "search": "the stepwise model",
    "lasso": "the LASSO",
    "refit": "the relaxed LASSO",
    "ridge": "ridge regression",
    "polynomial": "a ridge polynomial",
}


def methods_paragraph(saved: Saved) -> str:
    stages = (_stage(saved, facts) for facts in saved.summary.stages)
    return " ".join(filter(None, [*_study(saved), *stages, *_result(saved)]))


def _and(items: list[str]) -> str:
    return " and ".join(filter(None, [", ".join(items[:-1]), *items[-1:]]))


def _study(saved: Saved) -> list[str]:
    summary, settings = saved.summary, saved.settings
    positive = f" (positive class: {summary.positive})" if summary.positive else ""
    steps = "; ".join(summary.preprocessing).replace(WHERE_BETTER, "")
    sentences = [
        f"Features were selected with featcut {summary.featcut_version} (seed {settings.seed}) "
        f"from {counted(summary.columns, 'column')} on {counted(summary.rows, 'sample')}, for a "
        f"{_MODELS[str(summary.task)]} model of {summary.target}{positive}."
    ]
    optional = (
        (settings.holdout, f"First, {settings.holdout:.0%} of the samples were set aside."),
        (summary.covariates, f"Every model included {_and(summary.covariates)}."),
        (
            summary.batch,
            f"Features were judged and samples compared within each {summary.batch}, by a "
            "likelihood conditional on it.",
        ),
        (settings.weights, f"Samples were weighted by {settings.weights}."),
        (settings.groups, f"Samples that shared a value of {settings.groups} were never split."),
        (settings.roles.get("folds"), f"Each value of {settings.folds} was one fold."),
        (settings.order_by, f"Models were validated on later values of {settings.order_by}."),
        (
            summary.inferred,
            f"Inferred from the data: {_OVERRULING.sub('', str(summary.inferred))}.",
        ),
        (
            summary.preprocessing,
            f"These steps were learned without the outcome: {steps}.",
        ),
        (
            settings.preprocess == "auto" and (DEPTH in steps or LOG in steps),
            "Each training set chose between these scales and the raw values.",
        ),
        (summary.missing_cells, "Missing values were replaced by the training mean."),
        (summary.foreign, "The candidates were then restricted to a list made outside featcut."),
    )
    return sentences + [sentence for applies, sentence in optional if applies]


def _stage(saved: Saved, facts: Facts) -> str:
    match facts:
        case VarianceFacts():
            why = _and([f"{n:,} {reason}" for reason, n in facts.dropped.items()])
            why = why.replace(
                "below --min-sd", f"of standard deviation below {saved.settings.min_sd:g}"
            )
            why = why.replace("outside --keep", "of lowest standard deviation")
            return f"Columns were dropped without regard to the outcome ({why})." if why else ""
        case ScreenFacts() if facts.kept == facts.entered:
            return "Each column was ranked by a score test."
        case ScreenFacts():
            return f"Each column was ranked by a score test, and the best {facts.kept:,} were kept."
        case SwapFacts(strategy="random"):
            return (
                f"A model of {facts.kept:,} columns was then offered {saved.settings.iterations:,} "
                "random exchanges, judged by leave-one-out error, and cross-validation chose where "
                "to stop."
            )
        case SwapFacts():
            shapes = " Curved terms were also tried." * (not saved.settings.linear)
            products = " So were products of columns." * saved.settings.interactions
            cut = f" A shortlist of {facts.kept:,} went on." * (facts.kept < facts.entered)
            return (
                "A stepwise search with a Bonferroni entry threshold, which rescreened the columns "
                f"against its residuals, chose {facts.beat_chance:,}.{shapes}{products}{cut}"
            )
        case LassoFacts():
            return _lasso(saved, facts)
    if not facts.groups:
        return ""
    return (
        f"Features that correlated by at least {saved.settings.min_correlation:g} were replaced by "
        f"their first principal component ({counted(facts.groups, 'group')})."
    )


def _lasso(saved: Saved, facts: LassoFacts) -> str:
    settings, learners = (
        saved.settings,
        [_LEARNERS[n] for n, w in facts.blend.items() if w and n in _LEARNERS],
    )
    source = (
        f"An average of {_and(learners)}, weighted by cross-validation," if learners[1:] else ""
    )
    source = source or _and(learners).replace("the", "The", 1).replace("ridge", "Ridge", 1)
    sentences = [f"{source} was reduced by forward selection to a size chosen by cross-validation."]
    optional = (
        (settings.max_features, f"At most {settings.max_features} columns were allowed."),
        (
            settings.within,
            f"The shortest list within {settings.within} of the best score was taken.",
        ),
        (settings.fdr, f"Only features with a q-value of at most {settings.fdr} were kept."),
        (facts.log_outcome, "The outcome was fitted on a log scale, and scored on its own."),
        (
            facts.blend.get("trees"),
            "Extremely randomised trees on the same columns were stacked with it.",
        ),
    )
    return " ".join(sentences + [sentence for applies, sentence in optional if applies])


def _result(saved: Saved) -> list[str]:
    summary, score = saved.summary, saved.summary.score
    sentences = [f"The final model uses {counted(len(summary.evidence), 'column')}."]
    if any(each.q_value is not None for each in summary.evidence):
        sentences.append(
            f"Of these, {len(confirmed_features(summary)):,} had a q-value of at most "
            f"{confirming_rate(summary):g}, from posterior inclusion probabilities under a prior "
            "that counts all candidate columns."
        )
    if score.value is None:
        return [*sentences, "Its performance was not estimated on these data."]
    how = f"on a {score.method}" if saved.settings.holdout else f"by nested {score.method}"
    return [
        *sentences,
        f"Its {score.metric}, estimated {how}, was {score.value:.3f} (95% confidence interval "
        f"{score.low:.3f} to {score.high:.3f}).",
    ]

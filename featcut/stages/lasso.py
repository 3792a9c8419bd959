"""Stage 4: the LASSO path, and from it and its rivals the final few features."""

from collections.abc import Callable
from typing import Any

import numpy as np
import polars as pl

from featcut import tuning
from featcut.arrays import Floats, Indices, linear
from featcut.learners.averaging import Curve
from featcut.learners.discovery import q_values
from featcut.learners.final import Choice, FewestFeatures, all_features
from featcut.learners.importance import by_importance
from featcut.learners.paths import Rivals
from featcut.learners.pruning import Pruner
from featcut.learners.signal import SignalTest
from featcut.learners.sizing import list_sizes
from featcut.learners.training import InnerFold, TrainingSet
from featcut.learners.trees import import_trees
from featcut.model.terms import columns_of, distinct
from featcut.results.summary import LassoFacts
from featcut.stages.study import Study
from featcut.stages.tables import scores_table
from featcut.stages.values import Fitted, Searched, StageResult


def lasso(study: Study, incoming: Searched, offered: Indices) -> StageResult[Fitted]:
    """`offered` is the incoming list, which may be longer than the shortlist."""
    catalog, foreign = study.catalog, incoming.candidates.foreign
    rivals = _rivals(study, incoming)

    def fewest(training: TrainingSet, *more: Any) -> FewestFeatures:
        learned = FewestFeatures(training, *more)
        if training is study.final:
            _ = learned.q_values  # now, while other threads fit the folds
        return learned

    if not study.settings.linear:
        import_trees()
    final, *folds = _learn(study, incoming, rivals, fewest)
    if not final.signal.found:
        final.weigh_rivals()  # the tables show the path all the same
    average, kept = final.average, by_importance(study.final, final.model.fit)
    halves = study.resources.each(
        lambda half: columns_of(
            Pruner(average.on_its_scales(rivals[half.key]), average).fit(len(kept)).terms
        ),
        study.subsamples if final.has_features else [],
        "stability",
    )
    in_halves = [halves.get(half, catalog.always[:0]) for half in study.subsamples]
    models = [each.model for each in folds]
    value = Fitted(incoming.candidates, final.model, models, in_halves, final.q_values)

    own, curve = average.on_its_scales(rivals[study.final.key]), average.curves["lasso"]
    steps, terms = range(len(curve.scores)), own.design().terms
    penalties = np.array([own.penalty(step) for step in steps]) / len(study.final.rows)
    coefs = (own.paths["lasso"].at(step) for step in steps)
    used = [columns_of(terms[n] for n in np.flatnonzero(coef.any(axis=1))) for coef in coefs]
    ranked = catalog.without_always(distinct(kept, incoming.columns_for(study.final), offered))
    entry = np.zeros(len(ranked))
    for penalty, columns in zip(penalties[::-1], used[::-1], strict=True):
        entry[np.isin(ranked, columns)] = penalty
    reason = "the model does as well without it" if final.signal.found else "nothing beats chance"
    doubts = {c: f"not confirmed at --fdr (q = {q:.2f})" for c, q in final.q_values.items()}
    reasons = pl.Series([doubts.get(column, reason) for column in ranked.tolist()], dtype=pl.String)
    tables = {
        "scores.parquet": scores_table(catalog, ranked, kept, reasons, score=entry),
        "path.csv": _path_table(curve, penalties, list(map(len, used)), foreign),
        "sizes.csv": _size_table(study, final, folds, foreign),
    }
    facts = LassoFacts(
        penalty=float(penalties[curve.best_step]),
        blend=_blend(final),
        signal=final.signal.found,
        unconfirmed=final.unconfirmed,
        p_value=final.signal.p_value,
        log_outcome=final.model.fit.log_outcome,
        notes=_convergence_notes(rivals),
    )
    return StageResult(value, kept, facts, tables)


def without_selection(study: Study, incoming: Searched) -> Fitted:
    """Models that keep their whole lists, for a pipe that leaves this stage out."""
    catalog = study.catalog
    rivals = _rivals(study, incoming)
    final, *folds = _learn(study, incoming, rivals, all_features)
    features = catalog.without_always(columns_of(final.fit.terms))
    variables = incoming.candidates.limits(study).candidates
    rates = q_values(rivals[study.final.key], features, variables, study.settings.seed)
    halves = [np.r_[catalog.always, incoming.columns_for(half)] for half in study.subsamples]
    return Fitted(incoming.candidates, final, folds, halves, rates)


def _rivals(study: Study, incoming: Searched) -> dict[str, Rivals]:
    """As many sets keep their design matrix as fit in a quarter of the memory."""
    first = incoming.shortlists[study.final.key]
    size = 4 * len(study.final.rows) * (1 + len(first.columns) + len(first.extra_terms))
    room = study.resources.memory // 4 // size
    stride = tuning.TALL_STRIDE if study.final.is_tall else 1
    return {
        training.key: Rivals(training, incoming.shortlists[training.key], place < room, stride)
        for place, training in enumerate(study.training_sets)
        if training.key in incoming.shortlists
    }


def _learn[Result](
    study: Study, incoming: Searched, rivals: dict[str, Rivals], learner: Callable[..., Result]
) -> list[Result]:
    """The final set's result, then each fold's. A learner gets no rivals but its own."""
    candidates = incoming.candidates
    variables = candidates.limits(study).candidates

    def learn(training: TrainingSet) -> Result:
        lists, stride = incoming.inner_shortlists.get(training.key), rivals[training.key].stride
        own = {
            each.key: rivals[each.key]
            if lists is None
            else Rivals(each, lists[each.key], True, stride)
            for each in (fold.training for fold in training.inner_folds)
        } | {training.key: rivals[training.key]}
        chosen_from, seed = candidates.chosen_from(study), study.settings.seed
        test = SignalTest(training, chosen_from, seed, candidates.rules_out(training))
        return learner(training, own, Choice(test, variables, candidates.foreign), study.settings)

    return list(study.resources.each(learn, [study.final, *study.folds], "lasso").values())


def _blend(learned: FewestFeatures) -> dict[str, float]:
    weights = {name: w * (1 - learned.tree_share) for name, w in learned.average.weights.items()}
    weights |= {"trees": learned.tree_share} if learned.tree_share else {}
    return {name: round(float(weight), 3) for name, weight in weights.items()}


def _convergence_notes(rivals: dict[str, Rivals]) -> list[str]:
    return [
        f"A fit on the {name} path did not converge, so that path ends at the step before."
        for name in sorted(set().union(*(each.unconverged() for each in rivals.values())))
    ]


def _path_table(curve: Curve, penalties: Floats, sizes: list[int], foreign: bool) -> pl.DataFrame:
    scores = np.full(len(sizes), np.nan) if foreign else np.array(curve.scores)
    chosen = np.arange(len(sizes)) == curve.best_step
    columns = {"penalty": penalties, "size": sizes, "score": scores, "chosen": chosen}
    return pl.DataFrame(columns).fill_nan(None)


def _size_table(
    study: Study, final: FewestFeatures, folds: list[FewestFeatures], foreign: bool
) -> pl.DataFrame:
    """The out-of-fold score of the pruned averages, at each number of input columns."""
    chosen, always = len(columns_of(final.model.fit.terms)), len(study.catalog.always)
    if final.sizes:  # the very scores that --within chose by
        return _scores_by_size({each.columns: each.score for each in final.sizes}, chosen, foreign)
    if not folds:
        return _scores_by_size({chosen: np.nan}, chosen, foreign)
    most = final.pruner.reach(min(study.settings.max_features or 2 * chosen, 2 * chosen) or 1)
    sizes = sorted({*list_sizes(always, most), chosen} - {0})

    def predictions(each: FewestFeatures, fold: InnerFold) -> list[Floats]:
        if not each.signal.found:
            return [each.model.fit.predict(fold.training, fold.validation)] * len(sizes)
        design = each.pruner.design
        x, scale = design.on(fold.validation), design.training.scale
        return [scale.backward(linear(each.pruner.fit(n).on(design), x)) for n in sizes]

    pairs = zip(folds, study.final.inner_folds, strict=True)
    by_fold = study.resources.map(lambda pair: predictions(*pair), pairs)
    outcome = study.final.observed.take(study.final.validated)
    scores = [outcome.score(np.hstack(etas)) for etas in zip(*by_fold, strict=True)]
    return _scores_by_size(dict(zip(sizes, scores, strict=True)), chosen, foreign)


def _scores_by_size(scores: dict[int, float], chosen: int, foreign: bool) -> pl.DataFrame:
    rows = [(size, None if foreign else score, size == chosen) for size, score in scores.items()]
    schema = {"size": pl.Int64, "score": pl.Float64, "chosen": pl.Boolean}
    return pl.DataFrame(rows, schema, orient="row").fill_nan(None)

"""Stage 4: the LASSO path, and from it and its rivals the final few features.

Each row set averages its best LASSO, refitted LASSO, ridge and searched models by how well they
predict out of fold, and then keeps the fewest columns that reproduce that average.
"""

from dataclasses import replace

import numpy as np
import polars as pl

from featcut.arrays import Floats
from featcut.chance import has_signal, without_features
from featcut.design import Design
from featcut.paths import FitPath, Trials, weights_of
from featcut.scoring import finished
from featcut.selection import Selection, Verdict, scores_table
from featcut.stages.pruning import Pruned, enough_for, prune
from featcut.stages.searching import search
from featcut.stages.swap import swap
from featcut.study import Study
from featcut.terms import singles, variables_of

# In out-of-fold deviance: a rival this much worse gets 1/e of the weight; the searched model
# stands alone if it is this near the best; and with this lead over the LASSO it needs no rivals.
_TEMPERATURE, _NEAR, _DECISIVE = 16.0, 2.0, 60.0
_TALL = 100  # with this many rows a term, the kind of shrinkage no longer matters


def lasso(study: Study, incoming: Selection) -> Verdict:
    offered = incoming.of_set(0)
    if incoming.stage not in ("screen", "swap"):
        incoming = swap(study, incoming).selection
    products = incoming.products or [[] for _ in incoming.kept]
    terms = [[*singles(kept), *more] for kept, more in zip(incoming.kept, products, strict=True)]
    for own, fit in zip(terms, incoming.searched, strict=False):
        own += fit.terms
    trials = Trials(study, terms)
    searched = incoming.searched or study.each_set(
        lambda i: search(study, trials.design(i), incoming, terms[i][0]).fit, "swap"
    )

    null = trials.extend(FitPath(), lambda _, design: design.baseline, "lasso")
    rivals = {"search": trials.extend(FitPath(), lambda i, design: searched[i].on(design), "lasso")}
    rivals["lasso"], penalties = trials.lasso()
    lead = rivals["lasso"].best(0)[1] - rivals["search"].best(0)[1]
    tall = len(study.split.whole.train) > _TALL * len(terms[0])
    if incoming.honest and lead < _DECISIVE and not tall:
        rivals |= {"refit": trials.refits(rivals["lasso"]), "ridge": trials.ridge()}
    if incoming.honest and products[0]:
        rivals["polynomial"] = trials.ridge([variables_of(fit.terms) for fit in searched])

    def blend(index: int, design: Design) -> Floats:
        deviances = np.array([path.best(index)[1] for path in rivals.values()])
        behind = (deviances - deviances.min()) / design.design_effect
        found = len(searched[index].terms) > design.fixed
        if not incoming.honest or (found and behind[0] <= _NEAR):
            return np.eye(len(rivals))[0]
        return weights_of(behind, _TEMPERATURE)

    def shrink(index: int) -> Pruned:
        design = trials.design(index)
        coefs = [path.near_best(index) for path in rivals.values()]
        goal = np.tensordot(blend(index, design), coefs, 1)
        gained = null.best(index)[1] - min(path.best(index)[1] for path in rivals.values())
        proven = not incoming.honest or rivals["search"].best(index)[1] < null.best(index)[1]
        first = design.positions(searched[index].terms if proven else [])
        lasso_size = _size(study, design, rivals["lasso"].best(index)[0])
        return prune(study, design, goal, first, enough_for(study, lasso_size, gained))

    pruned = study.each_set(shrink, "pruning")
    fits = [each.fit for each in pruned]
    signal, p_value = has_signal(study, incoming, fits)
    whole = trials.design(0)
    facts = {
        "penalty": penalties[rivals["lasso"].best_step(0)],
        "blend": dict(zip(rivals, blend(0, whole).round(3).tolist(), strict=True)),
        "signal": signal,
        "p_value": p_value,
    }
    if not signal:
        fits = without_features(study)
    entry = _entry_penalties(rivals["lasso"], penalties)[whole.fixed :]
    entry_of = dict(zip(whole.terms[whole.fixed :], entry, strict=True))
    ranked = variables_of([*fits[0].terms, *singles(incoming.kept[0]), *singles(offered)])
    ranked = ranked[~np.isin(ranked, study.covariates)]
    score = np.array([entry_of.get(term, 0.0) for term in singles(ranked)])
    reason = "the model does as well without it" if signal else "nothing beats chance"
    tables = {
        "scores.parquet": scores_table(
            study, ranked, variables_of(fits[0].terms), reason, score=score
        ),
        "path.csv": _path_table(study, whole, rivals["lasso"], penalties, incoming.honest),
        "sizes.csv": _size_table(study, pruned, incoming.honest),
    }
    selection = replace(incoming, stage="lasso", strengths=[], products=[], searched=[])
    return finished(study, selection, fits, len(study.inputs(offered)), tables, facts)


def _entry_penalties(path: FitPath, penalties: Floats) -> Floats:
    """Per term, the largest penalty at which the LASSO uses it; 0 if it never does."""
    used = np.array([coefs[0].any(axis=1) for coefs in path.coefs])
    return (used * penalties[:, None]).max(axis=0)


def _size(study: Study, design: Design, coef: Floats) -> int:
    used = np.flatnonzero(coef.any(axis=1))
    return len(study.inputs(variables_of(design.terms[place] for place in used)))


def _path_table(
    study: Study, design: Design, path: FitPath, penalties: Floats, honest: bool
) -> pl.DataFrame:
    sizes = [_size(study, design, coefs[0]) for coefs in path.coefs]
    return pl.DataFrame(
        {
            "penalty": penalties,
            "size": sizes,
            "score": np.array(path.scores) if honest else np.full(len(sizes), np.nan),
            "chosen": np.arange(len(sizes)) == path.best_step(0),
        }
    ).fill_nan(None)


def _size_table(study: Study, pruned: list[Pruned], honest: bool) -> pl.DataFrame:
    """The out-of-fold score of models limited to each number of input columns."""
    outcome = study.outcome.take(study.split.tested)
    folds = [each.by_size for each in pruned[1 : 1 + len(study.split.folds)]]
    chosen = len(study.inputs(variables_of(pruned[0].fit.terms)))
    sizes = [s for s in pruned[0].by_size if s and (s <= 30 or s % (s // 15) == 0 or s == chosen)]

    def score(size: int) -> float:
        etas = [fold[max(own for own in fold if own <= size)] for fold in folds]
        return outcome.score(np.hstack(etas)) if honest else np.nan

    table = pl.DataFrame(
        {"size": sizes, "score": [score(size) for size in sizes]},
        schema={"size": pl.Int64, "score": pl.Float64},
    )
    return table.with_columns(chosen=pl.col("size") == chosen).fill_nan(None)

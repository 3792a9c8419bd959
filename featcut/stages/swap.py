"""Stage 3: exchange features inside the model for ones outside, where that predicts better."""

from dataclasses import dataclass, field, replace
from functools import cache

import numpy as np
import polars as pl
from msgspec.structs import astuple

from featcut import tuning
from featcut.arrays import Floats, Indices
from featcut.learners.guided import GuidedSearch
from featcut.learners.random_swap import (
    RandomWalk,
    best_stop,
    columns_at,
    held_out_values,
    possible_stops,
    random_walk,
)
from featcut.learners.search import Shortlist, column_gains, pool_size, search_within
from featcut.learners.training import TrainingSet
from featcut.model.terms import Term, columns_of, distinct
from featcut.results.layout import SHOWN_MOVES
from featcut.results.summary import NamedMove, Stop, SwapFacts
from featcut.settings import keep_count
from featcut.stages.study import Study
from featcut.stages.tables import scores_table
from featcut.stages.values import Screened, Searched, StageResult

_TRACE = {"removed": pl.String, "added": pl.String, "gain": pl.Float64, "proposal": pl.Int64}


@dataclass(frozen=True)
class _Found:
    """Every training set's list, and how the final one came about."""

    value: Searched
    gains: dict[Term, float]
    moves: list[NamedMove]
    trace: pl.DataFrame
    chosen: list[Term] = field(default_factory=list)  # passed the entry threshold
    stop: Stop | None = None


def list_size(study: Study, entered: int) -> int:
    """How many of so many columns the stage keeps."""
    settings, rows = study.settings, len(study.final.rows)
    guided = settings.strategy == "guided"
    default = pool_size(rows) if guided else min(tuning.RANDOM_MODEL, rows // 4)
    return keep_count(settings.swap_keep or str(default), entered)


def swap(study: Study, incoming: Screened, size: int) -> StageResult[Searched]:
    settings, catalog = study.settings, study.catalog
    found = (_guided if settings.strategy == "guided" else _random)(study, incoming, size)

    kept, screened = found.value.columns_for(study.final), incoming.columns_for(study.final)
    tried = catalog.without_always(distinct(kept, screened, columns_of(found.gains)))
    kept = kept[:0] if incoming.candidates.rules_out(study.final) else kept
    gains = column_gains(found.gains)
    gain = np.array([gains.get(column, np.nan) for column in tried.tolist()])
    chosen = np.isin(tried, columns_of(found.chosen))
    reason = f"not among the {len(kept):,} that the search kept"
    facts = SwapFacts(
        strategy=settings.strategy,
        accepted=len(found.moves),
        beat_chance=int(chosen.sum()),
        rescued=int((chosen & ~np.isin(tried, screened)).sum()),
        first_moves=found.moves[:SHOWN_MOVES],
        stop=found.stop,
    )
    scores = scores_table(catalog, tried, kept, reason, score=gain, beats_chance=chosen)
    tables = {"scores.parquet": scores, "trace.csv": found.trace}
    return StageResult(found.value, np.r_[catalog.always, kept], facts, tables)


def _trace(moves: list[NamedMove]) -> pl.DataFrame:
    rows = list(map(astuple, moves))
    return pl.DataFrame(rows, schema=_TRACE, orient="row").with_row_index("step", 1)


def _guided(study: Study, incoming: Screened, size: int) -> _Found:
    settings, candidates = study.settings, incoming.candidates
    limits = replace(candidates.limits(study), terms=size, moves=settings.iterations)
    rankings = {training: incoming.rankings[training.key] for training in study.training_sets}
    pool, curved = pool_size(len(study.final.rows)), not settings.linear
    search = GuidedSearch(rankings, candidates.columns, limits, pool, curved, study.resources)
    found = search.run()
    products: dict[TrainingSet, list[Term]] = {training: [] for training in found}
    if settings.interactions:
        for training, (result, terms) in search.with_products(found).items():
            found[training], products[training] = result, terms
    found, trim = search.with_shapes(found), settings.swap_keep is None
    shortlists = {t.key: search.shortlist(t, each, products[t], trim) for t, each in found.items()}
    own = found[study.final]
    value = Searched(candidates, shortlists)
    return _Found(value, own.gains, own.trace, _trace(own.trace), chosen=own.fit.terms)


def _random(study: Study, incoming: Screened, size: int) -> _Found:
    """Every set walks. Its inner folds say where it stops, and they stop there with it."""
    sets, final, settings = study.training_sets, study.final, study.settings
    limits, each = incoming.candidates.limits(study), study.resources.each

    def walk(training: TrainingSet) -> RandomWalk:
        rng = np.random.default_rng([settings.seed, 2, sets.index(training)])
        return random_walk(training, incoming.columns_for(training), size, settings.iterations, rng)

    walks = {training.key: own for training, own in each(walk, sets, "swap").items()}

    def validate(training: TrainingSet) -> Floats:
        inner = (fold.training.key for fold in training.inner_folds)
        return held_out_values(training, {key: walks[key] for key in inner})

    values = each(validate, [final, *study.folds], "stopping")
    stops = {training: best_stop(training, own) for training, own in values.items()}

    @cache
    def shortlist(training: TrainingSet, stop: int) -> Shortlist:
        waypoint = walks[training.key].waypoints[stop]
        columns = columns_at(training, waypoint, incoming.columns_for(training), size)
        return Shortlist(columns, search_within(training, columns, limits).fit, [])

    def inner_shortlists(outer: TrainingSet) -> dict[str, Shortlist]:
        inner = (fold.training for fold in outer.inner_folds)
        return {training.key: shortlist(training, stops[outer]) for training in inner}

    tuning_lists = {t.key: own for t, own in each(inner_shortlists, stops, "swap").items()}
    shortlists = {t.key: shortlist(t, stop) for t, stop in stops.items()}
    shortlists |= {half.key: shortlist(half, stops[final]) for half in study.subsamples}
    own, possible = walks[final.key], possible_stops(settings.iterations)
    trace = _walk_trace(own, possible, values[final], stops[final])
    step, proposal = trace.filter("stop").select("step", pl.col("proposal")).row(0)
    start, end = (float(values[final][place]) for place in (0, stops[final]))
    waypoint = own.waypoints[stops[final]]
    return _Found(
        Searched(incoming.candidates, shortlists, tuning_lists),
        dict(zip(waypoint.terms, waypoint.gains.tolist(), strict=True)),
        own.moves,
        trace,
        stop=Stop(step, proposal, start, end),
    )


def _walk_trace(walk: RandomWalk, possible: Indices, held_out: Floats, stop: int) -> pl.DataFrame:
    """Step 0 is the starting model. A step shows the held-out value of the next possible stop."""
    start = pl.DataFrame({"step": [0], "proposal": [0]})
    trace = pl.concat([_trace(walk.moves), start], how="diagonal_relaxed").sort("step")
    proposals = trace["proposal"].to_numpy()
    last = int(np.count_nonzero(proposals <= possible[stop])) - 1
    values = held_out[possible.searchsorted(proposals)]
    values[last] = held_out[stop]
    own = np.array(walk.own_values)
    return trace.with_columns(own_value=own, held_out_value=values, stop=pl.col("step") == last)

"""Stage 3: exchange features inside the model for ones outside, where that predicts better."""

from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np
import polars as pl
from msgspec.structs import astuple

from featcut import tuning
from featcut.arrays import Floats, Indices
from featcut.learners.swap.guided import GuidedSearch
from featcut.learners.swap.random_walk import (
    RandomWalk,
    best_stop,
    held_out_values,
    possible_stops,
    random_walk,
    shortlists_at,
)
from featcut.learners.swap.search import column_gains
from featcut.model.terms import Term, columns_of, distinct
from featcut.results.layout import SHOWN_MOVES
from featcut.results.summary import NamedMove, Stop, SwapFacts
from featcut.settings import keep_count
from featcut.stages.plan import Plan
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


def list_size(plan: Plan, entered: int) -> int:
    """The most of so many columns that the stage keeps."""
    most = tuning.POOL_COLUMNS[1]
    if plan.settings.strategy == "random":
        most = min(tuning.MOST_TERMS, len(plan.final.rows) // tuning.ROWS_PER_TERM)
    return keep_count(plan.settings.swap_keep or str(most), entered)


def swap(plan: Plan, incoming: Screened, size: int) -> StageResult[Searched]:
    settings, catalog = plan.settings, plan.catalog
    found = (_guided if settings.strategy == "guided" else _random)(plan, incoming, size)

    kept, screened = found.value.columns_for(plan.final), incoming.columns_for(plan.final)
    tried = catalog.without_always(distinct(kept, screened, columns_of(found.gains)))
    kept = kept[:0] if incoming.candidates.rules_out(plan.final) else kept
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


def _guided(plan: Plan, incoming: Screened, size: int) -> _Found:
    settings, candidates = plan.settings, incoming.candidates
    limits = replace(candidates.limits(plan), terms=size, moves=settings.iterations)
    rankings = {training: incoming.rankings[training.key] for training in plan.sets}
    search = GuidedSearch(plan.executor, rankings, candidates.columns, limits, not settings.linear)
    found = search.run(with_products=settings.interactions)
    lists = search.shortlists(found, size if settings.swap_keep else None)
    shortlists = {training.key: own for training, own in lists.items()}
    own = found[plan.final]
    value = Searched(candidates, shortlists)
    return _Found(value, own.gains, own.trace, _trace(own.trace), chosen=own.fit.terms)


def _random(plan: Plan, incoming: Screened, size: int) -> _Found:
    """Every set walks. Its inner folds say where it stops, and they stop there with it."""
    final, settings, each = plan.final, plan.settings, plan.executor.each
    ranked = {training: incoming.columns_for(training) for training in plan.sets}
    seeds = {training: [settings.seed, 2, place] for place, training in enumerate(plan.sets)}
    walks = each(
        "swap", partial(random_walk, size=size, proposals=settings.iterations), ranked, seeds
    )
    inner_walks = {t: [walks[inner] for inner in t.inner_sets] for t in (final, *plan.folds)}
    values = each("stopping", held_out_values, inner_walks)
    stops = {training: best_stop(training, own) for training, own in values.items()}
    waypoints = {
        outer: [(walks[t].waypoints[stop], ranked[t]) for t in (outer, *outer.inner_sets)]
        for outer, stop in (dict.fromkeys(plan.subsamples, stops[final]) | stops).items()
    }
    work = partial(shortlists_at, size=size, limits=incoming.candidates.limits(plan))
    lists = each("swap", work, waypoints)
    shortlists = {training.key: own[0] for training, own in lists.items()}
    tuning_lists = {training.key: own[1:] for training, own in lists.items()}
    own, possible = walks[final], possible_stops(settings.iterations)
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

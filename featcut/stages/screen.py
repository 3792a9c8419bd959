"""Stage 2: one single-feature model per column, judged by its score test."""

from dataclasses import dataclass, replace

import numpy as np
import scipy.special

from featcut import tuning
from featcut.arrays import Floats, Indices, Mask
from featcut.errors import DataError
from featcut.learners.design import Design
from featcut.learners.leaks import could_be_chance, giving_away, is_far_ahead
from featcut.learners.scans import scanned_bases, single_statistics
from featcut.learners.swap.guided import Ranking
from featcut.learners.training import TrainingSet
from featcut.results.summary import ScreenFacts
from featcut.settings import Settings, keep_count
from featcut.stages.plan import Plan
from featcut.stages.tables import quantiles_table, scores_table
from featcut.stages.values import Candidates, Screened, StageResult


@dataclass(frozen=True)
class _Scores:
    """One training set's score tests."""

    shares: Floats  # per column, of the outcome's variance
    tests: Indices  # per column, of how many its statistic is the best
    shape: tuple[float, float]  # of the beta distribution of a useless column's share

    @classmethod
    def of(cls, training: TrainingSet, statistics: Floats, tests: Indices) -> _Scores:
        rows, freedom = training.outcome.free_rows, training.outcome.freedom
        left = rows / training.null.design_effect - (rows - Design(training, []).freedom_left)
        shape = max(left - freedom, 1) / 2, freedom / 2
        return cls(np.minimum(statistics.astype(float) / rows, 1), tests, shape)

    def p_values(self) -> Floats:
        return np.minimum(scipy.special.betainc(*self.shape, 1 - self.shares) * self.tests, 1)

    def noise_level(self) -> float:
        chance = 1 - (1 - tuning.TEST_LEVEL) ** (1 / self.tests.sum())
        return float(1 - scipy.special.betaincinv(*self.shape, chance))

    def passing(self, settings: Settings) -> Mask:
        passing = self.shares >= settings.min_score
        if settings.max_q is not None:
            passing &= _q_values(self.p_values()) <= settings.max_q
        return passing


def screen(plan: Plan, incoming: Candidates, at_least: int = 0) -> StageResult[Screened]:
    catalog, settings = plan.catalog, plan.settings
    columns, sets, final = incoming.columns, plan.sets, plan.final
    scanned = plan.cached(
        "screen", Floats, lambda: single_statistics(sets, columns), columns.tobytes()
    )
    statistics = dict(zip(sets, scanned.T, strict=True))
    tests = np.sum([np.isin(columns, own) for _, own in scanned_bases(catalog, columns)], axis=0)
    has_rule = bool(settings.min_score) or settings.max_q is not None
    default = (
        len(columns) if has_rule else max(2 * max(final.budget.pool, tuning.MOST_TERMS), at_least)
    )
    count = keep_count(settings.screen_keep or str(default), len(columns))

    limits = incoming.limits(plan)

    def merits(training: TrainingSet, positions: Indices | slice = slice(None)) -> Floats:
        return statistics[training][positions] + limits.head_starts(training, columns[positions])

    def rank(training: TrainingSet) -> tuple[Indices, Indices, Indices]:
        """Positions among the columns: best first, those that are kept, and possible leaks."""
        most = None if training is final else max(count, tuning.LEAK_SUSPECTS)
        order = catalog.best_first(columns, merits(training), most)
        # A skewed column can separate the classes perfectly and still not top the statistic.
        suspects = columns[order[: min(tuning.LEAK_SUSPECTS, training.budget.pool)]]
        leaks = giving_away(training, suspects)
        passing = ranked = np.r_[order[leaks], np.delete(order, leaks)]
        if has_rule:
            passes = _Scores.of(training, statistics[training], tests).passing(settings)
            passing = ranked[passes[ranked]]
        return ranked, passing[:count], order[leaks]

    found = dict(zip(sets, plan.scanner.resources.map(rank, sets), strict=True))
    rankings = {}
    for training, (ranked, passing, _) in found.items():
        own = passing if len(passing) else ranked[:1]  # later stages need a column to work on
        rankings[training.key] = Ranking(columns[own], merits(training, own))
    ruled_out = [training.key for training, (_, passing, _) in found.items() if not len(passing)]

    (order, passing, leaks), scores = found[final], _Scores.of(final, statistics[final], tests)
    if scores.shares.max() < settings.min_score:
        raise DataError(
            f"No column reaches --min-score {settings.min_score:g}: the best scores "
            f"{scores.shares.max():.3g}. Lower it."
        )
    kept, p_values, noise_level = columns[passing], scores.p_values(), scores.noise_level()
    table = scores_table(
        catalog,
        columns[order],
        kept,
        f"not among the best {len(kept):,} single features" if len(kept) else "above --max-q",
        score=scores.shares[order],
        statistic=statistics[final][order].astype(float),
        p_value=p_values[order],
        q_value=_q_values(p_values)[order],
    )
    facts = ScreenFacts(
        cut=float(scores.shares[passing].min(initial=scores.shares.max())),
        noise_level=noise_level,
        above_noise=int((scores.shares > noise_level).sum()),
        notes=_leak_notes(final, columns[order], len(leaks)),
    )
    tables = {"scores.parquet": table, "quantiles.csv": quantiles_table(table["score"])}
    value = Screened(replace(incoming, ruled_out=ruled_out), rankings)
    return StageResult(value, np.r_[catalog.always, kept], facts, tables)


def _leak_notes(training: TrainingSet, ranked: Indices, leaks: int) -> list[str]:
    """The first so many of the `ranked` columns give the outcome away."""
    if leaks and not could_be_chance(training, len(ranked)):
        return [
            f"'{name}' alone gives the outcome away, so it may be a leak. If it is, --exclude it."
            for name in training.catalog.names(ranked[: min(leaks, 3)])
        ]
    (name,) = training.catalog.names(ranked[:1])
    return [
        f"'{name}' alone is far ahead of the other columns together, so it may be a leak. Was it "
        f"known before the outcome? A run with --exclude {name} shows what the rest achieve."
    ] * is_far_ahead(training, ranked)


def _q_values(p_values: Floats) -> Floats:
    """Benjamini and Hochberg's. SciPy has them, but its import would be half of a small run."""
    order = np.argsort(-p_values)
    rates = p_values[order] * len(order) / np.arange(len(order), 0, -1)
    q_values = np.empty_like(p_values)
    q_values[order] = np.minimum.accumulate(rates)
    return q_values

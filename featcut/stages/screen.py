"""Stage 2: one single-feature model per column, judged by its score test."""

from dataclasses import replace

import numpy as np
import scipy.special

from featcut import tuning
from featcut.arrays import Floats, Indices, Mask
from featcut.errors import DataError
from featcut.learners.design import Design
from featcut.learners.scans import scanned_bases, single_statistics
from featcut.learners.search import Ranking, pool_size
from featcut.learners.training import TrainingSet
from featcut.model.terms import column_of, singles
from featcut.results.summary import ScreenFacts
from featcut.settings import Settings, keep_count
from featcut.stages.study import Study
from featcut.stages.tables import quantiles_table, scores_table
from featcut.stages.values import Candidates, Screened, StageResult


class _Scores:
    """One training set's score tests. `tests` says of how many each column's is the best."""

    def __init__(self, training: TrainingSet, statistics: Floats, tests: Indices) -> None:
        self.design = design = Design(training, [])
        rows, freedom = len(training.rows), design.outcome.freedom
        self.shares, self._tests = np.minimum(statistics.astype(float) / rows, 1), tests
        left = rows / design.design_effect - (rows - design.freedom_left)
        self._shape = max(left - freedom, 1) / 2, freedom / 2

    def p_values(self) -> Floats:
        return np.minimum(scipy.special.betainc(*self._shape, 1 - self.shares) * self._tests, 1)

    def noise_level(self) -> float:
        chance = 1 - 0.95 ** (1 / self._tests.sum())
        return float(1 - scipy.special.betaincinv(*self._shape, chance))

    def passing(self, settings: Settings) -> Mask:
        passing = self.shares >= settings.min_score
        if settings.max_q is not None:
            passing &= _q_values(self.p_values()) <= settings.max_q
        return passing


def screen(study: Study, incoming: Candidates, at_least: int = 0) -> StageResult[Screened]:
    catalog, settings = study.catalog, study.settings
    columns, sets, final = incoming.columns, study.training_sets, study.final
    scanned = study.kept(
        "screen", Floats, lambda: single_statistics(sets, columns), columns.tobytes()
    )
    statistics = dict(zip(sets, scanned.T, strict=True))
    tests = np.sum([np.isin(columns, own) for _, own in scanned_bases(catalog, columns)], axis=0)
    has_rule = bool(settings.min_score) or settings.max_q is not None
    default = len(columns) if has_rule else max(2 * pool_size(len(final.rows)), at_least)
    count = keep_count(settings.screen_keep or str(default), len(columns))

    def rank(training: TrainingSet) -> tuple[Indices, Indices, Indices]:
        """Positions among the columns: best first, those that are kept, and possible leaks."""
        most = None if training is final else max(count, tuning.LEAK_SUSPECTS)
        order = catalog.best_first(columns, statistics[training], most)
        # A skewed column can separate the classes perfectly and still not top the statistic.
        suspects = columns[order[: tuning.LEAK_SUSPECTS]]
        telling = _gives_away(
            training if training is final else training.scout or training, suspects
        )
        passing = ranked = np.r_[order[telling], np.delete(order, telling)]
        if has_rule:
            passing = ranked[
                _Scores(training, statistics[training], tests).passing(settings)[ranked]
            ]
        return ranked, passing[:count], order[telling]

    found = study.resources.each(rank, sets, "ranking")
    rankings = {}
    for training, (ranked, passing, _) in found.items():
        own = passing if len(passing) else ranked[:1]  # later stages need a column to work on
        rankings[training.key] = Ranking(columns[own], statistics[training][own])
    ruled_out = [training.key for training, (_, passing, _) in found.items() if not len(passing)]

    (order, passing, leaks), scores = found[final], _Scores(final, statistics[final], tests)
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
        notes=_leak_notes(scores.design, columns[leaks], len(columns)),
    )
    tables = {"scores.parquet": table, "quantiles.csv": quantiles_table(table["score"])}
    value = Screened(replace(incoming, ruled_out=ruled_out), rankings)
    return StageResult(value, np.r_[catalog.always, kept], facts, tables)


def _gives_away(training: TrainingSet, columns: Indices) -> Indices:
    """Positions among the `columns`."""
    variables = training.catalog.variables(columns)
    design = Design(training, singles(variables))
    telling = design.outcome.gives_away(design.standardised(variables))
    return np.flatnonzero(np.isin(columns, column_of(variables[telling])))


def _leak_notes(design: Design, telling: Indices, candidates: int) -> list[str]:
    by_chance = design.outcome.log_chance_of_giving_away() / design.design_effect
    if by_chance + np.log(candidates) >= np.log(tuning.LEAK_LEVEL):
        return []
    return [
        f"'{name}' alone gives the outcome away, so it may be a leak. If it is, --exclude it."
        for name in design.training.catalog.names(telling[:3])
    ]


def _q_values(p_values: Floats) -> Floats:
    """Benjamini and Hochberg's. SciPy has them, but its import would be half of a small run."""
    order = np.argsort(-p_values)
    rates = p_values[order] * len(order) / np.arange(len(order), 0, -1)
    q_values = np.empty_like(p_values)
    q_values[order] = np.minimum.accumulate(rates)
    return q_values

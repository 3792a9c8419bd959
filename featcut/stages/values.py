"""What passes from stage to stage. A dictionary has an entry per training set, by its key."""

from dataclasses import dataclass, field

import polars as pl

from featcut import tuning
from featcut.arrays import Indices
from featcut.learners.fit import Tuned
from featcut.learners.swap.guided import Ranking
from featcut.learners.swap.search import Limits, Shortlist
from featcut.learners.training import TrainingSet
from featcut.results.summary import Facts
from featcut.stages.plan import Plan
from featcut.stages.study import Study


@dataclass(frozen=True)
class Candidates:
    """All that the features may be chosen from. No outcome shaped it, unless it is `foreign`."""

    columns: Indices  # ascending
    foreign: bool  # a list from elsewhere, which may have been chosen on these very rows
    has_holdout: bool = False  # foreign, but rows were set aside before the list was made
    ruled_out: list[str] = field(default_factory=list)  # the sets in which no column beat chance

    @property
    def can_be_scored(self) -> bool:
        return self.has_holdout or not self.foreign

    def rules_out(self, training: TrainingSet) -> bool:
        return training.key in self.ruled_out

    @property
    def candidates(self) -> Candidates:
        return self

    def columns_for(self, training: TrainingSet) -> Indices:
        return training.catalog.by_name(self.columns)

    def chosen_from(self, study: Study) -> Indices:
        return study.candidates if self.foreign else self.columns

    def limits(self, study: Study) -> Limits:
        columns, level = self.chosen_from(study), tuning.ENTRY_LEVEL
        count, crowding = len(study.catalog.all_variables(columns)), study.catalog.crowding(columns)
        return Limits(
            count, level / (tuning.STRICTER if self.foreign else 1), crowding=(*crowding,)
        )


@dataclass(frozen=True)
class Screened:
    candidates: Candidates
    rankings: dict[str, Ranking]

    def columns_for(self, training: TrainingSet) -> Indices:
        return self.rankings[training.key].columns


@dataclass(frozen=True)
class Searched:
    candidates: Candidates
    shortlists: dict[str, Shortlist]
    # Per outer set, its inner sets' lists, where those follow a choice that it has made.
    inner_shortlists: dict[str, list[Shortlist]] = field(default_factory=dict)

    def columns_for(self, training: TrainingSet) -> Indices:
        return self.shortlists[training.key].columns

    def with_inner_lists(self, training: TrainingSet) -> list[Shortlist]:
        """The set's own, and then those of its inner folds."""
        inner = self.inner_shortlists.get(training.key)
        inner = inner or [self.shortlists[each.key] for each in training.inner_sets]
        return [self.shortlists[training.key], *inner]


@dataclass(frozen=True)
class Fitted:
    candidates: Candidates
    final: Tuned
    folds: list[Tuned]
    subsamples: list[Indices]  # the columns that each half sample's model needs
    q_values: dict[int, float]  # of the final model's features

    def by_set(self, plan: Plan) -> dict[TrainingSet, Tuned]:
        return dict(zip([plan.final, *plan.folds], [self.final, *self.folds], strict=True))


Value = Candidates | Screened | Searched | Fitted


@dataclass(frozen=True)
class StageResult[Produced: Value]:
    value: Produced
    kept: Indices  # the stage's list, best first, with the covariates
    facts: Facts
    tables: dict[str, pl.DataFrame]  # by the end of the file's name, such as "trace.csv"

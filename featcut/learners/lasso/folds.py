"""Cross-validation inside one training set. Every list has the set itself first, then its folds."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from featcut import tuning
from featcut.arrays import Floats, linear
from featcut.errors import ConvergenceError
from featcut.families.base import Outcome
from featcut.learners.design import Design
from featcut.learners.fit import Fit
from featcut.learners.lasso.paths import Path, paths_of
from featcut.learners.swap.search import Shortlist
from featcut.learners.training import TrainingSet
from featcut.model.terms import singles


@dataclass(frozen=True)
class Scales:
    log_outcome: bool
    columns: int  # the basis that each column is on, if it has it


@dataclass(frozen=True)
class ScoredPath:
    """A path as far as it was walked, and how each step did out of fold."""

    coefs: list[list[Floats]]  # per step and set
    deviances: Floats
    converged: bool

    @property
    def best(self) -> float:
        return float(self.deviances.min())

    @property
    def best_coefs(self) -> list[Floats]:
        return self.coefs[self.deviances.argmin()]


def design_of(training: TrainingSet, shortlist: Shortlist, scales: Scales) -> tuple[Design, Fit]:
    """Of the shortlist on these scales, with the model that the search found there."""
    searched = shortlist.searched[0 if scales.log_outcome else -1]
    terms = singles(training.catalog.variables(shortlist.columns, scales.columns))
    return Design(
        training.on_scale(scales.log_outcome), [*terms, *shortlist.extra_terms, *searched.terms]
    ), searched


@dataclass(frozen=True)
class Folds:
    scales: Scales
    designs: Sequence[Design]
    searched: Sequence[Fit]
    paths: list[dict[str, Path]]
    validation: list[Floats]  # per inner fold, its design on its validation rows
    outcome: Outcome  # of all those rows

    @classmethod
    def of(cls, training: TrainingSet, shortlists: list[Shortlist], scales: Scales) -> Folds:
        sets = zip([training, *training.inner_sets], shortlists, strict=True)
        designs, searched = zip(*(design_of(*each, scales) for each in sets), strict=True)
        inner = zip(designs[1:], training.inner_folds, strict=True)
        validation = [design.on(fold.validation) for design, fold in inner]
        paths = list(map(paths_of, designs, searched, strict=True))
        outcome = designs[0].outcome.take(training.validated)
        return cls(scales, designs, searched, paths, validation, outcome)

    @property
    def training(self) -> TrainingSet:
        return self.designs[0].training

    def pooled(self, coefs: Sequence[Floats]) -> Floats:
        """The out-of-fold linear predictor."""
        inner = zip(self.designs[1:], coefs[1:], self.validation, strict=True)
        return self.training.pooled([d.training.scale.backward(linear(c, x)) for d, c, x in inner])

    def score(self, eta: Floats) -> float:
        training = self.training
        return training.observed.take(training.validated).score(training.scale.backward(eta))

    def walk(self, name: str, to_the_end: bool = False) -> ScoredPath:
        """Each path can be walked once, and stops when its out-of-fold deviance stops falling."""
        nulls = [design.baseline for design in self.designs]
        coefs, deviances, converged = [], [], True
        try:
            for step in in_step([each[name] for each in self.paths], nulls):
                coefs.append(step)
                deviances.append(self.outcome.deviance(self.pooled(step)))
                if not to_the_end and _has_turned(deviances):
                    break
        except ConvergenceError:
            converged = False
        if not coefs:
            return ScoredPath(
                [nulls], np.array([self.outcome.deviance(self.pooled(nulls))]), converged
            )
        return ScoredPath(coefs, np.array(deviances), converged)


def _has_turned(deviances: list[float]) -> bool:
    """On very many rows a path does not turn, and only creeps towards the plain fit."""
    earlier, recent = deviances[: -tuning.PATIENCE], deviances[-tuning.PATIENCE :]
    if not earlier:
        return False
    needed = tuning.IDLE_GAIN / 2 + tuning.LEVELLED_GAIN * (earlier[0] - min(recent))
    return min(earlier) - min(recent) < needed or recent[-1] > min(deviances) + tuning.OVERSHOOT


def in_step[Step](paths: list[Iterator[Step]], starts: list[Step]) -> Iterator[list[Step]]:
    """As long as the first goes on. Another that has ended stays where it is."""
    step = starts
    for first in paths[0]:
        step = [first, *map(next, paths[1:], step[1:], strict=True)]
        yield step

"""Cross-validation inside one training set."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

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
    favoured: int | None = None  # a block that the LASSO penalises less


@dataclass(frozen=True)
class ScoredPath:
    """A path as far as it was walked, and how each step did out of fold."""

    coefs: list[list[Floats]]  # per step and inner fold
    deviances: Floats
    converged: bool

    @property
    def best(self) -> float:
        return float(self.deviances.min())

    @property
    def best_coefs(self) -> list[Floats]:
        return self.coefs[self.deviances.argmin()]


class Shortlisted(NamedTuple):
    """A set's shortlist on some scales, with the model that the search found there."""

    design: Design
    searched: Fit

    @classmethod
    def of(cls, training: TrainingSet, shortlist: Shortlist, scales: Scales) -> Shortlisted:
        searched = shortlist.searched[0 if scales.log_outcome else -1]
        terms = singles(training.catalog.variables(shortlist.columns, scales.columns))
        terms += [*shortlist.extra_terms, *searched.terms]
        return cls(Design(training.on_scale(scales.log_outcome), terms), searched)


@dataclass(frozen=True)
class Folds:
    training: TrainingSet
    scales: Scales
    inner: list[Shortlisted]
    paths: list[dict[str, Path]]
    validation: list[Floats]  # per inner fold, its design on its validation rows
    outcome: Outcome  # of all those rows

    @classmethod
    def of(cls, training: TrainingSet, inner_lists: list[Shortlist], scales: Scales) -> Folds:
        training, inner, validation = training.on_scale(scales.log_outcome), [], []
        for fold, shortlist in zip(training.inner_folds, inner_lists, strict=True):
            inner.append(Shortlisted.of(fold.training, shortlist, scales))
            validation.append(inner[-1].design.on(fold.validation))
        paths = [paths_of(*each, scales.favoured) for each in inner]
        return cls(
            training, scales, inner, paths, validation, training.outcome.take(training.validated)
        )

    def favouring(self, block: int) -> Folds:
        paths = [paths_of(*each, block) for each in self.inner]
        return replace(self, scales=replace(self.scales, favoured=block), paths=paths)

    @property
    def nulls(self) -> list[Floats]:
        return [each.design.baseline for each in self.inner]

    def pooled(self, coefs: Sequence[Floats]) -> Floats:
        """The out-of-fold linear predictor."""
        folds = zip(self.inner, coefs, self.validation, strict=True)
        etas = [own.design.training.scale.backward(linear(coef, x)) for own, coef, x in folds]
        return self.training.pooled(etas)

    def score(self, eta: Floats) -> float:
        training = self.training
        return training.observed.take(training.validated).score(training.scale.backward(eta))

    def walk(self, name: str, patience: int = tuning.PATIENCE) -> ScoredPath:
        """Each path can be walked once, and stops when its out-of-fold deviance stops falling."""
        nulls = self.nulls
        coefs, deviances, converged = [], [], True
        try:
            for step in in_step([each[name] for each in self.paths], nulls):
                coefs.append(step)
                deviances.append(self.outcome.deviance(self.pooled(step)))
                if _has_turned(deviances, patience):
                    break
        except ConvergenceError:
            converged = False
        if not coefs:
            return ScoredPath(
                [nulls], np.array([self.outcome.deviance(self.pooled(nulls))]), converged
            )
        return ScoredPath(coefs, np.array(deviances), converged)


def _has_turned(deviances: list[float], patience: int) -> bool:
    """On very many rows a path does not turn, and only creeps towards the plain fit."""
    earlier, recent = deviances[:-patience], deviances[-patience:]
    if not earlier:
        return False
    return (
        min(earlier) - min(recent) < tuning.IDLE_GAIN / 2
        or recent[-1] > min(deviances) + tuning.FAR_BEHIND
        or 0 <= recent[-2] - recent[-1] < tuning.LEVELLED_GAIN * (earlier[0] - recent[-1])
    )


def in_step[Step](paths: list[Iterator[Step]], starts: list[Step]) -> Iterator[list[Step]]:
    """As long as the first goes on. Another that has ended stays where it is."""
    step = starts
    for first in paths[0]:
        step = [first, *map(next, paths[1:], step[1:], strict=True)]
        yield step

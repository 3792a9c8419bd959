"""The test for signal: whether any feature predicts the outcome of one training set."""

from dataclasses import dataclass

import numpy as np
import scipy.special

from featcut import tuning
from featcut.arrays import Indices, linear
from featcut.learners.design import Design, Fit, Tuned, out_of_fold
from featcut.learners.permutation import permutation_test
from featcut.learners.training import TrainingSet
from featcut.model.terms import columns_of
from featcut.solvers.newton import baseline


@dataclass(frozen=True)
class Signal:
    found: bool
    p_value: float | None = None  # of the permutation test, if it came to that


@dataclass
class SignalTest:
    training: TrainingSet
    columns: Indices  # all that a model's features were chosen from
    seed: int
    ruled_out: bool = False  # by a test that the user asked of the screen
    _p_value: float | None = None

    @property
    def by_permutation(self) -> Signal:
        if self.ruled_out:
            return Signal(False)
        if self._p_value is None:
            self._p_value = permutation_test(self.training, self.columns, self.seed)
        return Signal(self._p_value <= tuning.PERMUTATION_LEVEL, self._p_value)

    def of(self, model: Tuned) -> Signal:
        features = self.training.catalog.without_always(columns_of(model.fit.terms))
        if self.ruled_out or not len(features):
            return Signal(False)
        if self.training.chronology is not None and not len(self.training.trend):
            return self.by_permutation  # any wandering column beats a baseline that has no trend
        return Signal(True) if _beats_baseline(self.training, model) else self.by_permutation


def _beats_baseline(training: TrainingSet, tuned: Tuned) -> bool:
    """A paired t-test of the out-of-fold losses, unit by unit. It sees suppressors and products."""
    baselines = [
        Fit.without_features(Design(fold.training.on_scale(fit.log_outcome), []))
        for fold, fit in zip(training.inner_folds, tuned.inner, strict=True)
    ]
    training = training.on_scale(tuned.fit.log_outcome)
    losses = training.validation_outcome.losses
    by_row = losses(out_of_fold(training, baselines)) - losses(out_of_fold(training, tuned.inner))
    _, unit = np.unique(training.units[training.validated], return_inverse=True)
    saved = np.bincount(unit, by_row)
    freedom = max(len(saved) - 1, 1)
    needed = scipy.special.stdtrit(freedom, 1 - tuning.FOLD_LEVEL)
    return bool(saved.mean() > needed * saved.std() / np.sqrt(freedom) + 1e-9)


def without_features(training: TrainingSet) -> Tuned:
    """The covariates alone if they predict, else only the intercept."""
    design, sets = Design(training, []), (fold.training for fold in training.inner_folds)
    with_covariates, bare = Fit.without_features(design), _bare(design)
    before, after = (
        design.outcome.deviance(linear(fit.on(design), design.x)) for fit in (bare, with_covariates)
    )
    # They were named in advance, so a plain likelihood-ratio test is enough.
    freedom = (len(training.catalog.covariates) + training.traits.absorbed) * design.outcome.freedom
    if freedom and before - after > scipy.special.chdtri(freedom, 0.05) * design.design_effect:
        return Tuned(with_covariates, [Fit.without_features(Design(each, [])) for each in sets])
    return Tuned(bare, [_bare(Design(each, [])) for each in sets])


def _bare(design: Design) -> Fit:
    count = 1 + len(design.training.trend)
    return Fit.of(design, np.arange(count), baseline(design.x[:count], design.outcome))

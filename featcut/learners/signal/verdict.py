"""The test for signal: whether any feature predicts the outcome of one training set."""

from dataclasses import dataclass

import numpy as np
import scipy.special

from featcut import tuning
from featcut.arrays import Indices
from featcut.learners.fit import Tuned, out_of_fold
from featcut.learners.null import null_fit
from featcut.learners.signal.permutation import permutation_test
from featcut.learners.training import TrainingSet


@dataclass(frozen=True)
class Signal:
    found: bool
    p_value: float | None = None  # of the permutation test, if it came to that


def beats_chance(
    training: TrainingSet, model: Tuned, columns: Indices, seed: int, tests: int = 1
) -> Signal:
    """The features were chosen from `columns`. So many `tests` share the levels."""
    if not len(model.fit.features(training)):
        return Signal(False)
    # Any column that wanders beats a null model that has no trend.
    undated_series = training.chronology is not None and not len(training.trend)
    if not undated_series and _beats_null_model(training, model, tuning.FOLD_LEVEL / tests):
        return Signal(True)
    return by_permutation(training, columns, seed, tests)


def by_permutation(training: TrainingSet, columns: Indices, seed: int, tests: int = 1) -> Signal:
    level = tuning.PERMUTATION_LEVEL / tests
    p_value = permutation_test(training, columns, seed, level)
    return Signal(p_value <= level, p_value)


def _beats_null_model(training: TrainingSet, tuned: Tuned, level: float) -> bool:
    """A paired t-test of the out-of-fold losses, unit by unit. It sees suppressors and products."""
    training = training.on_scale(tuned.fit.log_outcome)
    nulls = [null_fit(each.on_scale(tuned.fit.log_outcome)) for each in training.inner_sets]
    losses = training.outcome.take(training.validated).losses
    by_row = losses(out_of_fold(training, nulls)) - losses(out_of_fold(training, tuned.inner))
    _, unit = np.unique(training.units[training.validated], return_inverse=True)
    saved = np.bincount(unit, by_row)
    freedom = max(len(saved) - 1, 1)
    needed = scipy.special.stdtrit(freedom, 1 - level)
    return bool(saved.mean() > needed * saved.std() / np.sqrt(freedom) + 1e-9)

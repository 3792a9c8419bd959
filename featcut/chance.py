"""What chance alone achieves: the bar that a feature must clear, and the test for any signal."""

import numpy as np
import scipy

from featcut.arrays import Floats, Indices
from featcut.design import Design
from featcut.scans import Null, statistics_against
from featcut.study import Study

_RISK = 0.03  # that the best of the useless candidates clears the bar
_FOLD_LEVEL, _SHUFFLE_LEVEL = 0.005, 0.04  # together, about 5%
_SHUFFLES = 199
_SCAN_CELLS = 1 << 24  # statistics held at once


def chance_bar(design: Design, candidates: int, caution: float = 1.0) -> float:
    """The gain, on the chi-square scale, that the best of so many useless features reaches."""
    level = _RISK / caution / max(candidates, 1)
    return float(scipy.special.chdtri(design.outcome.freedom, level)) * design.design_effect


def folds_agree(study: Study, better: Floats, worse: Floats) -> bool:
    """Whether one set of out-of-fold predictions clearly beats another, unit by unit."""
    tested = study.split.tested
    outcome = study.outcome.take(tested)
    _, unit = np.unique(study.split.units[tested], return_inverse=True)
    saved = np.bincount(unit, outcome.losses(worse) - outcome.losses(better))
    needed = scipy.special.stdtrit(max(len(saved) - 1, 1), 1 - _FOLD_LEVEL)
    return bool(saved.mean() > needed * saved.std() / np.sqrt(max(len(saved) - 1, 1)) + 1e-9)


def shuffle_test(study: Study, variables: Indices) -> tuple[float, bool]:
    """A p-value from the largest screening statistic and from their sum, and whether it passes."""
    null, rng = Null(study, 0), np.random.default_rng([study.settings.seed, 1])
    _, unit = np.unique(study.split.units[study.split.whole.train], return_inverse=True)
    related, root = unit.max() + 1 < len(unit), np.sqrt(null.design.outcome.weights)

    def shuffled() -> Floats:
        if related:  # such rows cannot trade places, but a unit's residuals can change sign
            residual = null.residual * rng.choice([-1, 1], unit.max() + 1)[unit]
        else:
            residual = (null.residual / root**2)[:, rng.permutation(len(unit))] * root**2
        residual = null.beyond(residual)
        return residual * np.linalg.norm(null.residual) / (np.linalg.norm(residual) + 1e-300)

    residuals = [null.residual, *(shuffled() for _ in range(_SHUFFLES))]
    largest, total = np.zeros(len(residuals)), np.zeros(len(residuals))
    for part in np.array_split(variables, 1 + len(variables) * len(residuals) // _SCAN_CELLS):
        statistics = statistics_against(study, null, residuals, part)
        largest = np.maximum(largest, statistics.max(axis=0))
        total += statistics.sum(axis=0, dtype=float)
    # Ranking each draw's better rank pays exactly for having looked at two statistics.
    ranks = np.array([(s[None] >= s[:, None] * (1 - 1e-5)).sum(axis=1) for s in (largest, total)])
    extremes = ranks.min(axis=0) + ranks.max(axis=0) / (len(residuals) + 1)
    p_value = float(np.mean(extremes <= extremes[0]))
    return p_value, p_value <= _SHUFFLE_LEVEL

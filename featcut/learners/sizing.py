"""How many columns a pruned model keeps, as its inner folds ask for."""

from dataclasses import dataclass, replace

import numpy as np

from featcut import tuning
from featcut.families.quantity import Quantity
from featcut.learners.averaging import Average, InnerFolds
from featcut.learners.pruning import Pruner, weighted_variance
from featcut.model.terms import columns_of
from featcut.settings import Settings
from featcut.solvers.projection import row_weights


@dataclass(frozen=True)
class Size:
    """How the inner folds' models do with so many columns."""

    columns: int
    shortfall: float  # in out-of-fold deviance, behind the average
    missed: float  # the share of the average's out-of-fold variance that is not reproduced
    cost: float  # the deviance that is lost, plus the columns' price
    score: float  # the metric, in the outcome's own units


def list_sizes(least: int, most: int) -> list[int]:
    """Each a fifth above the last."""
    sizes = [max(least, 1)]
    while sizes[-1] < most:
        sizes.append(min(most, sizes[-1] + max(1, sizes[-1] // 5)))
    return sizes


class Sizing:
    def __init__(
        self, folds: InnerFolds, own: Pruner, average: Average, settings: Settings
    ) -> None:
        self.inner = [Pruner(each, average) for each in folds.rivals]
        self._folds, self._own, self._average, self._settings = folds, own, average, settings
        self._outcome = outcome = folds.training.validation_outcome
        self._always = len(folds.training.catalog.always)
        self._preference = tuning.PREFERENCES[settings.prefer]
        # Where a quantity is predicted almost exactly, a sliver of the fit is much of the error.
        # Not so for classes: far from the boundary, the linear predictor hardly matters.
        noise = average.unexplained if isinstance(outcome, Quantity) else 1.0
        self._signal_to_noise = min(1 / average.unexplained - 1, 1 / noise)
        self._negligible = self._preference.negligible * noise
        self._full = full = folds.pooled([pruner.goal for pruner in self.inner])
        null = folds.pooled([pruner.design.baseline for pruner in self.inner])
        self._weights = row_weights(outcome, full)
        self._full_variance = weighted_variance(full - null, self._weights)
        self._full_deviance = outcome.deviance(full)

    def judged(self, size: int) -> Size:
        training = self._folds.training
        eta = self._folds.pooled([pruner.fit(size).on(pruner.design) for pruner in self.inner])
        missed = weighted_variance(eta - self._full, self._weights) / self._full_variance
        shortfall = self._outcome.deviance(eta) - self._full_deviance
        # The shortfall that `missed` implies is steadier than the one that is seen.
        implied = self._outcome.rows * np.log1p(missed * self._signal_to_noise)
        cost = (shortfall + implied) / 2 + self._preference.price * size
        score = training.observed.take(training.validated).score(training.scale.backward(eta))
        return Size(self._own.reach(size), shortfall, missed, cost, score)

    def best(self) -> Size:
        least, floor, most = self._bounds()
        shortest = self.judged(least)
        if self._settings.prefer == "small" and self._separates_classes(shortest):
            return shortest
        best = self._faithful_below(shortest, floor) or self._cheapest(floor, most)
        # The set's own order of columns can be slower to get there than its inner folds' were.
        allowed = 2 * max(best.missed, self._negligible)
        enough = (n for n in list_sizes(best.columns, most) if self._own.missed(n) <= allowed)
        return replace(best, columns=self._own.reach(next(enough, most)))

    def up_to(self, best: Size) -> list[Size]:
        return [self.judged(size) for size in list_sizes(self._always + 1, best.columns)]

    def _bounds(self) -> tuple[int, int, int]:
        """The searched model's size, the size up to which columns are free, and the limit.

        On few rows the costs are too noisy to justify a very short list, hence the free columns.
        """
        average, always = self._average, self._always
        most = min(self._settings.max_features or np.inf, tuning.MOST_TERMS + always)
        searched = len(columns_of(self._folds.own.searched.terms)) * average.search_is_proven
        least = min(max(searched, always + 1), most)
        lasso = min(average.lasso_columns, tuning.SATURATED_LASSO * len(self._folds.training.rows))
        floor = always + max(tuning.FEW_FEATURES, self._preference.free_share * lasso)
        return int(least), int(np.clip(floor, least, most)), int(most)

    def _separates_classes(self, size: Size) -> bool:
        """To within one row, which leaves further columns nothing to add to the score."""
        return bool(self._outcome.classes) and (1 - size.score) * self._outcome.rows < 1 - 1e-9

    def _faithful_below(self, shortest: Size, floor: int) -> Size | None:
        """The first list under the floor that predicts as the average does, if there is one."""
        for place, size in enumerate(list_sizes(shortest.columns, floor)[:-1:2]):
            if (found := self.judged(size) if place else shortest).missed <= self._negligible:
                return found
        return None

    def _cheapest(self, floor: int, most: int) -> Size:
        sizes = list_sizes(floor, most)
        best = last = self.judged(sizes[0])
        for size in sizes[1:]:
            if last.missed <= self._negligible or self._own.reach(size) <= last.columns:
                break
            last = self.judged(size)
            best = min(best, last, key=lambda each: each.cost)
            if (
                self._preference.price * size > best.cost or size > 3 * best.columns
            ):  # too far to catch up
                break
        return best


def shortest_within(sizes: list[Size], margin: float) -> Size:
    top = np.nanmax([-np.inf, *(each.score for each in sizes)])
    return next((each for each in sizes if each.score >= top - margin), sizes[-1])

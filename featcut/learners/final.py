"""From one training set's shortlist to its model: average, prune, test for signal, and stack."""

from collections.abc import Mapping

import numpy as np

from featcut import tuning
from featcut.learners.averaging import Average, InnerFolds, best_average
from featcut.learners.design import Fit, Tuned
from featcut.learners.paths import Rivals
from featcut.learners.pruning import Pruner
from featcut.learners.signal import SignalTest, without_features
from featcut.learners.sizing import Sizing
from featcut.learners.stacking import stack
from featcut.learners.training import TrainingSet
from featcut.learners.trees import hints_at_interactions
from featcut.model.terms import columns_of
from featcut.settings import Settings


class FewestFeatures:
    """One training set's small model. `rivals` are its own and its inner folds', by key."""

    def __init__(
        self,
        training: TrainingSet,
        rivals: Mapping[str, Rivals],
        test: SignalTest,
        foreign: bool,
        settings: Settings,
    ) -> None:
        self._rivals, self._own = rivals, rivals[training.key]
        self._foreign, self._settings = foreign, settings
        self.tree_share = 0.0
        # Only what the search finds can be a signal that the columns do not show one by one.
        searched = training.catalog.without_always(columns_of(self._own.searched.terms))
        if len(searched) or test.by_permutation.found:
            self.model = self._pruned()
            self.signal = test.of(self.model)
        else:
            self.signal = test.by_permutation
        self.model = self._stacked(training) if self.signal.found else without_features(training)

    def weigh_rivals(self) -> InnerFolds:
        """Sets `average` and `pruner`. A set that plainly has no signal skips this."""
        folds, self.average = best_average(self._own, self._rivals, search_only=self._foreign)
        self.pruner = Pruner(folds.own, self.average)
        return folds

    def _pruned(self) -> Tuned:
        folds, average = self.weigh_rivals(), self.average
        sizing = Sizing(folds, self.pruner, average, self._settings)
        size = sizing.best()
        inner = [each.fit(size.columns) for each in sizing.inner]
        model = Tuned(self.pruner.fit(size.columns), inner)
        if size.shortfall > tuning.PRUNING_FAILURE * max(average.gain, tuning.DECISIVE_LEAD):
            return _unpruned(folds, average, self._settings) or model
        return model

    def _stacked(self, training: TrainingSet) -> Tuned:
        with_trees = not self._settings.linear and not self._foreign
        # A searched model is unshrunk and has its curves, so trees could only add interactions.
        alone = self.average.search_stands_alone
        if alone and not (with_trees and hints_at_interactions(training, self.model.fit)):
            return self.model
        model, self.tree_share = stack(training, self.model, with_trees, self._settings)
        return model


def _unpruned(folds: InnerFolds, average: Average, settings: Settings) -> Tuned | None:
    """The best sparse rival as it is, if it is within the limit on the list's size."""
    name = min(("search", "lasso"), key=lambda each: average.curves[each].best)
    model = _step_of(folds, name, average.curves[name].best_step)
    size = len(columns_of(model.fit.terms))
    return model if size <= (settings.max_features or size) else None


def _step_of(folds: InnerFolds, name: str, step: int) -> Tuned:
    def fit_of(rivals: Rivals) -> Fit:
        design, coef = rivals.design(), rivals.paths[name].at(step)
        dense = name == "ridge"
        used = np.flatnonzero(coef.any(axis=1) | dense | (np.arange(len(coef)) < design.fixed))
        return Fit.of(design, used, coef[used])

    return Tuned(fit_of(folds.own), list(map(fit_of, folds.rivals)))


def all_features(
    training: TrainingSet,
    rivals: Mapping[str, Rivals],
    test: SignalTest,
    foreign: bool,
    settings: Settings,
) -> Tuned:
    """Ridge on the whole shortlist, if that predicts at all."""
    folds = InnerFolds(rivals[training.key], rivals)
    model = _step_of(folds, "ridge", folds.curve("ridge").best_step)
    # Of a foreign list, only what clears the entry threshold is evidence.
    tested = _step_of(folds, "search", 0) if foreign else model
    return model if test.of(tested).found else without_features(training)

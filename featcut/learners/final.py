"""From one training set's shortlist to its model: average, prune, test for signal, and stack."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from featcut import tuning
from featcut.arrays import Indices
from featcut.learners.averaging import Average, InnerFolds, best_average
from featcut.learners.design import Fit, Tuned
from featcut.learners.discovery import q_values
from featcut.learners.paths import Rivals
from featcut.learners.pruning import Pruner
from featcut.learners.shortening import shortened
from featcut.learners.signal import SignalTest, without_features
from featcut.learners.sizing import Size, Sizing, shortest_within
from featcut.learners.stacking import stack
from featcut.learners.training import TrainingSet
from featcut.learners.trees import hints_at_interactions
from featcut.model.terms import columns_of
from featcut.settings import Settings


@dataclass(frozen=True)
class Choice:
    """What a training set's features were chosen from."""

    test: SignalTest
    variables: int  # how many
    foreign: bool


class FewestFeatures:
    """One training set's small model. `rivals` are its own and its inner folds', by key."""

    def __init__(
        self,
        training: TrainingSet,
        rivals: Mapping[str, Rivals],
        choice: Choice,
        settings: Settings,
    ) -> None:
        self._rivals, self._own = rivals, rivals[training.key]
        self._choice, self._settings, test = choice, settings, choice.test
        self.tree_share, self.unconfirmed = 0.0, 0
        self.sizes: list[Size] = []  # those that --within chose from
        # Only what the search finds can be a signal that the columns do not show one by one.
        searched = training.catalog.without_always(columns_of(self._own.searched.terms))
        if len(searched) or test.by_permutation.found:
            self.model = self._pruned()
            self.signal = test.of(self.model)
        else:
            self.signal = test.by_permutation
        if self.signal.found and settings.fdr is not None:
            self._keep_confirmed(training, settings.fdr)
        self.model = self._stacked(training) if self.has_features else without_features(training)

    @property
    def has_features(self) -> bool:
        return self.signal.found and len(self._features) > 0

    @property
    def _features(self) -> Indices:
        return self._own.training.catalog.without_always(columns_of(self.model.fit.terms))

    @cached_property
    def q_values(self) -> dict[int, float]:
        """Of the list before --fdr shortens it."""
        if not self.has_features:
            return {}
        rivals = self.average.on_its_scales(self._own)
        return q_values(rivals, self._features, self._choice.variables, self._settings.seed)

    def _keep_confirmed(self, training: TrainingSet, rate: float) -> None:
        confirmed = np.array([column for column, q in self.q_values.items() if q <= rate], np.intp)
        self.unconfirmed = len(self.q_values) - len(confirmed)
        if self.unconfirmed:
            self.model = shortened(training, self.model, confirmed)

    def weigh_rivals(self) -> InnerFolds:
        """Sets `average` and `pruner`. A set that plainly has no signal skips this."""
        folds, self.average = best_average(
            self._own, self._rivals, search_only=self._choice.foreign
        )
        self.pruner = Pruner(folds.own, self.average)
        return folds

    def _pruned(self) -> Tuned:
        folds, average = self.weigh_rivals(), self.average
        sizing = Sizing(folds, self.pruner, average, self._settings)
        size, within = sizing.best(), self._settings.within
        failed = size.shortfall > tuning.PRUNING_FAILURE * max(average.gain, tuning.DECISIVE_LEAD)
        if within is not None and not failed:
            self.sizes = sizing.up_to(size)
            size = shortest_within(self.sizes, within)
        inner = [each.fit(size.columns) for each in sizing.inner]
        model = Tuned(self.pruner.fit(size.columns), inner)
        return (_unpruned(folds, average, self._settings) or model) if failed else model

    def _stacked(self, training: TrainingSet) -> Tuned:
        with_trees = not self._settings.linear and not self._choice.foreign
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
    choice: Choice,
    settings: Settings,
) -> Tuned:
    """Ridge on the whole shortlist, if that predicts at all."""
    folds = InnerFolds(rivals[training.key], rivals)
    model = _step_of(folds, "ridge", folds.curve("ridge").best_step)
    # Of a foreign list, only what clears the entry threshold is evidence.
    tested = _step_of(folds, "search", 0) if choice.foreign else model
    return model if choice.test.of(tested).found else without_features(training)

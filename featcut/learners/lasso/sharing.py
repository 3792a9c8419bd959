"""One list for several outcomes: the fewest of their columns that reproduce all their models."""

from collections import defaultdict

import numpy as np

from featcut import tuning
from featcut.arrays import Indices, linear
from featcut.learners.design import Design
from featcut.learners.fit import Fit, Tuned
from featcut.learners.lasso.pruning import Projection
from featcut.learners.lasso.stacking import stack
from featcut.learners.swap.search import Limits
from featcut.learners.training import TrainingSet
from featcut.learners.travel import fit_to_travel
from featcut.model.terms import columns_in, distinct, singles
from featcut.settings import Settings


class _Reproduced:
    """One outcome's model, as far as the columns that are chosen so far can stand in for it."""

    def __init__(
        self, training: TrainingSet, fit: Fit, offered: Indices, least: float, limits: Limits
    ) -> None:
        training = training.on_scale(fit.log_outcome)
        design = Design(training, [*fit.terms, *singles(training.catalog.variables(offered))])
        outcome, goal = design.outcome, fit.on(design)
        eta = linear(goal, design.x)
        gain = outcome.deviance(linear(design.baseline, design.x)) - outcome.deviance(eta)
        unexplained = float(np.exp(-max(gain, 0) / outcome.free_rows))
        self._projection = Projection(design, goal, np.arange(len(goal)), unexplained, ridge=0)
        self._deviance = outcome.quadratic(eta).weights.mean() / outcome.dispersion(eta)
        self._needs = list(map(columns_in, design.terms))
        # A stand-in may lose as much as a column had to bring to enter this model.
        own = self._projection.losses_within(np.unique(design.positions(fit.terms)))
        weakest = float(own[design.fixed :].min() * self._deviance)
        self.price = max(least, min(weakest / 2, limits.threshold(training)))

    def offers(self, chosen: set[int]) -> dict[frozenset[int], float]:
        """For each set of further columns, the deviance that its best term would save."""
        found: dict[frozenset[int], float] = defaultdict(float)
        gains = self._projection.subset.addition_gains() * self._deviance
        for needs, gain in zip(self._needs, gains.tolist(), strict=True):
            found[needs - chosen] = max(found[needs - chosen], gain)
        return found

    def use(self, chosen: set[int], price: float) -> None:
        """Takes the terms of these columns that are worth their price to this outcome."""
        subset, free = self._projection.subset, [needs <= chosen for needs in self._needs]
        while (gains := subset.addition_gains() * self._deviance * free).max() > price:
            subset.add(int(gains.argmax()))

    def fit(self) -> Fit:
        return self._projection.fit(np.sort(self._projection.subset.members))


def _joint_worth(worths: list[float]) -> float:
    """As in the group LASSO, a column that serves k outcomes pays √k prices."""
    best_first = np.sort(worths)[::-1]
    return float((best_first.cumsum() / np.sqrt(np.arange(1, 1 + len(worths)))).max())


def shared_fits(
    models: dict[TrainingSet, Tuned], limits: Limits, settings: Settings
) -> dict[TrainingSet, Fit]:
    """Of those models that change."""
    lists = {training: model.fit.features(training) for training, model in models.items()}
    if len(lists := {training: own for training, own in lists.items() if len(own)}) < 2:
        return {}
    catalog, price = next(iter(lists)).catalog, tuning.PREFERENCES[settings.prefer].price
    offered = catalog.by_name(distinct(*lists.values()))
    least = tuning.SHARED_PRICE * price
    outcomes = {
        t: _Reproduced(t, models[t].treeless or models[t].fit, offered, least, limits)
        for t in lists
    }
    chosen, most = set(catalog.always.tolist()), settings.max_features or np.inf
    while True:
        worths: dict[frozenset[int], list[float]] = defaultdict(list)
        for each in outcomes.values():
            each.use(chosen, price)
            for columns, gain in each.offers(chosen).items():
                fits = columns and len(chosen) + len(columns) <= most
                worths[columns].append(gain / each.price / len(columns) if fits else 0)
        totals = {columns: _joint_worth(own) for columns, own in worths.items()}
        best = max(totals, key=totals.__getitem__)
        if totals[best] <= 1:
            break
        chosen |= best
    # A model whose columns have all stayed keeps its own fit, with any trees.
    return {t: outcomes[t].fit() for t, own in lists.items() if not chosen.issuperset(own.tolist())}


def restacked(training: TrainingSet, fit: Fit, model: Tuned, settings: Settings) -> Tuned:
    """The `model` with this fit in place of its own."""
    changed = Tuned(fit, model.inner)
    if model.fit.trees is not None:
        changed = stack(training, changed, True, settings)[0]
    return fit_to_travel(training, changed)

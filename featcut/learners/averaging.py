"""Model averaging: one training set weighs its rivals by how they predict on its inner folds."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from featcut import tuning
from featcut.arrays import Floats, linear
from featcut.learners.paths import Rivals
from featcut.model.terms import Basis, basis_of, column_of, columns_of, variables_of


@dataclass(frozen=True)
class Curve:
    """How each step of a path did out of fold."""

    deviances: Floats
    scores: list[float]

    @property
    def best(self) -> float:
        return float(self.deviances.min())

    @property
    def best_step(self) -> int:
        return int(self.deviances.argmin())


@dataclass(frozen=True)
class Average:
    curves: dict[str, Curve]
    weights: dict[str, float]  # of the rivals that take part
    scale: int  # the basis of the columns
    plain_outcome: bool  # the search's log scale for it was given up
    rows: int  # that were validated
    lasso_columns: int
    search_is_proven: bool  # its terms did better than none, or must be taken on trust

    @property
    def gain(self) -> float:
        """Of the best rival over the model without features, in out-of-fold deviance."""
        return self.curves["null"].best - min(self.curves[name].best for name in self.weights)

    @property
    def unexplained(self) -> float:
        """1 - R², as Cox and Snell generalise it."""
        return float(np.exp(-max(self.gain, 0) / self.rows))

    @property
    def search_stands_alone(self) -> bool:
        return self.weights["search"] == 1

    def on_its_scales(self, rivals: Rivals) -> Rivals:
        return (rivals.on_plain_outcome if self.plain_outcome else rivals).on_scale(self.scale)

    def coefficients(self, rivals: Rivals) -> Floats:
        """The average of any training set's rivals, with each path's steps near its best."""
        coef = np.zeros_like(rivals.paths["null"].at(0))
        for name, weight in self.weights.items():
            shares = weight * exponential_weights(
                self.curves[name].deviances, tuning.PATH_TEMPERATURE
            )
            for step in np.flatnonzero(shares).tolist():
                coef += shares[step] * rivals.paths[name].at(step)
        return coef


def exponential_weights(deviances: Floats, temperature: float) -> Floats:
    """A model whose deviance is worse by `temperature` gets 1/e of the weight."""
    weights = np.exp((deviances.min() - deviances) / temperature)
    return weights / weights.sum()


class InnerFolds:
    """Cross-validation inside one training set."""

    def __init__(self, own: Rivals, inner: Mapping[str, Rivals]) -> None:
        self.own, self.training, folds = own, own.training, own.training.inner_folds
        self.rivals = [inner[fold.training.key].on_scale(own.scale) for fold in folds]
        pairs = zip(self.rivals, folds, strict=True)
        self._validation = [rivals.design().on(fold.validation) for rivals, fold in pairs]
        self.curves: dict[str, Curve] = {}

    def pooled(self, coefs: list[Floats]) -> Floats:
        """The out-of-fold linear predictor, from coefficients for each inner fold's design."""
        folds = zip(self.rivals, coefs, self._validation, strict=True)
        return self.training.pooled([r.training.scale.backward(linear(c, x)) for r, c, x in folds])

    def curve(self, name: str, steps: int | None = None) -> Curve:
        """Walks a path until its out-of-fold deviance has stopped falling."""
        if name in self.curves:
            return self.curves[name]
        outcome = self.training.validation_outcome
        deviances: list[float] = []
        scores: list[float] = []
        while len(deviances) != steps and self.own.paths[name].reaches(step := len(deviances)):
            eta = self.pooled([rivals.paths[name].at(step) for rivals in self.rivals])
            deviances.append(outcome.deviance(eta))
            scores.append(outcome.score(eta))
            if self.training.scout and self._is_tall and _has_levelled(deviances):
                break
            if _has_turned(deviances) and (self._is_tall or self._overfits(name, deviances)):
                break
        return self.curves.setdefault(name, Curve(np.array(deviances), scores))

    def deviance_in_own_units(self) -> float:
        """Of the best LASSO. A log fit's medians become means, as they do in a model."""
        training, step = self.training, self.curve("lasso").best_step
        observed = training.observed.take(training.validated)
        eta = self.pooled([rivals.paths["lasso"].at(step) for rivals in self.rivals])
        predicted = np.minimum(training.scale.backward(eta), training.observed.y.max())
        if (origin := training.scale.log_origin) is not None:
            predicted -= origin
            predicted = origin + predicted * (observed.y - origin).sum() / predicted.sum()
        plain = training.on_scale(logged=False)
        return plain.validation_outcome.deviance(plain.scale.forward(predicted))

    def _overfits(self, name: str, deviances: list[float]) -> bool:
        """Else the path is only resting, as it does between the components of a spectrum."""
        if name == "ridge" and self._cancels:
            return False  # its error can even rise before the next faint component comes in
        design, path, steps = self.own.design(), self.own.paths[name], len(deviances)
        outcome, margin = design.outcome, tuning.OVERSHOOT / 2
        before, after = (
            linear(path.at(steps - back), design.x) for back in (1 + tuning.PATIENCE, 1)
        )
        fitted = outcome.deviance(before) - outcome.deviance(after)
        left = 2 * outcome.losses(after).sum() / outcome.dispersion(after)
        return bool(max(fitted, deviances[-1] - min(deviances)) > margin or left < margin)

    @property
    def _is_tall(self) -> bool:
        return len(self.training.rows) > tuning.ROWS_PER_TERM * len(self.own.terms)

    @property
    def search_is_decisive(self) -> bool:
        """On a spectrum, the LASSO is no measure of what ridge can do."""
        lead = self.curve("lasso").best - self.curve("search").best
        return lead >= tuning.DECISIVE_LEAD and not self._cancels

    @cached_property
    def _cancels(self) -> bool:
        """Whether the searched terms nearly cancel, as the bands of a spectrum do."""
        design, coef = self.own.design(), self.own.paths["search"].at(0)
        variance = linear(coef, design.x).var(axis=1).sum()
        return bool(np.square(coef[design.fixed :]).sum() > tuning.CANCELLING * variance)

    def weights(self) -> dict[str, float]:
        names, design = ["search", "lasso"], self.own.design()
        if not self.search_is_decisive and not self._is_tall:
            self.curve("refit", len(self.curve("lasso").deviances))
            names += ["refit", "ridge"]
        if any(len(term) > 1 for term in self.own.terms):
            names.append("polynomial")
        deviances = np.array([self.curve(name).best for name in names]) / design.design_effect
        weights = exponential_weights(deviances, tuning.RIVAL_TEMPERATURE)
        found = len(self.own.searched.terms) > design.fixed
        # Where ridge does as well, the folds cannot tell a few effects from many.
        ridge = deviances[names.index("ridge")] if "ridge" in names else np.inf
        if found and deviances[0] <= min(
            deviances.min() + tuning.SEARCH_MARGIN, ridge - tuning.SCALE_MARGIN
        ):
            weights = np.eye(len(names))[0]
        return dict(zip(names, weights.tolist(), strict=True))


def best_average(
    own: Rivals, inner: Mapping[str, Rivals], search_only: bool
) -> tuple[InnerFolds, Average]:
    """The LASSO settles the scales, and the rivals are then weighed on those."""
    tall = own.training.is_tall  # then the search's choices of scale are clear, and paths costly
    folds = InnerFolds(own.on_scale(_searched_scale(own)) if tall else own, inner)
    if not (tall or search_only or folds.search_is_decisive):
        folds = _on_better_outcome_scale(_on_best_column_scale(folds, inner), inner)
    plain_outcome = own.training.log_outcome and not folds.training.log_outcome
    weights = {"search": 1.0, "lasso": 0.0} if search_only else folds.weights()
    proven = folds.curve("search").best < folds.curve("null").best
    lasso = folds.own.paths["lasso"].at(folds.curve("lasso").best_step).any(axis=1)
    columns = columns_of(folds.own.design().terms[place] for place in np.flatnonzero(lasso))
    rows = len(own.training.validated)
    return folds, Average(
        folds.curves,
        weights,
        folds.own.scale,
        plain_outcome,
        rows,
        len(columns),
        proven or search_only,
    )


def _on_best_column_scale(folds: InnerFolds, inner: Mapping[str, Rivals]) -> InnerFolds:
    own, to_beat = folds.own, folds.curve("lasso").best - tuning.SCALE_MARGIN
    for scale in (Basis.RAW, Basis.DEPTH):
        differing = own.training.catalog.having(own.shortlist.columns, scale)
        if len(differing) > tuning.SCALE_SHARE * len(own.shortlist.columns):
            other = InnerFolds(own.on_scale(scale), inner)
            if other.curve("lasso").best < to_beat:
                folds, to_beat = other, other.curve("lasso").best
    return folds


def _on_better_outcome_scale(folds: InnerFolds, inner: Mapping[str, Rivals]) -> InnerFolds:
    """A log scale evens out the noise, which the search's likelihood rewards even where effects
    add up. So unless the searched model leads, the error in the score's own units decides.
    """
    if not folds.training.log_outcome or folds.curve("search").best <= folds.curve("lasso").best:
        return folds
    inner = {key: rivals.on_plain_outcome for key, rivals in inner.items()}
    own = folds.own.on_scale(Basis.VALUE).on_plain_outcome
    plain = _on_best_column_scale(InnerFolds(own, inner), inner)
    lead = folds.deviance_in_own_units() - plain.deviance_in_own_units()
    return plain if lead > tuning.SCALE_MARGIN else folds


def _searched_scale(rivals: Rivals) -> int:
    """The one that the searched model uses most, of the columns that have a choice."""
    catalog, used = rivals.training.catalog, variables_of(rivals.searched.terms)
    used = used[~np.isin(column_of(used), catalog.always)]
    scales = (Basis.VALUE, Basis.RAW, Basis.DEPTH)
    choosing = np.concatenate([catalog.having(column_of(used), scale) for scale in scales[1:]])
    bases = basis_of(used[np.isin(column_of(used), choosing)])
    return max(scales, key=lambda scale: np.count_nonzero(bases == scale))


def _has_turned(deviances: list[float]) -> bool:
    earlier, recent = deviances[: -tuning.PATIENCE], deviances[-tuning.PATIENCE :]
    if not earlier:
        return False
    return min(recent) > min(earlier) - 0.5 or recent[-1] > min(deviances) + tuning.OVERSHOOT


def _has_levelled(deviances: list[float]) -> bool:
    """On very many rows a path does not turn, and only creeps towards the plain fit."""
    gains = -np.diff(deviances)
    return len(gains) > 1 and bool(gains[-1] < tuning.LEVELLED_GAIN * gains.sum())

"""More than two classes: multinomial regression."""

import numpy as np

from featcut.arrays import Floats, Indices
from featcut.families.base import Outcome, Quadratic
from featcut.families.binary import Binary
from featcut.families.columns import OutcomeColumns
from featcut.families.labels import Labels, encode_classes


def softmax(eta: Floats) -> Floats:
    odds = np.exp(eta - eta.max(axis=0))
    return odds / odds.sum(axis=0)


class Multiclass(Labels):
    """loss = -log softmax(eta)[class]. `y` has an indicator for each class."""

    task = "multiclass"
    metric = "accuracy"
    meaning = "the share of rows that are given their true class"
    figure = "confusion"

    @classmethod
    def encode(cls, columns: OutcomeColumns) -> Outcome:
        indicators, classes = encode_classes(columns)
        if len(classes) == 2:
            return Binary.of(indicators, classes, columns)
        return cls(indicators, columns.weights, classes)

    @classmethod
    def outputs_for(cls, classes: list[str]) -> int:
        return len(classes)

    @staticmethod
    def probabilities(eta: Floats) -> Floats:
        return softmax(eta)

    def strata(self) -> Floats:
        return self.class_numbers().astype(float)

    def start(self) -> Floats:
        return np.log(self.shares())

    def losses(self, eta: Floats) -> Floats:
        lowered = eta - eta.max(axis=0)
        return self.weights * (np.log(np.exp(lowered).sum(axis=0)) - (self.y * lowered).sum(axis=0))

    def derivatives(self, eta: Floats) -> tuple[Floats, Floats]:
        chance = softmax(eta)
        return self.weights * (self.y - chance), self.weights * chance * (1 - chance)

    def hessian(self, eta: Floats, x: Floats, outputs: Indices) -> Floats:
        chance = softmax(eta)
        shared = x * (chance * np.sqrt(self.weights))[outputs]
        hessian = -(shared @ shared.T)
        for output, curvature in enumerate(self.derivatives(eta)[1]):
            own = np.flatnonzero(outputs == output)
            scaled = x[own] * np.sqrt(curvature)
            hessian[np.ix_(own, own)] = scaled @ scaled.T
        return hessian

    def quadratic(self, eta: Floats) -> Quadratic:
        """Classes are scaled to share one weight; without features this is the exact score test."""
        residual, curvature = self.derivatives(eta)
        weights = curvature.sum(axis=0)
        spread = (curvature.sum(axis=1) + 1e-12) / (1 - self.shares()) / (weights.sum() + 1e-12)
        return Quadratic(residual / np.sqrt(spread)[:, None], weights, np.sqrt(spread))

    def score_ratio(self, eta: Floats) -> tuple[float, float]:
        return self.y[eta.argmax(axis=0), np.arange(self.rows)] @ self.weights, self.weights.sum()

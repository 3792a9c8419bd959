"""More than two classes: multinomial regression."""

from dataclasses import replace
from functools import cached_property

import numpy as np

from featcut import tuning
from featcut.arrays import Floats, Indices
from featcut.families.base import LEVEL_TOLERANCE, Outcome, Quadratic, damped, for_speed
from featcut.families.batches import Batches
from featcut.families.binary import Binary
from featcut.families.columns import OutcomeColumns
from featcut.families.labels import Labels, encode_classes


def softmax(eta: Floats) -> Floats:
    odds = eta - eta.max(axis=0)
    np.exp(odds, out=odds)
    odds /= odds.sum(axis=0)
    return odds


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

    def _link(self, means: Floats) -> Floats:
        return np.log(means + 1e-9)

    def _level_step(
        self, eta: Floats, batches: Batches, levels: Floats, prior: float
    ) -> tuple[Floats, Floats]:
        chance = softmax(eta)
        expected = chance * self.weights
        slope = batches.sums(self.y * self.weights - expected) - prior * levels
        slope -= slope.mean(axis=0)  # what all classes share changes no probability
        hessians = -np.array([batches.sums(expected * each) for each in chance]).T
        diagonal = np.arange(self.outputs)
        hessians[:, diagonal, diagonal] += batches.sums(expected).T + prior + LEVEL_TOLERANCE
        return slope, np.linalg.solve(hessians, slope.T[..., None])[..., 0].T

    @cached_property
    def _true_cells(self) -> Indices:
        """Where each row's own class is in a flattened `eta`."""
        return self.class_numbers() * self.rows + np.arange(self.rows)

    def _losses(self, eta: Floats) -> Floats:
        eta = for_speed(eta)
        lowered = eta - eta.max(axis=0)
        own = lowered.take(self._true_cells)
        return self.weights * (np.log(np.exp(lowered, out=lowered).sum(axis=0)) - own)

    def _derivatives(self, eta: Floats) -> tuple[Floats, Floats]:
        chance = softmax(for_speed(eta))
        residual = chance * -self.weights.astype(chance.dtype)
        curvature = chance - 1
        curvature *= residual
        residual.flat[self._true_cells] += self.weights
        return residual, curvature

    def hessian(self, eta: Floats, x: Floats, outputs: Indices) -> Floats:
        chance = softmax(for_speed(eta))
        shared = (chance * np.sqrt(self.weights).astype(chance.dtype)).astype(x.dtype)[outputs]
        shared *= x
        hessian = -(shared @ shared.T)
        roots = np.sqrt(chance * (1 - chance) * self.weights.astype(chance.dtype), dtype=x.dtype)
        for output, root in enumerate(roots):
            own = np.flatnonzero(outputs == output)
            scaled = x[own] * root
            hessian[own[:, None], own] = scaled @ scaled.T
        return hessian

    def newton_matrix(self, eta: Floats, x: Floats, columns: Indices, outputs: Indices) -> Floats:
        if self.batches is not None:
            levelled = replace(self, weights=self.weights / self._free_shares, batches=None)
            return levelled.newton_matrix(self.levelled(eta), x, columns, outputs)
        wanted = tuning.HESSIAN_ROWS * max(len(columns), 100)
        if self.rows < 2 * wanted:
            found = self.hessian(eta, x[columns], outputs)
        else:
            found = self._sampled_hessian(eta, x, columns, outputs, wanted)
        return damped(found.astype(float), np.dtype(np.float32))  # as the softmax may be

    def _sampled_hessian(
        self, eta: Floats, x: Floats, columns: Indices, outputs: Indices, wanted: int
    ) -> Floats:
        """From about so many rows, each as likely as its part in the trace.

        The gradient is of all rows, so this costs some steps and does not move the optimum.
        """
        used, places = np.unique(columns, return_inverse=True)
        own, chance = x[used], softmax(eta.astype(np.float32))
        parts = np.einsum("cr,cr->r", own, own) * self.weights * (1 - np.square(chance).sum(axis=0))
        parts = np.maximum(parts, 0) + 1e-30
        chances = np.minimum(wanted * parts / parts.sum(), 1)
        rows = np.flatnonzero(np.diff(np.floor(chances.cumsum() + 0.5), prepend=0))
        sample = replace(self, y=self.y[:, rows], weights=self.weights[rows] / chances[rows])
        return sample.hessian(eta[:, rows], own[:, rows].astype(np.float32)[places], outputs)

    def quadratic(self, eta: Floats) -> Quadratic:
        """Classes are scaled to share one weight; without features this is the exact score test."""
        residual, curvature = self.derivatives(eta)
        weights = curvature.sum(axis=0)
        spread = (curvature.sum(axis=1) + 1e-12) / (1 - self.shares()) / (weights.sum() + 1e-12)
        return Quadratic(residual / np.sqrt(spread)[:, None], weights, np.sqrt(spread))

    def score_ratio(self, eta: Floats) -> tuple[float, float]:
        right = self.y[eta.argmax(axis=0), np.arange(self.rows)]
        return float(right @ self.weights), float(self.weights.sum())

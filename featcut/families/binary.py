"""Two classes: logistic regression."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from featcut.arrays import Floats
from featcut.errors import DataError
from featcut.families.base import Outcome, for_speed
from featcut.families.columns import OutcomeColumns
from featcut.families.labels import Labels, encode_classes
from featcut.families.positive import positive_place


def logistic(eta: Floats) -> Floats:
    return 0.5 + 0.5 * np.tanh(eta / 2)


@dataclass(frozen=True)
class Binary(Labels):
    """loss = log(1 + exp(eta)) - y eta. `y` is 1 for the positive class, the last of `classes`."""

    positive_sorts_first: bool = False

    task = "binary"
    metric = "AUC"
    meaning = (
        "how often a positive row is ranked above a negative one: 0.5 is a coin toss, and 1 is "
        "perfect"
    )
    figure = "roc"
    ranks_rows = True

    @classmethod
    def encode(cls, columns: OutcomeColumns) -> Outcome:
        indicators, classes = encode_classes(columns)
        if len(classes) > 2:
            raise DataError(
                f"--task binary needs two classes, but '{columns.settings.target}' has "
                f"{len(classes)}, among them {', '.join(map(repr, classes[:5]))}. "
                "Correct the labels, or use --task multiclass."
            )
        return cls.of(indicators, classes, columns)

    @classmethod
    def of(cls, indicators: Floats, classes: list[str], columns: OutcomeColumns) -> Binary:
        place = positive_place(classes, columns.settings.positive)
        ordered = [classes[1 - place], classes[place]]
        return cls(indicators[[place]], columns.weights, ordered, positive_sorts_first=not place)

    def strata(self) -> Floats:
        """In the labels' own order, so that --positive changes no fold."""
        return 1 - self.y[0] if self.positive_sorts_first else self.y[0]

    def threshold(self) -> float:
        """The share of positives. For true probabilities, that is where Youden's index peaks."""
        return float(np.average(self.y[0], weights=self.weights))

    @staticmethod
    def probabilities(eta: Floats) -> Floats:
        return logistic(np.array([-eta[0], eta[0]]))

    def start(self) -> Floats:
        return np.log(self.shares() / (1 - self.shares()))

    def _link(self, means: Floats) -> Floats:
        return np.log((means + 1e-9) / (abs(1 - means) + 1e-9))

    @cached_property
    def _signs(self) -> Floats:
        return 1 - 2 * self.y[0]

    def _losses(self, eta: Floats) -> Floats:
        wrong = for_speed(eta[0] * self._signs)
        return self.weights * (np.maximum(wrong, 0) + np.log1p(np.exp(-np.abs(wrong))))

    def _derivatives(self, eta: Floats) -> tuple[Floats, Floats]:
        chance = logistic(for_speed(eta))
        return self.weights * (self.y - chance), self.weights * (chance * (1 - chance))

    def score_ratio(self, eta: Floats) -> tuple[float, float]:
        """Of the pairs of a positive and a negative row, the share that is ranked rightly."""
        ranks, rank = np.unique(eta[0], return_inverse=True)
        batch = np.zeros(len(ranks), np.intp)
        if self.batches is not None:
            keys, rank = np.unique(self.batches.of_rows * self.rows + rank, return_inverse=True)
            batch = keys // self.rows
        positive = np.bincount(rank, self.weights * self.y[0])
        negative = np.bincount(rank, self.weights * (1 - self.y[0]))
        positives, negatives = np.bincount(batch, positive), np.bincount(batch, negative)
        below = negative.cumsum() - negative / 2 - (negatives.cumsum() - negatives)[batch]
        return positive @ below, positives @ negatives

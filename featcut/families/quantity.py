"""What the families of quantities share."""

import numpy as np

from featcut.arrays import Floats
from featcut.families.base import Outcome


class Quantity(Outcome):
    bounds = (-np.inf, 1.0)

    def mean(self) -> float:
        return float(np.average(self.y[0], weights=self.weights))

    def score_ratio(self, eta: Floats) -> tuple[float, float]:
        """The share of the deviance that is explained."""
        null = float(self.losses(np.zeros_like(eta) + self.start()).sum())
        varies = np.ptp(self.y) > 0 and self.free_rows > 1
        return null - float(self.losses(eta).sum()), null * bool(varies)

"""Preprocessing that needs a whole row: x becomes (x - offset) * factor, with the row's own two."""

from typing import Literal

import numpy as np
from msgspec import Struct

from featcut.arrays import Floats, row_sums

Kind = Literal["depth", "clr", "snv"]


class RowMap(Struct, frozen=True):
    """depth: each row gets the same total. clr: and geometric mean 1. snv: mean 0, deviation 1."""

    kind: Kind
    constant: float  # depth: the typical total. clr: what is added to each cell first.

    def summands(self, values: Floats) -> Floats:
        """What `terms` needs the sums of."""
        if self.kind != "snv":
            values = np.maximum(values, 0)
        return np.log(values + self.constant) if self.kind == "clr" else values

    def sums(self, values: Floats) -> Floats:
        """Per row, what `terms` needs of these columns. Sums over other columns add to it."""
        return row_sums(self.summands(values))

    def terms(self, sums: Floats) -> Floats:
        """Per row, its offset and its factor."""
        count, total, squares = sums
        mean = total / np.maximum(count, 1)
        if self.kind == "clr":
            return np.array([np.full_like(mean, -self.constant), np.exp(-mean)])
        if self.kind == "depth":
            return np.array([0 * mean, self.constant / np.where(total > 0, total, np.inf)])
        variance = squares / np.maximum(count, 1) - mean**2
        return np.array([mean, np.where(variance > 0, variance, np.inf) ** -0.5])


def map_rows(values: Floats, terms: Floats) -> Floats:
    return (values - terms[0]) * terms[1]

"""What the families of classes share."""

import math
from abc import abstractmethod
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from featcut.arrays import Floats, Indices, Mask
from featcut.errors import DataError
from featcut.families.base import Outcome
from featcut.families.columns import OutcomeColumns, only_one_value
from featcut.families.positive import place_of

_MAX_CLASSES = 100


class Labels(Outcome):
    @staticmethod
    @abstractmethod
    def probabilities(eta: Floats) -> Floats:
        """Shaped (classes, rows)."""

    @classmethod
    def predictions(cls, eta: Floats, classes: list[str]) -> pl.DataFrame:
        chances = cls.probabilities(eta)
        columns = {f"probability_{label}": p for label, p in zip(classes, chances, strict=True)}
        likeliest = pl.Series(classes).gather(chances.argmax(axis=0))
        return pl.DataFrame({"prediction": likeliest, **columns})

    @classmethod
    def encode_as(cls, columns: OutcomeColumns, classes: list[str]) -> Outcome:
        labels = columns.roles["target"].cast(pl.String)
        places = {
            label: place_of(label, classes) for label in labels.filter(columns.known).unique()
        }
        if unknown := sorted(label for label, place in places.items() if place is None):
            raise DataError(
                f"'{columns.settings.target}' holds {unknown[0]!r}, but the model knows only "
                f"{', '.join(map(repr, classes[:10]))}. Spell the classes alike."
            )
        numbers = labels.replace_strict(places, default=0).to_numpy()
        indicators = (np.arange(len(classes))[:, None] == numbers).astype(float)
        return cls(indicators[-cls.outputs_for(classes) :], columns.weights, classes)

    @cached_property
    def _free_shares(self) -> Floats:
        """(m - 1) / m in a batch of m. Without it, a level for each pair would double the effects.

        With it, the loss is the exact conditional one for pairs, and has that one's slope and
        curvature at 0 for any batch.
        """
        assert self.batches is not None
        sizes = self.batches.per_row(self.batches.sizes.astype(float))
        return np.maximum(sizes - 1, 1) / sizes

    def class_numbers(self) -> Indices:
        """Per row, its place in `classes`."""
        return self.y.argmax(axis=0) if len(self.y) > 1 else self.y[0].astype(np.intp)

    def truth(self) -> dict[str, NDArray[Any]]:
        return {"truth": np.array(self.classes)[self.class_numbers()]}

    def shares(self) -> Floats:
        """The share of rows in each class, never 0 or 1."""
        return (self.y @ self.weights + 0.01) / (self.rows + 0.02)

    def log_chance_of_giving_away(self) -> float:
        """The share of the rows' orders that keep each class together."""
        sizes = np.unique(self.strata(), return_counts=True)[1]
        return sum(map(math.lgamma, [len(sizes) + 1, *(sizes + 1)])) - math.lgamma(self.rows + 1)

    def gives_away(self, x: Floats) -> Mask:
        """Which columns have a range of their own for each class."""
        classes = self.strata()
        by_class = [x[:, classes == label] for label in np.unique(classes)]
        lows = np.sort([part.min(axis=1) for part in by_class], axis=0)
        highs = np.sort([part.max(axis=1) for part in by_class], axis=0)
        return np.asarray((lows[1:] > highs[:-1]).all(axis=0) & (len(by_class) > 1))


def encode_classes(columns: OutcomeColumns) -> tuple[Floats, list[str]]:
    """An indicator per class, and the classes in order.

    Labels that differ only in case or spaces are one class, under its commonest spelling.
    """
    target, known = columns.roles["target"], columns.known
    labels = target.cast(pl.String).str.strip_chars()
    if target.dtype == pl.Boolean:
        labels = labels.str.to_titlecase()
    keys = target if target.dtype.is_numeric() else labels.str.to_lowercase()
    spellings = pl.DataFrame({"key": keys, "label": labels}).filter(known).group_by("key", "label")
    found = (
        spellings.len()
        .sort("len", "label", descending=[True, False])
        .group_by("key")
        .agg(pl.col("label").first(), pl.col("len").sum())
        .sort("key")
    )
    classes, sizes = found["label"].to_list(), found["len"].to_numpy()
    _check_classes(classes, sizes, columns.settings.target)
    return np.array(
        [(keys == key).fill_null(False).to_numpy() for key in found["key"]], float
    ), classes


def _check_classes(classes: list[str], sizes: Floats, name: str | None) -> None:
    if len(classes) == 1:
        raise only_one_value(name, classes[0])
    some = ", ".join(map(repr, classes[:5]))
    if len(classes) > _MAX_CLASSES or sizes.max() == 1:
        raise DataError(
            f"'{name}' has {len(classes):,} different labels in {sizes.sum():,} rows, among them "
            f"{some}: too many for classes. Check --target and --task."
        )
    if np.count_nonzero(sizes > 1) < 2:
        raise DataError(
            f"The class {classes[sizes.argmin()]!r} of '{name}' has only one row, so it cannot be "
            "both learned and tested. Add rows of that class."
        )

"""Kaplan-Meier curves for thirds of the predicted risk."""

import numpy as np
import polars as pl

from featcut.arrays import Floats, Mask

_RISKS = ("low", "middle", "high")


def risk_groups(risk: Floats) -> dict[str, Mask]:
    """Rows of equal risk share a group, or the file's order would seem to predict."""
    third = (pl.Series(risk).rank().to_numpy() - 0.5) * len(_RISKS) // len(risk)
    return {name: third == place for place, name in enumerate(_RISKS) if place in third}


def kaplan_meier(time: Floats, event: Floats) -> tuple[Floats, Floats]:
    """Each distinct time, and the share that is without the event just after it."""
    times, place, leaving = np.unique(time, return_inverse=True, return_counts=True)
    at_risk = leaving[::-1].cumsum()[::-1]
    return times, np.cumprod(1 - np.bincount(place, event) / at_risk)

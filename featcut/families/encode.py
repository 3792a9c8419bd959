"""From the role columns of a table to an Outcome: the task and the usable rows."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from featcut.arrays import Floats, Mask
from featcut.errors import DataError
from featcut.families import family
from featcut.families.base import Outcome
from featcut.families.columns import OutcomeColumns, numbers, only_one_value
from featcut.settings import Settings, Task

_MAX_INFERRED_CLASSES = 10


@dataclass(frozen=True)
class Target:
    outcome: Outcome  # over every row of the table; only the `known` rows mean anything
    known: Mask


def encode_target(roles: pl.DataFrame, settings: Settings) -> Target:
    columns = _columns(roles, settings)
    seen = columns.roles["target"].filter(columns.known)
    if seen.n_unique() == 1:
        raise only_one_value(settings.target, seen[0])
    task = settings.task or ("survival" if settings.event else _infer_task(seen))
    outcome = family(task).encode(columns)
    if settings.positive is not None and outcome.task != "binary":
        raise DataError(f"--positive is for two classes, and the task is {outcome.task}. Drop it.")
    return Target(outcome, columns.known)


def encode_for_model(
    roles: pl.DataFrame, rows: Mask, settings: Settings, classes: list[str]
) -> Target:
    """These `rows` of another table, for a saved model of `settings.task` and these classes."""
    assert settings.task is not None
    columns = _columns(roles, settings, rows)
    return Target(family(settings.task).encode_as(columns, classes), columns.known)


def _columns(roles: pl.DataFrame, settings: Settings, rows: Mask | bool = True) -> OutcomeColumns:
    """Rows that lack any role but the batch, or that weigh nothing, are not `known`."""
    roles = roles.with_columns(pl.selectors.float().replace([np.inf, -np.inf], None).fill_nan(None))
    needed = pl.exclude("batch").is_not_null()
    known = rows & roles.select(pl.all_horizontal(needed)).to_series().to_numpy()
    weights: Floats = np.ones(len(roles))
    if settings.weights is not None:
        weights = numbers(roles["weights"], settings.weights, "--weights", least=0)
        known = known & (weights > 0)
    if not known.any():
        raise DataError(f"No row has a value in {', '.join(settings.roles.values())}. Fill it in.")
    weights = np.where(known, weights / weights[known].mean(), 0.0)
    return OutcomeColumns(roles, known, weights, settings)


def _infer_task(seen: pl.Series) -> Task:
    distinct = seen.n_unique()
    if not seen.dtype.is_numeric() or distinct == 2:
        return "multiclass"  # which turns binary if it finds two classes
    whole = (seen == seen.floor()).all()
    few = distinct <= _MAX_INFERRED_CLASSES and len(seen) >= 3 * distinct
    return "multiclass" if whole and few else "regression"

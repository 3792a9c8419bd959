"""Predictions against the truth, in the forms that suit the task."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import polars as pl

from featcut.arrays import Floats
from featcut.families import family
from featcut.families.kaplan_meier import kaplan_meier, risk_groups
from featcut.phrases import counted
from featcut.report.axis import linear_axis
from featcut.report.drawing import Figure, Series, draw, spaced
from featcut.results.performance import CalibrationBin, Performance
from featcut.settings import Task

_MOST_DOTS, _MOST_CORNERS, _MOST_STEPS = 600, 200, 60
Columns = Callable[..., pl.DataFrame]  # these columns of a table such as held_out.parquet
Confusion = dict[str, dict[str, int]]


@dataclass(frozen=True)
class Plots:
    figures: list[Figure]
    confusion: Confusion


def prediction_plots(
    task: Task, classes: list[str], columns: Columns, found: Performance | None
) -> Plots:
    """Format version 1 has no `Performance`."""
    figures = []
    match family(task).figure:
        case "roc":
            figures.append(_roc(columns, classes[1], found))
        case "survival":
            figures.append(_survival(columns))
        case "scatter":
            figures.append(_scatter(columns))
    if found is not None and found.calibration:
        figures.append(_calibration(found.calibration, classes))
    return Plots(figures, found.confusion if found else _confusion(columns, classes))


def _strata(columns: Columns) -> pl.Series | None:
    """Per row, a number that it shares with those that the score compares it with."""
    if "batch" not in (rows := columns()):
        return None
    return rows.select(pl.struct(pl.col("^(fold|batch)$")).rank("dense")).to_series()


def _centred(rows: pl.DataFrame, strata: pl.Series | None, *names: str) -> pl.DataFrame:
    if strata is None:
        return rows
    return rows.with_columns(pl.col(names) - pl.col(names).mean().over(pl.lit(strata)))


def _scatter(columns: Columns) -> Figure:
    strata, names = _strata(columns), ("prediction", "truth")
    # Beside an outcome of classes, these columns are stored as text.
    rows = _centred(columns(*names).cast(pl.Float64), strata, *names)
    less = "" if strata is None else ", less the batch's mean"
    shown = rows.sort("prediction", "truth")[spaced(len(rows), _MOST_DOTS)]
    values = shown.to_numpy()
    x, y = linear_axis(f"Predicted{less}", values), linear_axis(f"Observed{less}", values)
    label = counted(len(rows), "row")
    if len(shown) < len(rows):
        label = f"{len(shown):,} of {label}"
    series = [
        Series("cloud", shown["prediction"], shown["truth"], label),
        Series("guide", [x.low, x.high], [x.low, x.high], "perfect prediction"),
    ]
    caption = "Each dot is a row: the nearer it lies to the diagonal, the better it was predicted."
    return Figure("Observed against predicted", caption, draw(x, y, series), series)


def _roc(columns: Columns, positive: str, found: Performance | None) -> Figure:
    title = "ROC curve"
    truth, chance = columns("truth", f"probability_{positive}")
    strata = _strata(columns)
    if (corners := roc_corners(truth == positive, chance, strata)) is None:
        return Figure(title, "The rows are all of one class, so there is no curve.")
    false, true = corners[:, spaced(corners.shape[1], _MOST_CORNERS)]
    series = [
        Series("curve", false, true, counted(len(truth), "row")),
        Series("guide", [0, 1], [0, 1], "guessing"),
    ]
    if found is not None and strata is None:
        hit, right, threshold = (
            found.metrics[n] or 0 for n in ("sensitivity", "specificity", "threshold")
        )
        series.append(Series("chosen", [1 - right], [hit], f"at a probability of {threshold:.3g}"))
    x, y = linear_axis("False positive rate", [0, 1]), linear_axis("True positive rate", [0, 1])
    caption = (
        f"The nearer the curve comes to the top left corner, the more rows of class '{positive}' "
        "the model finds for each false alarm."
    ) + " Each batch has its own threshold for a given rate of those." * (strata is not None)
    return Figure(title, caption, draw(x, y, series), series)


def roc_corners(hit: pl.Series, chance: pl.Series, strata: pl.Series | None) -> Floats | None:
    """The false and the true positive rates. The area under them is the AUC within the strata.

    A positive row is found once the false alarms in its stratum reach the share that outranks it.
    """
    rows = pl.DataFrame({"chance": chance, "hit": hit, "stratum": 0 if strata is None else strata})
    ties = rows.group_by("stratum", "chance").agg(hits=pl.sum("hit"), misses=(~pl.col("hit")).sum())
    misses, negatives = pl.col("misses"), pl.sum("misses").over("stratum")
    found = ties.sort("chance", descending=True).select(
        end=misses.cum_sum().over("stratum") / negatives,
        width=misses / negatives + 1e-9,
        pairs=pl.col("hits").cast(pl.Float64) * negatives,
    )
    end, width, pairs = found.filter(pl.col("pairs") > 0).to_numpy().T
    if not len(pairs):
        return None
    places, which = np.unique(np.r_[end - width, end], return_inverse=True)
    slopes = np.bincount(which, np.r_[pairs / width, -pairs / width] / pairs.sum()).cumsum()
    rates = np.r_[0, 0, np.cumsum(slopes[:-1] * np.diff(places)), 1]
    return np.array([np.r_[0, places, 1], rates]).clip(0, 1)


def _calibration(bins: list[CalibrationBin], classes: list[str]) -> Figure:
    series = [
        Series("curve dots", [b.predicted for b in bins], [b.observed for b in bins]),
        Series("guide", [0, 1], [0, 1], "perfect calibration"),
    ]
    x, y = linear_axis("Predicted probability", [0, 1]), linear_axis("Observed share", [0, 1])
    of = f"'{classes[1]}'" if len(classes) == 2 else "the class that was named"
    caption = (
        f"Each dot is a set of rows with a like probability of {of}. On the diagonal, a "
        "probability means what it says."
    )
    return Figure("Calibration", caption, draw(x, y, series), series)


def _confusion(columns: Columns, classes: list[str]) -> Confusion:
    if not classes:
        return {}
    rows = columns("truth", "prediction")
    pairs = {(true, said): n for true, said, n in rows.group_by(rows.columns).len().rows()}
    return {true: {said: pairs.get((true, said), 0) for said in classes} for true in classes}


def _survival(columns: Columns) -> Figure:
    rows = _centred(columns("truth", "event", "prediction"), _strata(columns), "prediction")
    groups = risk_groups(rows["prediction"].to_numpy())
    series = [_steps(rows.filter(own), risk) for risk, own in groups.items()]
    x = linear_axis("Time", np.r_[0, rows["truth"]])
    y = linear_axis("Share without the event", [0, 1])
    caption = (
        "Kaplan-Meier curves for thirds of the predicted risk: the further apart they run, the "
        "better the model tells early events from late ones."
    )
    return Figure("Survival by predicted risk", caption, draw(x, y, series), series)


def _steps(rows: pl.DataFrame, risk: str) -> Series:
    times, surviving = kaplan_meier(rows["truth"].to_numpy(), rows["event"].to_numpy())
    shown = spaced(len(times), _MOST_STEPS)
    x, y = np.r_[0, times[shown].repeat(2)], np.r_[1, surviving[shown]].repeat(2)[:-1]
    return Series(f"curve {risk}", x, y, f"{risk} risk ({counted(len(rows), 'row')})")

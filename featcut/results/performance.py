"""How well some predictions did: a run's held-out ones, or a saved model's on another table."""

from statistics import fmean

from msgspec import Struct

from featcut.settings import Task


class Score(Struct, kw_only=True):
    metric: str | None = None
    value: float | None = None
    low: float | None = None
    high: float | None = None
    method: str
    # Rows, from 1, whose outcome looks like a slip of the pen. The value counts them all the same.
    outliers: list[int] = []
    value_without_outliers: float | None = None


def mean_score(scores: list[Score]) -> Score:
    """Of several outcomes. The mean of their intervals' ends is wide enough however they relate."""
    metric = "mean " + " and ".join(dict.fromkeys(str(each.metric) for each in scores))
    if not (known := [each for each in scores if each.value is not None]):
        return Score(metric=metric, method=scores[0].method)
    ends = {end: fmean(getattr(each, end) for each in known) for end in ("value", "low", "high")}
    return Score(metric=metric, method=known[0].method, **ends)  # type: ignore[arg-type]


class CalibrationBin(Struct):
    rows: int
    predicted: float
    observed: float


class RiskGroup(Struct):
    """A third of the rows, with some steps of its Kaplan-Meier curve."""

    risk: str
    rows: int
    events: int
    median_time: float | None  # None where over half never have the event
    times: list[float]
    surviving: list[float]


class Subgroup(Struct):
    rows: int
    score: Score


class Performance(Struct, kw_only=True):
    metrics: dict[str, float | None]  # None where these rows leave it undefined
    intervals: dict[str, tuple[float, float]]
    confusion: dict[str, dict[str, int]] = {}  # by true class, then by predicted class
    per_class: dict[str, dict[str, float | None]] = {}
    calibration: list[CalibrationBin] = []
    risk_groups: list[RiskGroup] = []
    by_column: str | None = None
    by: dict[str, Subgroup] = {}


class Evaluation(Performance, kw_only=True):
    """What `featcut evaluate --json` prints."""

    data: str
    task: Task
    target: str
    positive: str | None
    rows: int
    training_rows_left_out: int
    score: Score
    model: str  # its folder
    features: list[str]
    drift: dict[str, str]
    notes: list[str]


class Evaluations(Struct):
    """The same for several outcomes."""

    score: Score  # their mean
    outcomes: dict[str, Evaluation]

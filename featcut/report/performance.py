"""Metrics as rows of words and numbers, for the terminal and the pages alike."""

from dataclasses import dataclass

from featcut.phrases import counted
from featcut.report.text import block_figures, outliers_line
from featcut.results.performance import Evaluation, Evaluations, Performance, Score, mean_score
from featcut.results.summary import Summary
from featcut.results.versioned import encode_json

_NAMES = {
    "auc": "AUC",
    "r2": "R²",
    "d2": "D²",
    "rmse": "RMSE",
    "mae": "MAE",
    "bias": "bias (predicted less observed)",
    "brier": "Brier score",
    "harrell_c": "Harrell's C",
    "ppv": "positive predictive value",
    "npv": "negative predictive value",
    "covariates_score": "the covariates alone",
    "added_score": "what the features add",
    "overall_score": "overall, across batches",
}
_AT_THRESHOLD = ("sensitivity", "specificity", "ppv", "npv", "accuracy")
_SHOWN_LEVELS = 12
_IN_OWN_UNITS = ("rmse", "mae", "bias")
Table = list[list[str]]  # a header, then rows


@dataclass(frozen=True)
class Titled:
    title: str
    table: Table


def _shown(value: float | None, name: str = "") -> str:
    if value is None:
        return "undefined"
    return format(value, ".4g" if name in _IN_OWN_UNITS else "z.3f")


def _figure(found: Performance, name: str) -> tuple[str, str]:
    interval = " to ".join(_shown(end, name) for end in found.intervals.get(name, ()))
    return _shown(found.metrics[name], name), interval


def metric_rows(found: Performance, score: Score, positive: str | None) -> Table:
    """The score's own interval stands for the metric that it is."""
    rows, threshold = [["metric", "value", "95% interval"]], found.metrics.get("threshold")
    for name in (name for name in found.metrics if name != "threshold"):
        title, (value, interval) = _NAMES.get(name, name.replace("_", " ")), _figure(found, name)
        if title == score.metric and score.value is not None:
            interval = f"{_shown(score.low)} to {_shown(score.high)}"
        if name.endswith("_score"):
            title = f"{score.metric}: {title}"
        if positive is not None and name in (*_AT_THRESHOLD[:4], "average_precision"):
            title += f" for '{positive}'"
        if threshold is not None and name in _AT_THRESHOLD:
            title += f" at {threshold:.3g}"
        rows.append([title, value, interval])
    return rows


def detail_tables(found: Performance, metric: str | None) -> list[Titled]:
    """All but the confusion table, which each medium draws in its own way."""
    tables = [_subgroup_table(found, str(metric))] if found.by else []
    if len(found.per_class) > 2:
        rows = [[label, *map(_shown, own.values())] for label, own in found.per_class.items()]
        header = ["class", "sensitivity", "specificity", "PPV", "NPV"]
        tables.append(Titled("Each class against the rest", [header, *rows]))
    if found.risk_groups:
        rows = [
            [each.risk, f"{each.rows:,}", f"{each.events:,}", _time(each.median_time)]
            for each in found.risk_groups
        ]
        header = ["risk", "rows", "events", "median time"]
        tables.append(Titled("Thirds of the predicted risk", [header, *rows]))
    return tables


def block_table(summary: Summary) -> Table:
    compared = [f"{summary.score.metric} alone", "loss without"] * summary.settings.compare_blocks
    rows = [
        [b.block, f"{b.columns:,}", f"{b.selected:,}", *block_figures(b)] for b in summary.blocks
    ]
    return [["block", "columns", "selected", *compared], *rows] if rows else []


def _time(median: float | None) -> str:
    return "not reached" if median is None else f"{median:.4g}"


def _subgroup_table(found: Performance, metric: str) -> Titled:
    rows = [[str(found.by_column), "rows", metric, "95% interval"]]
    for level, each in found.by.items():
        score = each.score
        interval = "" if score.value is None else f"{_shown(score.low)} to {_shown(score.high)}"
        rows.append([level, f"{each.rows:,}", _shown(score.value), interval])
    return Titled(f"By {found.by_column}", rows)


def evaluation_headline(evaluation: Evaluation) -> str:
    score, rows = evaluation.score, f"{counted(evaluation.rows, 'row')} of {evaluation.data}"
    rows += ", within its batches" * ("overall_score" in evaluation.metrics)
    if score.value is None:
        return f"{score.metric} is undefined on {rows}, since their outcome does not vary."
    return (
        f"{score.metric} on {rows}: {score.value:.3f} "
        f"(95% interval {score.low:.3f} to {score.high:.3f})"
    )


def evaluation_json(evaluations: list[Evaluation]) -> bytes:
    if len(evaluations) == 1:
        return encode_json(evaluations[0])
    score = mean_score([each.score for each in evaluations])
    return encode_json(Evaluations(score, {each.target: each for each in evaluations}))


def evaluation_lines(evaluations: list[Evaluation]) -> list[str]:
    if len(evaluations) == 1:
        return _lines_of(evaluations[0])
    return [line for each in evaluations for line in ("", f"{each.target}:", *_lines_of(each))][1:]


def _lines_of(evaluation: Evaluation) -> list[str]:
    tables = [metric_rows(evaluation, evaluation.score, evaluation.positive)]
    if confusion := evaluation.confusion:
        rows = [[true, *(f"{n:,}" for n in own.values())] for true, own in confusion.items()]
        tables.append([["true \\ predicted", *confusion], *rows])
    tables += [each.table for each in detail_tables(evaluation, evaluation.score.metric)]
    lines = [evaluation_headline(evaluation), *filter(None, [outliers_line(evaluation.score)])]
    lines += [f"drift in '{name}': {reason}" for name, reason in evaluation.drift.items()]
    return lines + [line for table in tables for line in ("", *_aligned(table))]


def _aligned(table: Table) -> list[str]:
    first, *others = (max(map(len, column)) for column in zip(*table, strict=True))
    return [
        "  ".join([row[0].ljust(first), *map(str.rjust, row[1:], others, strict=True)]).rstrip()
        for row in table
    ]


def metrics_line(found: Performance, metric: str | None, positive: str | None) -> str:
    """The few that say most beside the score."""
    if (threshold := found.metrics.get("threshold")) is not None:
        names, start = ["sensitivity", "specificity"], f"for '{positive}' at {threshold:.3g}: "
    else:
        names, start = ["rmse", "mae", "balanced_accuracy", "calibration_slope"], ""
    parts = [
        f"{_NAMES.get(name, name.replace('_', ' '))} {_figure(found, name)[0]}"
        for name in names
        if name in found.metrics
    ]
    line = start + ", ".join(parts)
    if "added_score" in found.metrics:
        (alone, _), (added, interval) = (
            _figure(found, f"{n}_score") for n in ("covariates", "added")
        )
        line += f"; the covariates alone have {metric} {alone}"
        line += f", and the features add {added} ({interval})"
    if "overall_score" in found.metrics:
        line += f"; overall {metric} across batches {_figure(found, 'overall_score')[0]}"
    return line


def subgroups_line(found: Performance, metric: str | None) -> str:
    scores = [f"{level} {_shown(each.score.value)}" for level, each in found.by.items()]
    rest = f" and {len(scores) - _SHOWN_LEVELS:,} more" * (len(scores) > _SHOWN_LEVELS)
    return f"{metric} by {found.by_column}: {', '.join(scores[:_SHOWN_LEVELS])}{rest}"

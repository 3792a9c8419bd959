"""`report.html` and the page of `evaluate`: each one offline page, from results alone."""

import math
import re
from functools import partial
from pathlib import Path
from typing import Any

import polars as pl
from jinja2 import Environment, PackageLoader
from markupsafe import Markup

from featcut.model.saved import Model
from featcut.phrases import counted
from featcut.report import answer, outcomes, performance, text
from featcut.report.effect_figures import effect_figures
from featcut.report.forest_plots import forest_plots
from featcut.report.groups import merged_groups
from featcut.report.methods import methods_paragraph
from featcut.report.prediction_figures import prediction_plots
from featcut.report.spectrum import spectrum_figure
from featcut.report.stage_figures import stage_figures
from featcut.results.layout import HELD_OUT, MODEL
from featcut.results.performance import Evaluation
from featcut.results.saved import Saved
from featcut.results.summary import MergeFacts
from featcut.settings import STAGES
from featcut.version import __version__

_LONGEST_NAME = 200
_LONG_NAME = 24
_MOST_OUTCOMES = 30
# A long name may break after a separator, or where a capital follows a small letter.
_BREAKS = re.compile(r"(?<=[_|;:./+,=])(?=[^_|;:./+,=])|(?<=[a-z])(?=[A-Z])")


def _clipped(name: str, most: int = _LONGEST_NAME) -> str:
    return name if len(name) <= most else f"{name[: most - 1]}…"


def _breakable(name: str) -> Markup:
    parts = _BREAKS.split(_clipped(name)) if len(name) > _LONG_NAME else [name]
    return Markup("<wbr>").join(parts)


def _number(value: float | None, form: str = "#.3g") -> str:
    return "–" if value is None else format(value, form).rstrip(".").replace("-", "−")


_TEMPLATES = Environment(
    loader=PackageLoader("featcut.report"), autoescape=True, trim_blocks=True, lstrip_blocks=True
)
_TEMPLATES.filters |= {
    "clipped": _clipped,
    "breakable": _breakable,
    "number": _number,
    "counted": counted,
    "q_value": text.q_text,
    "outliers_line": text.outliers_line,
}


def render_report(places: list[Path]) -> str:
    """Each saved file is taken from the first of `places` that has it."""
    saved = Saved(places)
    summary, merge = saved.summary, saved.facts(MergeFacts)
    if summary.outcomes:
        return _of_outcomes(saved)
    return _TEMPLATES.get_template("report.html").render(
        summary=summary,
        settings=saved.settings,
        table_line=text.table_line(summary),
        score_line=text.score_line(summary),
        warnings=answer.warnings(saved),
        funnel=_funnel(saved),
        figures=stage_figures(saved),
        stages=list(saved.stages),
        is_whole_run=_is_whole_run(saved),
        **({"listed": saved.listed()} if merge is None else _of_the_model(saved, merge)),
    )


def _of_outcomes(saved: Saved) -> str:
    summary = saved.summary
    numbered = enumerate(summary.outcomes.items(), 1)
    shown = [(n, name, own) for n, (name, own) in numbered if own.features][:_MOST_OUTCOMES]
    return _TEMPLATES.get_template("outcomes.html").render(
        summary=summary,
        table_line=text.table_line(summary),
        score_line=text.score_line(summary),
        warnings=answer.warnings(saved),
        rate=text.confirming_rate(summary),
        lines=[
            "; ".join([outcomes.outcome_line(name, own), *text.block_lines(own)])
            for name, own in summary.outcomes.items()
        ],
        shown=[
            {"number": number, "name": name, "cells": outcomes.cells(own)}
            | _of_predictions(saved.of(name))
            for number, name, own in shown
        ],
    )


def _of_predictions(saved: Saved) -> dict[str, Any]:
    summary, found, plots = saved.summary, saved.summary.performance, None
    if summary.has_held_out_rows and summary.features and summary.task is not None:
        held_out = partial(saved.parquet, HELD_OUT)
        plots = prediction_plots(summary.task, list(summary.classes), held_out, found)
    return {
        "plots": plots,
        "metrics": found and performance.metric_rows(found, summary.score, summary.positive),
        "details": performance.detail_tables(found, summary.score.metric) if found else [],
    }


def _of_the_model(saved: Saved, merge: MergeFacts) -> dict[str, Any]:
    summary, model = saved.summary, Model.load(saved.find(MODEL))
    found = summary.performance
    return _of_predictions(saved) | {
        "blocks": performance.block_table(summary),
        "score_name": text.score_name(summary),
        "score_meaning": answer.score_meaning(saved),
        "no_signal_reasons": [] if saved.has_signal else answer.no_signal_reasons(saved),
        "features": summary.evidence,
        "confirmed": text.confirmed_features(summary),
        "rate": text.confirming_rate(summary),
        "positive": model.classes[1] if model.task == "binary" else None,
        "stand_in_correlation": text.STAND_IN_CORRELATION,
        "effects": effect_figures(model, {name for group in merge.left_apart for name in group}),
        "forests": forest_plots(summary.batch_effects),
        "by_cohort": found and found.by and performance.subgroups_line(found, summary.score.metric),
        "overall": found and found.metrics.get("overall_score"),
        "spectrum": spectrum_figure(saved),
        "groups": merged_groups(model),
        "left_apart": merge.left_apart,
        "methods": methods_paragraph(saved) if saved.has_signal else None,
    }


def render_evaluation(found: list[tuple[Evaluation, pl.DataFrame]]) -> str:
    """Of each outcome's evaluation and predictions."""

    def part(evaluation: Evaluation, predictions: pl.DataFrame) -> dict[str, Any]:
        def columns(*names: str) -> pl.DataFrame:
            return pl.DataFrame([predictions[name] for name in names or predictions.columns])

        classes = list(evaluation.confusion)
        return {
            "evaluation": evaluation,
            "headline": performance.evaluation_headline(evaluation),
            "metrics": performance.metric_rows(evaluation, evaluation.score, evaluation.positive),
            "details": performance.detail_tables(evaluation, evaluation.score.metric),
            "plots": prediction_plots(evaluation.task, classes, columns, evaluation),
        }

    parts = [part(*each) for each in found]
    return _TEMPLATES.get_template("evaluation.html").render(parts=parts, version=__version__)


def _is_whole_run(saved: Saved) -> bool:
    shortened = any(stage.shortened for stage in saved.summary.stages)
    return tuple(saved.stages) == STAGES and not (saved.summary.foreign or shortened)


def _funnel(saved: Saved) -> list[tuple[str, int, float, str]]:
    """Per step its name, its columns, its bar's length in percent, and what it found."""
    steps = [("start", saved.summary.stages[0].entered, "")]
    steps += [(name, s.kept, text.stage_detail(s)) for name, s in saved.stages.items()]
    longest = math.log1p(max(1, *(count for _, count, _ in steps)))
    return [(name, n, round(100 * math.log1p(n) / longest, 1), found) for name, n, found in steps]

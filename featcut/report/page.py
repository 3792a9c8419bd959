"""`report.html`: one offline page, from saved results alone."""

import math
from pathlib import Path

from jinja2 import Environment, PackageLoader

from featcut.phrases import counted
from featcut.report import answer, text
from featcut.report.groups import merged_groups
from featcut.report.prediction_figures import Confusion, prediction_figure
from featcut.report.stage_figures import stage_figures
from featcut.results.saved import Saved
from featcut.results.summary import (
    MergeFacts,
)
from featcut.settings import STAGES

_LONGEST_NAME = 200


def _clipped(name: str, most: int = _LONGEST_NAME) -> str:
    return name if len(name) <= most else f"{name[: most - 1]}…"


def _number(value: float | None, form: str = "#.3g") -> str:
    return "–" if value is None else format(value, form).rstrip(".").replace("-", "−")


_TEMPLATES = Environment(
    loader=PackageLoader("featcut.report"), autoescape=True, trim_blocks=True, lstrip_blocks=True
)
_TEMPLATES.filters |= {"clipped": _clipped, "number": _number, "counted": counted}


def render_report(places: list[Path]) -> str:
    """Each saved file is taken from the first of `places` that has it."""
    saved = Saved(places)
    summary, merge = saved.summary, saved.facts(MergeFacts)
    predictions = prediction_figure(saved) if summary.validated and summary.features else None
    return _TEMPLATES.get_template("report.html").render(
        summary=summary,
        settings=saved.settings,
        table_line=text.table_line(summary),
        score_line=text.score_line(summary),
        score_meaning=answer.score_meaning(saved) if merge else "",
        warnings=answer.warnings(saved),
        no_signal_reasons=[] if saved.has_signal or not merge else answer.no_signal_reasons(saved),
        funnel=_funnel(saved),
        figures=stage_figures(saved),
        groups=merged_groups(saved) if merge else [],
        left_apart=merge.left_apart if merge else [],
        listed=[] if merge else saved.listed(),
        predictions=predictions,
        is_confusion=isinstance(predictions, Confusion),
        features=summary.evidence,
        stand_in_correlation=text.STAND_IN_CORRELATION,
        stages=list(saved.stages),
        is_whole_run=_is_whole_run(saved),
    )


def _is_whole_run(saved: Saved) -> bool:
    shortened = any(stage.shortened for stage in saved.summary.stages)
    return tuple(saved.stages) == STAGES and not (saved.summary.foreign or shortened)


def _funnel(saved: Saved) -> list[tuple[str, int, float, str]]:
    """Per step its name, its columns, its bar's length in percent, and what it found."""
    steps = [("start", saved.summary.stages[0].entered, "")]
    steps += [(name, s.kept, text.stage_detail(s)) for name, s in saved.stages.items()]
    longest = math.log1p(max(1, *(count for _, count, _ in steps)))
    return [(name, n, round(100 * math.log1p(n) / longest, 1), found) for name, n, found in steps]

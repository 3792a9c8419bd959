"""A summary in plain sentences."""

from msgspec.structs import astuple

from featcut import tuning
from featcut.phrases import counted, named_rows
from featcut.results.performance import Score
from featcut.results.summary import (
    BlockFacts,
    Facts,
    Jump,
    LassoFacts,
    MergeFacts,
    ScreenFacts,
    Summary,
    SwapFacts,
    TableFacts,
    VarianceFacts,
)

_SHOWN_ASIDE, _SHOWN_CONFIRMED = 20, 10
STAND_IN_CORRELATION = 0.5  # below this, the nearest column could not take a feature's place


def table_line(facts: TableFacts) -> str:
    parts = [f"{counted(facts.rows, 'row')} x {counted(facts.columns, 'column')}"]
    if facts.task:
        parts.append(
            f"task {facts.task}" + f" (positive: '{facts.positive}')" * bool(facts.positive)
        )
    if facts.rows_dropped:
        parts.append(f"{counted(facts.rows_dropped, 'row')} without an outcome dropped")
    if facts.set_aside:
        parts.append(f"{counted(len(facts.set_aside), 'column')} set aside")
    return "; ".join([", ".join(parts), *facts.preprocessing])


def reading_lines(facts: TableFacts) -> list[str]:
    aside = [f"{name} ({reason})" for name, reason in facts.set_aside.items()]
    if len(aside) > _SHOWN_ASIDE:
        aside[_SHOWN_ASIDE:] = [f"and {len(aside) - _SHOWN_ASIDE:,} more; --json lists them all"]
    entries: dict[str, list[str]] = {
        "format": [facts.format],
        "orientation": ["features in " + ("rows" if facts.features_in_rows else "columns")],
        "rows": [f"{facts.rows:,} usable, {facts.rows_dropped:,} without an outcome"],
        "columns": [f"{facts.columns:,} candidates, {facts.categorical:,} categorical"],
        "missing cells": [f"{facts.missing_cells:,}"],
        "task": [facts.task or "none without a single --target"],
        "classes": [f"{label}: {count:,}" for label, count in facts.classes.items()],
        "positive": [facts.positive] if facts.positive else [],
        "batch": [facts.batch] if facts.batch else [],
        "inferred": [facts.inferred] if facts.inferred else [],
        "preprocessing": facts.preprocessing,
        "set aside": aside,
        "notes": facts.notes,
    }
    return [
        f"{'' if place else title:15}{value}"
        for title, values in entries.items()
        for place, value in enumerate(values)
    ]


def stage_detail(stage: Facts) -> str:
    """What a stage found, beside its counts."""
    match stage:
        case VarianceFacts():
            parts = [f"{count:,} {reason}" for reason, count in stage.dropped.items()]
            if (jump := stage.jump) is not None:
                sizes = f"largest jump in deviation {jump.below:.3g} to {jump.above:.3g}"
                parts.append(f"{sizes}: {_jump_advice(jump)}")
            return "; ".join(parts)
        case ScreenFacts():
            return f"{stage.above_noise:,} above the noise level of {stage.noise_level:.3g}"
        case SwapFacts(strategy="random", stop=stop):
            accepted = f"{counted(stage.accepted, 'exchange')} accepted"
            if stop is None:
                return accepted
            if not stop.step:
                return f"{accepted}; none helps held-out rows, so the folds stop at the start"
            return (
                f"{accepted}; the folds stop after {stop.step:,}, at proposal {stop.proposal:,}; "
                f"held-out share explained {stop.value_at_start:.3f} to {stop.value:.3f}"
            )
        case SwapFacts():
            passed = f"{stage.beat_chance:,} passed the entry threshold"
            return f"{passed}, {stage.rescued:,} by rescreening"
        case LassoFacts(signal=False):
            return "nothing beats chance"
        case LassoFacts():
            parts = [f"penalty {stage.penalty:.3g}"] + [
                "outcome on a log scale"
            ] * stage.log_outcome
            if stage.unconfirmed:
                parts.append(f"{stage.unconfirmed:,} not confirmed")
            if trees := stage.blend.get("trees"):
                parts.append(f"trees have {trees:.0%} of the weight")
            return "; ".join(parts)
    return (
        f"{counted(stage.groups, 'group')} merged; {counted(stage.terms, 'model term')} "
        f"from {counted(stage.kept, 'input column')}"
    )


def _jump_advice(jump: Jump) -> str:
    if not jump.clear:
        return "no clear place to cut"
    if jump.may_be_units:
        return "it may only reflect units, so it is no place to cut"
    return f"--min-sd {round_between(jump):g} cuts there"


def round_between(jump: Jump) -> float:
    """A clear jump is wide enough for one digit."""
    return float(f"{jump.below**0.5 * jump.above**0.5:.1g}")


def stage_line(stage: Facts) -> str:
    counts, detail = f"{stage.name}: {stage.entered:,} -> {stage.kept:,}", stage_detail(stage)
    return f"{counts} ({detail})" if detail else counts


def funnel_line(summary: Summary) -> str:
    counts = [summary.stages[0].entered, *(stage.kept for stage in summary.stages)]
    last = summary.stages[-1]
    terms = (
        f" in {counted(last.terms, 'term')}" if isinstance(last, MergeFacts) and last.groups else ""
    )
    return " -> ".join(f"{count:,}" for count in counts) + terms


def score_name(summary: Summary) -> str:
    return f"{'holdout' if summary.settings.holdout else 'cross-validated'} {summary.score.metric}"


def score_line(summary: Summary) -> str:
    score, kept = summary.score, summary.stages[-1].kept
    nothing = kept <= len(summary.covariates)
    if nothing and summary.unconfirmed:
        return (
            f"No feature is confirmed at --fdr {summary.settings.fdr:g}, although "
            f"{summary.unconfirmed:,} predict together. Raise it, or leave it out."
        )
    if not kept:
        return "No signal: nothing predicts the outcome better than chance."
    line = f"score: {score.method}."
    if score.value is not None:
        line = (
            f"{score_name(summary)}: {score.value:.3f} (95% interval {score.low:.3f} "
            f"to {score.high:.3f}; {score.method})"
        ) + f". {outliers_line(score)}" * bool(score.outliers)
    if nothing:
        return f"No feature adds to the --always covariates. For them alone, {line}"
    return line[0].upper() + line[1:]


def block_figures(block: BlockFacts) -> list[str]:
    """Its score alone and the loss without it, each with its interval; none if not compared."""
    figures = astuple(block)[3:]
    pairs = () if None in figures else (figures[:3], figures[3:])
    return ["{:z.3f} ({:z.3f} to {:z.3f})".format(*each) for each in pairs]


def block_lines(summary: Summary) -> list[str]:
    titles = f"; {summary.score.metric} alone ", "; loss without it "
    return [
        f"block {each.block}: {each.selected:,} of {counted(each.columns, 'column')}"
        + "".join(map(str.__add__, titles, block_figures(each), strict=False))
        for each in summary.blocks
    ]


def outliers_line(score: Score) -> str:
    if not score.outliers:
        return ""
    rows = named_rows([row - 1 for row in score.outliers])
    return (
        f"That is of all rows. If the outcome is mistyped in {rows}, the others' "
        f"{score.value_without_outliers:.3f} is the one to go by."
    )


def confirming_rate(summary: Summary) -> float:
    return summary.settings.fdr or tuning.CONFIRMED


def confirmed_features(summary: Summary) -> list[str]:
    rate = confirming_rate(summary)
    return [e.feature for e in summary.evidence if e.q_value is not None and e.q_value <= rate]


def q_text(q_value: float | None) -> str:
    return "" if q_value is None else "<0.001" if q_value < 0.001 else f"{q_value:.3f}"


def confirmed_line(summary: Summary) -> str:
    names = confirmed_features(summary)
    others = sum(each.q_value is not None for each in summary.evidence) - len(names)
    shown = ", ".join(names[:_SHOWN_CONFIRMED]) + ", ..." * (len(names) > _SHOWN_CONFIRMED)
    line = f"confirmed at q <= {confirming_rate(summary):g}: {len(names):,}" + f" ({shown})" * bool(
        names
    )
    return line + f"; only helping the score: {others:,}" * bool(others)

"""Where a column left and why, or why it stayed."""

from pathlib import Path
from typing import Any

import polars as pl

from featcut.errors import DataError
from featcut.model.panel import Panel
from featcut.report.groups import merged_groups
from featcut.report.text import STAND_IN_CORRELATION, confirmed_features, q_text
from featcut.results.layout import MODEL
from featcut.results.saved import Saved
from featcut.results.summary import (
    Evidence,
    LassoFacts,
    ScreenFacts,
    SwapFacts,
)
from featcut.settings import flag

Row = dict[str, Any]  # of a stage's table of scores
_ROLES = {
    "target": "the outcome",
    "event": "the survival status",
    "batch": "each row's batch",
    "groups": "the groups of related rows",
    "order_by": "the order of the rows",
    "folds": "each row's fold",
    "weights": "the row weights",
}


def explain_column(folder: Path, name: str) -> str:
    saved = Saved([folder])
    name = _with_its_block(saved, name)
    if not (outcomes := saved.summary.outcomes):
        return _explained(saved, name)
    if name in outcomes:
        return f"'{name}' is an outcome (--target), so it was never a candidate.\n"
    return "\n".join(f"For '{each}':\n{_explained(saved.of(each), name)}" for each in outcomes)


def _with_its_block(saved: Saved, name: str) -> str:
    """Among several tables, a bare name means the one column that has it."""
    others = [*saved.summary.set_aside, *saved.settings.roles.values(), *saved.summary.outcomes]
    known = pl.concat([saved.scored_names, pl.Series(others, dtype=pl.String)])
    meant = known.filter(known.str.ends_with(f":{name}")).unique()
    return meant.item() if len(meant) == 1 and name not in known else name


def _explained(saved: Saved, name: str) -> str:
    paragraphs = _never_a_candidate(saved, name) or _candidate(saved, name)
    return "\n\n".join("\n".join(lines) for lines in paragraphs if lines) + "\n"


def _never_a_candidate(saved: Saved, name: str) -> list[list[str]]:
    for role, column in saved.settings.roles.items():
        if column == name:
            return [[f"'{name}' holds {_ROLES[role]} ({flag(role)}), so it was never a candidate."]]
    aside = saved.summary.set_aside | dict.fromkeys(saved.settings.exclude, "by --exclude")
    if name in aside:
        return [[f"'{name}' was set aside ({aside[name]}), so it was never a candidate."]]
    return []


def _candidate(saved: Saved, name: str) -> list[list[str]]:
    rows = {stage: _score_row(saved, stage, name) for stage in saved.stages}
    features = saved.summary.evidence
    stands_in = [
        f"It is a {'stand-in' if abs(r) >= STAND_IN_CORRELATION else 'weak stand-in'} for the "
        f"selected '{feature.feature}' (correlation {r:.2f})."
        for feature in features
        for r in (other.correlation for other in feature.stand_ins if other.column == name)
    ]
    if not any(rows.values()):
        if not stands_in:
            raise _unknown(saved, name)
        return [[f"'{name}' was not among the columns that {next(iter(rows))} scored."], stands_in]
    steps, left = _steps(saved, rows)
    own = [feature for feature in features if feature.feature == name]
    evidence = _evidence(saved, own[0]) if own else []
    return [[f"'{name}' {_verdict(saved, name, left)}."], steps, evidence, stands_in]


def _score_row(saved: Saved, stage: str, name: str) -> Row | None:
    """What a stage says of one input column, and how many it `ranked`."""
    spread = ["sd"] + ["preprocessing"] * bool(saved.summary.preprocessing)
    own = {"variance": spread, "swap": ["score", "beats_chance"]}.get(stage, ["score"])
    scores = saved.parquet(f"{stage}.scores.parquet", "name", "rank", "kept", "reason", *own)
    passed_on = saved.stages[stage].kept
    beyond = pl.col("kept") & pl.col("rank").is_not_null() & (pl.col("kept").cum_sum() > passed_on)
    reason = pl.lit(f"only the top {passed_on:,} of the list were passed on")
    scores = scores.with_columns(
        kept=pl.col("kept") & ~beyond, reason=pl.when(beyond).then(reason).otherwise("reason")
    )
    found = scores.filter(pl.col("name") == name).to_dicts()
    return found[0] | {"ranked": scores["rank"].max()} if found else None


def _unknown(saved: Saved, name: str) -> DataError:
    from featcut.readers.columns.names import suggestion  # loads every reader, so only when needed

    roles = saved.settings.roles.values()
    others = pl.Series([*saved.summary.set_aside, *roles], dtype=pl.String)
    hint = suggestion(name, pl.concat([saved.scored_names, others]))
    if len(saved.scored_names) >= saved.summary.columns:
        return DataError(f"The table has no column '{name}'. {hint}")
    first = next(iter(saved.stages))
    return DataError(
        f"'{name}' is not among the columns that {first}, this run's first stage, scored. {hint}"
    )


def _verdict(saved: Saved, name: str, left: str | None) -> str:
    if left:
        return f"left at {left}"
    if name in saved.settings.always:
        return "is in every list and model, because --always names it"
    if not saved.summary.finished:
        return f"is still in after {list(saved.stages)[-1]}, the last stage that has run"
    features = saved.summary.features or []
    return f"was selected: feature {features.index(name) + 1:,} of {len(features):,}"


def _steps(saved: Saved, rows: dict[str, Row | None]) -> tuple[list[str], str | None]:
    """A line per stage that met the column, and the stage and reason if it left for good."""
    lines: list[str] = []
    left = None
    for stage, row in rows.items():
        if row is None:
            if lines and not left:
                left = f"{stage}: too weak on its own to be tried"
                lines.append(f"  {stage:10}cut       not scored")
            continue
        if row["rank"] is None and row["kept"]:
            is_covariate, left = row["name"] in saved.settings.always, None
            why = "by --always, without a score" if is_covariate else "from another outcome's list"
            lines.append(f"  {stage:10}kept      {why}")
            continue
        details = []
        if row["rank"] is not None:
            details = [f"rank {row['rank']:,} of {row['ranked']:,}", *_scores(saved, stage, row)]
        if row["kept"] and left:
            details.append("brought back by rescreening against the model's residual")
        if row["kept"]:
            left = None
        else:
            details.append(row["reason"])
            left = left or f"{stage}: {row['reason']}"
        lines.append(f"  {stage:10}{'kept' if row['kept'] else 'cut':10}{'; '.join(details)}")
    return lines, left


def _scores(saved: Saved, stage: str, row: Row) -> list[str]:
    if stage == "variance":
        return [f"standard deviation {row['sd']:.3g}", *filter(None, [row.get("preprocessing")])]
    if (score := row["score"]) is None:
        return []
    match saved.stages[stage]:
        case ScreenFacts(noise_level=noise):
            side = "above" if score > noise else "below"
            return [f"score {score:.3g}, {side} the noise level of {noise:.3g}"]
        case SwapFacts():
            return [
                f"gain {score:,.1f}"
                + (", above the entry threshold" if row["beats_chance"] else "")
            ]
        case LassoFacts():
            return [f"enters the path at penalty {score:.3g}" if score else "never enters the path"]
    return [f"weight in the model {score:.3g}"]


def _evidence(saved: Saved, feature: Evidence) -> list[str]:
    name, metric = feature.feature, saved.summary.score.metric
    coefficient = f"{feature.standardized:.3g} per standard deviation"
    if feature.coefficient is not None:
        coefficient = f"{feature.coefficient:.3g} per unit, {coefficient}"
    if feature.coefficient_of != name:
        coefficient += f" (its largest: {feature.coefficient_of})"
    if (positive := saved.summary.positive) is not None:
        coefficient += f", for the log odds of '{positive}'"
    facts = {"scale": feature.scale, "coefficient": coefficient}
    if feature.q_value is not None:
        confirmed = name in confirmed_features(saved.summary)
        facts["q-value"] = f"{q_text(feature.q_value)}: {'' if confirmed else 'not '}confirmed"
    if feature.loss_without is not None:
        facts["loss without it"] = f"{feature.loss_without:.3g} of held-out {metric}"
    if feature.fold_frequency is not None:
        facts["fold frequency"] = f"chosen in {feature.fold_frequency:.0%} of the folds"
    if feature.stability is not None:
        facts["stability"] = f"chosen in {feature.stability:.0%} of the half samples"
    if feature.stand_ins:
        facts["stand-ins"] = "; ".join(
            f"{s.column} ({s.correlation:.2f})" for s in feature.stand_ins
        )
    groups = merged_groups(Panel.load(saved.find(MODEL)).model_of(saved.summary.target))
    for loadings in (group.loadings for group in groups if name in group.loadings):
        others = ", ".join(other for other in loadings if other != name)
        facts["merged group"] = f"with {others}; its loading is {loadings[name]:.2f}"
    return [f"  {title:20}{fact}" for title, fact in facts.items()]

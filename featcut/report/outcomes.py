"""Several outcomes: each one's score, and the features against them."""

from dataclasses import dataclass

from featcut.report.text import confirmed_features
from featcut.results.summary import Summary


@dataclass(frozen=True)
class Cell:
    """What one feature does for one outcome."""

    sign: str
    share: float  # of the largest effect on that outcome
    confirmed: bool


def has_signal(summary: Summary) -> bool:
    return summary.stages[-1].kept > len(summary.covariates)


def outcome_line(name: str, own: Summary) -> str:
    score, start = own.score, f"{name} ({own.task}): "
    if not has_signal(own):
        return f"{start}no signal, so it has no say in the list"
    line = f"{start}uses {own.stages[-1].kept:,} of the features"
    if score.value is None:
        return line
    return f"{line}; {score.metric} {score.value:.3f} ({score.low:.3f} to {score.high:.3f})"


def cells(own: Summary) -> dict[str, Cell]:
    """By feature. Among many classes an effect has no one sign."""
    largest = max((abs(each.standardized) for each in own.evidence), default=0) or 1
    confirmed = set(confirmed_features(own))
    return {
        each.feature: Cell(
            "•" if own.task == "multiclass" else "+" if each.standardized > 0 else "−",
            round(abs(each.standardized) / largest, 2),
            each.feature in confirmed,
        )
        for each in own.evidence
    }

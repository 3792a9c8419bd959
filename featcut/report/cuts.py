"""Where a person might cut a stage's list, and how many columns each place keeps."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from featcut import tuning
from featcut.report.text import round_between
from featcut.results.summary import ScreenFacts, VarianceFacts
from featcut.settings import keep_count

UNITS_CAUTION = "Deviations depend on units, so cut by them only if all columns share one."


@dataclass(frozen=True)
class Cut:
    flag: str
    kept: int
    place: str


@dataclass(frozen=True)
class Mark:
    """A level of the score that is worth drawing."""

    label: str
    value: float
    look: str  # cut, jump or noise


def scored(scores: pl.DataFrame) -> pl.DataFrame:
    """Of a stage's table of scores, the columns that it ranked."""
    return scores.filter(pl.col("rank").is_not_null())


def marks(facts: VarianceFacts | ScreenFacts, scores: pl.DataFrame) -> list[Mark]:
    found = [Mark("the cut", facts.cut, "cut")]
    if isinstance(facts, VarianceFacts):
        if (jump := facts.jump) is not None and jump.clear:
            label = "a jump" + ", which may only reflect units" * jump.may_be_units
            found.append(Mark(label, jump.above, "jump"))
        return found
    if (above := _score_above_jump(facts, scores)) is not None:
        found.append(Mark("a jump", above, "jump"))
    return [*found, Mark("the noise level", facts.noise_level, "noise")]


def natural_cuts(
    facts: VarianceFacts | ScreenFacts, scores: pl.DataFrame, keep_flag: str
) -> list[Cut]:
    """Those that keep something, and not what is kept now; the mildest first."""
    most = len(scores)
    if isinstance(facts, VarianceFacts):
        eligible = pl.col("kept") | pl.col("reason").str.contains(r"^(outside|below) --")
        most, cuts = len(scores.filter(eligible)), []
        if (jump := facts.jump) is not None and jump.clear and not jump.may_be_units:
            between = round_between(jump)
            kept = len(scores.filter(eligible, pl.col("sd") >= between))
            cuts.append(Cut(f"--min-sd {between:g}", kept, "at the jump"))
    else:
        cuts = _screen_cuts(facts, scores, keep_flag)
    for share, place in (("10%", "the top tenth"), ("1%", "the top hundredth")):
        cuts.append(Cut(f"{keep_flag} {share}", min(most, keep_count(share, len(scores))), place))
    return sorted(
        (cut for cut in cuts if cut.kept not in (0, facts.kept)),
        key=lambda cut: -cut.kept,
    )


def _screen_cuts(facts: ScreenFacts, scores: pl.DataFrame, keep_flag: str) -> list[Cut]:
    noise, score, q_value = float(f"{facts.noise_level:.3g}"), scores["score"], scores["q_value"]
    cuts = [
        Cut("--max-q 0.2", int((q_value <= 0.2).sum()), "about one in five is there by chance"),
        Cut("--max-q 0.05", int((q_value <= 0.05).sum()), "about one in twenty is"),
        Cut(f"--min-score {noise:g}", int((score >= noise).sum()), "at the noise level"),
    ]
    if (above := _score_above_jump(facts, scores)) is not None:
        kept = int((score >= above).sum())
        cuts.append(Cut(f"{keep_flag} {kept}", kept, "at the jump"))
    return cuts


def _score_above_jump(facts: ScreenFacts, scores: pl.DataFrame) -> float | None:
    """Only a gap above the noise level means anything."""
    best = scores["score"].top_k(facts.above_noise + 1).sort(descending=True).to_numpy()
    ratios = best[:-1] / np.maximum(best[1:], facts.noise_level)
    return float(best[ratios.argmax()]) if ratios.max(initial=0) > tuning.CLEAR_JUMP else None

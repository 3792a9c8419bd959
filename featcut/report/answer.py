"""The report's opening: what was found, and how far to trust it."""

from featcut.phrases import counted
from featcut.report.saved import Saved

_MEANINGS = {
    "regression": "the share of the outcome's variance that is predicted: 0 is no better than "
    "the mean, and 1 is perfect",
    "binary": "how often a positive row is ranked above a negative one: 0.5 is a coin toss, and "
    "1 is perfect",
    "multiclass": "the share of rows that are given their true class",
    "count": "the share of the Poisson deviance that is explained: 0 is no better than the mean, "
    "and 1 is perfect",
    "survival": "how often the earlier of two events was given the higher risk: 0.5 is a coin "
    "toss, and 1 is perfect",
}


def score_meaning(saved: Saved) -> str:
    summary = saved.summary
    meaning = f"This is {_MEANINGS[summary['task']]}."
    if summary["task"] == "multiclass":
        sizes = summary["classes"].values()
        meaning += f" Always naming the largest class would score {max(sizes) / sum(sizes):.3f}."
    return meaning


def warnings(saved: Saved) -> list[str]:
    """The stages' notes, such as that of a likely leak, each once."""
    return list(dict.fromkeys(note for stage in saved.stages.values() for note in stage["notes"]))


def no_signal_reasons(saved: Saved) -> list[str]:
    reasons = []
    if screen := saved.stages.get("screen"):
        best, noise = saved.csv("screen.quantiles.csv")["score"][100], screen["noise_level"]
        passing = screen["above_noise"]
        reasons.append(
            f"The best single column scores {best:.3g}, and the best of as many useless columns "
            f"can reach {noise:.3g}, the noise level. "
            + (f"{counted(passing, 'column')} passed it." if passing else "No column passed it.")
        )
    if (p_value := saved.stages.get("lasso", {}).get("p_value")) is not None:
        reasons.append(
            f"With the outcome shuffled, the columns looked at least as good in {p_value:.0%} of "
            f"the tries (p = {p_value:.3g}): too often to rule out chance."
        )
    if saved.summary["honest"]:
        reasons.append("On rows it had not seen, no model clearly beat one without these columns.")
    else:
        reasons.append(
            "No listed column beat what the best of the table's columns gains by chance."
        )
    return reasons

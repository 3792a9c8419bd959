"""The report's opening: what was found, and how far to trust it."""

from featcut.families import family
from featcut.phrases import counted
from featcut.results.saved import Saved
from featcut.results.summary import LassoFacts, ScreenFacts


def score_meaning(saved: Saved) -> str:
    summary = saved.summary
    assert summary.task is not None
    meaning = f"This is {family(summary.task).meaning}."
    if summary.positive is not None:
        meaning += f" The positive class is '{summary.positive}'."
    if len(summary.classes) > 2:
        sizes = summary.classes.values()
        meaning += f" Always naming the largest class would score {max(sizes) / sum(sizes):.3f}."
    return meaning


def warnings(saved: Saved) -> list[str]:
    """The stages' notes, such as that of a likely leak, each once."""
    return list(dict.fromkeys(note for stage in saved.stages.values() for note in stage.notes))


def no_signal_reasons(saved: Saved) -> list[str]:
    if count := saved.summary.unconfirmed:
        return [
            f"A model of {counted(count, 'column')} predicts better than chance, but none of "
            f"them has a q-value of at most {saved.settings.fdr:g}. Raise --fdr, or leave it out."
        ]
    reasons = []
    if screen := saved.facts(ScreenFacts):
        best, noise = saved.csv("screen.quantiles.csv")["score"][100], screen.noise_level
        passing = screen.above_noise
        reasons.append(
            f"The best single column scores {best:.3g}, and the best of as many useless columns "
            f"can reach {noise:.3g}, the noise level. "
            + (f"{counted(passing, 'column')} passed it." if passing else "No column passed it.")
        )
    if (lasso := saved.facts(LassoFacts)) and (p_value := lasso.p_value) is not None:
        reasons.append(
            f"With the outcome shuffled, the columns looked at least as good in {p_value:.0%} of "
            f"the tries (p = {p_value:.3g}): too often to rule out chance."
        )
    if not saved.summary.foreign:
        reasons.append("On rows it had not seen, no model clearly beat one without these columns.")
    else:
        reasons.append(
            "No listed column passed an entry threshold that counts all the table's columns."
        )
    return reasons

"""The display on a terminal: a progress bar, each stage's scores, the funnel, the features."""

from pathlib import Path

import polars as pl
from rich import box
from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn
from rich.table import Table
from rich.text import Text

from featcut.cli.display import PlainDisplay
from featcut.cli.histogram import advice, histogram
from featcut.report.cuts import scored
from featcut.report.text import confirmed_features, funnel_line, q_text
from featcut.results.summary import (
    ScreenFacts,
    Summary,
    VarianceFacts,
)

_SCORES = {
    "variance": ("sd", "deviation"),
    "screen": ("score", "score alone"),
    "swap": ("score", "gain"),
    "lasso": ("score", "entry penalty"),
    "merge": ("score", "effect"),
}
_SHOWN_FEATURES = 30


def _number(value: float | None, form: str = ".3g") -> str:
    return "" if value is None else format(value, form)


class TerminalDisplay(PlainDisplay):
    def __init__(self, by_hand: bool) -> None:
        self._by_hand = by_hand
        self._console = Console(stderr=True, highlight=False)
        columns = TextColumn("{task.description}"), BarColumn(), TaskProgressColumn()
        self.bar = Progress(*columns, console=self._console, transient=True, redirect_stdout=False)
        self._task = self.bar.add_task("", total=1)

    def progress(self, work: str, share: float) -> None:
        self.bar.update(self._task, description=work, completed=share)
        self.bar.start()  # only now, since piped stages share the terminal and wait their turn

    def line(self, text: str, style: str = "") -> None:
        self._console.print(Text(text, style))

    def details(self, place: Path, summary: Summary) -> None:
        facts = summary.stages[-1]
        column, title = _SCORES[facts.name]
        scores = scored(pl.read_parquet(place / f"{facts.name}.scores.parquet", glob=False))
        if scores[column].count():
            self._console.print(_deciles(scores[column], title, self._console.width))
        if self._by_hand and isinstance(facts, VarianceFacts | ScreenFacts):
            self._console.print("", histogram(facts, scores), advice(facts, scores))
        if summary.finished:
            self.line(f"\n{funnel_line(summary)}", "bold")
            if summary.features:
                self._console.print(_features(summary))


def _deciles(scores: pl.Series, title: str, width: int) -> Table:
    table = Table(box=None, header_style="dim", padding=(0, 0, 0, 1))
    values = [_number(scores.quantile(decile / 10, "linear"), ".2g") for decile in range(11)]
    fits = sum(max(len(value), 4) + 1 for value in values) + len(title) + 2 <= width
    for decile in range(11):
        table.add_column(f"{decile * 10}%", justify="right", overflow="fold")
    table.add_row(*values, *([Text(title, "dim")] if fits else []))
    return table


def _features(summary: Summary) -> Table:
    """The confirmed ones first."""
    confirmed, towards = set(confirmed_features(summary)), summary.positive
    table = Table(box=box.SIMPLE_HEAD)
    table.add_column("feature", overflow="fold")
    effect = "effect\nper SD" + f"\nfor '{towards}'" * (towards is not None)
    for title in ("q-value", effect, "score\nlost\nwithout", "folds\nchose it"):
        table.add_column(Text(title), justify="right")
    evidence = sorted(summary.evidence, key=lambda each: each.feature not in confirmed)
    for place, each in enumerate(evidence[:_SHOWN_FEATURES]):
        if confirmed and place == len(confirmed):
            table.add_row(Text("not confirmed:", "italic"))
        size = _number(each.standardized) + f" for '{each.towards}'" * (each.towards != towards)
        loss, share = _number(each.loss_without, "z.3f"), _number(each.fold_frequency, ".0%")
        cells = map(Text, (each.feature, q_text(each.q_value), size, loss, share))
        table.add_row(*cells, style="bold" if each.feature in confirmed else "")
    if len(evidence) > _SHOWN_FEATURES:
        table.add_row(Text(f"and {len(evidence) - _SHOWN_FEATURES:,} more in features.csv", "dim"))
    return table

"""Progress and summaries on standard error: tables on a terminal, a plain line a stage off it."""

import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from featcut.cli.streams import say
from featcut.report.outcomes import outcome_line
from featcut.report.performance import metrics_line, subgroups_line
from featcut.report.text import block_lines, confirmed_line, score_line, stage_line, table_line
from featcut.results.summary import (
    Summary,
)

if TYPE_CHECKING:
    from featcut.run.cache.records import StageRecord


# Off a terminal, progress is a line: after so many seconds of silence, and ever more rarely.
_FIRST_SILENCE, _LONGEST_SILENCE = 3.0, 60.0


class Display:
    """Shows nothing."""

    def progress(self, work: str, share: float) -> None:
        pass

    def announce(self, record: StageRecord, reused: bool) -> None:
        pass

    def line(self, text: str, style: str = "") -> None:
        pass


class PlainDisplay(Display):
    def __init__(self) -> None:
        self._started = self._spoke = time.monotonic()

    def progress(self, work: str, share: float) -> None:
        now = time.monotonic()
        patience = min(max(_FIRST_SILENCE, (now - self._started) / 5), _LONGEST_SILENCE)
        if now - self._spoke > patience:
            self.line(f"... {work}: {share:.0%} ({now - self._started:.0f} s)")

    def line(self, text: str, style: str = "") -> None:
        self._spoke = time.monotonic()
        say(text)

    def details(self, place: Path, summary: Summary) -> None:
        pass

    def announce(self, record: StageRecord, reused: bool) -> None:
        summary = record.summary
        *before, stage = summary.stages
        if not before or before[-1].task != stage.task:
            self.line(f"table: {table_line(summary)}")
            if summary.inferred:
                self.line(f"inferred: {summary.inferred}", "yellow")
        for note in [] if before else summary.notes:
            self.line(f"note: {note}", "yellow")
        counts = stage_line(stage).partition(" (")[0] if summary.outcomes else stage_line(stage)
        self.line(counts + " [reused]" * reused, "bold")
        for note in stage.notes:
            if not any(note in earlier.notes for earlier in before):
                self.line(f"note: {note}", "yellow")
        if not summary.outcomes:
            self.details(record.place, summary)
        for name, own in summary.outcomes.items() if summary.finished else ():
            self.line(outcome_line(name, own))
            for line in block_lines(own):
                self.line(f"  {line}")
        for line in block_lines(summary):
            self.line(line)
        if any(each.q_value is not None for each in summary.evidence):
            self.line(confirmed_line(summary))
        if (found := summary.performance) is not None:
            self.line(metrics_line(found, summary.score.metric, summary.positive))
            if found.by:
                self.line(subgroups_line(found, summary.score.metric))
        if summary.finished:
            self.line(score_line(summary), "bold green" if stage.kept else "bold")


@contextmanager
def display(quiet: bool, by_hand: bool = False) -> Iterator[Display]:
    """`by_hand`: a single stage, whose user will judge where to cut."""
    if quiet or not sys.stderr.isatty():
        yield Display() if quiet else PlainDisplay()
        return
    from featcut.cli.terminal import TerminalDisplay

    shown = TerminalDisplay(by_hand)
    try:
        yield shown
    finally:
        shown.bar.stop()

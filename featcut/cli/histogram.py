"""A stage's scores as bars on a terminal, with the places where one might cut."""

from itertools import pairwise

import numpy as np
import polars as pl
from rich.console import Group
from rich.table import Table
from rich.text import Text

from featcut.report.cuts import UNITS_CAUTION, marks, natural_cuts
from featcut.results.summary import ScreenFacts, VarianceFacts

_BINS, _LONGEST_BAR = 12, 24
_STYLES = {"cut": "bold yellow", "jump": "bold magenta", "noise": "bold cyan"}


def histogram(facts: VarianceFacts | ScreenFacts, scores: pl.DataFrame) -> Table:
    """Best at the top. Each mark is an edge of the bins, so the count beside it is exact."""
    deviations = isinstance(facts, VarianceFacts)
    values = np.sort(scores["sd" if deviations else "score"].to_numpy())
    if deviations:
        values = values[values > 0]
        edges = np.geomspace(values[0], values[-1], _BINS + 1)[:-1].clip(min=values[0])
    else:
        edges = np.linspace(0, np.sqrt(values[-1]), _BINS + 1)[:-1] ** 2
    marked = marks(facts, scores)
    edges = np.unique([*edges, *(mark.value for mark in marked)])[::-1]
    above = [0, *(len(values) - values.searchsorted(edges)).tolist()]
    counts = [after - before for before, after in pairwise(above)]

    table = Table(box=None, header_style="dim", padding=(0, 0, 0, 2))
    for title in ("deviation from" if deviations else "score from", "columns", "in all"):
        table.add_column(title, justify="right")
    table.add_column("(log scale)")
    for edge, count, total in zip(edges, counts, above[1:], strict=True):
        length = int(np.ceil(_LONGEST_BAR * np.log1p(count) / np.log1p(max(counts))))
        table.add_row(f"{edge:.3g}", f"{count:,}", f"{total:,}", Text("█" * length, "blue"))
        for mark in (mark for mark in marked if mark.value == edge):
            table.add_row("─" * 8, "─" * 7, "─" * 6, mark.label, style=_STYLES[mark.look])
    return table


def advice(facts: VarianceFacts | ScreenFacts, scores: pl.DataFrame) -> Group:
    table = Table(box=None, header_style="dim", padding=(0, 0, 0, 2))
    table.add_column("to cut again, use", style="bold")
    table.add_column("keeps", justify="right")
    table.add_column("")
    for cut in natural_cuts(facts, scores, "--keep"):
        table.add_row(cut.flag, f"{cut.kept:,}", cut.place)
    caution = [Text(f"  {UNITS_CAUTION}", "dim")] * isinstance(facts, VarianceFacts)
    return Group(Text(), table, *caution)

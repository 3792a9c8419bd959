"""Small finished runs, and their reports as text."""

import html
import re
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks.planted import Planted
from featcut.run.job import Job
from featcut.settings import STAGES

SAMPLE = Path(__file__).parents[2] / "sample_data" / "batches.csv"
ODD_NAMES = [
    "<script>alert(1)</script>",
    "=1+1",
    "'=quoted",
    "007",
    "NA",
    "温度センサー",
    "ضغط الدم",
    "a_very_long_name_" * 8,
]
ODD_TARGET = '<img src="x.png">'


def run(folder, table, stages=STAGES, incoming=None, **settings):
    """The results folder of these stages on a frame or a file."""
    if isinstance(table, pl.DataFrame):
        table.write_parquet(folder / "table.parquet")
        table = folder / "table.parquet"
    given = {"target": "y", "threads": 1} | settings
    Job(table, folder / "out", given, lambda *_: None, lambda *_: None).run(stages, incoming)
    return folder / "out"


def planted_run(folder, task="regression", r2=0.8, **settings):
    table = Planted(60, true=3, r2=r2, task=task, suppressor=False).frame(200)
    event = {"event": "event"} if task == "survival" else {}
    return run(folder, table, task=task, **event, **settings)


def odd_names_run(folder):
    """Every odd name is selected, and `-twin` is a stand-in of `=1+1` that was cut."""
    rng = np.random.default_rng(0)
    x = rng.standard_normal((len(ODD_NAMES), 200))
    columns = dict(zip(ODD_NAMES, x, strict=True))
    columns["-twin"] = x[1] + 0.7 * rng.standard_normal(200)
    columns["<b>unwanted"] = rng.standard_normal(200)
    columns[ODD_TARGET] = x.sum(axis=0) + 0.3 * rng.standard_normal(200)
    return run(folder, pl.DataFrame(columns), target=ODD_TARGET, exclude=("<b>unwanted",))


def page(out):
    return (out / "report.html").read_text(encoding="utf-8")


def words(markup, section=None):
    """What a reader sees of the page, or of the part with this ID."""
    if section:
        markup = re.search(rf'(?s)<(section|header) id="{section}">.*?</\1>', markup)[0]
    return " ".join(
        html.unescape(
            re.sub(r"(?s)<style>.*</style>|<[^>]*>", " ", markup.replace("<wbr>", ""))
        ).split()
    )

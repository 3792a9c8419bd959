"""Ways to run featcut that several test files share."""

import json
import os
import subprocess
import sys
from pathlib import Path

import msgspec
import numpy as np
import polars as pl

from featcut.data.matrix.scanner import Scanner
from featcut.executors import on_threads
from featcut.families.encode import encode_target
from featcut.readers import table_from_frame
from featcut.resources import Resources
from featcut.run.chain import run_stages
from featcut.run.job import Job
from featcut.run.output.export import export_model
from featcut.settings import STAGES, Settings
from featcut.stages.plan import make_plan
from featcut.stages.study import prepare
from featcut.validation.evidence import feature_evidence
from featcut.validation.held_out import held_out
from featcut.validation.score import estimate

ROOT = Path(__file__).parent.parent
ENVIRONMENT = os.environ | {
    "PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}",
    "PYTHONWARNINGS": "error::DeprecationWarning,error::FutureWarning",
}


def shell(command, cwd, **more):
    arguments = ["bash", "-o", "pipefail", "-c", command]
    options = {"env": ENVIRONMENT, "stdin": subprocess.DEVNULL, "timeout": 200} | more
    return subprocess.run(arguments, cwd=cwd, capture_output=True, text=True, **options)


def pipe(data, flags=""):
    later = [f"featcut {stage} {data} --target y {flags} --features -" for stage in STAGES[1:]]
    return " | ".join([f"featcut variance {data} --target y {flags}", *later])


def job(data, out, stages=STAGES, incoming=None, **given):
    """The list of a job run in this process, and the stages that it reused."""
    reused = []

    def announce(record, was_reused):
        reused.extend([record.stage] * was_reused)

    listed = None if incoming is None else "".join(f"{name}\n" for name in incoming).encode()
    given = {name: v for name, v in ({"target": "y"} | given).items() if v is not None}
    names = Job(data, out, given, lambda *_: None, announce).run(tuple(stages), listed)
    return names.decode().splitlines(), reused


def summary(out):
    return json.loads((out / "summary.json").read_text())


def frame(x, **more):
    """`x` is (columns, rows); its columns are named x0, x1, ..."""
    return pl.DataFrame({**more, **{f"x{place}": column for place, column in enumerate(x)}})


def study(table, **given):
    events = {"event": "event"} if "event" in table.columns else {}
    settings = Settings(**{"target": "y", "threads": 1} | events | given)
    roles = {role: table[name] for role, name in settings.roles.items()}
    resources = Resources.allowed(settings)
    read = table_from_frame(table.drop(settings.roles.values()), settings, resources)
    read.roles = pl.DataFrame(roles)
    prepared = prepare(read, settings, Scanner(read.matrix, resources))
    return prepared if prepared.layout is None else make_plan(prepared, on_threads(resources))


class Run:
    """All five stages on a frame, without files."""

    def __init__(self, table, **given):
        self.study = study(table, **given)
        self.results = {stage: own for stage, (own,) in run_stages(self.study).items()}
        self.final = self.results["merge"]
        self.fitted = self.final.value
        self.names = self.listed("merge")
        self.held = held_out(self.study, self.fitted)
        self.score = msgspec.to_builtins(estimate(self.study, self.held))
        self.model = export_model(self.study, self.fitted.final.fit, self.final.kept)

    def listed(self, stage):
        return self.study.catalog.names(self.results[stage].kept)

    def table(self, stage, ending="scores.parquet"):
        return self.results[stage].tables[ending]

    def evidence(self):
        return feature_evidence(
            self.study, self.fitted, self.final.kept, self.model.scales_in_words(), self.held
        )

    def held_out(self):
        return self.held.table()

    def r2_on(self, fresh):
        y = fresh["y"].to_numpy()
        return 1 - np.mean((y - self.model.predict(fresh)["prediction"].to_numpy()) ** 2) / y.var()


TASKS = ["regression", "binary", "multiclass", "count", "survival"]


def example(task, weighted=False, rows=300, seed=0):
    rng = np.random.default_rng(seed)
    x = np.vstack([np.ones(rows), rng.normal(size=(4, rows))])
    signal = 0.7 * x[1] - 0.5 * x[2]
    noisy = signal + rng.logistic(size=rows)
    roles = {
        "regression": {"target": noisy},
        "binary": {"target": noisy > 0},
        "multiclass": {"target": np.digitize(noisy, [-1, 1])},
        "count": {"target": rng.poisson(np.exp(signal))},
        "survival": {  # whole times, so that many are tied
            "target": np.ceil(4 * rng.exponential(np.exp(-signal))),
            "event": rng.random(rows) < 0.7,
        },
    }[task] | ({"weights": rng.uniform(0.2, 3, rows)} if weighted else {})
    return x, encode_target(
        pl.DataFrame(roles), Settings(task=task, **{r: r for r in roles})
    ).outcome

"""Recovery, coverage and false alarms on made-up tables.

python -m benchmarks.accuracy [--runs N] [--seed N] [TABLE or CASE ...] [rules [FILE.parquet ...]]
"""

import argparse
import multiprocessing
from dataclasses import replace

import numpy as np
import polars as pl

from benchmarks.batches import BATCH_NULLS, BATCHED, batched_run
from benchmarks.discoveries import DISCOVERIES, METHODS, discovery_run
from benchmarks.independent import INDEPENDENT
from benchmarks.nulls import NULLS
from benchmarks.planted import Planted
from benchmarks.rules import show_rules
from benchmarks.several import SEVERAL_NULLS
from benchmarks.swaps import SWAPS, swap_run
from benchmarks.untidy import untidy_run
from featcut import FeatcutSelector
from featcut.data.matrix.scanner import Scanner
from featcut.families.encode import encode_target
from featcut.readers import table_from_frame
from featcut.resources import Resources
from featcut.settings import Settings
from featcut.stages.study import prepare

FRESH_ROWS = 20_000
SMALL = Planted(1000, true=5, r2=0.65)
PLANTED = {  # rows, table, runs
    "few-true": (150, SMALL, 100),
    "dense": (300, Planted(500, true=100, r2=0.7, suppressor=False), 100),
    "log-normal": (200, replace(SMALL, skewed=True), 100),
    "two-classes": (300, replace(SMALL, task="binary", r2=0.8), 100),
    "small": (60, Planted(500, true=2, suppressor=False), 100),
    "large": (2000, Planted(1000), 100),
    "wide": (3000, Planted(20_000), 10),
    "wide-binary": (3000, Planted(20_000, task="binary"), 10),
}


def planted_run(name, seed):
    rows, planted, _ = PLANTED[name]
    planted = replace(planted, seed=seed)
    x, outcome = planted.draw(rows)
    selector = FeatcutSelector(threads=1).fit(x.T, outcome["y"])
    found = {planted.names[place] for place in selector.get_support(indices=True)}
    x, outcome = planted.draw(FRESH_ROWS, sample=1)
    needed = {"x0", *selector.model_.numeric_columns}
    eta = selector.model_.linear_predictor(pl.DataFrame({n: x[int(n[1:])] for n in needed}))
    fresh = encode_target(pl.DataFrame({"target": outcome["y"]}), Settings(target="y"))
    score, claimed, true = fresh.outcome.score(eta), selector.score_, len(found & planted.answer)
    covered = claimed["low"] <= score <= claimed["high"]
    width = claimed["high"] - claimed["low"]
    return bool(found), true, len(found) - true, score, claimed["value"] - score, width, covered


def null_run(name, seed):
    x, arguments, settings = (NULLS | BATCH_NULLS | SEVERAL_NULLS)[name](
        np.random.default_rng([seed, *name.encode()])
    )
    selector = FeatcutSelector(threads=1, skip_score=True, **settings).fit(x, **arguments)
    return bool(set(selector.features_) - set(settings.get("always", ()))), bool(selector.inferred_)


def independent_run(name, seed):
    x, y = {case.__name__: case for case in INDEPENDENT}[name](np.random.default_rng(seed))
    settings = Settings(target="y", threads=1)
    resources = Resources.allowed(settings)
    table = replace(table_from_frame(x, settings, resources), roles=pl.DataFrame({"target": y}))
    study = prepare(table, settings, Scanner(table.matrix, resources))
    return (bool(study.layout.structure.inferred),)


RECOVERY = {"signal": ".0%", "true": ".1f", "false": ".1f", "fresh score": ".3f"}
RECOVERY |= {"reported - fresh": "+.3f", "width": ".3f", "covered": ".1%"}
ALARMS = {"false alarms": ".1%", "inferred": ".0%"}
TABLES = {  # a run, its cases with their numbers of runs, and its columns with their formats
    "planted": (planted_run, {name: runs for name, (*_, runs) in PLANTED.items()}, RECOVERY),
    "nulls": (null_run, dict.fromkeys(NULLS, 200), ALARMS),
    "batched": (batched_run, dict.fromkeys(BATCHED, 100), RECOVERY),
    "batch-nulls": (null_run, dict.fromkeys(BATCH_NULLS, 200), ALARMS),
    "several-nulls": (null_run, dict.fromkeys(SEVERAL_NULLS, 200), ALARMS),
    "independent": (
        independent_run,
        {case.__name__: 200 for case in INDEPENDENT},
        {"inferred": ".1%"},
    ),
    "untidy": (
        untidy_run,
        {"everyday quirks": 200},
        {"fresh score": ".3f", "possible": ".3f", "within 0.1": ".1%"}
        | {"covered": ".1%", "wrong guess": ".1%"},
    ),
    "discoveries": (
        discovery_run,
        {name: runs for name, (_, runs) in DISCOVERIES.items()},
        {
            f"{method}: {figure}": form
            for method in METHODS
            for figure, form in (("true", ".1f"), ("false share", ".3f"), ("strictly", ".3f"))
        },
    ),
    "swaps": (
        swap_run,
        dict.fromkeys(SWAPS, 10),
        {"no proposals": ".3f", "with proposals": ".3f", "gain": "+.3f"},
    ),
}


def main():
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("names", nargs="*", default=[*TABLES, "rules"])
    parser.add_argument("--runs", type=int)
    parser.add_argument("--seed", type=int, default=2000)
    asked = parser.parse_args()

    def show(name, results, forms):
        means = map(format, np.mean(results, axis=0), forms.values(), strict=True)
        print("|", " | ".join([name, str(len(results)), *means]), "|", flush=True)

    with multiprocessing.get_context("spawn").Pool() as pool:
        for title, (run, cases, forms) in TABLES.items():
            if not (chosen := [name for name in cases if {title, name} & set(asked.names)]):
                continue
            print("\n| case | runs |", " | ".join(forms), "|\n" + "|---" * (2 + len(forms)) + "|")
            everything = []
            for name in chosen:
                seeds = range(asked.seed, asked.seed + (asked.runs or cases[name]))
                results = pool.starmap(run, [(name, seed) for seed in seeds], chunksize=1)
                everything += results
                show(name, results, forms)
            show("**all**", everything, forms)
        if "rules" in asked.names:
            show_rules(pool, [name for name in asked.names if ".parquet" in name], asked.runs)


if __name__ == "__main__":
    main()

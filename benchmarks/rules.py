"""What each of the engine's rules is worth: the paired change when it alone is switched off."""

from dataclasses import replace
from unittest.mock import patch

import numpy as np
import polars as pl
from sklearn.model_selection import KFold, StratifiedKFold

from benchmarks.planted import Planted
from featcut import tuning
from featcut.data.matrix.scanner import Scanner
from featcut.executors import on_threads
from featcut.families.encode import encode_target
from featcut.readers import table_from_frame
from featcut.resources import Resources
from featcut.run.chain import run_stage
from featcut.run.output.export import export_model
from featcut.settings import STAGES, Settings
from featcut.stages.plan import make_plan
from featcut.stages.study import prepare

RULES = {  # the first stage that it is used in, and the constants that switch it off
    "ten folds on few rows": ("variance", {"SMALL_TABLE": 0}),
    "logs of long tails": ("variance", {"LONG_TAILED": np.inf}),
    "winsorising": ("variance", {"WILD_FENCE": np.inf}),
    "pairs of columns": ("swap", {"PAIR_ANCHORS": 0}),
    "rescreens and curves": ("swap", {"RESCREENS": 0}),
    "looking ahead": ("swap", {"LOOK_AHEAD": 0}),
    "the relaxed LASSO": ("lasso", {"MOST_RELAXED_TERMS": 0}),
    "other scales of the columns": ("lasso", {"SCALE_SHARE": 1}),
    "the rule for spectra": ("lasso", {"CANCELLING": np.inf}),
    "averaging": ("lasso", {"TEMPERATURE": 1e-3}),
    "the ridge in choosing": ("lasso", {"SELECTION_RIDGE": 0}),
    "the ridge in fitting": ("lasso", {"PROJECTION_RIDGE": 0}),
    "eight free columns": ("lasso", {"FEW_FEATURES": 0}),
    "the trees' slope": ("lasso", {"TREE_SLOPES": (1.0,)}),
    "the trees' shares": ("lasso", {"TREE_SHARES": (0.5,)}),
}
FOLDS, FRESH_ROWS = 5, 3000
PLANTED = {
    "few-true": (150, Planted(1000, true=5, r2=0.65)),
    "dense": (300, Planted(500, true=100, suppressor=False)),
    "log-normal": (200, Planted(1000, true=5, r2=0.65, skewed=True)),
    "two-classes": (300, Planted(1000, true=5, r2=0.8, task="binary")),
}


def train_and_test(name, number):
    """Of a planted table, or of a Parquet file with a `target`, or a `time` and an `event`."""
    if name in PLANTED:
        rows, planted = PLANTED[name]
        planted = replace(planted, seed=number)
        return planted.frame(rows), planted.frame(FRESH_ROWS, sample=1)
    table = pl.read_parquet(name).rename({"target": "y", "time": "y"}, strict=False)
    strata = table["event" if "event" in table.columns else "y"]
    folds = KFold if strata.n_unique() > 20 else StratifiedKFold
    splits = folds(FOLDS, shuffle=True, random_state=number // FOLDS).split(strata, strata)
    return (table[rows] for rows in list(splits)[number % FOLDS])


def outcome_of(table):
    events = {"event": "event"} if "event" in table.columns else {}
    labels = not events and 2 < table["y"].n_unique() <= 10 and not table["y"].dtype.is_float()
    settings = Settings(target="y", task="multiclass" if labels else None, **events)
    return pl.DataFrame({role: table[name] for role, name in settings.roles.items()}), settings


def with_each_rule_off(name, number, rules=RULES):
    """The fresh score and the number of features with all rules, and then without each."""
    train, test = train_and_test(name, number)
    roles, settings = outcome_of(train)
    settings = replace(settings, threads=1, skip_score=True)
    resources = Resources.allowed(settings)
    table = table_from_frame(train.drop(settings.roles.values()), settings, resources)
    truth = encode_target(outcome_of(pl.concat([train, test]))[0], settings).outcome
    truth, incoming = truth.take(np.arange(len(train), truth.rows)), {}

    def run_from(first, before):
        if first == STAGES[0]:
            scanner = Scanner(table.matrix, resources)
            study = prepare(replace(table, roles=roles), settings, scanner)
            before |= {"plan": make_plan(study, on_threads(resources)), first: None}
        for stage, following in zip(STAGES, [*STAGES[1:], None], strict=True):
            if STAGES.index(stage) >= STAGES.index(first):
                result = run_stage(before["plan"], stage, before[stage])
                before[following] = result.value
        model = export_model(before["plan"], result.value.final.fit, result.kept)
        return truth.score(model.linear_predictor(test)), len(model.features)

    found = [run_from(STAGES[0], incoming)]
    for stage, constants in rules.values():
        with patch.multiple(tuning, **constants):
            found.append(run_from(stage, incoming.copy()))
    return found


def show_rules(pool, files, runs):
    tasks = [(name, number) for name in [*PLANTED, *files] for number in range(runs or FOLDS)]
    scores, sizes = np.transpose(pool.starmap(with_each_rule_off, tasks, chunksize=1))
    print("\n| without | runs | change of score | its standard error | features |")
    print("|---" * 5 + "|")
    for rule, own, size in zip(RULES, scores[1:] - scores[0], sizes[1:], strict=True):
        ratio = np.exp(np.log(size.clip(1) / sizes[0].clip(1)).mean())
        error = own.std() / np.sqrt(len(own))
        print(f"| {rule} | {len(own)} | {own.mean():+.4f} | {error:.4f} | x {ratio:.2f} |")

"""Studies in batches whose outcomes differ, and which shift a third of the columns."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from featcut import FeatcutSelector
from featcut.families.encode import encode_target
from featcut.settings import Settings

COLUMNS, TRUE, FRESH_ROWS = 300, 3, 5000


@dataclass(frozen=True)
class Batched:
    task: str
    batches: int
    size: int
    effect: float = 0.0  # of each true column, on the link's scale
    varying: float = 0.0  # the deviation of that effect between batches, as a share of it
    matched: bool = False  # each batch has one case

    def draw(self, rng, batches=None, size=None):
        """The features, and the arguments of `fit`."""
        batches, size = batches or self.batches, size or self.size
        batch = np.arange(batches).repeat(size)
        z = rng.standard_normal((COLUMNS, len(batch)))
        level = rng.standard_normal(batches)
        # The shifts go with the outcome's level, which is what misleads.
        shifts = 1.5 * rng.standard_normal((COLUMNS, batches)) + level
        shifts *= (np.arange(COLUMNS) % 3 == 0)[:, None]
        effects = self.effect * (1 + self.varying * rng.standard_normal(batches))
        eta = level[batch] + effects[batch] * z[:TRUE].sum(axis=0)
        x = pl.from_numpy((z + shifts[:, batch]).T, orient="row")
        return x, self._outcome(eta, batches, rng) | {"batch": batch}

    def _outcome(self, eta, batches, rng):
        if self.matched:
            luck = (eta + rng.gumbel(size=len(eta))).reshape(batches, -1)
            return {"y": (luck == luck.max(axis=1, keepdims=True)).ravel().astype(int)}
        if self.task == "binary":
            return {"y": (eta + rng.logistic(size=len(eta)) > 0).astype(int)}
        if self.task == "multiclass":
            classes = np.digitize(eta + rng.logistic(size=len(eta)), [-1, 1])
            return {"y": np.array(list("abc"))[classes]}
        if self.task == "count":
            return {"y": rng.poisson(np.exp(eta))}
        if self.task == "survival":
            time, seen = rng.exponential(np.exp(-eta)), rng.exponential(4, len(eta))
            return {"y": np.minimum(time, seen), "event": time < seen}
        return {"y": eta + rng.standard_normal(len(eta))}


def null(study, declared=True):
    def case(rng):
        x, arguments = study.draw(rng)
        if not declared:
            x = x.with_columns(plate=pl.Series([f"P{n}" for n in arguments.pop("batch")]))
        return x, arguments, {"task": study.task}

    return case


TASKS = ("regression", "binary", "survival")
BATCH_NULLS = {
    **{f"batches-{t}": null(Batched(t, 4, 30)) for t in (*TASKS, "multiclass", "count")},
    **{f"pairs-{t}": null(Batched(t, 50, 2, matched=t == "binary")) for t in TASKS},
    "plates-inferred": null(Batched("binary", 12, 12), declared=False),
}
BATCHED = {
    "cohorts-regression": Batched("regression", 4, 60, 0.7),
    "cohorts-binary": Batched("binary", 4, 90, 1.2),
    "cohorts-survival": Batched("survival", 4, 70, 0.7),
    "cohorts-varying": Batched("regression", 6, 80, 0.7, varying=0.3),
    "matched-regression": Batched("regression", 150, 2, 0.8),
    "matched-binary": Batched("binary", 200, 2, 1.0, matched=True),
    "matched-survival": Batched("survival", 200, 2, 1.0),
}


def fresh_score(study, model, rng):
    """In one new cohort, or in many new pairs."""
    shape = (FRESH_ROWS // 2, 2) if study.size == 2 else (1, FRESH_ROWS)
    x, arguments = study.draw(rng, *shape)
    roles = {"target": arguments["y"]} | {k: v for k, v in arguments.items() if k == "event"}
    settings = Settings(task=study.task, **{role: role for role in roles})
    outcome = encode_target(pl.DataFrame(roles), settings).outcome.within(arguments["batch"])
    return outcome.score(model.linear_predictor(x.with_columns(batch=arguments["batch"] + 10_000)))


def batched_run(name, seed):
    study, rng = BATCHED[name], np.random.default_rng([seed, *name.encode()])
    x, arguments = study.draw(rng)
    selector = FeatcutSelector(threads=1, task=study.task).fit(x, **arguments)
    score, claimed = fresh_score(study, selector.model_, rng), selector.score_
    true = int(selector.get_support()[:TRUE].sum())
    width, covered = claimed["high"] - claimed["low"], claimed["low"] <= score <= claimed["high"]
    false = len(selector.features_) - true
    return bool(selector.features_), true, false, score, claimed["value"] - score, width, covered

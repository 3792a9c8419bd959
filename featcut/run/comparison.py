"""Which block is worth having: each one alone, and all without it, on the run's own folds."""

from dataclasses import replace

import numpy as np
import scipy.special
from msgspec import structs

from featcut.arrays import Indices
from featcut.results.summary import BlockFacts
from featcut.run.chain import run_stage
from featcut.settings import STAGES
from featcut.stages.plan import Plan
from featcut.stages.study import keep_nothing
from featcut.stages.values import Fitted, Value
from featcut.validation.held_out import HeldOut, held_out
from featcut.validation.predictions import Predictions, jackknife_variance
from featcut.validation.score import estimate


def block_facts(
    plan: Plan, fitted: Fitted, kept: Indices, held: HeldOut | None
) -> list[BlockFacts]:
    found, candidates = [], fitted.candidates.columns
    for name, own in plan.table.blocks.items():
        columns, selected = (int(np.isin(each, own).sum()) for each in (plan.candidates, kept))
        facts, inside = BlockFacts(name, columns, selected), np.isin(candidates, own)
        if plan.settings.compare_blocks and held is not None and 0 < inside.sum() < len(inside):
            alone = estimate(plan, _held_out_with(plan, fitted, candidates[inside]))
            without = _held_out_with(plan, fitted, candidates[~inside]).predictions
            figures = alone.value, alone.low, alone.high, *_loss(held.predictions, without, plan)
            facts = BlockFacts(*structs.astuple(facts)[:3], *figures)
        found += [facts] * bool(columns)
    return found


def _held_out_with(plan: Plan, fitted: Fitted, columns: Indices) -> HeldOut:
    plan = replace(plan, cached=keep_nothing)
    value: Value = replace(fitted.candidates, columns=columns, ruled_out=[])
    for stage in STAGES[1:]:
        value = run_stage(plan, stage, value).value
    assert isinstance(value, Fitted)
    held = held_out(plan, value)
    assert held is not None
    return held


def _loss(whole: Predictions, without: Predictions, plan: Plan) -> list[float | None]:
    """With its 95% interval, from a jackknife that leaves the same rows out of both."""
    (rests, factor), (others, _) = (each.jackknife(plan.settings.seed) for each in (whole, without))
    losses = [rest.score() - other.score() for rest, other in zip(rests, others, strict=True)]
    variance, freedom = jackknife_variance(np.array(losses))
    loss = whole.score() - without.score()
    half = float(scipy.special.stdtrit(freedom, 0.975) * np.sqrt(variance * factor))
    return [loss + side * half if np.isfinite(loss) else None for side in (0, -1, 1)]

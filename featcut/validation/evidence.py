"""What speaks for each selected feature."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from featcut import tuning
from featcut.arrays import Indices
from featcut.learners.fit import Fit
from featcut.learners.importance import predictions_without
from featcut.model.terms import column_of, columns_of, inputs_of, variables_of
from featcut.results.summary import Evidence
from featcut.stages.plan import Plan
from featcut.stages.values import Fitted
from featcut.validation.held_out import HeldOut
from featcut.validation.stand_ins import stand_ins


def frequencies(lists: Sequence[Indices]) -> dict[int, float]:
    """The share of the lists that has each column."""
    counts = Counter(column for each in lists for column in each.tolist())
    return {column: count / len(lists) for column, count in counts.items()}


def leading_terms(fit: Fit, columns: Indices) -> list[tuple[int, int, int]]:
    """Per column, of its largest coefficient: the term's place, the variable, and the output."""
    largest: dict[int, tuple[int, int, int]] = {}
    for place in np.argsort(-abs(fit.coef).max(axis=1), kind="stable").tolist():
        output = int(abs(fit.coef[place]).argmax())
        for variable in variables_of([inputs_of(fit.terms[place])]).tolist():
            largest.setdefault(column_of(variable), (place, variable, output))
    return [largest[column] for column in columns.tolist()]


def feature_evidence(
    plan: Plan, fitted: Fitted, columns: Indices, scales: dict[str, str], held: HeldOut | None
) -> list[Evidence]:
    """A feature of several levels, products or classes shows its largest coefficient."""
    fit, catalog, outcome = fitted.final.fit, plan.catalog, plan.outcome
    design, leading = fit.design(plan.final), leading_terms(fit, columns)
    near = stand_ins(plan, np.array([variable for _, variable, _ in leading], np.intp))
    losses = {} if held is None else _losses_without(held, columns)
    in_folds = frequencies([columns_of(each.fit.terms) for each in fitted.folds])
    in_halves = frequencies(fitted.subsamples)

    found = []
    for (place, variable, output), others in zip(leading, near, strict=True):
        term, column = fit.terms[place], column_of(variable)
        standardized = float(fit.coef[place, output] * design.training.scale.unit)
        sd = float(design.standardiser.sd[design.slot[variable]])
        which = f", class {outcome.classes[output]}" if outcome.outputs > 1 else ""
        found.append(
            Evidence(
                feature=catalog.all_names[column],
                coefficient=standardized / sd if term == (variable,) else None,
                standardized=standardized,
                coefficient_of=catalog.label(term) + which,
                loss_without=losses.get(column),
                fold_frequency=in_folds.get(column, 0.0) if fitted.folds else None,
                stability=in_halves.get(column, 0.0) if fitted.subsamples else None,
                stand_ins=others,
                scale=scales[catalog.all_names[column]],
                q_value=fitted.q_values.get(column),
                towards=outcome.classes[output - outcome.outputs] if outcome.classes else None,
            )
        )
    return found


def _losses_without(held: HeldOut, columns: Indices) -> dict[int, float]:
    """The fall in the held-out score when a model's other terms must stand in for a feature."""
    if any(part.model.fit.trees for part in held.parts):
        columns = columns[: tuning.MOST_LOSSES_WITH_TREES]
    plan = held.plan
    by_part = plan.scanner.resources.map(
        lambda p: predictions_without(p.training, p.model.fit, columns, plan.rows(p.rows)),
        held.parts,
    )
    score = held.predictions.score()
    losses = plan.scanner.resources.map(
        lambda each: score - held.predictions.score(np.hstack(each)), zip(*by_part, strict=True)
    )
    pairs = zip(columns.tolist(), losses, strict=True)
    return {column: loss for column, loss in pairs if np.isfinite(loss)}

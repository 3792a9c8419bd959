"""From the final fit to a Model, which speaks in the file's own names and units."""

from collections import Counter
from dataclasses import astuple

import numpy as np
from msgspec import structs

from featcut.arrays import Indices
from featcut.data.dependence.batches import Batching
from featcut.learners.catalog import Catalog
from featcut.learners.design import Design
from featcut.learners.fit import Fit
from featcut.model.batches import BatchEffects
from featcut.model.forest import Forest
from featcut.model.inputs import Input, Log, Standard
from featcut.model.saved import Model, ModelTerm, RowNormalisation
from featcut.model.terms import (
    Basis,
    Term,
    basis_of,
    column_of,
    columns_in,
    curve_of,
    inputs_of,
    is_effect,
    singles,
    squash_for,
)
from featcut.run.output.export_checks import require_same_predictions, usual_values
from featcut.stages.plan import Plan
from featcut.validation.held_out import covariates_alone


def export_model(plan: Plan, fit: Fit, columns: Indices) -> Model:
    """`columns` are those of the fit, best first."""
    model, variables = _exported(plan, fit, columns)
    covariates, structure = None, plan.layout.structure
    if 0 < len(always := plan.catalog.always) <= len(columns):
        covariates = _exported(plan, covariates_alone(plan.final, fit), always)[0]
    require_same_predictions(plan, fit, model)
    return structs.replace(
        model,
        outcome_codes=plan.layout.codes,
        variants=plan.table.variants_among(model.numeric_columns),
        threshold=plan.final.observed.threshold(),
        usual=usual_values(plan, variables),
        related_rows=any(
            each is not None for each in (structure.groups, structure.times, structure.batching)
        ),
        covariances=_covariances(plan, fit, variables),
        covariates=covariates,
    )


def _exported(plan: Plan, fit: Fit, columns: Indices) -> tuple[Model, list[int]]:
    """What predicts, and the variable of each of its inputs."""
    catalog, roles, design = plan.catalog, plan.settings.roles, fit.design(plan.final)
    importance = {column: place for place, column in enumerate(columns.tolist())}
    used = (variable for variable in design.variables.tolist() if column_of(variable) in importance)
    variables = sorted(used, key=lambda variable: importance[column_of(variable)])
    inputs = [_input(plan, design, variable) for variable in variables]
    terms = _terms(design, fit, variables)
    if catalog.absorbed in importance:
        for level_input, coef in _absorbed_levels(design, fit):
            name = f"{level_input.column}={level_input.level}"
            terms.append(ModelTerm(name, "column", [len(inputs)], coef))
            inputs.append(level_input)
    intercept, batches = fit.coef[fit.terms.index(())], None
    if plan.layout.structure.batching is not None:
        intercept = intercept + fit.level_when_new(design)[:, 0]
        batches = _batch_effects(plan.layout.structure.batching, design, fit, variables)
    features, row_maps = catalog.names(columns), _row_maps(plan, variables)
    model = Model(
        task=plan.outcome.task,
        features=features,
        intercept=design.training.scale.unstandardised(intercept).tolist(),
        inputs=inputs,
        terms=sorted(terms, key=lambda term: sorted(term.inputs)),
        classes=plan.outcome.classes,
        categories={
            catalog.all_names[c]: catalog.levels[c] for c in importance if c in catalog.levels
        },
        outcome_columns=[roles[role] for role in ("target", "event") if role in roles],
        id_column=plan.table.id_column,
        layer=plan.settings.layer,
        row_map=next(iter(row_maps), None),
        further_row_maps=row_maps[1:],
        gaps={name: own for name, own in plan.table.gaps.items() if name in features},
        tables=plan.table.tables,
        log_outcome=fit.retransformation(design),
        forest=None if fit.trees is None else _forest(fit.trees.forest, design, variables),
        batches=batches,
    )
    return model, variables


def _batch_effects(
    batching: Batching, design: Design, fit: Fit, variables: list[int]
) -> BatchEffects | None:
    """A saved model centres no term, so each level takes up the means of its batch."""
    if batching.column is None:
        return None
    assert design.outcome.batches is not None
    levels = fit.levels(design) - fit.level_when_new(design) - fit.on(design).T @ design.level_means
    levels, known = levels.T * design.training.scale.unit, design.outcome.batches.present
    shifted = design.variables[design.shifted].tolist() if fit.shifts_from else []
    return BatchEffects(
        batching.column,
        {batching.names[batch]: levels[batch].tolist() for batch in known},
        sorted(map(variables.index, shifted)),
        fit.shifts_from or 2,
    )


def _absorbed_levels(design: Design, fit: Fit) -> list[tuple[Input, list[float]]]:
    """A saved model has a plain indicator for each level, with its coefficients."""
    catalog, plain = design.training.catalog, Standard(0.0, 1.0, 0.0, 1.0)
    assert catalog.absorbed is not None
    coefs = design.absorbed_effects(fit.on(design)) * design.training.scale.unit
    name, levels = catalog.all_names[catalog.absorbed], catalog.levels[catalog.absorbed]
    return [
        (Input(name, level, plain), own) for level, own in zip(levels, coefs.tolist(), strict=True)
    ]


def _forest(forest: Forest, design: Design, variables: list[int]) -> Forest:
    """On the model's own order of inputs, and in the outcome's own unit."""
    places = [*map(variables.index, design.variables.tolist()), -1]
    leaves = np.array(forest.leaves) * design.training.scale.unit
    return structs.replace(forest, input=[places[n] for n in forest.input], leaves=leaves.tolist())


def _input(plan: Plan, design: Design, variable: int) -> Input:
    done, names, slot = plan.preprocessing, plan.catalog.all_names, design.slot[variable]
    column, basis = column_of(variable), basis_of(variable)
    low, high, center, unit = (
        float(each[0]) for each in astuple(done.scales_of(np.array([column]), basis))
    )
    previous = -1 if done.previous is None else int(done.previous[column])
    knots = np.full(1, np.nan) if done.knots is None else done.knots[column]
    return Input(
        names[column],
        plan.catalog.level(variable),
        Standard.of(design.standardiser, slot),
        effects=design.effects[slot].tolist() if slot in design.effects else None,
        codes=done.codes[column][~np.isnan(done.codes[column])].tolist(),
        row_mapped=bool(done.is_mapped(np.array([column]), basis)[0]),
        minus=names[previous] if previous >= 0 else None,
        least=low if np.isfinite(low) else None,
        most=high if np.isfinite(high) else None,
        log=Log(center, unit) if unit else None,
        ranks=None if np.isnan(knots[0]) else knots.tolist(),
        indicates="missing" if basis == Basis.MISSING else None,
    )


def _row_maps(plan: Plan, variables: list[int]) -> list[RowNormalisation]:
    """Those that the variables use."""
    done, found = plan.preprocessing, []
    if done.row_map_of is None:
        return []
    mapped = [v for v in variables if done.is_mapped(np.array([column_of(v)]), basis_of(v))[0]]
    for place in np.unique(done.row_map_of[list(map(column_of, mapped))]):
        columns = plan.catalog.by_name(np.flatnonzero(done.row_map_of == place))
        codes = [tuple(own[~np.isnan(own)].tolist()) for own in done.codes[columns]]
        names, ((usual, _),) = plan.catalog.names(columns), Counter(codes).most_common(1)
        others = {name: list(own) for name, own in zip(names, codes, strict=True) if own != usual}
        found.append(RowNormalisation(done.row_maps[place], names, list(usual), others))
    return found


def _covariances(plan: Plan, fit: Fit, variables: list[int]) -> list[list[float]]:
    z = fit.design(plan.final).standardised(np.array(variables, np.intp))
    full = (z @ z.T / len(plan.final.rows)).round(4)
    return [row[: place + 1] for place, row in enumerate(full.tolist())]


def _is_absorbed(catalog: Catalog, term: Term) -> bool:
    return len(term) == 1 and column_of(term[0]) == catalog.absorbed and is_effect(term[0])


def _terms(design: Design, fit: Fit, variables: list[int]) -> list[ModelTerm]:
    catalog = design.training.catalog
    slot = {variable: place for place, variable in enumerate(variables)}
    pairs = zip(fit.terms, fit.coef * design.training.scale.unit, strict=True)
    coef = {
        term: own for term, own in pairs if columns_in(term) and not _is_absorbed(catalog, term)
    }
    terms = [
        ModelTerm(
            group.name(catalog),
            "component",
            [slot[member] for member in group.members],
            (group.loadings @ [coef.pop(term) for term in singles(group.members)]).tolist(),
            loadings=group.loadings.tolist(),
            explained_variance=group.explained,
        )
        for group in fit.groups
    ]
    first_derived = len(design.terms) - len(design.derived_standardiser.sd)
    for term, own in coef.items():
        name, inputs = catalog.label(term), [slot[variable] for variable in inputs_of(term)]
        if (place := design.place[term] - first_derived) < 0:
            terms.append(ModelTerm(name, "column", inputs, own.tolist()))
            continue
        standard, curve = Standard.of(design.derived_standardiser, place), curve_of(term)
        squash = squash_for(len(term))
        terms.append(
            ModelTerm(
                name, "curve" if curve else "product", inputs, own.tolist(), standard, curve, squash
            )
        )
    return terms

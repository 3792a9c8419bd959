"""From an opened source to a `Table`: roles, IDs, categories, and what is set aside."""

import re
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from featcut import memory
from featcut.arrays import Mask
from featcut.data.dependence.names import SUBJECT_NAME
from featcut.data.matrix.joined import JoinedMatrix, Part
from featcut.data.matrix.protocol import Matrix
from featcut.data.matrix.store import Placement, Store
from featcut.data.table import Table
from featcut.errors import NO_TARGET, DataError, UsageError
from featcut.readers.columns.descriptors import add_descriptors, named_descriptors
from featcut.readers.columns.exact import as_text
from featcut.readers.columns.identifiers import numeric_identifiers
from featcut.readers.columns.missing_codes import without_codes
from featcut.readers.columns.names import quoted, respelled, some, suggestion
from featcut.readers.columns.settling import ColumnKinds
from featcut.readers.columns.spelling import sort_cells
from featcut.readers.columns.summary_rows import refuse_summary_row
from featcut.readers.columns.words import Words
from featcut.readers.dataset import Dataset, try_transposed
from featcut.readers.source import Leftovers, Source, text_cells
from featcut.resources import Resources
from featcut.settings import Settings, flag
from featcut.tuning import MOST_DESCRIPTORS


def named_columns(settings: Settings) -> list[str]:
    """Those that a reader will be asked for by name."""
    return [
        *settings.roles.values(),
        *settings.targets,
        *settings.always,
        *filter(None, [settings.id]),
    ]


def with_default_target(settings: Settings, of_format: str | None, needed: bool) -> Settings:
    if settings.targets:
        return settings
    if settings.target is None and of_format not in settings.always:
        settings = replace(settings, target=of_format)
    if needed and settings.target is None:
        raise UsageError(NO_TARGET)
    return settings


def require_room(source: Source, resources: Resources) -> None:
    memory.require(memory.for_run(source.rows, len(source.names)), resources.memory)


def _respelled(settings: Settings, spellings: dict[str, str]) -> Settings:
    names: dict[str, Any] = {role: spellings.get(n, n) for role, n in settings.roles.items()}
    for setting in ("always", "exclude"):
        names[setting] = tuple(spellings.get(name, name) for name in getattr(settings, setting))
    return replace(settings, **names)


def assemble(
    dataset: Dataset, settings: Settings, placement: Placement, resources: Resources
) -> Table:
    source = dataset.source
    named = [*settings.roles.values(), *settings.always, *settings.exclude]
    settings = _respelled(settings, dataset.respellings(named))
    _check_names(dataset, settings)
    in_roles = list(settings.roles.values())
    taken = {*in_roles, *settings.always, *settings.exclude, *source.index, settings.id}
    outcomes = [name for name in dataset.matching(settings.targets) if name not in taken]
    in_roles += outcomes
    covariates = [name for name in dict.fromkeys(settings.always) if name in dataset.outside]
    candidates = dataset.id_candidates(settings.id, [*in_roles, *settings.always])
    describing = _describing(dataset, [*in_roles, *settings.always])
    words, typed = Words(source.rows, resources.memory, placement.folder), Leftovers()
    # Beside a sparse or packed matrix, the store holds only the covariates.
    if (compact := source.compact(placement)) is None:
        store = placement.create(source.rows, len(source.names))
        watched = source.positions([*in_roles, *candidates, *describing])
        for found in source.fill(store, list(watched.values())):
            for cells in found.text:
                words.add(cells)
            typed.booleans += found.booleans
            typed.unreadable |= found.unreadable
    else:
        store = Store(source.rows)
    ids, columns = dataset.fetch([*in_roles, *covariates, *describing], candidates, settings.id)
    refuse_summary_row(source, store, ids)

    notes = [*source.notes, *dataset.notes]
    if source.sample_ids is not None and (repeated := source.sample_ids.is_duplicated()).any():
        shared = source.sample_ids.filter(repeated).unique(maintain_order=True)
        notes.append(f"Several samples share a name, and all were kept: {some(shared)}.")

    def as_role(name: str, role: str) -> pl.Series:
        column = without_codes(columns[name], settings.missing_codes)
        return dataset.role(column.alias(name), role, notes)

    roles = pl.DataFrame({role: as_role(name, role) for role, name in settings.roles.items()})
    is_column = source.sample_ids is None and not source.joins_by_position
    id_column = ids.name if ids is not None and is_column else None
    set_aside = source.set_aside | dict.fromkeys(
        [*source.index, *source.positions(filter(None, [id_column]))], "ID"
    )
    set_aside |= dict.fromkeys(source.positions(settings.exclude), "excluded")
    for name in (*in_roles, *settings.always):
        set_aside.pop(name, None)
    # An annotation is no column of the matrix, though a feature may share its name.
    hidden = [name for name, reason in set_aside.items() if reason != "annotation"]
    usable = ~source.names.is_in([*hidden, *in_roles, *covariates]).to_numpy()
    table = Table(
        store,
        pl.concat([source.names, pl.Series(covariates, dtype=pl.String)]),
        np.append(usable, np.ones(len(covariates), bool)),
        roles,
        target=settings.target,
        set_aside=set_aside,
        variants=source.variants,
        covariates=list(settings.always),
        outcomes=pl.DataFrame({name: as_role(name, "target") for name in outcomes}),
        id_column=id_column,
        format=source.format,
        features_in_rows=source.features_in_rows,
        notes=notes,
    )
    outside = [columns[name] for name in covariates]
    _append_covariates(dataset, store, outside, words)
    if compact is None:
        _drop_padding(source, store, table, words)

    def exact(positions: list[int]) -> list[pl.Series]:
        width = store.columns - len(outside)
        inside = source.columns([n for n in positions if n < width])
        return inside + [outside[n - width] for n in positions if n >= width]

    forced = table.names.is_in(settings.always).to_numpy() | source.is_annotated
    if compact is None:
        ColumnKinds(table, store, forced, settings.missing_codes).settle(words, typed, exact)
    else:
        added = Table(store, table.names.tail(len(outside)), np.ones(len(outside), bool), roles)
        ColumnKinds(added, store, added.usable.copy(), settings.missing_codes).settle(
            words, typed, exact
        )
        _extend(table, compact, added, forced)
        words = Words(source.rows, resources.memory, None)  # the covariates' describe nothing
    described = {name: without_codes(columns[name], settings.missing_codes) for name in describing}
    add_descriptors(dataset, table, described, words, typed, ids)
    if source.kinds is not None:
        kinds = source.kinds.filter(table.usable[: len(source.kinds)]).unique(maintain_order=True)
        blocks = {kind: (source.kinds == kind).arg_true().to_numpy().astype(int) for kind in kinds}
        table.blocks = blocks if len(blocks) > 1 else {}
    return table


def _describing(dataset: Dataset, taken: list[str]) -> list[str]:
    """The columns that are read exactly, since they may tell how rows are related."""
    source, outside = dataset.source, dataset.outside
    named = named_descriptors(outside if source.is_annotated else dataset.known)
    others = outside.filter(~outside.is_in(list(source.measured)))[:MOST_DESCRIPTORS]
    named = [n for n in named if n not in source.measured or re.search(SUBJECT_NAME, n)]
    return [name for name in (*named, *others) if name not in taken]


def _extend(table: Table, compact: Matrix, added: Table, forced: Mask) -> None:
    """Gives the table its sparse or packed matrix, followed by the `added` covariates."""
    width = len(compact.shift)
    table.matrix = (
        JoinedMatrix([Part.whole(compact), Part.whole(added.matrix)])
        if len(added.names)
        else compact
    )
    table.levels = {width + column: levels for column, levels in added.levels.items()}
    table.notes += added.notes
    counters = numeric_identifiers(table.matrix, table.names, table.usable & ~forced)
    for column, reason in sorted(counters.items()):
        table.usable[column], table.set_aside[table.names[column]] = False, reason


def _check_names(dataset: Dataset, settings: Settings) -> None:
    source = dataset.source
    named = {name: role for role, name in settings.roles.items()}
    named |= dict.fromkeys(settings.always, "always")
    for name in source.spelled.filter(source.spelled.is_in(list(named))).to_list():
        if name in settings.roles.values() and (source.spelled == name).sum() > 1:
            raise DataError(
                f"{source.title} has several columns named {quoted(name)}, so "
                f"{flag(named[name])} is unclear. Rename all but one."
            )
    named |= dict.fromkeys((n for n in settings.exclude if n not in source.set_aside), "exclude")
    if settings.id is not None and not source.features_in_rows:
        named[str(respelled(settings.id, dataset.known))] = "id"
    for name in dataset.lacking(named)[:1]:
        transposed = try_transposed(source)
        advice = suggestion(name, dataset.known)
        if transposed is not None and name in transposed.names:
            advice = "A row has that name: if features are in rows, pass --features-in-rows."
        where = source.title + (f" or {dataset.labels.source.title}" if dataset.labels else "")
        raise DataError(f"{flag(named[name])}: no column {quoted(name)} in {where}. {advice}")


def _append_covariates(
    dataset: Dataset, store: Store, covariates: list[pl.Series], words: Words
) -> None:
    first = store.columns
    if covariates:
        store.resize(first + len(covariates))
    for position, column in enumerate(covariates, first):
        decimal = "point" if column.dtype.is_numeric() else dataset.decimal(column.name)
        values, rows, text = sort_cells(as_text(column), decimal, lambda _: "An --always column")
        if dataset.is_categorical(column.name):
            rows, text = column.is_not_null().arg_true().to_numpy(), column.drop_nulls()
            values = np.full(len(column), np.nan)
        store.put(values[None], position)
        words.add(text_cells(np.full_like(rows, position), rows, text))


def _drop_padding(source: Source, store: Store, table: Table, words: Words) -> None:
    """A column with neither a name nor a value comes from a separator at the end of the lines."""
    unnamed = np.flatnonzero((source.spelled == "").to_numpy())
    empty = unnamed[store.missing[unnamed] == store.rows].tolist()
    for position in set(empty) - set(words.of(empty)["column"].unique()):
        table.usable[position] = False
        table.set_aside.pop(table.names[position], None)

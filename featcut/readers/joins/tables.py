"""Several tables of the same samples as one `Table`, whose columns are named BLOCK:column."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from featcut.arrays import Indices, Mask
from featcut.data.matrix.joined import JoinedMatrix, Part, held_bytes
from featcut.data.matrix.store import Placement, Store
from featcut.data.table import Table
from featcut.errors import DataError
from featcut.phrases import counted
from featcut.readers.assembly import assemble, named_columns, require_room, with_default_target
from featcut.readers.columns.names import among, quoted, suggestion
from featcut.readers.dataset import Dataset, orient_for_labels
from featcut.readers.formats import open_source
from featcut.readers.joins.labels import LabelFile
from featcut.readers.source import Leftovers, Source
from featcut.resources import Resources
from featcut.settings import ROLES, Settings, flag


class _NoColumns(Source):
    """The labels' own rows. Assembled with the labels, it has just what they say."""

    joins_by_position = True

    def __init__(self, labels: Source) -> None:
        super().__init__(labels.title, pl.Series(dtype=pl.String))
        self.format, self._rows = "labels", labels.rows

    @property
    def rows(self) -> int:
        return self._rows

    def fill(self, store: Store, watched: list[int]) -> Iterator[Leftovers]:
        return iter(())

    def columns(self, positions: list[int]) -> list[pl.Series]:
        return []


def read_tables(
    files: dict[str, Path],
    settings: Settings,
    placement: Placement,
    resources: Resources,
    needs_target: bool,
) -> Table:
    """Each is joined to the labels, or else to the table that has the outcome."""
    wanted, folder = named_columns(settings), placement.folder
    datasets = {
        block: Dataset(open_source(path, settings, resources, _plain(wanted, block), folder))
        for block, path in files.items()
    }
    labels = LabelFile.open(settings, resources, wanted, folder) if settings.labels else None
    outcome = next(filter(None, (each.outcome for each in datasets.values())), None)
    settings = with_default_target(settings, outcome, needs_target)
    if labels is None:
        anchor = _anchor(datasets, settings)
        keys = LabelFile(anchor.source, settings, wanted)
    else:
        anchor, keys = Dataset(_NoColumns(labels.source), labels), labels
        datasets[""] = anchor
    for dataset in (each for each in datasets.values() if each is not anchor):
        dataset.labels = keys.only_keys()
        orient_for_labels(dataset)
    own, tables, places = _shared_out(settings, datasets, anchor), {}, {}
    for number, (block, dataset) in enumerate(datasets.items()):
        if needs_target:
            require_room(dataset.source, resources)
        file = placement.file and placement.file.with_name(f"{placement.file.name}{number}")
        tables[block] = assemble(dataset, own[block], replace(placement, file=file), resources)
        placement = replace(placement, memory=placement.memory - held_bytes(tables[block].matrix))
        places[block] = _places(dataset, keys.source.rows)
    if labels is not None:  # its one note of its own would say that it was joined to itself
        tables[""].notes.remove(anchor.notes[-1])
    kept = np.flatnonzero(np.max([places[block] for block in files], axis=0) >= 0)
    parts = {block: Part(tables[block].matrix, places[block][kept]) for block in tables}
    _require_overlap(present := {block: parts[block].places >= 0 for block in files})
    table = _joined(tables, parts)
    return replace(table, target=settings.target, notes=[*table.notes, _who_is_where(present)])


def _prefix(block: str) -> str:
    return f"{block}:" * bool(block)


def _plain(names: list[str] | tuple[str, ...], block: str) -> list[str]:
    return [name.removeprefix(f"{block}:") for name in names]


def _held(datasets: dict[str, Dataset], names: list[str]) -> dict[str, dict[str, str]]:
    """Per table, the names that mean a column of it. Another letter case counts only in need."""
    exact, loose = {}, {}
    for block, dataset in datasets.items():
        plain = dict(zip(names, _plain(names, block), strict=True))
        there = set(dataset.known.filter(among(dataset.known, plain.values())))
        lower = set(map(str.lower, there))
        exact[block] = {name: own for name, own in plain.items() if own in there}
        loose[block] = {name: own for name, own in plain.items() if own.lower() in lower}
    found = set().union(*exact.values())
    return {b: {n: own for n, own in loose[b].items() if n not in found} | exact[b] for b in exact}


def _anchor(datasets: dict[str, Dataset], settings: Settings) -> Dataset:
    outcomes = [*filter(None, [settings.target]), *settings.targets]
    holders = (each for block, each in datasets.items() if each.matching(_plain(outcomes, block)))
    if (anchor := next(holders, None)) is None:
        anchor = next(iter(datasets.values()))
        if settings.features_in_rows and not anchor.source.features_in_rows:
            anchor.source = anchor.source.transposed()
    return anchor


def _shared_out(
    settings: Settings, datasets: dict[str, Dataset], anchor: Dataset
) -> dict[str, Settings]:
    """Each table gets the names that it has. The anchor gets the rest, and may refuse them."""
    names = [*named_columns(settings), *settings.exclude]
    held = _held(datasets, names)
    unknown = [name for name in names if not any(name in own for own in held.values())]
    _require_flagged(settings, datasets, unknown)
    found = {}
    for block, own in held.items():
        own = own | {name: name for name in unknown} if datasets[block] is anchor else own
        # The labels' word counts, and a table's column of the same name would only leak it.
        labelled = set(held.get("", ()) if block else ()) - {settings.id}
        hidden = [own.pop(name) for name in list(own) if name in labelled]
        roles: dict[str, Any] = {role: own.get(settings.roles.get(role, "")) for role in ROLES}
        found[block] = replace(
            settings,
            **roles,
            task=None,
            id=own.get(settings.id or ""),
            targets=tuple(_plain(settings.targets, block)),
            always=tuple(own[name] for name in settings.always if name in own),
            exclude=(*hidden, *(own[name] for name in settings.exclude if name in own)),
        )
    return found


def _require_flagged(settings: Settings, datasets: dict[str, Dataset], unknown: list[str]) -> None:
    roles = {name: role for role, name in settings.roles.items()}
    roles |= dict.fromkeys(settings.always, "always") | dict.fromkeys(settings.exclude, "exclude")
    aside = {name for each in datasets.values() for name in each.source.set_aside}
    for name in (n for n in unknown if n in roles and n.rpartition(":")[2] not in aside):
        known = pl.concat(_prefix(block) + dataset.known for block, dataset in datasets.items())
        where = " or ".join(str(dataset.source.title) for dataset in datasets.values())
        advice = suggestion(name, known)
        raise DataError(f"{flag(roles[name])}: no column {quoted(name)} in {where}. {advice}")


def _places(dataset: Dataset, keys: int) -> Indices:
    """Per row of the keys, the table's row; -1 if it has none."""
    if dataset.labels is None or (rows := dataset.labels.rows) is None:
        return np.arange(keys)
    places = np.full(keys, -1)
    places[rows.drop_nulls().to_numpy()] = rows.is_not_null().arg_true().to_numpy()
    return places


def _require_overlap(present: dict[str, Mask]) -> None:
    count = np.sum(list(present.values()), axis=0)
    for block, own in present.items():
        if len(present) > 1 and count[own].max() == 1:
            raise DataError(
                f"The block '{block}' shares no sample with the others. Blocks are further columns "
                "of the same samples; for further samples, put the rows into one table."
            )


def _who_is_where(present: dict[str, Mask]) -> str:
    each = ", ".join(f"{block} has {int(own.sum()):,}" for block, own in present.items())
    in_all = np.all(list(present.values()), axis=0)
    return f"Joined {counted(len(in_all), 'sample')}: {each}; {int(in_all.sum()):,} are in all."


def _joined(tables: dict[str, Table], parts: dict[str, Part]) -> Table:
    """The labels' part has no name, and so its columns keep theirs."""
    variants, start, first = [], 0, next(iter(tables.values()))
    matrix = JoinedMatrix([part for part in parts.values() if len(part.matrix.shift)])
    joined = Table(
        matrix, first.names, first.usable, pl.DataFrame(), tables=[*filter(None, tables)]
    )
    for block, table in tables.items():
        prefix = _prefix(block)
        variants.append(table.variants.with_columns(pl.col("column") + start))
        joined.levels |= {start + column: own for column, own in table.levels.items()}
        joined.set_aside |= {prefix + name: why for name, why in table.set_aside.items()}
        joined.dates += [prefix + name for name in table.dates]
        joined.covariates += [prefix + name for name in table.covariates]
        joined.notes += [f"{prefix} {note}".lstrip() for note in table.notes]
        whole = {block: np.arange(len(table.names))} if block else {}
        kinds = {prefix + kind: own for kind, own in table.blocks.items()}
        joined.blocks |= {name: start + own for name, own in (kinds or whole).items()}
        table.descriptors = table.descriptors.rename(prefix.__add__)
        start += len(table.names)
    files = [tables[block] for block in joined.tables]
    return replace(
        joined,
        names=pl.concat(_prefix(block) + table.names for block, table in tables.items()),
        usable=np.concatenate([table.usable for table in tables.values()]),
        variants=pl.concat(variants),
        format=", ".join(dict.fromkeys(table.format for table in files)),
        id_column=first.id_column if len({table.id_column for table in files}) == 1 else None,
        roles=_by_row(tables, parts, "roles"),
        outcomes=_by_row(tables, parts, "outcomes"),
        descriptors=_by_row(tables, parts, "descriptors"),
    )


def _by_row(tables: dict[str, Table], parts: dict[str, Part], kind: str) -> pl.DataFrame:
    """The tables' frames of this kind on the joined rows. Of two alike, the labels' comes first."""
    found: dict[str, pl.Series] = {}
    for block in sorted(tables, key=bool):
        places = pl.Series(parts[block].places).replace(-1, None)
        for column in getattr(tables[block], kind):
            own = column.gather(places)
            either = pl.coalesce(found.get(column.name, own), own)
            found[column.name] = pl.select(either).to_series()
    return pl.DataFrame(found)

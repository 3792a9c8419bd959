"""A data file with its labels: which way it lies, and where each named column is."""

from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

import polars as pl

from featcut.errors import DataError
from featcut.readers.columns.exact import as_role, as_text
from featcut.readers.columns.identifiers import (
    FAMILY_ID,
    choose_ids,
    family_ids,
    id_candidates,
    may_be_ids,
)
from featcut.readers.columns.names import among, matching, respelled, respellings, some
from featcut.readers.formats import open_source
from featcut.readers.joins.labels import LabelFile
from featcut.readers.source import Source
from featcut.resources import Resources
from featcut.settings import Decimal, Settings


@dataclass
class Dataset:
    source: Source
    labels: LabelFile | None = None
    notes: list[str] = field(default_factory=list)

    @property
    def _annotations(self) -> pl.Series:
        return pl.Series(list(self.source.extras), dtype=pl.String)

    @property
    def outside(self) -> pl.Series:
        """The names of columns that describe the samples from outside the table."""
        extras = self._annotations
        return pl.concat([extras, self.labels.names]) if self.labels else extras

    @property
    def known(self) -> pl.Series:
        return pl.concat([self.outside, self.source.names])

    def respellings(self, names: Collection[str]) -> dict[str, str]:
        """The files' own spelling of those `names` that differ from it in letter case."""
        found = respellings(names, self.known)
        unclear = self.source.unclear | (self.labels.source.unclear if self.labels else {})
        for name in (found.get(name, name) for name in names):
            labelled = name in unclear and self.labels and name in self.labels.names
            if name in (self.labels.source.unclear if self.labels and labelled else unclear):
                raise DataError(unclear[name])
        if found:
            self.notes.append(f"Took {some(found.values())} for {some(found)}.")
        return found

    def matching(self, patterns: Collection[str]) -> list[str]:
        return matching(patterns, self.known) if patterns else []

    def lacking(self, names: Collection[str]) -> list[str]:
        wanted = pl.Series(list(names), dtype=pl.String)
        known = self.known
        return wanted.filter(
            ~wanted.is_in(known.filter(known.is_in(list(names))).implode())
        ).to_list()

    def _holder(self, name: str) -> Source:
        return self.labels.source if self.labels and name in self.labels.names else self.source

    def decimal(self, name: str) -> Decimal | None:
        return self._holder(name).decimal

    def is_categorical(self, name: str) -> bool:
        return name in self._holder(name).categorical

    def role(self, column: pl.Series, role: str, notes: list[str]) -> pl.Series:
        """Clusters that are numbered stay classes, however many there are."""
        if role == "target" and self.is_categorical(column.name):
            return column
        return as_role(column, role, self.decimal(column.name), notes)

    @property
    def outcome(self) -> str | None:
        """Where a format itself says which column it is."""
        is_plain = self.labels is not None and self.source.joins_by_position
        return self.labels.source.outcome if self.labels and is_plain else self.source.outcome

    def id_candidates(self, named: str | None, taken: Collection[str]) -> list[str]:
        source = self.source
        if source.sample_ids is not None or source.joins_by_position:
            return []
        named = respelled(named, source.names)
        if named is not None and named in source.names:
            return [named]
        keys = [key.name for key in self.labels.keys] if self.labels else []
        shared = list(source.positions(keys))
        if self.labels and source.index:  # the real IDs often follow a count of the rows
            shared += [name for name in source.names[1:2] if name not in taken]
        return list(dict.fromkeys([*id_candidates(source, taken), *shared]))

    def fetch(
        self, names: Collection[str], candidates: list[str], named_id: str | None
    ) -> tuple[pl.Series | None, dict[str, pl.Series]]:
        """The sample IDs, and those of `names` that exist, with a value for each row."""
        source = self.source
        columns = source.named_columns([*names, *candidates])
        named_id = respelled(named_id, source.names)
        possible = [columns[name] for name in candidates] + family_ids(columns)
        ids: pl.Series | None
        if source.is_annotated and named_id in source.extras and not source.other_ids:
            ids = as_text(source.extras[named_id]).alias(named_id)
            possible = [ids]
        elif source.sample_ids is not None:
            ids, possible = source.sample_ids, [source.sample_ids, *source.other_ids]
        else:
            ids = as_text(possible[0]) if candidates == [named_id] else choose_ids(source, possible)
        if self.labels is not None and source.joins_by_position:
            ids, labelled, notes = self.labels.in_order(source, names)
            columns |= labelled
            self.notes += notes
        elif self.labels is not None:
            named = [named_id, "id", *(key.name for key in self.labels.keys)]
            possible = [as_text(c) for c in possible if c.name in named or may_be_ids(source, c)]
            joined, labelled, notes = self.labels.join(source, possible, names)
            ids = ids if source.sample_ids is not None or joined.name == FAMILY_ID else joined
            columns |= labelled
            self.notes += notes
        return ids, {name: columns[name] for name in names if name in columns}


def open_dataset(
    path: Path,
    settings: Settings,
    resources: Resources,
    wanted: Collection[str],
    scratch: Path | None = None,
) -> Dataset:
    """The file as it lies; `orient_for_labels` settles the orientation."""
    labels = LabelFile.open(settings, resources, wanted, scratch) if settings.labels else None
    return Dataset(open_source(path, settings, resources, wanted, scratch), labels)


def try_transposed(source: Source) -> Source | None:
    """The source with features in rows, if it can be read so."""
    with suppress(DataError):
        return None if source.features_in_rows else source.transposed()
    return None


def orient_for_labels(dataset: Dataset) -> None:
    """Turn the table if the labels' IDs match its header better than its first column."""
    source = dataset.source
    if dataset.labels is None or source.sample_ids is not None or source.joins_by_position:
        return
    in_header = dataset.labels.match(dataset.source.spelled)
    if in_header is None or len(in_header.shared) < 2:
        return
    if (transposed := try_transposed(dataset.source)) is None:
        return
    # Numbered features match numbered samples by chance. So the rows must be named by words, and
    # no other column may have the name of the labels' IDs.
    unnamed_rows = transposed.spelled.str.contains(r"^[-\d.,]+$").all()
    has_ids = among(dataset.source.names[1:], [in_header.labels.values.name]).any()
    if not in_header.beats_chance and (unnamed_rows or has_ids):
        return
    in_column = dataset.labels.match(transposed.spelled)
    if in_column is None or in_header.merit > in_column.merit:
        dataset.source = transposed
    elif in_header.merit == in_column.merit:
        dataset.notes.append(
            "The labels' IDs match both the header and the first column; samples were taken to "
            "be rows. If they are columns, pass --features-in-rows."
        )

"""A second table of facts about the samples, joined on sample ID."""

from collections.abc import Collection
from copy import copy
from dataclasses import replace
from itertools import product
from pathlib import Path

import polars as pl

from featcut.errors import DataError
from featcut.phrases import counted
from featcut.readers.columns.exact import as_text
from featcut.readers.columns.identifiers import (
    FAMILY_ID,
    choose_ids,
    family_ids,
    id_candidates,
    is_index,
    is_row_number,
    may_be_ids,
)
from featcut.readers.columns.names import among, quoted, respelled, some
from featcut.readers.formats import open_source
from featcut.readers.joins.matching import Ids, Match, best_match
from featcut.readers.source import Source
from featcut.resources import Resources
from featcut.settings import Settings

_MOST_COLUMNS = 50  # that are tried as IDs


class LabelFile:
    def __init__(self, source: Source, settings: Settings, wanted: Collection[str]) -> None:
        self.source = source
        self.names = pl.concat([source.names, pl.Series(list(source.extras), dtype=pl.String)])
        self._named_id = settings.id
        # Once joined, per row of the data: its row here or null, and its ID as that row spells it.
        self.rows: pl.Series | None = None
        self.ids: pl.Series | None = None
        taken = [name for name in wanted if name not in (settings.id, settings.groups)]
        self.keys = self._find_keys(source.names.filter(among(source.names, taken)).to_list())

    @classmethod
    def open(
        cls, settings: Settings, resources: Resources, wanted: Collection[str], scratch: Path | None
    ) -> LabelFile:
        own = replace(settings, format=None, sheet=None, layer=None)
        quiet, path = Resources(resources.threads, resources.memory), Path(str(settings.labels))
        return cls(open_source(path, own, quiet, wanted, scratch, is_labels=True), settings, wanted)

    def only_keys(self) -> LabelFile:
        """For a further table to be joined to. It gets none of the columns."""
        keys = copy(self)
        keys.names = self.names.clear()
        return keys

    def _columns(self, wanted: Collection[str]) -> dict[str, pl.Series]:
        return self.source.named_columns(wanted) if len(self.names) else {}

    def _find_keys(self, taken: list[str]) -> list[pl.Series]:
        source = self.source
        if source.sample_ids is not None:
            return [source.sample_ids, *source.other_ids]
        if (named := respelled(self._named_id, source.names)) and named in source.names:
            likely, others = [named], []
        else:
            likely = id_candidates(source, taken)
            others = [n for n in source.names.head(_MOST_COLUMNS) if n not in (*likely, *taken)]
        columns = source.named_columns([*likely, *others])
        # Any other column may be the key if it is made of distinct words.
        others = [
            n for n in others if may_be_ids(source, columns[n]) and columns[n].is_unique().all()
        ]
        return [as_text(columns[name]) for name in (*likely, *others)] + family_ids(columns)

    def match(self, names: pl.Series) -> Match | None:
        """With a header, or with the column that would name the features."""
        keys = self._described(self.source, self.keys)
        # --id says nothing about which side of the data the IDs are on.
        return best_match([(Ids(names.alias("")), replace(key, is_named=False)) for key in keys])

    def join(
        self, data: Source, candidates: list[pl.Series], wanted: Collection[str]
    ) -> tuple[pl.Series, dict[str, pl.Series], list[str]]:
        """The data's IDs, the `wanted` columns in the data's row order, and notes."""
        if not self.keys:
            raise DataError(
                f"{self.source.title} has no column of sample IDs, and labels are never joined by "
                "position. Add the IDs, or name their column with --id."
            )
        match = self._best_match(data, candidates)
        for title, column in zip((data.title, self.source.title), match.compared, strict=True):
            present = column.drop_nulls()
            if len(repeated := present.filter(present.is_duplicated()).unique(maintain_order=True)):
                raise DataError(
                    f"{title} repeats the sample ID {some(repeated)}, so its labels are unclear. "
                    "Make the IDs distinct, or name another column with --id."
                )
        ids, key = match.compared
        places = key.to_frame("id").with_row_index("row")
        rows = ids.to_frame("id").join(places, "id", "left", maintain_order="left")["row"]
        self.rows, self.ids, columns = rows, match.labels.values.gather(rows), self._columns(wanted)
        wrapped = f", as {quoted(str(match.affixes[0]))}" if match.affixes else ""
        notes = [
            *self.source.notes,
            f"Matched {counted(rows.count(), 'sample')} to {self.source.title} on "
            f"{quoted(key.name)}{wrapped}; {counted(rows.null_count(), 'sample')} had no label row "
            f"and {counted(len(key) - rows.count(), 'label row')} no sample.",
        ]
        return match.data.values, {n: column.gather(rows) for n, column in columns.items()}, notes

    def require_row_for_each(self, data: Source) -> None:
        if (source := self.source).rows != data.rows:
            remedy = "It needs a row for each, in the same order, and text needs a header"
            if source.rows == len(data.names):
                remedy = "If the samples are its columns, pass --features-in-rows"
            raise DataError(
                f"{source.title} has {counted(source.rows, 'row')} for the {data.rows:,} of "
                f"{data.title}. {remedy}."
            )

    def in_order(
        self, data: Source, wanted: Collection[str]
    ) -> tuple[pl.Series | None, dict[str, pl.Series], list[str]]:
        """As `join`, for a format that cannot hold IDs. The labels' own then name the rows."""
        self.require_row_for_each(data)
        source = self.source
        note = f"{data.title} has no sample IDs, so its rows took those of {source.title} in order."
        return choose_ids(source, self.keys), self._columns(wanted), [*source.notes, note]

    def _described(self, source: Source, columns: list[pl.Series]) -> list[Ids]:
        named = (self._named_id or "").lower()
        indexes = [is_index(source, column) for column in columns]
        real = [
            not index and may_be_ids(source, c) for c, index in zip(columns, indexes, strict=True)
        ]
        return [
            Ids(
                column,
                index,
                source.sample_ids is not None or column.name.lower() == named,
                sum(real) == own,
            )
            for column, index, own in zip(columns, indexes, real, strict=True)
        ]

    def _best_match(self, data: Source, candidates: list[pl.Series]) -> Match:
        sides = self._described(data, candidates), self._described(self.source, self.keys)
        pairs = [
            (ids, key)
            for ids, key in product(*sides)
            if (ids.is_named and key.is_named)
            or not (is_row_number(data, ids.values) and is_row_number(self.source, key.values))
        ]
        families = [pair for pair in pairs if all(side.values.name == FAMILY_ID for side in pair)]
        if (match := best_match(families) or best_match(pairs)) is None:
            raise DataError(self._why_not(data, pairs))
        if match.affixes[1:]:
            raise DataError(
                f"The IDs of {data.title} and {self.source.title} match in several ways: as "
                f"{some(map(str, match.affixes))}. Keep one set of samples, or spell the IDs alike."
            )
        return match

    def _why_not(self, data: Source, pairs: list[tuple[Ids, Ids]]) -> str:
        if not pairs:
            return (
                f"{data.title} and {self.source.title} share no sample IDs other than row numbers, "
                "and labels are never joined by position. Add the IDs, or name them with --id."
            )
        matches = [Match(ids, key, (ids.values, key.values)) for ids, key in pairs]
        nearest = max(matches, key=lambda match: (len(match.shared), not match.data.is_index))
        ids, key = nearest.compared
        if len(nearest.shared):
            named = key.name if nearest.labels.is_index else ids.name
            return (
                f"{data.title} ({quoted(ids.name)}) and {self.source.title} ({quoted(key.name)}) "
                f"share only {counted(len(nearest.shared), 'number')}, as any two counters would. "
                f"If these are the sample IDs, pass --id {quoted(named)}. Else spell the IDs "
                "alike, or pass --features-in-rows if they are in the header."
            )
        return (
            f"No sample ID of {data.title} ({some(ids.drop_nulls())}) is in "
            f"{self.source.title} ({some(key.drop_nulls())}). Spell them alike, or name "
            "their column with --id."
        )

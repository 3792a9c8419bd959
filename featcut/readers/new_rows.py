"""The columns that a saved model needs, from a file of new rows, a chunk of rows at a time."""

from collections import Counter
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl

from featcut.arrays import Floats
from featcut.data.variants import Variant
from featcut.phrases import counted
from featcut.readers.columns.exact import as_numbers, as_text, numbers_of_text
from featcut.readers.columns.names import among, quoted, respellings, some
from featcut.readers.columns.spelling import folded, present_text
from featcut.readers.dataset import Dataset, open_dataset, orient_for_labels, try_transposed
from featcut.readers.genotypes.alleles import find_variants
from featcut.readers.source import Source
from featcut.resources import Resources
from featcut.settings import Settings

_WORKING_BYTES = 1_000  # of the memory budget for each cell of a chunk
_MOST_CELLS = 1 << 23
_NOTED_COLUMNS = 10


class RowSums(NamedTuple):
    """Columns that are needed only for sums over each row, which a matrix gives without them."""

    columns: list[str]
    of: Callable[[Floats], Floats]  # from (columns, rows), in any order, to (sums, rows)
    name: str  # of the column that then holds the sums
    needed: Collection[str]  # the columns that are wanted for themselves too


@dataclass(frozen=True)
class Needs:
    """What is wanted of a file. Types come from here, so one row reads as it would among many."""

    numeric: list[str]
    categories: dict[str, list[str]]
    optional: list[str] = field(default_factory=list)  # read if the file has them
    labels: list[str] = field(default_factory=list)  # the same, but never taken for amounts
    variants: dict[str, Variant] = field(default_factory=dict)
    zero_if_absent: Collection[str] = ()
    covariates: Collection[str] = ()
    sums: list[RowSums] = field(default_factory=list)

    @property
    def needed(self) -> list[str]:
        return [*self.numeric, *self.categories]

    @property
    def names(self) -> list[str]:
        return list(dict.fromkeys([*self.needed, *self.optional, *self.labels]))

    def renamed(self, names: dict[str, str]) -> Needs:
        """Only these columns, under these other names."""

        def own(listed: Collection[str]) -> list[str]:
            return list(dict.fromkeys(names[name] for name in listed if name in names))

        return Needs(
            own(self.numeric),
            {names[name]: each for name, each in self.categories.items() if name in names},
            own(self.optional),
            own(self.labels),
            {names[name]: each for name, each in self.variants.items() if name in names},
            set(own(self.zero_if_absent)),
            own(self.covariates),
            [
                each._replace(columns=own(each.columns), needed=own(each.needed))
                for each in self.sums
                if each.columns[0] in names
            ],
        )

    def with_absent(self, rows: pl.DataFrame, absent: list[str]) -> pl.DataFrame:
        """With an empty column for each of these."""
        kinds = {name: pl.String if name in self.categories else pl.Float64 for name in absent}
        return rows.with_columns(pl.lit(None, kind).alias(name) for name, kind in kinds.items())


class NewRows:
    """The needed columns that the file lacks are `absent`, and come empty."""

    def __init__(self, path: Path, settings: Settings, resources: Resources, needs: Needs) -> None:
        self._needs, numeric, optional = needs, needs.numeric, [*needs.optional, *needs.labels]
        needed, wanted = needs.needed, needs.names
        self._dataset = dataset = open_dataset(path, settings, resources, wanted)
        if dataset.source.variants.is_empty():
            _orient(dataset, needed, settings)
        _prefer_measurements(dataset.source, set(numeric).difference(needs.covariates))
        variants = {name: needs.variants[name] for name in wanted if name in needs.variants}
        found = find_variants(dataset.source, variants, set(needed))
        self._flipped = [name for name in wanted if name in found and found[name].flipped]
        self._spelled = {name: found[name].name if name in found else name for name in wanted}
        self._spelled |= dataset.respellings([name for name in wanted if name not in found])
        lacking = dataset.lacking([self._spelled[name] for name in needed])
        # A file that has none of the columns is the wrong file.
        zeros = needs.zero_if_absent if len(lacking) < len(needed) else ()
        self._zeros = [name for name in lacking if name in zeros]
        self.absent, self.known = [name for name in lacking if name not in zeros], dataset.known
        absent, named_absent, self._sums = set(self._zeros), some(self._zeros), {}
        unread = set(self.absent)
        for sums in needs.sums:
            if (found_sums := self._row_sums(sums, absent)) is not None:
                self._sums[sums.name] = found_sums
                unread |= set(sums.columns).difference(sums.needed, optional)
        needed, self._numeric, self._zeros = (
            [name for name in names if name not in unread]
            for names in (needed, [n for n in numeric if n not in absent], self._zeros)
        )
        self._categories = {n: own for n, own in needs.categories.items() if n not in unread}
        self._spelled = {name: own for name, own in self._spelled.items() if name not in unread}
        self._chunk_cells = min(_MOST_CELLS, resources.memory // _WORKING_BYTES)
        # A few cells are read in one pass with the IDs.
        many = dataset.source.rows * len(needed) > self._chunk_cells
        inside = {self._spelled[name] for name in needed} - set(dataset.outside)
        self._streamed = dataset.source.positions(inside if many else [])
        names = list(self._spelled.values())
        held = [name for name in names if name not in self._streamed]
        ids, self._held = dataset.fetch(
            held, dataset.id_candidates(settings.id, names), settings.id
        )
        is_unnamed = ids is not None and ids.name.startswith("__index_level_")
        self.ids = ids.alias("id") if ids is not None and is_unnamed else ids
        self.keys, self._matched = self.ids, None  # keys join the rows to those of other files
        if (labels := dataset.labels) is not None and labels.ids is not None:
            self.keys, self._matched = labels.ids.drop_nulls(), labels.ids.is_not_null()
            self.ids = None if self.ids is None else self.ids.filter(self._matched)
        self._notes = [*dataset.source.notes, *dataset.notes]
        if absent:
            self._notes.append(
                f"Took {counted(len(absent), 'absent column')} as 0: {named_absent}."
            )
        if unchecked := [name for name, each in found.items() if each.unchecked]:
            self._notes.append(
                f"{dataset.source.title} counts another allele of {some(unchecked)}. Neither file "
                "names both, so they were taken to be the two alleles on one strand."
            )
        self._optional = {
            name: dataset.role(
                self._held[spelled], "batch" if name in needs.labels else "target", self._notes
            )
            for name, spelled in self._spelled.items()
            if name in optional and name not in needed and spelled in self._held
        }
        self._stray_cells: Counter[str] = Counter()
        self._stray_examples: dict[str, str] = {}

    def _row_sums(self, sums: RowSums, absent: set[str]) -> pl.Series | None:
        source, present = self._dataset.source, [n for n in sums.columns if n not in absent]
        positions = source.positions(self._spelled[name] for name in present)
        if len(positions) < len(present):
            return None
        if (found := source.row_sums(list(positions.values()), sums.of)) is None:
            return None
        found += (len(sums.columns) - len(present)) * sums.of(np.zeros((1, 1)))
        return pl.Series(np.ascontiguousarray(found.T))

    @property
    def count(self) -> int:
        """With labels, only the rows that have them."""
        return self._dataset.source.rows if self._matched is None else int(self._matched.sum())

    def chunks(self, outputs: int = 0) -> Iterator[pl.DataFrame]:
        """In input order. `outputs` is how many cells the caller will make of each row."""
        source, start = self._dataset.source, 0
        self._stray_cells.clear()
        rows = max(1, self._chunk_cells // (1 + len(self._spelled) + outputs))
        positions = list(self._streamed.values())
        for columns in source.chunks(positions, rows) if positions else [[]]:
            size = len(columns[0]) if columns else source.rows
            found = {name: column.slice(start, size) for name, column in self._held.items()}
            typed = self._typed(found | dict(zip(self._streamed, columns, strict=True)))
            typed |= {n: c.slice(start, size) for n, c in (self._optional | self._sums).items()}
            typed |= {name: 2 - typed[name] for name in self._flipped if name in typed}
            typed |= dict.fromkeys(self._zeros, pl.zeros(size, pl.Int64, eager=True))
            chunk = pl.DataFrame(typed) if typed else pl.DataFrame(height=size)
            chunk = self._needs.with_absent(chunk, self.absent)
            if self._matched is not None:
                chunk = chunk.filter(self._matched.slice(start, size))
            yield from chunk.iter_slices(rows)
            start += size

    def _typed(self, found: dict[str, pl.Series]) -> dict[str, pl.Series]:
        typed = {name: found[self._spelled[name]] for name in self._numeric}
        outside, source = set(self._dataset.outside), self._dataset.source
        text = [
            n for n, c in typed.items() if c.dtype == pl.String and self._spelled[n] not in outside
        ]
        read = numbers_of_text({name: typed[name] for name in text}, source.decimal)
        for name, column in typed.items():
            decimal = (
                self._dataset.decimal(spelled)
                if (spelled := self._spelled[name]) in outside
                else source.decimal
            )
            typed[name], stray = read.get(name) or as_numbers(column.alias(name), decimal)
            if len(stray):
                self._stray_cells[name] += len(stray)
                self._stray_examples.setdefault(name, stray[0])
        for name, levels in self._categories.items():
            typed[name] = _as_levels(found[self._spelled[name]], levels)
        return typed

    @property
    def notes(self) -> list[str]:
        """Complete once the chunks have been read."""
        notes = [
            f"Read {counted(cells, 'cell')} of stray text in {quoted(name)} as missing, such as "
            f"{quoted(self._stray_examples[name])}."
            for name, cells in self._stray_cells.most_common(_NOTED_COLUMNS)
        ]
        if (others := len(self._stray_cells) - len(notes)) > 0:
            notes.append(f"Read stray text as missing in {counted(others, 'more column')}.")
        return self._notes + notes


def _prefer_measurements(source: Source, features: set[str]) -> None:
    """An annotation may have a gene's name, and is never a feature."""
    if source.is_annotated:
        for name in source.positions(features.intersection(source.extras)):
            del source.extras[name]


def _orient(dataset: Dataset, needed: list[str], settings: Settings) -> None:
    """The features lie on the side that has more of the needed names."""
    source = dataset.source
    if source.joins_by_position:  # its names are positions, and so would fit either side
        dataset.source = source.transposed() if settings.features_in_rows else source
        return
    lacking = set(dataset.lacking(needed)) - respellings(needed, dataset.known).keys()
    if not lacking and (source.positions(needed) or among(source.names, needed).any()):
        return
    transposed = try_transposed(source) if lacking or settings.features_in_rows else None
    if transposed is None:
        orient_for_labels(dataset)
    elif not lacking or among(transposed.names, needed).sum() > among(source.names, needed).sum():
        dataset.source = transposed


def _as_levels(column: pl.Series, levels: list[str]) -> pl.Series:
    known = pl.DataFrame({"text": levels}, {"text": pl.String})
    keys = known.select(folded(pl.col("text"))).to_series()
    level = folded(pl.col("text")).replace_strict(keys, known["text"], default=pl.col("text"))
    text = present_text(as_text(column)).to_frame("text")
    return text.select(level).to_series()

"""The columns that a saved model needs, from a file of new rows, a batch of rows at a time."""

from collections import Counter
from collections.abc import Callable, Collection, Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl

from featcut.arrays import Floats
from featcut.data.variants import Variant
from featcut.errors import LackingColumnsError
from featcut.phrases import counted
from featcut.readers.columns.exact import as_numbers, as_text, numbers_of_text
from featcut.readers.columns.names import among, quoted, respellings, some, suggestion
from featcut.readers.columns.spelling import folded, present_text
from featcut.readers.dataset import Dataset, open_dataset, orient_for_labels, try_transposed
from featcut.readers.genotypes.alleles import find_variants
from featcut.readers.source import Source
from featcut.resources import Resources
from featcut.settings import Settings

_WORKING_BYTES = 1_000  # of the memory budget for each cell of a batch
_MOST_CELLS = 1 << 23
_NOTED_COLUMNS = 10


class RowSums(NamedTuple):
    """Columns that are needed only for sums over each row, which a matrix gives without them."""

    columns: list[str]
    of: Callable[[Floats], Floats]  # from (columns, rows), in any order, to (sums, rows)
    name: str  # of the column that then holds the sums
    needed: Collection[str]  # the columns that are wanted for themselves too


class NewRows:
    """Types come from the arguments, so a single row reads as it would among many."""

    def __init__(
        self,
        path: Path,
        settings: Settings,
        resources: Resources,
        numeric: list[str],
        categories: dict[str, list[str]],
        optional: list[str],
        variants: dict[str, Variant] | None = None,
        zero_if_absent: Collection[str] = (),
        covariates: Collection[str] = (),
        sums: RowSums | None = None,
        batch: str | None = None,
    ) -> None:
        optional = optional if batch is None else [*optional, batch]
        needed = [*numeric, *categories]
        wanted = list(dict.fromkeys([*needed, *optional]))
        self._dataset = dataset = open_dataset(path, settings, resources, wanted)
        if dataset.source.variants.is_empty():
            _orient(dataset, needed, settings)
        _prefer_measurements(dataset.source, set(numeric).difference(covariates))
        known = variants or {}
        variants = {name: known[name] for name in wanted if name in known}
        found = find_variants(dataset.source, variants, set(needed))
        self._flipped = [name for name in wanted if name in found and found[name].flipped]
        self._spelled = {name: found[name].name if name in found else name for name in wanted}
        self._spelled |= dataset.respellings([name for name in wanted if name not in found])
        lacking = dataset.lacking([self._spelled[name] for name in needed])
        # A file that has none of the columns is the wrong file.
        self._zeros = [
            name for name in lacking if name in zero_if_absent and len(lacking) < len(needed)
        ]
        absent = set(self._zeros)
        if lacking := [name for name in lacking if name not in absent]:
            raise LackingColumnsError(
                f"{dataset.source.title} lacks {some(lacking)}, which the model needs. "
                + suggestion(lacking[0], dataset.known),
                lacking,
            )
        named_absent, self._sums = some(self._zeros), self._row_sums(sums, absent)
        if sums is not None and self._sums:
            unread = set(sums.columns).difference(sums.needed, optional)
            needed, numeric, self._zeros = (
                [name for name in names if name not in unread]
                for names in (needed, numeric, self._zeros)
            )
            self._spelled = {name: own for name, own in self._spelled.items() if name not in unread}
        numeric = [name for name in numeric if name not in absent]
        self._numeric, self._categories = numeric, categories
        self._batch_cells = min(_MOST_CELLS, resources.memory // _WORKING_BYTES)
        # A few cells are read in one pass with the IDs.
        many = dataset.source.rows * len(needed) > self._batch_cells
        inside = {self._spelled[name] for name in needed} - set(dataset.outside)
        self._streamed = dataset.source.positions(inside if many else [])
        names = list(self._spelled.values())
        held = [name for name in names if name not in self._streamed]
        ids, self._held = dataset.fetch(
            held, dataset.id_candidates(settings.id, names), settings.id
        )
        is_unnamed = ids is not None and ids.name.startswith("__index_level_")
        self.ids = ids.alias("id") if ids is not None and is_unnamed else ids
        self._matched = dataset.labels.matched if dataset.labels else None
        if self.ids is not None and self._matched is not None:
            self.ids = self.ids.filter(self._matched)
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
                self._held[spelled], "batch" if name == batch else "target", self._notes
            )
            for name, spelled in self._spelled.items()
            if name in optional and name not in needed and spelled in self._held
        }
        self._stray_cells: Counter[str] = Counter()
        self._stray_examples: dict[str, str] = {}

    def _row_sums(self, sums: RowSums | None, absent: set[str]) -> dict[str, pl.Series]:
        if sums is None:
            return {}
        source, present = self._dataset.source, [n for n in sums.columns if n not in absent]
        positions = source.positions(self._spelled[name] for name in present)
        if len(positions) < len(present):
            return {}
        if (found := source.row_sums(list(positions.values()), sums.of)) is None:
            return {}
        found += (len(sums.columns) - len(present)) * sums.of(np.zeros((1, 1)))
        return {sums.name: pl.Series(np.ascontiguousarray(found.T))}

    @property
    def count(self) -> int:
        """With labels, only the rows that have them."""
        return self._dataset.source.rows if self._matched is None else int(self._matched.sum())

    def batches(self, outputs: int = 0) -> Iterator[pl.DataFrame]:
        """In input order. `outputs` is how many cells the caller will make of each row."""
        source, start = self._dataset.source, 0
        self._stray_cells.clear()
        rows = max(1, self._batch_cells // (len(self._spelled) + outputs))
        positions = list(self._streamed.values())
        for columns in source.batches(positions, rows) if positions else [[]]:
            size = len(columns[0]) if columns else source.rows
            found = {name: column.slice(start, size) for name, column in self._held.items()}
            typed = self._typed(found | dict(zip(self._streamed, columns, strict=True)))
            typed |= {n: c.slice(start, size) for n, c in (self._optional | self._sums).items()}
            typed |= {name: 2 - typed[name] for name in self._flipped if name in typed}
            typed |= dict.fromkeys(self._zeros, pl.zeros(size, pl.Int64, eager=True))
            batch = pl.DataFrame(typed)
            if self._matched is not None:
                batch = batch.filter(self._matched.slice(start, size))
            yield from batch.iter_slices(rows)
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
        """Complete once the batches have been read."""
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

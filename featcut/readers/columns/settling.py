"""Settles the kind of each of a table's columns, once all its cells are read."""

from collections.abc import Callable, Collection
from itertools import compress

import numpy as np
import polars as pl

from featcut.arrays import Mask
from featcut.data.matrix.store import Store
from featcut.data.table import Table
from featcut.errors import DataError
from featcut.phrases import counted
from featcut.readers.columns.categories import store_categories
from featcut.readers.columns.exact import as_text
from featcut.readers.columns.identifiers import named_like_ids, numeric_identifiers
from featcut.readers.columns.kinds import REMEDIES, sort_columns
from featcut.readers.columns.missing_codes import blank_numeric_codes, is_code, without_codes
from featcut.readers.columns.names import quoted, some
from featcut.readers.columns.spelling import present_text
from featcut.readers.columns.words import Words
from featcut.readers.source import Leftovers, text_cells
from featcut.tuning import MOST_DESCRIPTORS, MOST_LEVELS, SMALL_REPLICATE_SET

_BOOLEAN_LEVELS = ["false", "true"]
_EXACT_BLOCKS = 4  # each reading of mixed columns is a pass over a text file


class ColumnKinds:
    """`forced` columns are never set aside. `codes` are missing wherever they are among words."""

    def __init__(self, table: Table, store: Store, forced: Mask, codes: Collection[str]) -> None:
        self._table, self._store, self._forced, self._codes = table, store, forced, codes
        self._aside: dict[int, str] = {}
        self._mixed: list[int] = []
        self._stray_cells, self._stray_columns, self._stray_example = 0, 0, ""

    def settle(
        self, words: Words, typed: Leftovers, exact: Callable[[list[int]], list[pl.Series]]
    ) -> None:
        """`exact` reads columns again as the file has them."""
        table, store = self._table, self._store
        for position, reason in typed.unreadable.items():
            if self._forced[position]:
                raise DataError(
                    f"--always: {quoted(table.names[position])} cannot be a covariate ({reason}). "
                    "Turn it into numbers."
                )
        for block in words.blocks():
            self._sort(block.filter(table.usable[block["column"].to_numpy()]))
        step = max(1, _EXACT_BLOCKS * words.block_cells // store.rows)
        for start in range(0, len(self._mixed), step):
            positions = self._mixed[start : start + step]
            self._store_mixed(positions, exact(positions))
        numeric, aside = table.usable.copy(), typed.unreadable | self._aside
        numeric[[*aside, *table.levels]] = False
        aside |= numeric_identifiers(store, table.names, numeric & ~self._forced)
        # The study may find that these are stores or sites, and no subjects.
        ids = [n for n, reason in aside.items() if reason == "ID" and table.usable[n]]
        named = named_like_ids(table.names.gather(ids))
        recurring = sorted(compress(ids, named))[:MOST_DESCRIPTORS]
        pairs = zip(recurring, exact(recurring), strict=True)
        for position, column in pairs:
            if column.n_unique() <= min(store.rows / SMALL_REPLICATE_SET, MOST_LEVELS):
                self._store_mixed([position], [column])
        for position in sorted(n for n in aside if table.usable[n]):
            table.set_aside[table.names[position]] = aside[position]
            table.usable[position] = numeric[position] = False
        table.notes += self._notes(int(store.infinite[numeric].sum()))
        table.levels |= {n: list(_BOOLEAN_LEVELS) for n in typed.booleans if table.usable[n]}

    def _sort(self, words: pl.DataFrame) -> None:
        names = self._table.names
        if self._codes:
            words = words.filter(~is_code(pl.col("text"), self._codes))
            blank_numeric_codes(self._store, words["column"].unique().to_numpy(), self._codes)
        kinds = sort_columns(words, self._store, names, self._forced)
        self._table.levels |= store_categories(kinds.categorical, self._store)
        self._aside |= kinds.set_aside
        self._mixed += kinds.mixed
        self._stray_cells += len(kinds.stray)
        self._stray_columns += kinds.stray["column"].n_unique()
        if len(kinds.stray) and not self._stray_example:
            column, text = kinds.stray.sort("column", "row").select("column", "text").row(0)
            self._stray_example = f"{quoted(text)} in {quoted(names[column])}"

    def _store_mixed(self, positions: list[int], columns: list[pl.Series]) -> None:
        rows = self._store.rows
        step = max(1, len(positions) // _EXACT_BLOCKS)
        for start in range(0, len(positions), step):
            own = np.array(positions[start : start + step])
            text = pl.concat(column.cast(pl.String) for column in columns[start : start + step])
            text = without_codes(present_text(as_text(text)), self._codes)
            cells = text_cells(own.repeat(rows), np.tile(np.arange(rows), len(own)), text)
            self._table.levels |= store_categories(cells.drop_nulls(), self._store)

    def _notes(self, infinite: int) -> list[str]:
        notes = []
        if self._stray_cells:
            notes.append(
                f"Read {counted(self._stray_cells, 'cell')} of stray text in "
                f"{counted(self._stray_columns, 'numeric column')} as missing, such as "
                f"{self._stray_example}."
            )
        if infinite:
            notes.append(f"Read {counted(infinite, 'infinite cell')} as missing.")
        for cause, remedy in REMEDIES.items():
            if names := [name for name, reason in self._table.set_aside.items() if reason == cause]:
                notes.append(f"To use {some(names)}, {remedy}.")
        return notes

"""What a format must provide. Typing, IDs and labels are then the same for all formats."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field

import numpy as np
import polars as pl

from featcut.arrays import Floats, Indices
from featcut.data.matrix.protocol import Matrix
from featcut.data.matrix.store import Placement, Store
from featcut.data.variants import no_variants
from featcut.errors import DataError
from featcut.readers.columns.names import distinct_names
from featcut.settings import Decimal


def text_cells(columns: Indices, rows: Indices, text: pl.Series) -> pl.DataFrame:
    """Cells that are neither numbers nor missing, in long form."""
    places = {"column": columns.astype(np.int32), "row": rows.astype(np.int32)}
    return pl.DataFrame({**places, "text": text})


@dataclass
class Leftovers:
    """What the store's numbers do not say about a block of cells."""

    text: list[pl.DataFrame] = field(default_factory=list)  # of `text_cells`
    booleans: list[int] = field(default_factory=list)  # stored as 0 and 1
    unreadable: dict[int, str] = field(default_factory=dict)  # column to reason


class Source(ABC):
    """An opened table with a row per sample, whichever way the file lies."""

    format = "text"
    features_in_rows = False
    joins_by_position = False  # the format has no place for sample IDs

    def __init__(self, title: str, spelled: pl.Series, decimal: Decimal | None = None) -> None:
        self.title = title  # how messages name the file
        self.decimal = decimal
        self.spelled = spelled  # the column names, repeats and blanks included
        self.names, self.notes = distinct_names(spelled)
        self.index = self.names.head(1).to_list() if spelled[:1].to_list() == [""] else []
        self.sample_ids: pl.Series | None = None  # where they are no column of the table
        self.set_aside: dict[str, str] = {}
        self.extras: dict[str, pl.Series] = {}  # facts about samples that are never candidates
        self.other_ids: list[pl.Series] = []  # under which the labels may know the samples
        self.unclear: dict[str, str] = {}  # names that cannot be asked for, each with its message
        self.outcome: str | None = None  # where the format itself says which column it is
        self.variants = no_variants()
        self.kinds: pl.Series | None = None  # per column, where a file holds several assays
        self.is_annotated = False  # then each column is a measurement, whatever its name or values
        self.categorical: set[str] = set()  # extras that are levels, even if spelled as numbers
        self.measured: set[str] = set()  # extras that name a subject only if their name says so

    def annotate(self, ids: pl.Series, annotations: dict[str, pl.Series]) -> None:
        """For a format that keeps all it knows of the samples apart from the measurements."""
        self.sample_ids, self.extras = ids.cast(pl.String).alias("id"), annotations
        self.set_aside = dict.fromkeys(annotations, "annotation") | self.set_aside
        self.is_annotated = True

    @property
    @abstractmethod
    def rows(self) -> int: ...

    def compact(self, placement: Placement) -> Matrix | None:
        """The table as a sparse or packed matrix, or None if it is to `fill` a dense one."""
        return None

    @abstractmethod
    def fill(self, store: Store, watched: list[int]) -> Iterator[Leftovers]:
        """Put every number into `store`. `columns` will be asked for the `watched` ones."""

    @abstractmethod
    def columns(self, positions: list[int]) -> list[pl.Series]:
        """These columns exactly as the file has them."""

    def chunks(self, positions: list[int], rows: int) -> Iterator[list[pl.Series]]:
        """These columns, in ascending order, about so many rows at a time."""
        columns = self.columns(positions)
        for start in range(0, self.rows, rows):
            yield [column.slice(start, rows) for column in columns]

    def row_sums(self, positions: list[int], of: Callable[[Floats], Floats]) -> Floats | None:
        """What `of` sums over these columns; None unless that is cheaper than reading them."""
        return None

    def transposed(self) -> Source:
        """The same file, with a feature in each row."""
        raise DataError(f"{self.title} cannot have its features in rows: drop --features-in-rows.")

    def positions(self, names: Iterable[str]) -> dict[str, int]:
        """Where those of `names` are that the table has, in the table's order."""
        found = self.names.is_in(list(names)).arg_true()
        return dict(zip(self.names.gather(found), found, strict=True))

    def named_columns(self, names: Iterable[str]) -> dict[str, pl.Series]:
        """Those of `names` that are among the columns or the extras."""
        wanted = list(names)
        positions = self.positions(wanted)
        found = dict(zip(positions, self.columns(list(positions.values())), strict=True))
        found |= {name: self.extras[name] for name in wanted if name in self.extras}
        return {name: column.alias(name) for name, column in found.items()}

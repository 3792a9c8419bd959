"""Typed columns, from Parquet or from a frame, decoded a block of columns at a time."""

from collections.abc import Callable, Iterator
from typing import Any
from uuid import UUID

import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.compute  # else the first thread to cast a column would import it
from numpy.typing import NDArray

from featcut.arrays import Floats, Mask
from featcut.data.matrix.store import SHIFT_SAMPLE, Store, refuse_too_wide
from featcut.errors import DataError
from featcut.readers.columns.annotations import split_header
from featcut.readers.columns.spelling import sort_cells
from featcut.readers.source import Leftovers, Source, text_cells
from featcut.resources import Resources
from featcut.settings import Settings

BLOCK_CELLS, _BLOCK_COLUMNS = 1 << 19, 2_000
_TRANSPOSED_CELLS = 1 << 22
_TEXT_CELLS = 1 << 17  # to sort a cell of text takes some hundred bytes
_UUID = pa.binary(16)


class ArrowSource(Source):
    def __init__(
        self,
        title: str,
        names: list[str],
        rows: int,
        read: Callable[[list[int]], pa.Table],
        settings: Settings,
        resources: Resources,
    ) -> None:
        super().__init__(title, pl.Series(names, dtype=pl.String), settings.decimal)
        self._rows, self.read = rows, read
        self.settings, self.resources = settings, resources

    @property
    def rows(self) -> int:
        return self._rows

    def blocks(self) -> list[range]:
        """The columns that are decoded together."""
        columns, step = (
            range(len(self.names)),
            min(max(1, BLOCK_CELLS // self.rows), _BLOCK_COLUMNS),
        )
        return [columns[start : start + step] for start in columns[::step]]

    def fill(self, store: Store, watched: list[int]) -> Iterator[Leftovers]:
        def copy(block: range) -> Leftovers:
            values, found = self.decode(list(block))
            store.put(values, block[0])
            return found

        blocks = self.blocks()
        for done, found in enumerate(self.resources.map(copy, blocks), 1):
            yield found
            self.resources.progress("reading", done / len(blocks))

    def decode(self, positions: list[int]) -> tuple[NDArray[Any], Leftovers]:
        """The columns' numbers, shaped (columns, rows), and what is not numbers."""
        table = self.read(positions)
        try:
            return _numbers(table), Leftovers()
        except pa.ArrowTypeError, pa.ArrowNotImplementedError:
            return self._decode_mixed(table, np.array(positions))

    def _decode_mixed(self, table: pa.Table, positions: NDArray[Any]) -> tuple[Floats, Leftovers]:
        values, found = np.full((len(positions), self.rows), np.nan), Leftovers()
        kinds = np.array([_kind(type_) for type_ in table.schema.types])
        for kind in np.unique(kinds):
            chosen = np.flatnonzero(kinds == kind)
            part = table.select(chosen.tolist())
            if kind in ("number", "boolean"):
                floats = pa.schema([(name, pa.float64()) for name in part.column_names])
                values[chosen] = _numbers(part.cast(floats, safe=False))
                found.booleans += positions[chosen].tolist() if kind == "boolean" else []
            elif kind == "text":
                text = pl.concat(column.cast(pl.String) for column in as_series(part, self.title))
                numbers = np.empty(len(text))
                for at in range(0, len(text), _TEXT_CELLS):
                    piece = text.slice(at, _TEXT_CELLS)
                    read, words, piece = sort_cells(piece, self.decimal, lambda _: self.title)
                    numbers[at : at + len(read)] = read
                    places, rows = np.divmod(at + words, self.rows)
                    found.text.append(text_cells(positions[chosen][places], rows, piece))
                values[chosen] = numbers.reshape(len(chosen), -1)
            else:
                found.unreadable |= dict.fromkeys(positions[chosen].tolist(), str(kind))
        return values, found

    def columns(self, positions: list[int]) -> list[pl.Series]:
        return as_series(self.read(positions), self.title) if positions else []

    def transposed(self) -> Source:
        return TransposedArrow(self)


class TransposedArrow(Source):
    features_in_rows = True

    def __init__(self, file: ArrowSource) -> None:
        refuse_too_wide(file.rows)
        self.file, self.format = file, file.format
        # An index names the features, wherever in the file it is.
        index = list(file.positions(file.index).values())
        order = [*index, *(n for n in range(len(file.names)) if n not in index)]
        sides = split_header(file.spelled.gather(order), *self._first_rows(order), file.settings)
        (names,) = file.columns([order[sides.name_column]])
        super().__init__(file.title, names.cast(pl.String).fill_null(""), file.decimal)
        self.samples = np.array(order)[sides.samples].tolist()
        self.sample_ids, self.set_aside, self.index = sides.ids, sides.annotations, []

    def _first_rows(self, order: list[int]) -> tuple[Floats, Mask]:
        """Only the columns at both ends are looked at; those between are taken for samples."""
        rows = min(self.file.rows, 1_000, max(8, BLOCK_CELLS // len(order)))
        ends = sorted({*order[:16], *order[-16:]})
        values, is_word = np.zeros((rows, len(order))), np.zeros((rows, len(order)), bool)
        for position in ends:
            numbers, found = self.file.decode([position])
            values[:, position] = numbers[0, :rows]
            is_word[:, position] = bool(found.unreadable)
            for words in found.text:
                is_word[words["row"].filter(words["row"] < rows).to_numpy(), position] = True
        return values[:, order], is_word[:, order]

    @property
    def rows(self) -> int:
        return len(self.samples)

    def fill(self, store: Store, watched: list[int]) -> Iterator[Leftovers]:
        step = max(SHIFT_SAMPLE, _TRANSPOSED_CELLS // self.file.rows)
        starts = range(0, self.rows, step)
        blocks = (self.samples[start : start + step] for start in starts)
        decoded = self.file.resources.map(self.file.decode, blocks)
        for start, (values, found) in zip(starts, decoded, strict=True):
            store.put_rows([values], start, self.file.resources.map)
            for words in found.text:
                rows = np.searchsorted(self.samples, words["column"].to_numpy())
                yield Leftovers([text_cells(words["row"].to_numpy(), rows, words["text"])])
            self.file.resources.progress("reading", min(1.0, (start + step) / self.rows))

    def columns(self, positions: list[int]) -> list[pl.Series]:
        if not positions:
            return []
        step = max(1, _TRANSPOSED_CELLS // self.file.rows)
        picked = [
            sample.gather(positions)
            for start in range(0, self.rows, step)
            for sample in self.file.columns(self.samples[start : start + step])
        ]
        cells = pl.concat([sample.to_frame("cell") for sample in picked], how="vertical_relaxed")
        return [cells["cell"].gather_every(len(positions), n) for n in range(len(positions))]


def _numbers(table: pa.Table) -> NDArray[Any]:
    batches = table.to_batches()
    blocks = [np.asarray(b.to_tensor(null_to_nan=True, row_major=False)).T for b in batches]
    return np.concatenate(blocks, axis=1) if blocks[1:] else blocks[0]


def as_series(table: pa.Table, title: str) -> list[pl.Series]:
    return [_series(column, title) for column in table.columns]


def _series(column: pa.ChunkedArray, title: str) -> pl.Series:
    if _is_uuid(column.type):
        cells = column.cast(pa.binary(16)).to_pylist()
        return pl.Series([cell and str(UUID(bytes=cell)) for cell in cells], dtype=pl.String)
    try:
        column.validate(full=True)
        series = pl.Series(column)
    except (pa.ArrowException, pl.exceptions.PolarsError) as error:
        raise DataError(f"{title} has a damaged column ({error}). Write it again.") from error
    return series.cast(pl.String) if series.dtype in (pl.Categorical, pl.Enum) else series


def _is_uuid(type_: pa.DataType) -> bool:
    return bool(getattr(type_, "storage_type", type_) == _UUID)


def _kind(type_: pa.DataType) -> str:
    """Number, boolean or text; else the reason to set a column of this type aside."""
    types = pa.types
    if types.is_dictionary(type_):
        return _kind(type_.value_type)
    if types.is_boolean(type_):
        return "boolean"
    if types.is_temporal(type_):
        return "date"
    if types.is_primitive(type_) or types.is_decimal(type_) or types.is_null(type_):
        return "number"
    if types.is_string(type_) or types.is_large_string(type_) or types.is_string_view(type_):
        return "text"
    if _is_uuid(type_):
        return "text"
    return "nested or binary values"

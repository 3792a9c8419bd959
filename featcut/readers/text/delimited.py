"""Delimited text, with a sample or a feature in each row."""

import re
from collections.abc import Callable, Collection, Iterator
from functools import cached_property
from itertools import chain, pairwise, starmap

import numpy as np
import polars as pl

from featcut.arrays import Floats, Indices
from featcut.data.matrix.store import MAX_COLUMNS, SHIFT_SAMPLE, Store, refuse_too_wide
from featcut.phrases import counted
from featcut.readers.columns.annotations import split_header
from featcut.readers.files.content import encoding_error
from featcut.readers.source import Leftovers, Source, text_cells
from featcut.readers.text.cells import Cells, unquoted
from featcut.readers.text.header import Head, Header, find_header
from featcut.readers.text.records import Record
from featcut.resources import Resources
from featcut.settings import Settings

BLOCK_BYTES = 1 << 26  # a thread's working memory: some copies of its text and of its numbers
_WORKING_COPIES = 4
# Rows are gathered before they are stored, so that each column gets more than a few cells.
_GATHERED_ROWS, _GATHERED_BYTES = 128, 1 << 27
_SAMPLED_CELLS = 100_000
_LEADING_BYTES = 1 << 16  # of a row; its name is among them


class Body:
    """The records below a header."""

    def __init__(self, header: Header, resources: Resources) -> None:
        self.header = header
        self.width = len(header.names)
        self.resources = resources
        self.notes = list(header.notes)

    @cached_property
    def records(self) -> Indices:
        records = np.fromiter(chain.from_iterable(self._rows()), np.int64).reshape(-1, 3)
        # A line too short for its cells is reported now, before room is made for all lines.
        if len(short := np.flatnonzero(records[:, 1] - records[:, 0] < self.width - 1)):
            self.cells(records[np.union1d(short[:1], np.arange(min(int(short[0]), 8)))])
        return records

    def _rows(self) -> Iterator[Record]:
        file, first = self.header.file, self.header.body
        gaps, comments, stop = 0, 0, first.start
        # In a single column, an empty line is a missing value.
        for record, text in file.records(first.start, first.line, keep_empty=self.width == 1):
            gaps, stop = gaps + (record.start != stop), record.stop
            if file.is_remark(text):
                comments += text.startswith(b"#")
            else:
                yield record
        if gaps:
            self.notes.append(f"Skipped empty rows in {counted(gaps, 'place')} of {file.title}.")
        if comments:
            self.notes.append(f"Skipped {counted(comments, 'comment line')} among the rows.")

    def cells(self, records: Indices) -> Cells:
        cells = Cells(self.header.file, records)
        cells.require(self.width, self.header.line)
        return cells

    def scan[Result](
        self, work: Callable[[Cells, int], Result], records: Indices
    ) -> Iterator[Result]:
        """`work` on each run of `records` and the number of the run's first, in order."""
        budget = min(BLOCK_BYTES, self.resources.memory // (32 * self.resources.threads))
        needs = _WORKING_COPIES * (records[:, 1] - records[:, 0] + 8 * self.width)
        block = np.cumsum(needs) // max(1, budget)
        bounds = [*np.flatnonzero(np.diff(block, prepend=-1)), len(records)]
        results = self.resources.map(
            lambda run: work(self.cells(records[run[0] : run[1]]), run[0]), pairwise(bounds)
        )
        for stop, result in zip(bounds[1:], results, strict=True):
            yield result
            self.resources.progress("reading", stop / len(records))

    def column_text(self, cells: Cells, positions: list[int]) -> pl.Series:
        return cells.text((cells.firsts[:-1, None] + np.array(positions, int)).ravel())

    def leading_text(self, position: int) -> pl.Series:
        """An early column, found without splitting the rest of each line."""
        file = self.header.file
        spaces = file.separator == b" "
        cell, gap = file.cell_pattern, b" +" if spaces else re.escape(file.separator)
        pattern = rb"%b(?:%b%b){%d}(%b)" % (b" *" * spaces, cell, gap, position, cell)
        match = re.compile(pattern).match
        bounds = zip(self.records[:, 0].tolist(), self.records[:, 1].tolist(), strict=True)
        stream = file.content.stream()

        def start_of(start: int, stop: int) -> bytes:
            stream.seek(start)
            return stream.read(min(stop - start, _LEADING_BYTES))

        matches = map(match, starmap(start_of, bounds))
        try:
            text = [found[1].decode() if found else "" for found in matches]
        except UnicodeDecodeError as error:
            raise encoding_error(f"A name in {file.title}") from error
        return unquoted(pl.Series(text, dtype=pl.String))


class TextSource(Source):
    def __init__(
        self, head: Head, settings: Settings, resources: Resources, wanted: Collection[str]
    ) -> None:
        self.head, self.settings = head, settings
        self.body = Body(find_header(head, settings, wanted), resources)
        super().__init__(head.file.title, self.body.header.names, self.body.header.decimal)
        self.body.notes += self.notes
        self.notes = self.body.notes
        self._seen: dict[int, pl.Series] = {}

    @property
    def rows(self) -> int:
        return len(self.body.records)

    def numbers(self, cells: Cells) -> tuple[Floats, Indices, pl.Series]:
        return cells.numbers(self.decimal)

    def fill(self, store: Store, watched: list[int]) -> Iterator[Leftovers]:
        width = self.body.width

        def parse(cells: Cells, first: int) -> tuple[Floats, pl.DataFrame, pl.Series]:
            values, words, text = self.numbers(cells)
            found = text_cells(words % width, first + words // width, text)
            return values.reshape(-1, width), found, self.body.column_text(cells, watched)

        seen, stored = [], 0
        gathered: list[Floats] = []
        room = min(_GATHERED_BYTES, self.body.resources.memory // 16)
        enough = np.clip(room // (8 * width), SHIFT_SAMPLE, _GATHERED_ROWS)
        for values, words, text in self.body.scan(parse, self.body.records):
            yield Leftovers([words])
            seen.append(text)
            gathered.append(values)
            rows = sum(map(len, gathered))
            if rows >= enough or stored + rows == self.rows:
                store.put_rows(gathered, stored, self.body.resources.map)
                gathered, stored = [], stored + rows
        self._seen = dict(zip(watched, _by_column(seen, len(watched)), strict=True))

    def columns(self, positions: list[int]) -> list[pl.Series]:
        found = dict(self._seen)
        if unseen := sorted(set(positions) - set(found)):
            runs = _by_column(list(self._runs(unseen)), len(unseen))
            found |= zip(unseen, runs, strict=True)
        return [found[position] for position in positions]

    def chunks(self, positions: list[int], rows: int) -> Iterator[list[pl.Series]]:
        held: list[pl.Series] = []
        for run in self._runs(positions):
            if sum(map(len, held)) >= rows * len(positions):
                yield _by_column(held, len(positions))
                held = []
            held.append(run)
        yield _by_column(held, len(positions))

    def _runs(self, positions: list[int]) -> Iterator[pl.Series]:
        return self.body.scan(lambda c, _: self.body.column_text(c, positions), self.body.records)

    def transposed(self) -> Source:
        source = TransposedText(self.head, self.settings, self.body.resources)
        source.format = self.format
        return source


def _by_column(runs: list[pl.Series], width: int) -> list[pl.Series]:
    """The columns of cells that come a row after a row."""
    text = pl.concat(runs).rechunk()
    rows = len(text) // max(1, width)
    text = text.gather(np.arange(len(text), dtype=np.uint32).reshape(rows, width).T.ravel())
    return [text.slice(column * rows, rows) for column in range(width)]


class TransposedText(Source):
    features_in_rows = True

    def __init__(self, head: Head, settings: Settings, resources: Resources) -> None:
        header = find_header(head, settings, None)
        self.body = body = Body(header, resources)
        content, shortest = (
            head.file.content,
            min(r.stop - r.start for r in head.records[1:] or head.records),
        )
        if len(content) > MAX_COLUMNS * shortest // 2:  # counting lines beats listing them
            refuse_too_wide(content.count(b"\n", header.body.start))
        cells = body.cells(body.records[: max(8, _SAMPLED_CELLS // body.width)])
        values, words, _ = cells.numbers(header.decimal)
        is_word = np.zeros(len(values), bool)
        is_word[words] = True
        shape = (-1, body.width)
        sides = split_header(header.names, values.reshape(shape), is_word.reshape(shape), settings)
        super().__init__(head.file.title, body.leading_text(sides.name_column), header.decimal)
        self.samples, self.sample_ids, self.set_aside = sides.samples, sides.ids, sides.annotations
        self.notes += body.notes
        self.index = []

    @property
    def rows(self) -> int:
        return len(self.samples)

    def fill(self, store: Store, watched: list[int]) -> Iterator[Leftovers]:
        width = self.body.width
        row_of = np.full(width, -1)
        row_of[self.samples] = np.arange(self.rows)

        def parse(cells: Cells, first: int) -> pl.DataFrame:
            values, words, text = cells.numbers(self.decimal)
            store.put(values.reshape(-1, width).take(self.samples, axis=1), first)
            rows = row_of[words % width]
            return text_cells(first + words // width, rows, text).filter(rows >= 0)

        return (Leftovers([words]) for words in self.body.scan(parse, self.body.records))

    def columns(self, positions: list[int]) -> list[pl.Series]:
        if not positions:
            return []
        order, samples = sorted(set(positions)), self.samples.tolist()
        runs = self.body.scan(
            lambda c, _: self.body.column_text(c, samples), self.body.records[order]
        )
        text = pl.concat(list(runs))
        found = {place: text.slice(n * self.rows, self.rows) for n, place in enumerate(order)}
        return [found[position] for position in positions]

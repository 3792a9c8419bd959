"""Where the records of a delimited file are. A record is a line, unless a quoted cell has more."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

from featcut.errors import DataError
from featcut.readers.content import Content

MAX_LINE_BYTES = 1 << 30


class Record(NamedTuple):
    start: int
    stop: int  # past the line feed
    line: int


@dataclass(frozen=True)
class Delimited:
    title: str
    content: Content
    separator: bytes

    def place(self, line: int) -> str:
        return f"{self.title}, line {line}"

    def unclosed_quote(self, line: int) -> DataError:
        return DataError(
            f"{self.place(line)}: a cell opens a quote and does not close it. "
            "Close the quote or remove it."
        )

    @property
    def cell_pattern(self) -> bytes:
        return rb'(?: ?"(?:[^"]++|"")*+" *?\r?|(?! ?")[^%b\n]*+)' % re.escape(self.separator)

    def records(self, start: int = 0, line: int = 1, keep_empty: bool = False) -> Iterator[Record]:
        """Those from `start` on. An empty one holds only separators and spaces."""
        content, size = self.content, len(self.content)
        cell, separator = self.cell_pattern, re.escape(self.separator)
        whole = re.compile(rb"%b(?:%b%b)*(?:\n|\Z)" % (cell, separator, cell)).match
        filled = re.compile(rb'[^\s"\x1a%b]' % separator).search
        while start < size:
            stop, lines = content.find(b"\n", start) + 1 or size, 1
            if stop - start > MAX_LINE_BYTES:
                raise DataError(
                    f"{self.place(line)} is longer than the limit of {MAX_LINE_BYTES:,} bytes. "
                    "Save the table with features in rows, or as Parquet."
                )
            quote = content.find(b'"', start, stop)
            if quote >= 0 and self._odd_quotes(quote, stop) and content[start] not in b"#!":
                if not (match := whole(content, start, start + MAX_LINE_BYTES)):
                    raise self.unclosed_quote(line)
                stop = match.end()
                lines = content[start:stop].count(b"\n")
            if keep_empty or filled(content, start, stop):
                yield Record(start, stop, line)
            start, line = stop, line + lines

    def _odd_quotes(self, first: int, stop: int) -> bool:
        return self.content[first : self.content.rfind(b'"', first, stop) + 1].count(b'"') % 2 == 1

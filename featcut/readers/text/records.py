"""Where the records of a delimited file are. A record is a line, unless a quoted cell has more."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

from featcut.errors import DataError
from featcut.readers.files.content import Content

MAX_LINE_BYTES = 1 << 30
_LONG_LINE_BYTES = 1 << 24  # a longer one is measured before it is held
COMMENT_MARKS = b"#!`"
_OPENED = rb' ?"[^"]*+(?:""[^"]*+)*+'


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
        separator = re.escape(self.separator)
        padding = b"" if self.separator == b" " else b" *"
        return rb'(?>%b"%b\r?|(?! ?")[^%b\n]*)' % (_OPENED, padding, separator)

    def first_bytes(self, record: Record) -> bytes:
        return self.content[record.start : record.start + 2]

    def is_remark(self, text: bytes) -> bool:
        """Whether a line among the data is a comment."""
        return text[0] in COMMENT_MARKS and (
            text.startswith((b"# ", b"##", b"!series_")) or self.separator not in text
        )

    def records(
        self, start: int = 0, line: int = 1, keep_empty: bool = False
    ) -> Iterator[tuple[Record, bytes]]:
        """Those from `start` on, each with its first line. An empty one has only separators."""
        filled = re.compile(rb'[^\s"\x1a%b]' % re.escape(self.separator)).search
        lines = self._lines(start, line)
        for text in lines:
            size, count = len(text), 1
            quote = text.find(b'"')
            if quote >= 0 and _odd_quotes(text, quote) and text[0] not in b"#!":
                size, count = self._extent(text, lines, line)
            if keep_empty or count > 1 or filled(text):
                yield Record(start, start + size, line), text
            start, line = start + size, line + count

    def _extent(self, text: bytes, following: Iterator[bytes], line: int) -> tuple[int, int]:
        """The bytes and the lines of a record whose first line may end inside quotes."""
        leading = rb"(?:%b%b)*+" % (self.cell_pattern, re.escape(self.separator))
        closed = re.compile(rb"%b%b\n?" % (leading, self.cell_pattern)).fullmatch
        left_open = re.compile(leading + _OPENED).fullmatch
        size, count = len(text), 1
        while not closed(text):
            if not left_open(text) or size > MAX_LINE_BYTES or not (more := next(following, b"")):
                raise self.unclosed_quote(line)
            text, size, count = b'"' + more, size + len(more), count + 1
        return size, count

    def line_end(self, start: int, line: int) -> int:
        """Found without holding the line."""
        stop = self.content.find(b"\n", start, start + MAX_LINE_BYTES) + 1 or len(self.content)
        if stop - start > MAX_LINE_BYTES:
            raise DataError(
                f"{self.place(line)} is longer than the limit of {MAX_LINE_BYTES:,} bytes. "
                "Save the table with features in rows, or as Parquet."
            )
        return stop

    def _lines(self, start: int, first: int) -> Iterator[bytes]:
        stream, reach = self.content.stream(start), min(_LONG_LINE_BYTES, MAX_LINE_BYTES)
        for line, text in enumerate(iter(lambda: stream.readline(reach), b""), first):
            if len(text) == reach and not text.endswith(b"\n"):
                start = stream.tell() - reach
                text = self.content[start : stream.seek(self.line_end(start, line))]
            yield text


def _odd_quotes(text: bytes, first: int) -> bool:
    return text.count(b'"', first, text.rfind(b'"') + 1) % 2 == 1

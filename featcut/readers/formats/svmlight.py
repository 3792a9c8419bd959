"""svmlight lines: a label, then index:value pairs. An absent index is zero."""

import re
from collections.abc import Iterator

import numpy as np
import polars as pl

from featcut.data.matrix.store import MAX_COLUMNS, refuse_too_wide
from featcut.errors import DataError
from featcut.readers.columns.names import quoted
from featcut.readers.files.content import Content, encoding_error
from featcut.readers.request import Request
from featcut.readers.source import Source
from featcut.readers.text.records import MAX_LINE_BYTES
from featcut.settings import Settings

_BLOCK_BYTES = 1 << 22
_WITHOUT_PAIRS = re.compile(rb"#.*|[-+\d.,]*\s*")  # comments, and rows of zeros
_WITH_PAIRS = re.compile(
    rb"([-+\d.eE,]+[ \t]|[ \t])[ \t]*(qid:\d+[ \t]+)?\d+:[-+\w.]+(\s+(\d+:|#)|\s*$)"
)


def recognises(request: Request) -> bool:
    lines = request.first_lines.split(b"\n", 1_000)[:1_000]
    first = next((line for line in lines if not _WITHOUT_PAIRS.fullmatch(line)), b"")
    return bool(_WITH_PAIRS.match(first))


def open_table(request: Request) -> Source:
    from scipy.sparse import csr_array

    from featcut.readers.matrices.grid import sparse_grid
    from featcut.readers.matrices.source import GridSource

    title = str(request.path)
    blocks = (_parse(title, lines) for lines in _line_blocks(title, request.text))
    samples, pairs = map(pl.concat, zip(*blocks, strict=True))
    if pairs.is_empty():
        raise DataError(f"{title} has no index:value pairs. Check --format.")
    index = pairs["index"].to_numpy()
    # New rows may happen to lack the indices that a model needs.
    needed = [int(name) for name in request.wanted if name.isdecimal() and len(name) < 9]
    first, last = min(1, int(index.min()), *needed), max([int(index.max()), *needed])
    refuse_too_wide(last - first + 1)
    starts = np.append(
        np.searchsorted(pairs["line"].to_numpy(), samples["line"].to_numpy()), len(pairs)
    )
    cells = pairs["value"].to_numpy(writable=True), index - first, starts
    grid = sparse_grid(title, csr_array(cells, (len(samples), last - first + 1)))
    names = pl.int_range(first, last + 1, eager=True).cast(pl.String)
    source = GridSource(title, grid, names, request.resources)
    _add_labels(source, samples, request.settings)
    return source


def _add_labels(source: Source, samples: pl.DataFrame, settings: Settings) -> None:
    """The label has no name in the file, so it answers to any."""
    named = settings.target is not None and not settings.target.isdecimal()
    source.outcome = (settings.target if named and not settings.labels else None) or "label"
    source.extras = {source.outcome: samples["label"]}
    several = samples.filter(pl.col("label").str.contains(",", literal=True))
    for line, labels in several.select("line", "label").head(1).rows():
        source.unclear[source.outcome] = (
            f"{source.title}, line {line}: {quoted(labels)} is several labels, and featcut "
            "predicts one outcome. Write a file for each label, with 1 or 0 in its place."
        )
    if samples["qid"].count():
        source.extras["qid"] = samples["qid"]


def _line_blocks(title: str, content: Content) -> Iterator[pl.DataFrame]:
    start, line = 0, 1
    while start < len(content):
        stop = content.find(b"\n", start + _BLOCK_BYTES) + 1 or len(content)
        if stop - start > MAX_LINE_BYTES + _BLOCK_BYTES:
            raise DataError(
                f"{title} has a line longer than the limit of {MAX_LINE_BYTES:,} bytes."
            )
        try:
            lines = content[start:stop].decode("utf-8-sig").split("\n")
        except UnicodeDecodeError as error:
            raise encoding_error(title) from error
        yield pl.DataFrame({"text": lines}).with_row_index("line", line)
        start, line = stop, line + len(lines) - 1


def _parse(title: str, lines: pl.DataFrame) -> tuple[pl.DataFrame, pl.DataFrame]:
    """A row for each sample, and a row for each of its pairs."""
    text = pl.col("text")
    lines = lines.with_columns(text.str.replace("#.*", "").str.strip_chars()).filter(text != "")
    samples = lines.select(
        "line", label=text.str.extract(r"^([^\s:]+)(?:\s|$)"), qid=text.str.extract(r"\sqid:(\S+)")
    )
    listed = text.str.replace(r"^[^\s:]+(\s+qid:\S+)?(\s|$)", "").str.extract_all(r"\S+")
    halves = text.str.splitn(":", 2).struct
    pairs = lines.with_columns(listed).explode("text").drop_nulls()
    pairs = pairs.with_columns(
        index=halves[0].cast(pl.Int64, strict=False), value=halves[1].cast(pl.Float64, strict=False)
    )
    sound = pl.col("index").is_between(0, MAX_COLUMNS) & pl.col("value").is_not_null()
    sound &= pl.struct("line", "index").is_first_distinct()
    for line, pair in pairs.filter(~sound.fill_null(False)).select("line", "text").head(1).rows():
        raise DataError(
            f"{title}, line {line}: {quoted(pair)} is not an index:value pair with an index of "
            f"its own up to {MAX_COLUMNS:,}. Repair the line, or check --format."
        )
    return samples, pairs.select("line", pl.col("index").cast(pl.Int32), "value")

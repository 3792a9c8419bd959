"""The text files beside PLINK's genotypes: .bim and .pvar of variants, .fam and .psam of people."""

import re
from collections.abc import Iterator
from pathlib import Path

import polars as pl

from featcut.errors import DataError
from featcut.readers.columns.identifiers import family_ids
from featcut.readers.files.content import Content
from featcut.readers.files.unpacking import file_content, utf8_content
from featcut.readers.genotypes.plink_codes import statuses, without_plink_codes
from featcut.readers.request import Request
from featcut.readers.source import Source

_RUN_BYTES = 1 << 24
_BIM = ["CHROM", "ID", "CM", "POS", "ALT", "REF"]
_FAM = ["FID", "IID", "PAT", "MAT", "SEX", "PHENOTYPE"]
_VARIANT = {"CHROM": "chromosome", "POS": "position", "ID": "id", "ALT": "counted", "REF": "other"}


def read_variants(path: Path, request: Request) -> pl.DataFrame:
    """ALT is counted, which is the first allele of a .bim file."""
    layouts = {5: [name for name in _BIM if name != "CM"], 6: _BIM}
    return _read(path, request, layouts, list(_VARIANT), only_needed=True).rename(_VARIANT)


def read_samples(path: Path, request: Request) -> pl.DataFrame:
    samples = _read(path, request, {5: _FAM[:5], 6: _FAM}, ["IID"], only_needed=False)
    return samples.select(pl.all().str.strip_chars('"'))


def add_samples(source: Source, samples: pl.DataFrame, request: Request) -> None:
    """A sample is known by its IID, its FID, or both."""
    columns = {column.name: column for column in samples}
    ids = [columns[name] for name in ("IID", "FID") if name in columns] + family_ids(columns)
    has_status = statuses(request.settings)
    about = {
        name: column
        if name in ("IID", "SID")
        else without_plink_codes(column, name, name.lower() in has_status)
        for name, column in columns.items()
    }
    source.annotate(next((each for each in ids if each.is_unique().all()), ids[0]), about)
    source.other_ids = ids


def _read(
    path: Path,
    request: Request,
    layouts: dict[int, list[str]],
    needed: list[str],
    only_needed: bool,
) -> pl.DataFrame:
    """Without a header, the count of fields tells which of the `layouts` the file has."""
    content = file_content(path, request.scratch)
    content = utf8_content(content, request.settings.encoding, request.scratch)
    start, first = _first_line(content)
    names = first.decode(errors="replace").removeprefix("#").split()
    if first.startswith(b"#") or names[0] in ("FID", "IID"):
        start += len(first)
    else:
        names = layouts.get(min(len(names), max(layouts)), [])
    if lacking := [name for name in needed if name not in names]:
        raise DataError(f"{path} has no column {lacking[0]}. Write it again with PLINK.")
    kept = {at: n for at, n in enumerate(names) if n in needed or not only_needed}
    try:
        parts = [_fields(lines, len(names), kept) for lines in _runs_of_lines(content, start)]
    except pl.exceptions.PolarsError as error:
        cause = str(error).partition("\n")[0]
        raise DataError(f"{path} cannot be read ({cause}). Write it again with PLINK.") from error
    table = pl.concat([pl.DataFrame(schema=dict.fromkeys(kept.values(), pl.String)), *parts])
    if len(short := table[:, -1].is_null().arg_true()):
        raise DataError(f"Row {short[0] + 1:,} of {path} has too few fields. Repair it.")
    return table


def _first_line(content: Content) -> tuple[int, bytes]:
    """The first that is no comment, and where it starts."""
    start = 3 * (content[:3] == b"\xef\xbb\xbf")
    for line in content.stream(start):
        is_header = line.startswith((b"#CHROM", b"#FID", b"#IID"))
        if is_header or (line.strip() and not line.startswith(b"#")):
            return start, line
        start += len(line)
    raise DataError(f"{content.path} holds no table. Write it again with PLINK.")


def _runs_of_lines(content: Content, start: int) -> Iterator[bytes]:
    while start < len(content):
        stop = content.find(b"\n", start + _RUN_BYTES) + 1 or len(content)
        if lines := content[start:stop].replace(b" ", b"\t").replace(b"\r", b"").strip():
            uneven = any(gap in lines for gap in (b"\t\t", b"\n\t", b"\n\n"))
            yield re.sub(rb"\t+", b"\t", re.sub(rb"\s*\n\s*", b"\n", lines)) if uneven else lines
        start = stop


def _fields(lines: bytes, width: int, kept: dict[int, str]) -> pl.DataFrame:
    header = "\t".join(map(str, range(width))).encode() + b"\n"
    fields = pl.read_csv(
        header + lines,
        separator="\t",
        quote_char=None,
        infer_schema=False,
        columns=list(kept),
        truncate_ragged_lines=True,
    )
    return fields.rename({str(at): name for at, name in kept.items()})

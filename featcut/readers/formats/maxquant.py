"""MaxQuant's proteinGroups.txt: a protein in each row, and each sample in several columns."""

import re

import numpy as np
import polars as pl

from featcut.errors import DataError
from featcut.readers.columns.exact import numbers_of_text
from featcut.readers.columns.names import quoted, respelled
from featcut.readers.columns.spelling import decimal_mark, present_text
from featcut.readers.files.content import CHUNK_BYTES
from featcut.readers.request import Request
from featcut.readers.source import Source
from featcut.readers.text.cells import Cells
from featcut.readers.text.records import Delimited

_HEADER = re.compile(
    rb'(?im)^(?=.*\bintensity[ .]\w).*?(?:^|[\t,;])"?(?:majority[ .])?protein[ .]ids"? ?([\t,;])'
)
_HEADER_LINES = 10
_QUANTITIES = ("lfq intensity ", "intensity ", "reporter intensity corrected ")  # the best first
_IDS = ("majority protein ids", "protein ids")
# A protein is marked in a column, and the first two kinds also by the start of its ID.
_DOUBTFUL = {
    "reverse": (("reverse", "decoy"), "REV__"),
    "contaminant": (("potential contaminant", "contaminant"), "CON__"),
    "only identified by site": (("only identified by site",), None),
}


def _header(request: Request) -> re.Match[bytes] | None:
    lines = request.text[:CHUNK_BYTES].replace(b"\xef\xbb\xbf", b"\n" * 3, 1)
    return _HEADER.search(b"\n".join(lines.split(b"\n", _HEADER_LINES)[:_HEADER_LINES]))


def recognises(request: Request) -> bool:
    return not request.is_labels and _header(request) is not None


def open_table(request: Request) -> Source:
    from featcut.readers.matrices.grid import dense_grid
    from featcut.readers.matrices.source import GridSource

    title, (samples, about) = str(request.path), _read(request)
    text = pl.concat(samples.values())
    decimal = request.settings.decimal or decimal_mark(present_text(text.head(100_000)))
    found = numbers_of_text(samples, decimal)
    for name, (_, stray) in found.items():
        if len(stray):
            raise DataError(f"{title} has {quoted(stray[0])} among the intensities of {name}.")
    values = np.array([numbers.to_numpy() for numbers, _ in found.values()])
    values[values == 0] = np.nan
    ids = next(about[name] for name in _IDS if name in about).str.split(";").list.first()
    reasons = _reasons(about, ids)
    names = about.get("--id", _names(ids, about.get("gene names", ids), reasons.is_null()))
    grid = dense_grid(values.shape, values.__getitem__)
    source = GridSource(title, grid, names, request.resources)
    source.name_samples(pl.Series(list(samples)), {})
    source.set_aside |= {n: why for n, why in zip(source.names, reasons, strict=True) if why}
    source.features_in_rows = True
    return source


def _read(request: Request) -> tuple[dict[str, pl.Series], dict[str, pl.Series]]:
    """The text of each sample's column, and of the columns that describe the proteins."""
    title = str(request.path)
    if (header := _header(request)) is None:
        raise DataError(f"{title} lacks 'Protein IDs' or the intensities. Check --format.")
    file = Delimited(title, request.text, header[1])
    line = 1 + request.text.count(b"\n", 0, header.start())
    found = file.records(header.start(), line)
    # Perseus describes the columns in lines that start with #!{.
    records = np.array([r for r, text in found if not (file.is_remark(text) or text[:3] == b"#!{")])
    if len(records) < 2:
        raise DataError(f"{title} has a header and no rows. Export the table again.")
    spelled, cells = Cells(file, records[:1]).record(0), Cells(file, records[1:])
    plain = spelled.str.to_lowercase().str.replace_all(".", " ", literal=True)  # R's spelling too
    prefix = next((each for each in _QUANTITIES if plain.str.starts_with(each).any()), None)
    if prefix is None:
        raise DataError(f"{title} has no 'LFQ intensity X' or 'Intensity X' for any sample X.")
    samples = plain.str.starts_with(prefix).arg_true()
    # A spreadsheet leaves out the empty cells at a line's end, but an intensity is never empty.
    if len(bad := np.flatnonzero((cells.counts <= samples[-1]) | (cells.counts > len(spelled)))):
        Cells(file, records[1:][bad[:1]]).require(len(spelled), line)

    def column(position: int) -> pl.Series:
        there = np.flatnonzero(cells.counts > position)
        empty = pl.repeat("", len(cells.counts), eager=True)
        return empty.scatter(there, cells.text(cells.firsts[there] + position))

    marks = [name for names, _ in _DOUBTFUL.values() for name in names]
    about = {n: column(at) for at, n in enumerate(plain) if n in (*_IDS, "gene names", *marks)}
    if (named := respelled(request.settings.id, spelled)) and named in spelled:
        about["--id"] = column(spelled.to_list().index(named))
    return {spelled[at][len(prefix) :]: column(at) for at in samples}, about


def _reasons(about: dict[str, pl.Series], ids: pl.Series) -> pl.Series:
    """Why each protein is set aside; null for the others."""
    reasons = []
    for reason, (names, start) in _DOUBTFUL.items():
        marks = [about[name] == "+" for name in names if name in about]
        if marks or start:
            reasons.append(
                pl.when(marks[0] if marks else ids.str.starts_with(str(start))).then(pl.lit(reason))
            )
    return pl.select(pl.coalesce(reasons)).to_series()


def _names(ids: pl.Series, genes: pl.Series, sound: pl.Series) -> pl.Series:
    """The first gene, else the first ID. Numbers would follow the order, so twins add their ID."""
    genes = present_text(genes.str.split(";").list.first())
    names = genes.zip_with(sound, ids).fill_null(ids)
    return (names + "_" + ids).zip_with(names.is_duplicated() & (names != ids), names)

"""PLINK's .raw and .traw genotypes and its phenotype files: text, with some fixed meanings."""

import re
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import polars as pl

from featcut.arrays import Floats, Indices
from featcut.readers.columns.names import distinct_names
from featcut.readers.files.content import Content
from featcut.readers.files.unpacking import spooled
from featcut.readers.genotypes.plink_codes import (
    MISSING_NUMBER,
    MISSING_WORD,
    individuals,
    statuses,
    without_plink_codes,
)
from featcut.readers.genotypes.variants import described, of_raw_header
from featcut.readers.request import Request
from featcut.readers.source import Source
from featcut.readers.text.cells import Cells
from featcut.readers.text.delimited import TextSource, TransposedText
from featcut.readers.text.header import Head, read_head

_IDS = ["FID", "#FID", "IID", "#IID", "SID", "PAT", "MAT"]
_PEDIGREE = [*_IDS, "SEX", "PHENOTYPE"]
_BY_SAMPLE = rb'(?:##.*\n)* *"?#?(?:FID"?[ \t,;]+"?)?IID"?[ \t,;]'
_BY_VARIANT = rb'[ \t,;"]+'.join(rb'"?CHR SNP \(C\)M POS COUNTED ALT'.split())
_TRAW_FIELDS = {"chromosome": 0, "id": 1, "position": 3, "counted": 4, "other": 5}


def recognises(request: Request) -> bool:
    return bool(re.match(_BY_SAMPLE + b"|" + _BY_VARIANT, request.first_lines))


def open_table(request: Request) -> Source:
    head = read_head(str(request.path), _evenly_spaced(request))
    if not re.match(_BY_VARIANT, request.first_lines):
        return PlinkSource(head, request)
    source = TransposedText(head, replace(request.settings, id="SNP"), request.resources)
    assert source.sample_ids is not None
    source.other_ids = [individuals(source.sample_ids)]
    written = {name: source.body.leading_text(at) for name, at in _TRAW_FIELDS.items()}
    source.spelled, source.variants = described(pl.DataFrame(written))
    source.names, notes = distinct_names(source.spelled)
    source.notes = notes + source.body.notes
    return source


def _evenly_spaced(request: Request) -> Content:
    """To PLINK, tabs and spaces are the same, so a file may mix them."""
    header, row = [*request.first_lines.split(b"\n", 2), b""][:2]
    mixed = header.count(b"\t") != row.count(b"\t") or re.match(rb"#?[FI]ID .*\t", header)
    if not mixed or len(header.split()) != len(row.split()):
        return request.text
    chunks = (chunk.replace(b"\t", b" ") for chunk in request.text.chunks())
    return spooled(chunks, request.path, request.scratch)


class PlinkSource(TextSource):
    def __init__(self, head: Head, request: Request) -> None:
        settings = request.settings
        super().__init__(head, settings, request.resources, request.wanted)
        self.set_aside |= dict.fromkeys(self.positions(_PEDIGREE), "PLINK sample column")
        self.index = list(self.positions(["IID", "#IID"]))
        self._ids = set(self.positions(set(_IDS) - {"PAT", "MAT"}).values())
        self._sex = list(self.positions(["SEX"]).values())
        named = statuses(settings)
        if "PHENOTYPE" in self.names and "MAT" in self.names:
            named = {"phenotype"}  # among genotypes, 0 is a real count
            self.variants = of_raw_header(self.spelled)
        self._statuses = set(self.names.str.to_lowercase().is_in(named).arg_true())

    def numbers(self, cells: Cells) -> tuple[Floats, Indices, pl.Series]:
        values, words, text = super().numbers(cells)
        values[values == MISSING_NUMBER] = np.nan
        for position in self._sex:
            sex = values[position :: self.body.width]
            sex[sex == 0] = np.nan
        present = text != MISSING_WORD
        return values, words[present.to_numpy()], text.filter(present)

    def columns(self, positions: list[int]) -> list[pl.Series]:
        return list(map(self._without_codes, positions, super().columns(positions), strict=True))

    def chunks(self, positions: list[int], rows: int) -> Iterator[list[pl.Series]]:
        for columns in super().chunks(positions, rows):
            yield list(map(self._without_codes, positions, columns, strict=True))

    def _without_codes(self, position: int, column: pl.Series) -> pl.Series:
        if position in self._ids:
            return column
        return without_plink_codes(column, self.names[position], position in self._statuses)

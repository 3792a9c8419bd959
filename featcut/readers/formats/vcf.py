"""VCF and BCF, through cyvcf2. A column counts the alleles in GT that are not the reference."""

import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from featcut.errors import DataError
from featcut.readers.extras import optional_library
from featcut.readers.files.unpacking import spooled
from featcut.readers.request import Request
from featcut.readers.source import Source

_NAME = re.compile(r"(?i)\.(vcf\.b?gz|bcf)$")
_FIELDS = ["chromosome", "position", "id", "counted", "other"]
_RUN_CELLS, _RUN_VARIANTS = 1 << 20, 10_000
_LAST_BLOCK = b"\x1b\0\3" + bytes(9)  # the end of an empty one
_ABSENT = -2  # cyvcf2's second allele of a haploid call; -1 is a missing allele


def _is_read_in_place(request: Request) -> bool:
    """htslib unpacks these itself, which spares a copy that is many times their size."""
    return bool(_NAME.search(request.path.name)) and request.path.is_file()


def recognises(request: Request) -> bool:
    if request.path.is_dir():
        return False
    marks = b"##fileformat=VCF", b"BCF\2"
    return _is_read_in_place(request) or request.content[:16].startswith(marks)


def open_table(request: Request) -> Source:
    from featcut.readers.genotypes.packed_file import PackedFile
    from featcut.readers.genotypes.plink_codes import individuals
    from featcut.readers.genotypes.source import GenotypeSource

    path, described = request.path, [pl.DataFrame(schema=dict.fromkeys(_FIELDS, pl.String))]
    if _is_read_in_place(request):
        _require_whole(path)
    library = optional_library("cyvcf2", "vcf", path)
    library.cyvcf2.set_htslib_log_level(0)
    try:
        file = library.VCF(
            str(path) if _is_read_in_place(request) else request.content.descriptor()
        )
        if not (samples := file.samples):
            raise DataError(f"{path} lists variants without any sample's genotypes.")
        codes = spooled(_codes(str(path), file, described), path, request.scratch)
    except DataError, MemoryError:
        raise
    except Exception as error:  # cyvcf2 raises that very class
        raise DataError(
            f"{path} is not a whole, readable VCF file after its first "
            f"{sum(map(len, described)):,} variants ({error}). Check it with bcftools view."
        ) from error
    genotypes = PackedFile(codes, 0, len(samples))
    source = GenotypeSource(str(path), pl.concat(described), genotypes, request.resources)
    source.annotate(ids := pl.Series(samples), {})
    source.other_ids = [individuals(ids)] if ids.str.contains("_").all() else []
    return source


def _require_whole(path: Path) -> None:
    """bgzip writes blocks, and to htslib a file that lacks the last ones is just shorter."""
    with path.open("rb") as stream:
        if stream.read(16)[12:] != b"BC\2\0":
            return
        stream.seek(-len(_LAST_BLOCK), os.SEEK_END)
        if stream.read() != _LAST_BLOCK:
            raise DataError(f"{path} is a cut-off bgzip file. Copy it again.")


def _codes(title: str, file: Any, described: list[pl.DataFrame]) -> Iterator[bytes]:
    """Packed, a run of variants at a time. Their descriptions join `described`."""
    from featcut.data.matrix.packed import pack

    rows = len(file.samples)
    copies = np.empty((min(_RUN_VARIANTS, 1 + _RUN_CELLS // rows), rows), np.int8)
    while True:
        about = []
        for own, variant in zip(copies, file, strict=False):
            own[:] = _copies(title, variant)
            alternatives = ",".join(variant.ALT) or "."
            about.append(
                (variant.CHROM, str(variant.POS), variant.ID or ".", alternatives, variant.REF)
            )
        if not about:
            return
        described.append(pl.DataFrame(about, described[0].schema, orient="row"))
        yield pack(copies[: len(about)]).tobytes()


def _copies(title: str, variant: Any) -> Any:
    """As to PLINK, a haploid call counts twice, and half a call is missing."""
    if "GT" not in variant.FORMAT:
        raise DataError(
            f"{title} has no GT at {variant.CHROM}:{variant.POS}. For dosages, convert it with "
            "plink2 --vcf FILE dosage=DS --make-pgen."
        )
    alleles = variant.genotype.array()[:, :-1]
    if alleles.shape[1] > 2:
        raise DataError(
            f"{title} is polyploid at {variant.CHROM}:{variant.POS}, and featcut reads up to two "
            "alleles a sample. Export the counts of the alternative allele as a table."
        )
    first = alleles[:, 0]
    second = np.where(alleles[:, -1] == _ABSENT, first, alleles[:, -1])
    return np.where((first < 0) | (second < 0), -1, (first > 0).view(np.int8) + (second > 0))

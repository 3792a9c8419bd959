"""PLINK 1's .bed, with its .bim and .fam. The genotypes are scanned where they lie."""

from featcut.errors import DataError
from featcut.readers.files.companions import companions
from featcut.readers.request import Request
from featcut.readers.source import Source

_BY_SAMPLE, _BY_VARIANT = b"l\x1b\0", b"l\x1b\1"


def recognises(request: Request) -> bool:
    return request.content[:3] in (_BY_SAMPLE, _BY_VARIANT)


def open_table(request: Request) -> Source:
    from featcut.readers.genotypes.packed_file import PackedFile
    from featcut.readers.genotypes.plink_tables import add_samples, read_samples, read_variants
    from featcut.readers.genotypes.source import GenotypeSource

    path, content = request.path, request.content
    if content[:3] != _BY_VARIANT:
        raise DataError(
            f"{path} is not a .bed file with a variant after a variant. Write it again with "
            "plink2 --make-bed."
        )
    bim, fam = companions(path, ".bed")
    variants, samples = read_variants(bim, request), read_samples(fam, request)
    size = len(_BY_VARIANT) + len(variants) * -(-len(samples) // 4)
    if len(content) != size:
        raise DataError(
            f"{path} has {len(content):,} bytes, but the {len(variants):,} variants of {bim.name} "
            f"and the {len(samples):,} samples of {fam.name} call for {size:,}. "
            "Copy all three again."
        )
    genotypes = PackedFile(content, len(_BY_VARIANT), len(samples))
    source = GenotypeSource(str(path), variants, genotypes, request.resources)
    add_samples(source, samples, request)
    return source

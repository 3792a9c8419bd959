"""PLINK 2's .pgen, with its .pvar and .psam."""

from featcut.errors import DataError
from featcut.readers.files.companions import companions
from featcut.readers.request import Request
from featcut.readers.source import Source


def recognises(request: Request) -> bool:
    start = request.content[:3]
    return start[:2] == b"l\x1b" and (start[2:] > b"\1" or request.path.suffix == ".pgen")


def open_table(request: Request) -> Source:
    from featcut.readers.genotypes.pgen_file import PgenFile, PgenSource
    from featcut.readers.genotypes.plink_tables import add_samples, read_samples, read_variants

    path = request.path
    if request.content.is_copy:
        raise DataError(f"{path} must be a plain file, neither compressed nor piped. Unpack it.")
    pvar, psam = companions(path, ".pgen")
    variants, samples = read_variants(pvar, request), read_samples(psam, request)
    alleles = variants["counted"].str.count_matches(",", literal=True).to_numpy() + 2
    genotypes = PgenFile(path, len(samples), alleles)
    source = PgenSource(str(path), variants, genotypes, request.resources)
    add_samples(source, samples, request)
    return source

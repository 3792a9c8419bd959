"""Small files of the fields' own formats, written by those fields' libraries."""

import gzip

import numpy as np
from scipy import io, sparse


def genotypes(rows, columns, seed=0):
    """Copies of the alternative allele, shaped (rows, columns), with a few missing."""
    rng = np.random.default_rng(seed)
    copies = rng.binomial(2, rng.uniform(0.2, 0.5, columns), (rows, columns)).astype(float)
    return np.where(rng.random(copies.shape) < 0.02, np.nan, copies)


def _described(copies, ids, alleles):
    rows, columns = copies.shape
    ids, alleles = ids or [f"rs{n}" for n in range(columns)], alleles or [("A", "G")] * columns
    return [f"p{n}" for n in range(rows)], ids, alleles


def write_bed(path, copies, ids=None, alleles=None, **samples):
    """`alleles` are the counted one and the other, for each variant."""
    from bed_reader import to_bed

    people, ids, alleles = _described(copies, ids, alleles)
    counted, other = zip(*alleles, strict=True)
    about = {"iid": people, "sid": ids, "allele_1": counted, "allele_2": other}
    about |= {"chromosome": ["7"] * len(ids), "bp_position": range(1, 1 + len(ids))}
    to_bed(path := path.with_suffix(".bed"), copies, about | samples)
    return path


def write_pgen(path, copies, ids=None, alleles=None):
    from pgenlib import PgenWriter

    people, ids, alleles = _described(copies, ids, alleles)
    path, whole = path.with_suffix(".pgen"), not (copies % 1 > 0).any()
    coded = np.ascontiguousarray(np.nan_to_num(copies.T, nan=-9), np.int8 if whole else np.float32)
    with PgenWriter(bytes(path), len(people), len(ids), False, dosage_present=not whole) as file:
        (file.append_biallelic_batch if whole else file.append_dosages_batch)(coded)
    lines = (f"7\t{n + 1}\t{ids[n]}\t{ref}\t{alt}\n" for n, (alt, ref) in enumerate(alleles))
    path.with_suffix(".pvar").write_text("##x\n#CHROM\tPOS\tID\tREF\tALT\n" + "".join(lines))
    path.with_suffix(".psam").write_text("\n".join(["#IID", *people]))
    return path


def vcf_text(people, variants):
    """Each variant is its ID, REF, ALT and calls."""
    header = ["#CHROM", "POS", "ID", "REF", "ALT", "QUAL", "FILTER", "INFO", "FORMAT", *people]
    lines = [["chr7", str(n), *v[:3], *"...", "GT", *v[3:]] for n, v in enumerate(variants, 1)]
    start = "##fileformat=VCFv4.2\n##contig=<ID=chr7>\n"
    start += '##FORMAT=<ID=GT,Number=1,Type=String,Description="">\n'
    return start + "".join("\t".join(line) + "\n" for line in (header, *lines))


def write_vcf(path, copies, ids=None, alleles=None):
    people, ids, alleles = _described(copies, ids, alleles)
    calls = np.array(["0/0", "0|1", "1/1", "./."])[np.nan_to_num(copies.T, nan=3).astype(int)]
    variants = [[ids[n], ref, alt, *calls[n]] for n, (alt, ref) in enumerate(alleles)]
    (path := path.with_suffix(".vcf")).write_text(vcf_text(people, variants))
    return path


def _spelled(copies):
    return np.array([*"012", "NA"])[np.nan_to_num(copies, nan=3).astype(int)]


def write_raw(path, copies, ids=None, alleles=None):
    people, ids, alleles = _described(copies, ids, alleles)
    names = [f"{name}_{counted}" for name, (counted, _) in zip(ids, alleles, strict=True)]
    lines = [[p, p, "0 0 0 -9", *row] for p, row in zip(people, _spelled(copies), strict=True)]
    text = "\n".join(map(" ".join, [["FID IID PAT MAT SEX PHENOTYPE", *names], *lines]))
    (path := path.with_suffix(".raw")).write_text(text)
    return path


def write_traw(path, copies, ids=None, alleles=None):
    people, ids, alleles = _described(copies, ids, alleles)
    lines = [[f"7 {ids[n]} 0 {n + 1}", *alleles[n], *c] for n, c in enumerate(_spelled(copies.T))]
    header = ["CHR SNP (C)M POS COUNTED ALT", *(f"{p}_{p}" for p in people)]
    (path := path.with_suffix(".traw")).write_text("\n".join(map(" ".join, [header, *lines])))
    return path


def write_h5ad(path, x, obs=None, genes=None, var=None, **more):
    import anndata
    import pandas as pd

    cells, genes = (
        [f"c{n}" for n in range(x.shape[0])],
        genes or [f"x{n}" for n in range(x.shape[1])],
    )
    data = anndata.AnnData(x, pd.DataFrame(obs, cells), pd.DataFrame(var, genes), **more)
    data.write_h5ad(path := path.with_suffix(".h5ad"))
    return path


def write_tenx(folder, x, features, prefix=""):
    """`features` are the lines of that file."""
    folder.mkdir(exist_ok=True)
    with gzip.open(folder / f"{prefix}matrix.mtx.gz", "wb") as stream:
        io.mmwrite(stream, sparse.coo_array(x.T), symmetry="general")
    (folder / f"{prefix}features.tsv.gz").write_bytes(gzip.compress("\n".join(features).encode()))
    (folder / f"{prefix}barcodes.tsv").write_text("".join(f"c{n}\n" for n in range(len(x))))
    return folder

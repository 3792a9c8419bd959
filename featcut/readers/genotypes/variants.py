"""A file's variants: their names, and their alleles in one spelling for all formats."""

import polars as pl

from featcut.data.variants import no_variants

_UNKNOWN = [".", "0", ""]
_CHROMOSOMES = {"23": "X", "24": "Y", "25": "X", "XY": "X", "26": "MT", "M": "MT"}  # PLINK's
_RAW_NAME = r"^(?<id>.+)_(?<counted><[^>]+>|[^_()]+)(?:\(/(?<other>.+)\))?$"


def described(written: pl.DataFrame) -> tuple[pl.Series, pl.DataFrame]:
    """The names and the variants, from the text of chromosome, position, id, counted and other."""
    chromosome = pl.col("chromosome").str.to_uppercase().str.strip_prefix("CHR")
    locus = pl.format("{}:{}", chromosome.replace(_CHROMOSOMES), "position")
    variants = _variants(written, pl.when(pl.col("position") != "0").then(locus))
    unnamed = written.filter(variants["id"].is_null())
    placed = unnamed.select(
        pl.concat_str("chromosome", "position", "other", "counted", separator=":")
    )
    names = variants["id"].clone().scatter(variants["id"].is_null().arg_true(), placed.to_series())
    return names, variants


def of_raw_header(names: pl.Series) -> pl.DataFrame:
    """A .raw file names a column for the variant and the counted allele: rs1_A, or rs1_A(/G)."""
    written = names.str.extract_groups(_RAW_NAME).struct.unnest()
    variants = _variants(written, pl.lit(None, pl.String))
    return variants.filter(pl.col("id").is_not_null() & pl.col("counted").ne_missing("HET"))


def _variants(written: pl.DataFrame, locus: pl.Expr) -> pl.DataFrame:
    identifier = pl.when(~pl.col("id").is_in([".", ""])).then("id")
    variants = written.select(
        pl.int_range(pl.len()).alias("column"),
        identifier,
        locus.alias("locus"),
        _alleles(written["counted"]),
        _alleles(written["other"]),
    )
    return variants.cast(no_variants().schema)


def _alleles(written: pl.Series) -> pl.Series:
    alleles = written.str.to_uppercase()
    several = alleles.str.contains(",", literal=True).arg_true()
    ordered = alleles.gather(several).str.split(",").list.sort().list.join(",")
    return alleles.scatter(several, ordered).set(alleles.is_in(_UNKNOWN).fill_null(False), None)

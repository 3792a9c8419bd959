"""What a column of genotypes counts. Files differ in that, so a model must remember it."""

import polars as pl
from msgspec import Struct


class Variant(Struct, frozen=True):
    """None stands for what the file does not say."""

    id: str | None
    locus: str | None  # such as 22:16050408
    counted: str | None  # the allele whose copies the column holds; several are joined by commas
    other: str | None


def no_variants() -> pl.DataFrame:
    """A table's variants have a row each: the `column`'s number, and the fields of `Variant`."""
    fields = dict.fromkeys(Variant.__struct_fields__, pl.String)
    return pl.DataFrame(schema={"column": pl.Int64, **fields})

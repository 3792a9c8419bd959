"""The values that mean missing to PLINK, and how it joins a sample's two IDs."""

import polars as pl

from featcut.settings import Settings

MISSING_NUMBER, MISSING_WORD = -9, "NONE"


def statuses(settings: Settings) -> set[str]:
    """The columns, in lower case, where 0 beside 1 and 2 is an unknown status and no count."""
    outcomes = [settings.event, settings.target if settings.task in (None, "binary") else None]
    return {name.lower() for name in outcomes if name} | {"phenotype"}


def without_plink_codes(column: pl.Series, name: str, may_be_status: bool) -> pl.Series:
    if name in ("FID", "PAT", "MAT"):  # or all founders would be one family
        return column.set(column == "0", None)
    numbers = column.str.replace(",", ".").cast(pl.Float64, strict=False)
    codes = [float(MISSING_NUMBER)]
    if name == "SEX" or (may_be_status and set(numbers.drop_nulls()) - {-9, 0} == {1, 2}):
        codes.append(0.0)
    return column.set(numbers.is_in(codes).fill_null(False) | (column == MISSING_WORD), None)


def individuals(joined: pl.Series) -> pl.Series:
    """The IID in each FID_IID. Either may hold underscores, and often they are the same."""

    def individual(name: str) -> str:
        half = name[: len(name) // 2]
        return half if name == f"{half}_{half}" else name.split("_", 1)[-1]

    return pl.Series("id", list(map(individual, joined)))

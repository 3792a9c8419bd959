"""Reads a results folder. Only what goes wrong here, in reading, counts as a damaged file."""

from functools import cached_property
from pathlib import Path

import polars as pl

from featcut.errors import DataError
from featcut.results.layout import CSV_NUMBERS, OUTCOME, SUMMARY
from featcut.results.summary import Facts, StageFacts, Summary
from featcut.results.version_1 import upgrade_summary
from featcut.results.versioned import damaged, decode_versioned
from featcut.settings import Settings

_UNREADABLE = (pl.exceptions.PolarsError, pl.exceptions.PanicException)


def read_parquet(file: Path, most: int | None = None) -> pl.DataFrame:
    try:
        return pl.read_parquet(file, n_rows=most, glob=False)
    except _UNREADABLE as error:
        raise damaged(file, error) from error


class Saved:
    """Each file comes from the first of `places` that has it."""

    def __init__(self, places: list[Path]) -> None:
        self._places = places
        self.summary = decode_versioned(
            self.find(SUMMARY), Summary, lambda content: upgrade_summary(content, self.find)
        )
        self._outcome: str | None = None

    def of(self, outcome: str) -> Saved:
        """What is saved of one among several outcomes."""
        own = Saved.__new__(Saved)
        own._places, own.summary, own._outcome = (
            self._places,
            self.summary.outcomes[outcome],
            outcome,
        )
        return own

    @property
    def settings(self) -> Settings:
        return self.summary.settings

    @property
    def stages(self) -> dict[str, Facts]:
        return {stage.name: stage for stage in self.summary.stages}

    @property
    def has_signal(self) -> bool:
        return any(name not in self.settings.always for name in self.summary.features or [])

    def facts[Kind: StageFacts](self, kind: type[Kind]) -> Kind | None:
        return next((stage for stage in self.summary.stages if isinstance(stage, kind)), None)

    def find(self, name: str) -> Path:
        for place in self._places:
            if (place / name).is_file():
                return place / name
        folder = self._places[0]
        raise DataError(
            f"{folder} has no {name}. Check the path, or run: featcut run DATA --out {folder}"
        )

    def csv(self, name: str, types: dict[str, type] | None = None) -> pl.DataFrame:
        """The columns of a CSV report that hold no names."""
        file, types = self.find(name), types or CSV_NUMBERS[name]
        schema = pl.Schema(types)
        try:
            table = pl.read_csv(file.read_bytes(), columns=list(types), schema_overrides=schema)
        except _UNREADABLE as error:
            raise damaged(file, error) from error
        if name.endswith("quantiles.csv") and len(table) != 101:
            raise damaged(file, "it lacks some percentiles")
        return table.select(list(types))

    def parquet(self, name: str, *columns: str, most: int | None = None) -> pl.DataFrame:
        """These columns, or all."""
        table = read_parquet(file := self.find(name), most)
        if self._outcome is not None and OUTCOME in table:
            table = table.filter(pl.col(OUTCOME) == self._outcome).drop(OUTCOME)
            table = table[
                [column.name for column in table if column.count() or column.name in columns]
            ]
        if lacking := [column for column in columns if column not in table]:
            raise damaged(file, f"it has no column {lacking[0]!r}")
        return pl.DataFrame([table[column] for column in columns]) if columns else table

    @cached_property
    def scored_names(self) -> pl.Series:
        """The input columns that the run's first stage saw."""
        return self.parquet(f"{self.summary.stages[0].name}.scores.parquet", "name").to_series()

    def listed(self) -> list[str]:
        """The last stage's list."""
        scores = self.parquet(f"{self.summary.stages[-1].name}.scores.parquet", "name", "kept")
        return scores.filter("kept")["name"].to_list()

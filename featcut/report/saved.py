"""Reads a run's saved files, with each name as the table spells it."""

import json
import re
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any

import polars as pl

from featcut.errors import DataError
from featcut.results.layout import MODEL, SUMMARY

Row = dict[str, Any]

STAND_IN_CORRELATION = 0.5  # below this, the nearest column could not take a feature's place
_TEXT_COLUMNS = ("feature", "coefficient_of", "stand_ins", "removed", "added")
_MARKED = r"^'[=+\-@\t\r]"  # how a CSV file holds text that a spreadsheet would run
_STAND_IN = re.compile(r"(.+?) \((-?\d\.\d\d)\)(?:; |$)")
_DAMAGE = (
    ValueError,
    LookupError,
    TypeError,
    AttributeError,
    pl.exceptions.PolarsError,
    pl.exceptions.PanicException,
)


@contextmanager
def refusing_damage(place: Path) -> Iterator[None]:
    """Turns whatever an edited or cut-off file causes into one message."""
    try:
        yield
    except DataError:
        raise
    except _DAMAGE as error:
        cause = f"{type(error).__name__}: {error}".splitlines()[0][:120]
        raise DataError(
            f"The results at {place} are damaged ({cause}). Run featcut again."
        ) from error


class Saved:
    """Each file comes from the first of `places` that has it."""

    def __init__(self, places: list[Path]) -> None:
        self._places = places
        self.summary = self._json(SUMMARY)
        self.settings: Row = self.summary["settings"]
        self.stages: dict[str, Row] = {stage["name"]: stage for stage in self.summary["stages"]}

    @property
    def has_signal(self) -> bool:
        return bool(set(self.summary["features"]) - set(self.settings["always"]))

    def _find(self, name: str) -> Path:
        for place in self._places:
            if (place / name).is_file():
                return place / name
        folder = self._places[0]
        raise DataError(
            f"{folder} has no {name}. Check the path, or run: featcut run DATA --out {folder}"
        )

    def _json(self, name: str) -> Row:
        with refusing_damage(file := self._find(name)):
            return dict(json.loads(file.read_bytes()))

    def csv(self, name: str) -> pl.DataFrame:
        """Types go by the column, so that a name such as 007 stays text."""
        with refusing_damage(file := self._find(name)):
            table = pl.read_csv(file.read_bytes(), infer_schema=False)
            numbers = pl.exclude(*_TEXT_COLUMNS, "chosen").cast(pl.Float64)
            return table.with_columns(numbers, pl.col("^chosen$") == "true")

    def parquet(self, name: str, *columns: str | pl.Expr, most: int | None = None) -> pl.DataFrame:
        with refusing_damage(file := self._find(name)):
            return pl.scan_parquet(file, n_rows=most, glob=False).select(columns).collect()

    def score_row(self, stage: str, column: str) -> Row | None:
        """What a stage says of one input column, and how many it `ranked`."""
        with refusing_damage(file := self._find(f"{stage}.scores.parquet")):
            scores = pl.scan_parquet(file, glob=False)
            found = scores.filter(pl.col("name") == column).collect().to_dicts()
            ranked = scores.select(pl.col("rank").max()).collect().item()
        return found[0] | {"ranked": ranked} if found else None

    @cached_property
    def scored_names(self) -> pl.Series:
        """The input columns that the run's first stage saw."""
        return self.parquet(f"{next(iter(self.stages))}.scores.parquet", "name").to_series()

    def unmarked(self, cell: str) -> str:
        """A CSV cell without the apostrophe that guards it, unless that is a name's own."""
        if not re.match(_MARKED, cell):
            return cell
        own = self.scored_names.filter(self.scored_names.str.contains(_MARKED))
        return cell if cell.startswith(tuple(own)) else cell[1:]

    @cached_property
    def features(self) -> list[Row]:
        """The rows of features.csv; `stand_ins` holds pairs of a name and a correlation."""
        rows = self.csv("features.csv").to_dicts()
        for row, name in zip(rows, self.summary["features"], strict=True):
            near = _STAND_IN.findall(self.unmarked(row["stand_ins"] or ""))
            row["stand_ins"] = [(other, float(correlation)) for other, correlation in near]
            row["feature"], row["coefficient_of"] = name, self.unmarked(row["coefficient_of"])
        return rows

    @cached_property
    def groups(self) -> list[Row]:
        """Per merged group, its `loadings` by member and the share of variance `explained`."""
        model = self._json(MODEL)
        columns = [each["column"] for each in model["inputs"]]
        return [
            {
                "loadings": {
                    columns[place]: loading
                    for place, loading in zip(term["inputs"], term["loadings"], strict=True)
                },
                "explained": term["explained_variance"],
            }
            for term in model["terms"]
            if term["kind"] == "component"
        ]

"""One list of features with a model for each of several outcomes."""

from collections import defaultdict
from contextlib import suppress
from pathlib import Path

import msgspec
import polars as pl
from msgspec import Struct

from featcut.model.saved import Adjustments, Model
from featcut.results.versioned import FORMAT_VERSION, decode_versioned, encode_json


def shared_list(lists: list[list[str]]) -> list[str]:
    """A feature comes first if many outcomes rank it high."""
    merit: dict[str, float] = defaultdict(float)
    for names in lists:
        for place, name in enumerate(names, 1):
            merit[name] += 1 / place
    return sorted(merit, key=lambda name: (-merit[name], name))


class _Kind(Struct):
    outcomes: dict[str, msgspec.Raw] = {}


class Panel(Struct, frozen=True, kw_only=True):
    format_version: int = FORMAT_VERSION
    features: list[str]
    outcomes: dict[str, Model]

    def __post_init__(self) -> None:
        if {name for model in self.outcomes.values() for name in model.features} != {
            *self.features
        }:
            raise ValueError("its features are not those of its models")

    @classmethod
    def load(cls, file: Path) -> Panel:
        """The model of a single outcome is a panel of one."""
        with suppress(msgspec.DecodeError, UnicodeDecodeError, RecursionError):
            if msgspec.json.decode(file.read_bytes(), type=_Kind).outcomes:
                return decode_versioned(file, cls)
        return cls.of(Model.load(file))

    @classmethod
    def of(cls, model: Model) -> Panel:
        return cls(features=model.features, outcomes={"".join(model.outcome_columns[:1]): model})

    @property
    def models(self) -> dict[str, Model]:
        """By what stands before the names of each one's columns, which is nothing for just one."""
        several = len(self.outcomes) > 1
        return {f"{name}:" * several: model for name, model in self.outcomes.items()}

    def model_of(self, outcome: str | None) -> Model:
        return self.outcomes.get(str(outcome)) or next(iter(self.outcomes.values()))

    def to_json(self) -> str:
        return encode_json(self).decode()

    def predict(
        self,
        rows: pl.DataFrame,
        adjustments: dict[str, Adjustments] | None = None,
        threshold: float | None = None,
    ) -> pl.DataFrame:
        """`adjustments` are by the keys of `models`."""
        parts = (
            model.predict(rows, (adjustments or {}).get(prefix), threshold).rename(prefix.__add__)
            for prefix, model in self.models.items()
        )
        return pl.DataFrame([column for part in parts for column in part])

"""A table as every reader delivers it, so that no stage knows about formats."""

from dataclasses import dataclass, field, replace

import numpy as np
import polars as pl

from featcut.arrays import Indices, Mask
from featcut.data.matrix.protocol import Matrix
from featcut.data.variants import Variant, no_variants


@dataclass
class Table:
    matrix: Matrix  # a category's column holds the numbers of its levels, from 0
    names: pl.Series  # per column, as the file spells it
    usable: Mask  # per column: neither a role, an ID, excluded nor set aside
    roles: pl.DataFrame  # per row of the matrix, a column for each role in use, named for the role
    target: str | None = None  # the outcome's name, from the settings or from the format
    levels: dict[int, list[str]] = field(default_factory=dict)  # of each categorical column
    set_aside: dict[str, str] = field(default_factory=dict)  # input column to reason
    # Columns of either file that may say how rows are related, exactly as written.
    descriptors: pl.DataFrame = field(default_factory=pl.DataFrame)
    dates: list[str] = field(default_factory=list)  # those of them that may give an order in time
    variants: pl.DataFrame = field(default_factory=no_variants)  # the columns that are genotypes
    covariates: list[str] = field(default_factory=list)  # the --always columns
    outcomes: pl.DataFrame = field(default_factory=pl.DataFrame)  # if there are several, by name
    blocks: dict[str, Indices] = field(default_factory=dict)  # each one's columns
    tables: list[str] = field(default_factory=list)  # the blocks that are files, and so prefixes
    # Each of these columns was added, and is 1 where the named one is missing. It speaks for all
    # the columns with those gaps, which are among `sharing_gaps`.
    gaps: dict[str, str] = field(default_factory=dict)
    sharing_gaps: Indices = field(default_factory=lambda: np.empty(0, np.intp))
    id_column: str | None = None
    format: str = "array"
    features_in_rows: bool = False
    notes: list[str] = field(default_factory=list)  # what a user should know about the reading
    origin: object = None  # only kept alive

    def variants_among(self, names: list[str]) -> dict[str, Variant]:
        named = (self.names.is_in(names).to_numpy() & self.usable)[
            self.variants["column"].to_numpy()
        ]
        return {self.names[n]: Variant(*about) for n, *about in self.variants.filter(named).rows()}

    def for_outcome(self, name: str, aside: list[str]) -> Table:
        """With that one of the `outcomes` as its target."""
        roles = pl.DataFrame([self.outcomes[name].alias("target"), *self.roles])
        inside = self.names.filter(self.names.is_in(aside))
        set_aside = self.set_aside | dict.fromkeys(inside, "excluded")
        return replace(self, roles=roles, target=name, outcomes=pl.DataFrame(), set_aside=set_aside)

    def without(self, names: list[str], reason: str) -> Table:
        """The table with those of these columns set aside that it has."""
        named = self.names.is_in(names).to_numpy()
        aside = self.set_aside | dict.fromkeys(self.names.filter(named), reason)
        return replace(self, usable=self.usable & ~named, set_aside=aside)

    def with_usable(self, names: list[str]) -> Table:
        aside = {name: reason for name, reason in self.set_aside.items() if name not in names}
        return replace(
            self, usable=self.usable | self.names.is_in(names).to_numpy(), set_aside=aside
        )

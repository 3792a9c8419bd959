"""What a learner may know of the table's columns apart from their cells: names and levels."""

from collections.abc import Iterable
from copy import copy
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from featcut import tuning
from featcut.arrays import Floats, Indices, Mask
from featcut.model.terms import Basis, Term, basis_of, column_of, curve_of, distinct, variable

_RANKED_BITS = 12  # of a float32's 23; below them, a scan's sums depend on the column's place


class Catalog:
    """Ties and sums follow the names, so the order of the file's columns changes nothing."""

    def __init__(
        self,
        names: pl.Series,
        levels: dict[int, list[str]],
        always: Indices,
        outputs: int,
        alternatives: dict[int, Mask],
        has_batches: bool = False,
        blocks: Iterable[Indices] = (),
    ) -> None:
        """`alternatives` says, for each basis but VALUE, which columns have it."""
        self.all_names, self.levels, self.outputs = names, levels, outputs
        self._alternatives = alternatives
        self.level_counts = np.zeros(len(names), np.intp)  # 0 for a numeric column
        self.level_counts[list(levels)] = list(map(len, levels.values()))
        self.rank = np.empty(len(names), np.intp)
        self.rank[names.arg_sort().to_numpy()] = np.arange(len(names))
        self.block_of = np.full(len(names), -1)
        for number, own in enumerate(blocks):
            self.block_of[own] = number
        self.always = self.by_name(always)
        many = self.always[self.level_counts[self.always] > tuning.ABSORBED_LEVELS].tolist()
        many = [] if has_batches else many  # only one thing can be absorbed
        self.absorbed: int | None = max(many, key=self.level_counts.__getitem__, default=None)

    def for_outputs(self, outputs: int) -> Catalog:
        other = copy(self)
        other.outputs = outputs
        vars(other).pop("covariates", None)
        return other

    @cached_property
    def covariates(self) -> Indices:
        """On the wrong scale, one would leave something for its echoes to explain."""
        raw = variable(self.having(self.always, Basis.RAW), Basis.RAW)
        return np.r_[self.variables(self.always), raw]

    def crowding(self, candidates: Indices) -> Floats:
        """Per block, its number of candidates over the blocks' mean; last, 1 for any other."""
        sizes = np.bincount(self.block_of[candidates] + 1, minlength=self.block_of.max() + 2)[1:]
        crowding, present = np.ones(len(sizes) + 1), np.flatnonzero(sizes)
        crowding[present] = sizes[present] * len(present) / max(1, int(sizes.sum()))
        return crowding

    def by_name(self, columns: Indices) -> Indices:
        return columns[self.rank[columns].argsort()]

    def sort_key(self, variables: Any) -> Any:
        """Of one variable, or of an array of them."""
        return variable(self.rank[column_of(variables)], basis_of(variables))

    def having(self, columns: Indices, basis: int) -> Indices:
        if basis in (Basis.VALUE, Basis.FOLDED):
            return columns[(self.level_counts[columns] == 0) | (basis == Basis.VALUE)]
        return columns[self._alternatives[basis][columns]]

    def variables(self, columns: Indices, scale: int = Basis.VALUE) -> Indices:
        """A number on this scale, if it has it; a few levels' indicators; many levels' effects."""
        levels = self.level_counts[columns]
        many = (levels > tuning.INDICATED_LEVELS) & ~np.isin(columns, self.always)
        many |= columns == self.absorbed
        counts = np.select([many, levels > 2], [self.outputs, levels], 1)
        scales = 0 if scale == Basis.VALUE else scale * self._alternatives[scale][columns]
        # Of two levels, the first says nothing more.
        bases = np.select([many, levels > 0], [Basis.EFFECT, Basis.LEVEL + (levels == 2)], scales)
        firsts = variable(columns.astype(np.intp), bases)
        return np.repeat(firsts - (counts.cumsum() - counts), counts) + np.arange(counts.sum())

    def all_variables(self, columns: Indices) -> Indices:
        """On every scale, and whether a cell is missing."""
        others = (variable(self.having(columns, basis), basis) for basis in self._alternatives)
        return np.concatenate([self.variables(columns), *others])

    def without_always(self, columns: Indices) -> Indices:
        return columns[~np.isin(columns, self.always)]

    def best_first(self, columns: Indices, scores: Floats, most: int | None = None) -> Indices:
        """Positions in `columns`, by descending score and then by name."""
        coarse = np.maximum(scores, 0).astype(np.float32).view(np.int32) >> (23 - _RANKED_BITS)
        floor = np.partition(coarse, -most)[-most] if most and most < len(coarse) else -1
        top = np.flatnonzero(coarse >= floor)
        order = (self.rank[columns[top]] - (coarse[top].astype(np.int64) << 32)).argsort()
        return top[order][:most]

    def names(self, columns: Iterable[int]) -> list[str]:
        return self.all_names.gather(distinct(np.fromiter(columns, np.intp))).to_list()

    def level(self, of: int) -> str | None:
        """The level that a variable indicates, if any."""
        number = basis_of(of) - Basis.LEVEL
        return self.levels[column_of(of)][number] if number >= 0 else None

    def label(self, term: Term) -> str:
        """A term's name, such as `dose`, `site=north`, `step(dose)` or `dose * site=north`."""
        if curve := curve_of(term):
            return f"{curve.shape}({self.all_names[column_of(term[0])]})"
        return " * ".join(map(self._variable_label, term))

    def _variable_label(self, of: int) -> str:
        name, level = self.all_names[column_of(of)], self.level(of)
        if basis_of(of) == Basis.MISSING:
            return f"missing({name})"
        return name if level is None else f"{name}={level}"

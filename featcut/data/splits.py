"""Which rows train and which test: the holdout, the folds, their inner folds, any half samples."""

from dataclasses import dataclass, replace
from itertools import starmap
from typing import Self

import numpy as np
import polars as pl

from featcut import tuning
from featcut.arrays import Floats, Indices, Mask
from featcut.budget import Budget
from featcut.data.dependence.structure import Structure
from featcut.data.dependence.subjects import level_numbers
from featcut.errors import DataError
from featcut.families.base import Outcome
from featcut.families.encode import Target
from featcut.settings import Settings


@dataclass(frozen=True)
class Split:
    train: Indices  # ascending
    test: Indices
    inner: tuple[Split, ...] = ()  # of the training rows alone


@dataclass(frozen=True)
class Splits:
    final: Split  # its test rows are the holdout, and its inner splits the folds
    subsamples: list[Split]
    units: Indices  # per row of the table; its group, its stretch of time, or else itself
    budget: Budget

    @property
    def folds(self) -> tuple[Split, ...]:
        return self.final.inner


def draw_holdout(target: Target, structure: Structure, settings: Settings) -> Split:
    """By the rows' places, so that no value in a held-out row has a say in anything."""
    splitter = _Splitter.of(target, np.arange(len(target.known)), structure, settings)
    _check_enough(rows := np.flatnonzero(target.known), splitter.units)
    return splitter.holdout(rows, settings.holdout, np.random.default_rng([settings.seed, 6]))


def split_rows(
    final: Split,
    roles: pl.DataFrame,
    target: Target,
    ranks: Indices,
    structure: Structure,
    settings: Settings,
) -> Splits:
    """Of the rows outside the holdout. `ranks` order the table's rows by their values."""
    splitter = _Splitter.of(target, ranks, structure, settings)
    rng = np.random.default_rng(settings.seed)
    rows, units, times = final.train, splitter.units, structure.times
    _check_enough(rows, units)
    if np.isin(units[final.test], units[rows]).any():
        found = str(structure.inferred).partition(",")[0]
        raise DataError(
            f"The holdout was drawn before any outcome was read, and those show that {found}. "
            "Pass --groups COL, or --independent-rows."
        )
    usual = tuning.SMALL_TABLE_FOLDS if len(rows) < tuning.SMALL_TABLE else tuning.FOLDS
    if "folds" in roles:
        folds = splitter.given(rows, roles["folds"].rename(str(settings.folds)))
    elif structure.cohorts is not None:
        folds = _folds(rows, structure.cohorts[rows])
    elif structure.dated:
        folds = splitter.forward_folds(rows, int(settings.folds or tuning.FOLDS))
    elif times is not None:
        folds = splitter.neighbouring(rows, int(settings.folds or tuning.FOLDS))
    else:
        folds = splitter.random(rows, int(settings.folds or usual), rng)
    folds = _one_per_training_set(folds)
    if len(folds) < 2:
        raise DataError(
            f"'{settings.order_by}' has too few different values for --order-by, or with --groups "
            "too few groups end before others start."
        )
    if (fewest := min(len(fold.train) for fold in folds)) < tuning.MIN_ROWS // 2:
        raise DataError(f"--folds {settings.folds} leaves a fold only {fewest} rows to learn from.")
    budget = Budget.of(len(rows), target.outcome.outputs)

    def nested(place: int, fold: Split) -> Split:
        inner = splitter.inner(place, folds, budget.neighbours)
        return replace(fold, inner=tuple(splitter.thinned(s, budget.tuning_rows) for s in inner))

    # Without a score, the folds only tune the final model, and nothing tunes them.
    folds = folds if settings.skip_score else list(starmap(nested, enumerate(folds)))
    final = replace(final, inner=tuple(folds))
    halves = (splitter.deal(rows, rng) % 2 == 0 for _ in range(settings.stability))
    subsamples = [Split(rows[half], rows[:0]) for half in halves]
    if times is not None and structure.groups is None:
        units = _stretches(times)
    return Splits(final, subsamples, units, budget)


@dataclass(frozen=True)
class _Splitter:
    units: Indices
    times: Indices | None
    dated: bool
    keeps_sets: bool  # whether a row is of use only with the rest of its group
    outcome: Outcome
    seed: int

    @classmethod
    def of(cls, target: Target, ranks: Indices, structure: Structure, settings: Settings) -> Self:
        units = ranks
        if structure.groups is not None:  # a group's number, too, follows from its rows' values
            firsts = np.full(len(ranks), len(ranks))
            np.minimum.at(firsts, structure.groups, ranks)
            units = firsts[structure.groups]
        keeps_sets = structure.groups is not None and structure.batching is not None
        times, dated = structure.times, structure.dated
        return cls(units, times, dated, keeps_sets, target.outcome, settings.seed)

    def deal(self, rows: Indices, rng: np.random.Generator) -> Indices:
        """Each row's turn when units are dealt like cards, those of like outcome in a run."""
        _, unit = np.unique(self.units[rows], return_inverse=True)
        level = np.bincount(unit, self.outcome.take(rows).strata()) / np.bincount(unit)
        distinct, rank = np.unique(level, return_inverse=True)
        if len(distinct) > len(level) / 2:
            rank = rank * 4 // len(distinct)  # quartiles: a finer order leaves nothing to chance
        return np.lexsort((rng.random(len(level)), rank)).argsort()[unit]

    def holdout(self, rows: Indices, share: float, rng: np.random.Generator) -> Split:
        if not share:
            return Split(rows, rows[:0])
        if self.times is None:
            turns = self.deal(rows, rng)
            held = _nearest_share(np.bincount(turns), share, rng)
            split = Split(rows[~held[turns]], rows[held[turns]])
        else:
            (split,) = _enough_before(self._forward(rows, np.array([1 - share])))
        if len(split.test) < 2:
            raise DataError(f"--holdout {share} leaves no rows to score. Raise it.")
        return split

    def random(self, rows: Indices, count: int, rng: np.random.Generator) -> list[Split]:
        return _folds(rows, self.deal(rows, rng) % count)

    def neighbouring(self, rows: Indices, count: int) -> list[Split]:
        """Runs of the file's rows. A group goes where its first row does."""
        assert self.times is not None
        starts = np.full(len(self.units), np.inf)
        np.minimum.at(starts, self.units[rows], self.times[rows])
        own = starts[self.units[rows]]
        return _folds(rows, np.sort(own).searchsorted(own) * count // len(rows))

    def given(self, rows: Indices, column: pl.Series) -> list[Split]:
        """With a time order, a fold trains on earlier rows only, and the earliest only train."""
        folds = _folds(rows, level_numbers(column)[rows])
        if len(folds) < 2:
            raise DataError(f"--folds needs two or more different values in '{column.name}'.")
        if self.times is not None:
            earlier = (self._before(rows, fold.test) for fold in folds)
            return _enough_before([each for each in earlier if len(each.train) >= tuning.MIN_ROWS])
        for fold in folds:
            if len(torn := fold.test[np.isin(self.units[fold.test], self.units[fold.train])]):
                raise DataError(
                    f"--folds puts the group of row {torn[0] + 1} into several folds of "
                    f"'{column.name}'. Give each group one fold, or leave out --groups."
                )
        return folds

    def forward_folds(self, rows: Indices, count: int) -> list[Split]:
        starts = np.linspace(1 - tuning.FORWARD_SHARE, 1, count, endpoint=False)
        return _enough_before(self._forward(rows, starts))

    def _forward(self, rows: Indices, starts: Floats) -> list[Split]:
        """Test stretches that start at these shares of the rows."""
        assert self.times is not None
        times = self.times[rows]
        edges = np.unique(np.sort(times)[(starts * len(rows) + 1e-9).astype(int)])
        edges = edges[edges > times.min()]
        stretch = edges.searchsorted(times, "right")
        return [self._before(rows, rows[stretch == 1 + each]) for each in range(len(edges))]

    def _before(self, rows: Indices, test: Indices) -> Split:
        assert self.times is not None
        earlier = self.times[rows] < self.times[test].min()
        return Split(rows[earlier & ~np.isin(self.units[rows], self.units[test])], test)

    def inner(self, place: int, folds: list[Split], reach: int) -> tuple[Split, ...]:
        """Splits of a fold's training rows. No outcome of another row has a say in them."""
        rows, inner = folds[place].train, []
        if self.dated:
            starts = np.linspace(1 - tuning.FORWARD_SHARE, 1, 2, endpoint=False)
            inner = [s for s in self._forward(rows, starts) if len(s.train) >= tuning.MIN_ROWS // 2]
        elif len(folds) >= tuning.MIN_GROUPS:
            blocks, block_of = min(len(folds), tuning.BLOCKS), np.zeros(len(self.units), np.intp)
            for number, fold in enumerate(folds):
                block_of[fold.test] = number % blocks
            steps = (block_of[rows] - place) % blocks
            others, steps = rows[steps > 0], steps[steps > 0]
            near = np.unique(steps[np.minimum(steps, blocks - steps) <= reach])
            inner = [Split(others[steps != step], others[steps == step]) for step in near]
        if inner and min(len(each.train) for each in inner) > 1:
            return tuple(inner)
        # Too few folds or times to reuse: the rows are dealt afresh, in groups if they allow it.
        several = len(np.unique(self.units[rows])) > 2
        dealer = self if several else replace(self, units=np.arange(len(self.units)))
        return tuple(
            dealer.random(rows, 2 * tuning.NEIGHBOURS, np.random.default_rng([self.seed, 4]))
        )

    def thinned(self, split: Split, inner_rows: int) -> Split:
        """An inner fold only tunes, and beyond some number more rows change no choice."""

        def some(rows: Indices, most: int) -> Indices:
            if len(rows) <= most:
                return rows
            strata, own = self.outcome.take(rows).strata(), self.units[rows]
            if self.keeps_sets:
                return rows[np.unique(own, return_inverse=True)[1] * most % len(rows) < most]
            order = np.lexsort((own, strata))
            kept = np.zeros(len(rows), bool)
            kept[order[np.arange(most) * len(rows) // most]] = True
            if self.outcome.classes:  # a class too rare to be thinned stays whole
                label = strata.astype(np.intp)
                kept |= np.bincount(label)[label] * most < tuning.MIN_ROWS * len(rows)
            return rows[kept]

        return Split(some(split.train, inner_rows), some(split.test, inner_rows // 2))


def _one_per_training_set(folds: list[Split]) -> list[Split]:
    """Stretches of time whose groups leave them the same training rows are one fold."""
    joined: dict[bytes, Split] = {}
    for fold in folds:
        same = joined.get(key := fold.train.tobytes(), fold)
        joined[key] = Split(fold.train, np.union1d(same.test, fold.test))
    return list(joined.values())


def _folds(rows: Indices, fold_of: Indices) -> list[Split]:
    return [Split(rows[fold_of != fold], rows[fold_of == fold]) for fold in np.unique(fold_of)]


def _nearest_share(sizes: Indices, share: float, rng: np.random.Generator) -> Mask:
    """Which units to hold out: evenly spaced ones, unless their sizes miss the share of rows."""
    goal = share * sizes.sum()
    best = np.diff(np.floor(np.arange(len(sizes) + 1) * share + 0.5)) > 0
    for _ in range(tuning.HOLDOUT_TRIES):
        if (miss := abs(sizes[best].sum() - goal)) <= max(0.5, 0.005 * sizes.sum()):
            break
        held, total = np.zeros(len(sizes), bool), 0
        for unit in rng.permutation(len(sizes))[: len(sizes) - tuning.MIN_GROUPS]:
            if total + sizes[unit] / 2 < goal or not total:
                held[unit], total = True, total + sizes[unit]
        if total and (abs(total - goal) < miss or not best.any()):
            best = held
    return best


def _enough_before(splits: list[Split]) -> list[Split]:
    if not splits or min(len(each.train) for each in splits) < tuning.MIN_ROWS // 2:
        raise DataError(
            "--order-by leaves too few earlier rows to learn from. It needs several different "
            "times, and with --groups, groups that end before others start."
        )
    return splits


def _check_enough(rows: Indices, units: Indices) -> None:
    if len(rows) < tuning.MIN_ROWS:
        raise DataError(
            f"Only {len(rows)} rows are left to learn from, and choosing and testing features "
            f"takes at least {tuning.MIN_ROWS}. Add rows with an outcome."
        )
    if (groups := np.count_nonzero(np.bincount(units[rows]))) < tuning.MIN_GROUPS:
        raise DataError(
            f"Only {groups} groups of rows are left to learn from, and the folds need at least "
            f"{tuning.MIN_GROUPS}. Check --groups and --holdout."
        )


def _stretches(times: Indices) -> Indices:
    """Neighbours in time resemble each other, so tests and intervals resample them together."""
    count = max(20, int(np.sqrt(len(times))))
    return np.sort(times).searchsorted(times) * count // len(times)

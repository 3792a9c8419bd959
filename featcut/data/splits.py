"""Which rows train and which test: the holdout, the folds, their inner folds, any half samples."""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from featcut import tuning
from featcut.arrays import Floats, Indices, Mask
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

    @property
    def folds(self) -> tuple[Split, ...]:
        return self.final.inner


def split_rows(
    roles: pl.DataFrame, target: Target, structure: Structure, settings: Settings
) -> Splits:
    rows: Indices = np.flatnonzero(target.known)
    units = np.arange(len(roles)) if structure.groups is None else structure.groups
    times = structure.times
    splitter = _Splitter(units, times, target.outcome, settings.seed)
    rng = np.random.default_rng(settings.seed)

    _check_enough(rows, units)
    final = splitter.holdout(rows, settings.holdout, rng)
    _check_enough(rows := final.train, units)
    if "folds" in roles:
        folds = splitter.given(rows, roles["folds"].rename(str(settings.folds)))
    elif times is not None:
        folds = splitter.forward_folds(rows, int(settings.folds or tuning.FOLDS))
    else:
        usual = tuning.SMALL_TABLE_FOLDS if len(rows) < tuning.SMALL_TABLE else tuning.FOLDS
        folds = splitter.random(rows, int(settings.folds or usual), rng)
    if len(folds) < 2:
        raise DataError(f"'{settings.order_by}' has too few different values for --order-by.")
    if (fewest := min(len(fold.train) for fold in folds)) < tuning.MIN_ROWS // 2:
        raise DataError(f"--folds {settings.folds} leaves a fold only {fewest} rows to learn from.")
    inner_rows = tuning.INNER_ROWS if target.outcome.outputs == 1 else tuning.INNER_CLASS_ROWS
    nested = (
        replace(
            fold, inner=tuple(_thinned(each, inner_rows) for each in splitter.inner(place, folds))
        )
        for place, fold in enumerate(folds)
    )
    final = replace(final, inner=tuple(nested))
    halves = (splitter.deal(rows, rng) % 2 == 0 for _ in range(settings.stability))
    subsamples = [Split(rows[half], rows[:0]) for half in halves]
    if times is not None and structure.groups is None:
        units = _stretches(times)
    return Splits(final, subsamples, units)


@dataclass(frozen=True)
class _Splitter:
    units: Indices
    times: Indices | None
    outcome: Outcome
    seed: int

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

    def inner(self, place: int, folds: list[Split]) -> tuple[Split, ...]:
        """Splits of a fold's training rows. No outcome of another row has a say in them."""
        rows, inner = folds[place].train, []
        if self.times is not None:
            starts = np.linspace(1 - tuning.FORWARD_SHARE, 1, 2, endpoint=False)
            inner = [s for s in self._forward(rows, starts) if len(s.train) >= tuning.MIN_ROWS // 2]
        elif len(folds) >= tuning.MIN_GROUPS:
            blocks, block_of = min(len(folds), tuning.BLOCKS), np.zeros(len(self.units), np.intp)
            for number, fold in enumerate(folds):
                block_of[fold.test] = number % blocks
            steps = (block_of[rows] - place) % blocks
            others, steps = rows[steps > 0], steps[steps > 0]
            reach = 1 if len(rows) >= tuning.TALL_ROWS else tuning.NEIGHBOURS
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


def _thinned(split: Split, inner_rows: int) -> Split:
    """An inner fold only tunes, and beyond some number of rows more of them change no choice."""

    def some(rows: Indices, most: int) -> Indices:
        if len(rows) <= most:
            return rows
        return np.sort(np.random.default_rng(0).choice(rows, most, replace=False))

    return Split(some(split.train, inner_rows), some(split.test, inner_rows // 2))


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

"""Learns a table's preprocessing from the rows outside the holdout, without their outcome."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import astuple, dataclass, fields
from functools import partial

import numpy as np

from featcut import tuning
from featcut.arrays import Floats, Indices, Mask
from featcut.data.matrix.protocol import Cells, Matrix, Moments
from featcut.data.matrix.scanner import Scanner
from featcut.data.matrix.tally import Tally
from featcut.errors import DataError
from featcut.model.preprocessing.codes import (
    far_ends,
    find_codes,
    numeric_codes,
    outside,
)
from featcut.model.preprocessing.order import Ordered
from featcut.model.preprocessing.row_maps import Kind, RowMap
from featcut.model.preprocessing.scales import RANK_KNOTS, Scales, learn_scales, rank_knots
from featcut.model.preprocessing.table import TablePreprocessing, View
from featcut.model.terms import Basis
from featcut.settings import Preprocessing, Settings

_BLOCK_CELLS = 1 << 17

_ROW_MAPS: dict[str, Kind] = {"logcpm": "depth", "clr": "clr", "snv": "snv"}


@dataclass(frozen=True)
class _Summands(View):
    """What a row map sums of the values."""

    row_map: RowMap

    def read(self, cells: Cells, columns: Indices, rows: Indices | None) -> Floats:
        return self.row_map.summands(self.preprocessing.source(cells, columns, rows, self.basis))


@dataclass(frozen=True)
class _PerColumn(ABC):
    """A scan's kernel: a function of each column's tally, as preprocessed so far."""

    view: View
    rows: Indices

    def __call__(self, matrix: Matrix, columns: Indices) -> Floats:
        tallies = matrix.tallies(columns, self.rows, self.view)
        done, found = zip(*((some, self._of(matrix, some, t)) for some, t in tallies), strict=True)
        return np.concatenate(found)[np.concatenate(done).argsort()]

    @abstractmethod
    def _of(self, matrix: Matrix, columns: Indices, tally: Tally) -> Floats: ...


class _Means(_PerColumn):
    def _of(self, matrix: Matrix, columns: Indices, tally: Tally) -> Floats:
        return tally.mean()[:, None]


@dataclass(frozen=True)
class _InOrder(_PerColumn):
    """For columns that have no scale of their own yet."""

    work: Callable[[Ordered], Floats]

    def _of(self, matrix: Matrix, columns: Indices, tally: Tally) -> Floats:
        if self.view.preprocessing.needs_source(columns, Basis.VALUE):
            return self.work(Ordered(tally))
        scale = matrix.scale[columns]
        return self.work(Ordered(tally, matrix.shift[columns], np.where(scale > 0, scale, 1)))


class _Learner:
    def __init__(
        self, scanner: Scanner, rows: Indices, moments: Moments, settings: Settings
    ) -> None:
        self.scanner, self.matrix, self.rows = scanner, scanner.matrix, rows
        self.moments, self.mode = moments, settings.preprocess
        width = len(moments.mean)
        self.given_codes = numeric_codes(settings.missing)
        self.infers_codes = settings.infers_codes and self.mode != "none"
        self.found = TablePreprocessing(
            np.empty((width, 0)),
            Scales.none(width),
            moments.missing.astype(int),
            moments.mean.copy(),
        )
        self._surveys: dict[tuple[bytes, int, bool], Floats] = {}

    def scan(self, work: Callable[[Ordered], Floats], columns: Indices) -> Floats:
        kernel = _InOrder(View(self.found, Basis.VALUE), self.rows, work)
        return self.scanner.scan(kernel, columns, "preprocessing")

    def survey(self, columns: Indices) -> tuple[Floats, Floats]:
        """The columns' far ends, and their scales. Where no code turns up, one sort serves both."""
        state = columns.tobytes(), self.found.codes.shape[1], self.found.always_mapped
        if state not in self._surveys:
            self._surveys = {state: self.scan(partial(_survey, self.mode), columns)}
        ends, scales = np.hsplit(self._surveys[state], [-len(fields(Scales))])
        return ends, scales

    def learn_codes(self, numeric: Indices, unusual: Indices) -> Indices:
        """Returns the columns that have a cell with a code."""
        found, moments, matrix = self.found, self.moments, self.matrix
        found.codes = np.full((len(found.gaps), len(self.given_codes)), np.nan)
        found.codes[numeric] = self.given_codes
        mean = matrix.shift + matrix.scale * moments.mean
        reach = tuning.USUAL_DEVIATIONS * matrix.scale * np.sqrt(moments.squares / len(self.rows))
        least, most = mean - reach, mean + reach
        searched = self.infers_codes and len(unusual)
        while searched and found.codes.shape[1] < len(self.given_codes) + tuning.MOST_CODES:
            known = set(found.codes[~np.isnan(found.codes)].tolist())
            codes = np.array([c for c in find_codes(self.survey(unusual)[0]) if c not in known])
            if not len(codes):
                break
            least[unusual], most[unusual] = self.scan(partial(_usual_range, codes), unusual).T
            applying = np.full((len(mean), len(codes)), np.nan)
            applying[numeric] = np.where(outside(codes, least, most)[numeric], codes, np.nan)
            if np.isnan(applying).all():
                break
            found.codes = np.hstack([found.codes, applying])
        return self._count_codes(numeric if self.given_codes else unusual)

    def _count_codes(self, columns: Indices) -> Indices:
        found, codes = self.found, self.found.codes
        for place in range(codes.shape[1] if len(columns) else 0):
            found.codes = codes[:, [place]]
            cells = (
                len(self.rows) - self.scan(_present, columns)[:, 0] - self.moments.missing[columns]
            )
            found.gaps[columns] += cells.astype(int)
            if cells.any():
                found.coded[float(np.nanmax(codes[:, place]))] = columns[cells > 0]
        found.codes = codes
        return np.concatenate([columns[:0], *found.coded.values()])

    def learn_row_map(self, kind: Kind, columns: Indices) -> None:
        found = self.found
        row_map = RowMap(kind, 1.0)
        if kind == "clr":
            row_map = RowMap(kind, float(self.scan(_least_positive, columns).min()) / 2)
        view = _Summands(found, Basis.VALUE, row_map)
        sums: Floats = np.zeros((3, self.matrix.rows))

        def row_sums(some: Indices) -> Floats:
            blocks = self.matrix.blocks(some, _BLOCK_CELLS, view)
            return sum((block.row_sums() for block in blocks), np.zeros_like(sums))

        sums = sum(self.scanner.resources.map(row_sums, self.scanner.chunks(columns)), sums)
        totals = sums[1, self.rows][sums[0, self.rows] > 0]  # of the rows that have the block
        if kind == "depth":
            lower, middle, upper = np.quantile(totals, [0.1, 0.5, 0.9])
            if self.mode == "auto" and not 0 < tuning.DEPTH_RATIO * lower <= upper:
                return
            row_map = RowMap(kind, float(middle) or 1.0)
        if found.row_map_of is None:
            found.row_map_of = np.full(len(found.gaps), -1)
        found.row_map_of[columns] = len(found.row_maps)
        found.row_maps.append(row_map)
        found.row_terms.append(row_map.terms(sums))

    def learn_depth(self, candidates: Indices) -> None:
        """Offered only for a block of skewed counts whose totals differ."""
        found = self.found
        if np.count_nonzero(found.scales.unit[candidates]) < tuning.DEPTH_COLUMNS:
            return
        some_rows = self.rows[:: 1 + len(self.rows) // 32]
        values = np.nan_to_num(found.source(self.matrix, candidates, some_rows, Basis.VALUE))
        counts = candidates[((values == values.round()) & (values >= 0)).all(axis=1)]
        counts = counts[found.scales.center[counts] == 0]
        if len(counts) >= tuning.DEPTH_SHARE * len(candidates):
            self.learn_row_map("depth", counts)

    def learn_scales(self, columns: Indices) -> None:
        found = self.found
        if self.mode == "rank":
            knots = np.full((len(found.gaps), 2 * RANK_KNOTS), np.nan)
            knots[columns] = self.scan(rank_knots, columns)
            found.knots = knots
        elif self.mode not in ("none", "snv", "derivative"):
            learned = self.survey(columns)[1]
            for each, values in zip(fields(Scales), learned.T, strict=True):
                getattr(found.scales, each.name)[columns] = values
        means = _Means(
            View(found, Basis.VALUE), self.rows[:: 1 + len(self.rows) // tuning.SAMPLED_ROWS]
        )
        found.middle[columns] = self.scanner.scan(means, columns, "preprocessing")[:, 0]


def learn_preprocessing(
    scanner: Scanner,
    rows: Indices,
    moments: Moments,
    numeric: Mask,
    blocks: list[Indices],
    settings: Settings,
) -> TablePreprocessing:
    """`moments` are of all the table's columns. Covariates are `numeric`, but in no block."""
    learner, mode = _Learner(scanner, rows, moments, settings), settings.preprocess
    found, blocks = learner.found, [own[numeric[own]] for own in blocks if numeric[own].sum() > 1]
    columns = np.flatnonzero(numeric & (moments.squares > 0))
    unusual = columns[_unusual(moments, len(rows))[columns]]
    unusual = np.union1d(unusual, learner.learn_codes(np.flatnonzero(numeric), unusual))
    if mode not in ("auto", "none", "log", "rank") and not blocks:
        raise DataError(f"--preprocess {mode} needs at least two numeric columns.")
    if mode in _ROW_MAPS:
        for own in blocks:
            learner.learn_row_map(_ROW_MAPS[mode], own)
        found.always_mapped = True
    elif mode == "derivative":
        found.previous = np.full(len(numeric), -1)
        for own in blocks:
            found.previous[own] = np.r_[own[1], own[:-1]]
    if len(scaled := unusual if mode in ("auto", "none") else columns):
        learner.learn_scales(scaled)
    for own in blocks if mode == "auto" else ():
        learner.learn_depth(own)
    return found


def _unusual(moments: Moments, rows: int) -> Mask:
    """All but the columns that look so nearly normal that sorting them could show nothing."""
    skewed = abs(moments.skewness) > tuning.SKEWED
    long_tailed = moments.kurtosis > tuning.LONG_TAILED / 2 + 2 * np.sqrt(24 / rows)
    two_clusters = moments.kurtosis < moments.skewness**2 - 1.7  # two values give - 2
    return skewed | long_tailed | two_clusters


def _survey(mode: Preprocessing, ordered: Ordered) -> Floats:
    return np.column_stack([far_ends(ordered), *astuple(learn_scales(ordered, mode))])


def _usual_range(codes: Floats, ordered: Ordered) -> Floats:
    """Without the `codes` and their like, and without the few cells that could be wild."""
    others = ordered.without(codes, tuning.CODE_NEIGHBOURS * abs(codes))
    return np.column_stack(others.inner_range(tuning.TRIMMED_SHARE))


def _present(ordered: Ordered) -> Floats:
    return ordered.present[:, None].astype(float)


def _least_positive(ordered: Ordered) -> Floats:
    zeros = ordered.count_up_to(1e-9 * ordered.most)  # 0 may be rounded in the store
    return np.where(zeros < ordered.present, ordered.at(zeros), np.inf)[:, None]

"""Values such as -999 that stand for a missing cell."""

import re

import numpy as np

from featcut import tuning
from featcut.arrays import Floats, Mask
from featcut.model.preprocessing.order import Negated, Ordered

_CUSTOMARY = re.compile(r"-?(9+[0-9]?|8{2,}|7{2,}|6{3,})(\.9+)?|-1")
_DIGITS = 6  # the store's float32 keeps so many


def numeric_codes(spelled: tuple[str, ...]) -> list[float]:
    """Those `--missing` codes that are numbers."""
    number = r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?"
    return [float(code) for code in spelled if re.fullmatch(number, code)]


def blank_codes(x: Floats, codes: Floats, magnitude: Floats | float = 0.0) -> Floats:
    """Makes them missing, in place. `codes` is (columns, any), and NaN where a column has none.

    Cells may have been rounded to float32 after a shift of this `magnitude` per column.
    """
    for code in codes.T:
        tolerance = (10.0**-_DIGITS * (abs(code) + magnitude)).astype(x.dtype)
        x[abs(x - code.astype(x.dtype)[:, None]) <= tolerance[:, None]] = np.nan
    return x


def far_ends(ordered: Ordered) -> Floats:
    """Per column, for its least and then its greatest value: the value, its count, and how far out.

    The distance is 0 where the value could belong to the column.
    """
    low, high = _far_end(ordered), _far_end(Negated(ordered))
    return np.column_stack([*low, -high[0], *high[1:]])


def _far_end(ordered: Ordered | Negated) -> tuple[Floats, Floats, Floats]:
    end = ordered.least
    count = ordered.count_up_to(end + 10.0**-_DIGITS * abs(end))
    skipped = ordered.count_up_to(end + tuning.CODE_NEIGHBOURS * abs(end))
    rest = ordered.count - skipped
    nearest, lower, middle = (ordered.at(skipped + share * rest) for share in (0, 0.1, 0.5))
    # From the near half alone, since the other end may hold a code too.
    upper = ordered.at(ordered.count_up_to(middle))
    spread = np.where(middle > lower, 2 * (middle - lower), upper - nearest)
    distance = (nearest - end) / np.where(spread > 0, spread, np.inf)
    # A long tail of one sign is no gap: the step must be large on a log scale too.
    with np.errstate(all="ignore"):
        in_tail = (end < 0) & (ordered.most <= 0) & (end / nearest < np.fmin(nearest / middle, 10))
    impossible = (end <= -9) & (nearest >= 0) & (spread > 0)
    distance = np.where(impossible, np.maximum(distance, tuning.CODE_DISTANCE[0]), distance)
    return end, count.astype(float), np.where(in_tail | (rest < tuning.MIN_ROWS), 0, distance)


def find_codes(ends: Floats, customary_only: bool = False) -> list[float]:
    """The values that are repeated far out, and are not just some of many in a long tail."""
    values, counts, distances = ends.reshape(-1, 3).T
    far = (distances >= tuning.CODE_DISTANCE[0]) & (abs(values) > 1e-3)
    values = np.array([float(f"{value:.{_DIGITS}g}") for value in values[far]])
    counts, distances, codes = counts[far], distances[far], []
    distinct, which = np.unique(values, return_inverse=True)
    totals = np.bincount(which, counts)
    plain = np.bincount(which, (counts > 2) & (distances >= tuning.CODE_DISTANCE[1])) > 0
    for value, total, is_plain in zip(
        distinct[totals > 1], *(a[totals > 1] for a in (totals, plain)), strict=True
    ):
        customary = _CUSTOMARY.fullmatch(f"{value:.{_DIGITS + 4}g}")
        if customary or (is_plain and not customary_only):
            alike = totals[(distinct / value > 0.5) & (distinct / value < 2)].sum()
            codes += [float(value)] * bool(total >= tuning.CODE_SHARE * alike)
    return codes


def outside(codes: Floats, least: Floats, most: Floats) -> Mask:
    """Per column and code, whether the column's other values rule the code out as one of them."""
    least, most = least[:, None], most[:, None]
    margin = (most - least) / 2
    return ~((codes > least - margin) & (codes < most + margin)) | ((codes <= -9) & (least >= 0))

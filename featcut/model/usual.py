"""What a needed column looked like in training: enough to notice new rows that are unlike it."""

from typing import Annotated

import numpy as np
from msgspec import Meta, Struct

from featcut import tuning
from featcut.arrays import Floats, Indices
from featcut.model.inputs import Positive

Count = Annotated[int, Meta(gt=0)]
Share = Annotated[float, Meta(ge=0, le=1)]


class Sizes(Struct, frozen=True):
    """Of the absolute values that are not 0. Each pair reaches downwards, and then upwards."""

    count: Count
    pooled_median: Positive
    median: tuple[Positive, Positive]
    outer: tuple[Positive, Positive]  # all but a few
    extreme: tuple[Positive, Positive]


class Usual(Struct, frozen=True):
    """Each figure is from the class where it is most extreme, so one class alone is usual too."""

    input: int  # whose values these are, before its limits and its scale
    rows: Count
    missing: Share  # of the rows
    zero: Share = 0.0  # of the values
    negative: tuple[Share, Share] = (0.0, 0.0)  # the least and the largest share
    quartiles: tuple[float, float] | None = None
    outer: tuple[float, float] | None = None
    sizes: Sizes | None = None  # None where too few values are not 0
    extent: tuple[float, float] | None = None  # the least and the greatest value
    commonest: Share | None = None  # of the values, those that equal the commonest
    values: list[float] = []  # all of them, if they are few


def usual_levels(input_: int, level_numbers: Floats, classes: list[Indices]) -> Usual:
    missing = max(float(np.isnan(level_numbers[rows]).mean()) for rows in classes)
    return Usual(input_, len(level_numbers), missing)


def usual_numbers(input_: int, values: Floats, classes: list[Indices]) -> Usual:
    """`classes` has the positions of each one's rows."""
    gaps = usual_levels(input_, values, classes)
    parts = [own for rows in classes if len(own := values[rows][~np.isnan(values[rows])])]
    if not parts:
        return gaps
    negative = [float((part < 0).mean()) for part in parts]
    ordered = list(map(np.sort, parts))
    distinct, counts = np.unique(np.concatenate(parts), return_counts=True)
    are_few = len(distinct) <= min(tuning.FEW_VALUES, counts.sum() / 2)
    return Usual(
        input_,
        len(values),
        gaps.missing,
        zero=max(float((part == 0).mean()) for part in parts),
        negative=(min(negative), max(negative)),
        quartiles=_reach(ordered, 0.25),
        outer=_reach(ordered, tuning.OUTER_SHARE),
        sizes=_sizes([np.sort(abs(part[part != 0])) for part in parts if part.any()]),
        extent=_reach(ordered, 0),
        commonest=float(counts.max() / counts.sum()),
        values=distinct.tolist() if are_few else [],
    )


def _reach(ordered: list[Floats], share: float) -> tuple[float, float]:
    """The values that leave at most this share of any class below them, and above them."""
    cuts = [int(share * (len(part) - 1)) for part in ordered]
    pairs = [(part[cut], part[-1 - cut]) for part, cut in zip(ordered, cuts, strict=True)]
    return float(min(low for low, _ in pairs)), float(max(high for _, high in pairs))


def _sizes(ordered: list[Floats]) -> Sizes | None:
    if (count := sum(map(len, ordered))) < tuning.FEWEST_SIZES:
        return None
    median, outer, extreme = (_reach(ordered, share) for share in (0.5, tuning.OUTER_SHARE, 0))
    if all(np.allclose(part, part.round(), atol=1e-3) for part in ordered):
        # A count that has only been 1 so far may well be 2 or 3.
        outer, extreme = ((low, max(high, median[1] + 2)) for low, high in (outer, extreme))
    return Sizes(count, float(np.median(np.concatenate(ordered))), median, outer, extreme)

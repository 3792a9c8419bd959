"""Stage 1: drop the columns that cannot help, whatever the outcome."""

from dataclasses import replace
from hashlib import blake2b

import numpy as np
import polars as pl

from featcut import tuning
from featcut.arrays import Floats, Indices, Mask
from featcut.data.matrix.protocol import Moments
from featcut.errors import DataError
from featcut.model.preprocessing.wording import per_column
from featcut.results.summary import Jump, VarianceFacts
from featcut.settings import keep_count
from featcut.stages.study import Study
from featcut.stages.tables import quantiles_table, scores_table
from featcut.stages.values import Candidates, StageResult

_EMPTY, _CONSTANT, _OFTEN_MISSING, _RARE, _BELOW_FLOOR, _OUTSIDE_CUT = range(6)
_REASONS = pl.Series(
    ["empty", "constant", "too often missing", "too rare", "below --min-sd", "outside --keep"]
)


def variance(study: Study, incoming: Candidates) -> StageResult[Candidates]:
    settings, catalog, matrix = study.settings, study.catalog, study.table.matrix
    columns = incoming.columns
    rows, moments = study.prepared_rows, Moments(*(each[columns] for each in study.moments))
    squares, missing, fingerprint = moments.squares, moments.missing, moments.fingerprint
    sd = np.sqrt(squares / np.maximum(len(rows) - missing - 1, 1), dtype=float)
    sd *= matrix.scale[columns]
    for place in np.flatnonzero((catalog.level_counts[columns] > 2) & (sd > 0)):
        sd[place] = _largest_level_deviation(matrix.values(columns[[place]], rows)[0])

    twins = _twins(study, columns[sd > 0], fingerprint[sd > 0], rows)
    order = np.lexsort((catalog.rank[columns], -sd))
    ranked, sd, missing = columns[order], sd[order], missing[order]
    faults = [missing == len(rows), sd == 0, *_unjudged(study, ranked), sd < settings.min_sd]
    why = np.select(faults, list(range(_OUTSIDE_CUT)), _OUTSIDE_CUT)
    repeated = np.isin(ranked, list(twins))
    kept = ranked[(why == _OUTSIDE_CUT) & ~repeated]
    kept = kept[: keep_count(settings.variance_keep or "100%", len(columns))]
    if not len(kept):
        cause = "reaches --min-sd. Lower it" if sd.any() else "varies. Check `featcut inspect`"
        if sd.any() and _BELOW_FLOOR not in why:
            cause = "is a variant that is common enough, and called often enough, to be judged"
        raise DataError(f"None of the {len(columns):,} candidate columns {cause}.")

    reason = _REASONS.gather(why)
    if twins:
        named = catalog.all_names.gather([twins[column] for column in ranked[repeated]])
        reason = reason.scatter(np.flatnonzero(repeated), "duplicate of " + named)
    mean = matrix.shift[ranked] + matrix.scale[ranked] * moments.mean[order]
    mean[catalog.level_counts[ranked] > 0] = np.nan
    scores = scores_table(
        catalog, ranked, kept, reason, sd=sd, mean=mean, missing=missing.astype(np.int64)
    )
    done = per_column(study.preprocessing, np.r_[catalog.always, ranked])
    scores = scores.with_columns(preprocessing=done)
    dropped = scores["reason"].drop_nulls().str.replace(r"(?s)^duplicate of .*", "duplicate")
    facts = VarianceFacts(
        dropped=dict(sorted(dropped.value_counts().iter_rows())),
        cut=float(sd[ranked == kept[-1]][0]),
        jump=_largest_jump(study, ranked, sd),
    )
    tables = {"scores.parquet": scores, "quantiles.csv": quantiles_table(scores["sd"])}
    value = replace(incoming, columns=np.sort(kept))
    return StageResult(value, np.r_[catalog.always, kept], facts, tables)


def _unjudged(study: Study, columns: Indices) -> tuple[Mask, Mask]:
    """Which of the columns are variants that are too often missing, and which too rare."""
    matrix, moments, rows = study.table.matrix, study.moments, len(study.prepared_rows)
    is_variant = np.isin(columns, study.table.variants["column"].to_numpy())
    missing = moments.missing[columns]
    frequency = (matrix.shift[columns] + matrix.scale[columns] * moments.mean[columns]) / 2
    alleles = 2 * (rows - missing)
    copies = (np.minimum(frequency, 1 - frequency) * alleles).round()
    rare = copies < np.minimum(tuning.RARE_COPIES, tuning.RARE_FREQUENCY * alleles)
    return is_variant & (missing > tuning.MOST_MISSING_CALLS * rows), is_variant & rare


def _largest_level_deviation(level_numbers: Floats) -> float:
    """Of the indicators of a category's levels."""
    sizes = np.bincount(level_numbers[~np.isnan(level_numbers)].astype(np.intp))
    return float(np.sqrt(sizes * (1 - sizes / sizes.sum()) / (sizes.sum() - 1)).max())


def _twins(study: Study, columns: Indices, fingerprint: Floats, rows: Indices) -> dict[int, int]:
    """Each exact duplicate, with the twin that stays: the one whose name sorts first."""
    matrix, catalog = study.table.matrix, study.catalog
    marks = pl.DataFrame([fingerprint, matrix.shift[columns], matrix.scale[columns]])
    first: dict[tuple[bool, bytes], int] = {}
    twins = {}
    for column in catalog.by_name(columns[marks.is_duplicated().to_numpy()]).tolist():
        values = np.nan_to_num(matrix.values(np.array([column]), rows), nan=np.inf) + 0.0
        key = bool(catalog.level_counts[column] > 2), blake2b(values.data).digest()
        if (twin := first.setdefault(key, column)) != column:
            twins[column] = twin
    return twins


def _largest_jump(study: Study, ranked: Indices, descending: Floats) -> Jump | None:
    """The outer 1% are gaps by nature, and do not count."""
    sd = descending[descending > 0]
    edge = len(sd) // 100
    ratios = np.diff(-np.log(sd))[edge : len(sd) - 1 - edge]
    if not len(ratios):
        return None
    above = edge + int(ratios.argmax())
    clear = bool(ratios.max() > np.log(tuning.CLEAR_JUMP))
    units = clear and _may_be_units(study, ranked[: above + 1], ranked[above + 1 : len(sd)])
    return Jump(float(sd[above + 1]), float(sd[above]), above + 1, clear, units)


def _may_be_units(study: Study, high: Indices, low: Indices) -> bool:
    """Another unit changes the size of a column's values along with their deviation.

    So a jump is more than units only if a minority varies far less at about the same size.
    """

    def sample(columns: Indices) -> tuple[Floats, Floats]:
        """Per column, the median size of its values, and its deviation over the largest."""
        some = columns[:: 1 + len(columns) // tuning.JUMP_SAMPLE]
        x = study.table.matrix.values(some, study.prepared_rows)
        largest = np.nanmax(abs(x), axis=1) + 1e-300
        size = np.nanmedian(np.where(x == 0, np.nan, abs(x)), axis=1)
        return size, np.nanstd(x / largest[:, None], axis=1)

    (high_size, high_spread), (low_size, low_spread) = sample(high), sample(low)
    alike = np.quantile(low_size, 0.1) > np.median(high_size) / tuning.CLEAR_JUMP
    steadier = np.quantile(low_spread, 0.9) < np.median(high_spread) / tuning.CLEAR_JUMP
    return not (len(low) <= len(high) and alike and steadier)

"""The few columns that a saved model needs, from a file of new rows."""

from dataclasses import dataclass
from pathlib import Path

import polars as pl

from featcut.errors import DataError
from featcut.phrases import counted
from featcut.readers.exact import as_numbers, as_role, as_text
from featcut.readers.names import quoted, some, suggestion
from featcut.readers.spelling import folded, present_text
from featcut.readers.study import Study, open_study, other_way, turn_for_labels
from featcut.resources import Resources
from featcut.settings import Settings


@dataclass(frozen=True)
class Columns:
    frame: pl.DataFrame  # a row per input row, in input order
    ids: pl.Series | None
    notes: list[str]


def read_columns(
    path: Path,
    settings: Settings,
    resources: Resources,
    numeric: list[str],
    categories: dict[str, list[str]],
    optional: list[str],
) -> Columns:
    """Types come from the arguments, so a single row reads as it would among many."""
    needed = [*numeric, *categories]
    wanted = list(dict.fromkeys([*needed, *optional]))
    study = open_study(path, settings, resources, wanted)
    _orient(study, needed, settings)
    if lacking := study.lacking(needed):
        raise DataError(
            f"{study.source.title} lacks {some(lacking)}, which the model needs. "
            + suggestion(lacking[0], study.known)
        )
    ids, columns = study.fetch(wanted, study.id_candidates(settings.id, wanted), settings.id)
    notes = [*study.source.notes, *study.notes]
    for name, column in columns.items():
        if name in categories:
            columns[name] = _as_levels(column, categories[name])
        elif name in needed:
            columns[name], stray = as_numbers(column, study.decimal(name))
            if len(stray):
                notes.append(
                    f"Read {counted(len(stray), 'cell')} of stray text in {quoted(name)} as "
                    f"missing, such as {quoted(stray[0])}."
                )
        else:
            columns[name] = as_role(column, "target", study.decimal(name), notes)
    frame = pl.DataFrame(columns) if columns else pl.DataFrame(height=study.source.rows)
    if ids is not None and ids.name.startswith("__index_level_"):
        ids = ids.alias("id")
    return Columns(frame, ids, notes)


def _orient(study: Study, needed: list[str], settings: Settings) -> None:
    """The features lie on the side that has more of the needed names."""
    source, lacking = study.source, study.lacking(needed)
    if len(source.positions(needed)) and not lacking:
        return
    turned = other_way(source) if lacking or settings.features_in_rows else None
    if turned is None:
        turn_for_labels(study)
    elif not lacking or len(turned.positions(needed)) > len(source.positions(needed)):
        study.source = turned


def _as_levels(column: pl.Series, levels: list[str]) -> pl.Series:
    known = pl.DataFrame({"text": levels}, {"text": pl.String})
    keys = known.select(folded(pl.col("text"))).to_series()
    level = folded(pl.col("text")).replace_strict(keys, known["text"], default=pl.col("text"))
    text = present_text(as_text(column)).to_frame("text")
    return text.select(level.alias(column.name)).to_series()

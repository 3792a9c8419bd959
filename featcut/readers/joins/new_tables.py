"""The columns that a model of several tables needs, from such tables of new rows."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Literal

import polars as pl

from featcut.errors import DataError
from featcut.readers.columns.names import some
from featcut.readers.new_rows import Needs, NewRows

_KEY = "sample\nkey"  # no file has this name


class JoinedRows:
    """Like `NewRows`. A sample that any table with needed columns has is a row."""

    def __init__(
        self,
        files: dict[str, Path],
        tables: list[str],
        needs: Needs,
        open_rows: Callable[[Path, Needs], NewRows],
    ) -> None:
        """`tables` are the model's. Its other columns may be in any file, or in the labels."""
        if strangers := [block for block in files if block not in tables]:
            raise DataError(
                f"The model has no block {some(strangers)}: its blocks are {some(tables, 20)}. "
                "Name each file as NAME=PATH."
            )
        frames, self.notes, id_names, found = [], list[str](), [], set[str]()
        for block, path in files.items():
            names = {
                n: n.removeprefix(f"{block}:") for n in needs.names if _is_in(n, block, tables)
            }
            if not names:
                continue
            rows = open_rows(path, needs.renamed(names))
            frame = pl.concat(rows.chunks(), how="vertical_relaxed").drop(rows.absent)
            # One column may be wanted under two names: clin:site and site.
            copies = [frame[own].alias(name) for name, own in names.items() if own in frame]
            frame = frame.drop(names.values(), strict=False).with_columns(copies)
            self.notes += [f"{block}: {note}" for note in rows.notes]
            found.update(frame.columns)
            is_needed = any(name.startswith(f"{block}:") for name in needs.needed)
            if frame.width or is_needed:
                frames.append((is_needed, frame.with_columns(_keys(rows, path, len(files)))))
                id_names.append(None if rows.ids is None else rows.ids.name)
        summed = {name for each in needs.sums if each.name in found for name in each.columns}
        self.absent = [name for name in needs.needed if name not in found and name not in summed]
        joined = pl.DataFrame({_KEY: []})
        for place, (adds_rows, frame) in enumerate(sorted(frames, key=lambda each: not each[0])):
            joined = _joined(joined, frame, adds_rows) if place else frame
        self.ids = joined[_KEY].alias(id_names[0]) if id_names and id_names[0] else None
        self._rows = needs.with_absent(joined, self.absent)
        self.count = len(joined)

    def chunks(self, outputs: int = 0) -> Iterator[pl.DataFrame]:
        return self._rows.iter_slices()


def _is_in(name: str, block: str, tables: list[str]) -> bool:
    return name.startswith(f"{block}:") or name.partition(":")[0] not in tables or ":" not in name


def _keys(rows: NewRows, path: Path, files: int) -> pl.Series:
    keys = pl.int_range(rows.count, eager=True) if rows.keys is None and files == 1 else rows.keys
    if keys is None or (files > 1 and (keys.has_nulls() or keys.is_duplicated().any())):
        raise DataError(
            f"{path} has no distinct sample IDs, and tables are never joined by position. Add the "
            "IDs, or name their column with --id."
        )
    return keys.alias(_KEY)


def _joined(rows: pl.DataFrame, more: pl.DataFrame, adds_rows: bool) -> pl.DataFrame:
    if adds_rows and not more[_KEY].is_in(rows[_KEY].implode()).any():
        raise DataError(
            f"The tables share no sample: one has {some(rows[_KEY])}, and another "
            f"{some(more[_KEY])}. Spell the IDs alike."
        )
    twice = [name for name in more.columns if name in rows and name != _KEY]
    how: Literal["full", "left"] = "full" if adds_rows else "left"
    joined = rows.join(more, _KEY, how, suffix="\n", coalesce=True, maintain_order="left_right")
    both = [pl.select(pl.coalesce(joined[n], joined[f"{n}\n"])).to_series() for n in twice]
    return joined.with_columns(both).drop(f"{name}\n" for name in twice)

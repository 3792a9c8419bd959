"""From DATA, or from a frame, to the `Table` that a study starts from."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from featcut.arrays import Indices
from featcut.data.matrix.store import Placement
from featcut.data.table import Table
from featcut.data_files import Data
from featcut.errors import DataError
from featcut.readers.assembly import assemble, named_columns, require_room, with_default_target
from featcut.readers.columns.names import matching, quoted, suggestion
from featcut.readers.columns.shared_gaps import with_shared_gaps
from featcut.readers.dataset import Dataset, open_dataset, orient_for_labels
from featcut.readers.joins.tables import read_tables
from featcut.readers.source import Source
from featcut.resources import Resources
from featcut.settings import ROLES, Settings


def read_table(
    data: Data,
    settings: Settings,
    placement: Placement,
    resources: Resources,
    needs_target: bool = False,
) -> Table:
    if isinstance(data, Path):
        table = _read_file(data, settings, placement, resources, needs_target)
    else:
        table = read_tables(data, settings, placement, resources, needs_target)
    return with_shared_gaps(_with_named_blocks(_with_outcomes(table, settings), settings))


def _read_file(
    path: Path, settings: Settings, placement: Placement, resources: Resources, needs_target: bool
) -> Table:
    if resources.threads > 1 and path.suffix == ".parquet" and path.is_file():
        placement = placement.expecting(path.stat().st_size)
    dataset = open_dataset(path, settings, resources, named_columns(settings), placement.folder)
    if settings.layer not in (None, "X") and dataset.source.format != "h5ad":
        raise DataError(f"--layer is for .h5ad files, and {path} is none. Leave it out.")
    if settings.features_in_rows and not dataset.source.features_in_rows:
        dataset.source = dataset.source.transposed()
    orient_for_labels(dataset)
    if dataset.labels is not None and dataset.source.joins_by_position:
        dataset.labels.require_row_for_each(dataset.source)  # before memory is spent on them
    settings = with_default_target(settings, dataset.outcome, needs_target)
    if needs_target:
        require_room(dataset.source, resources)
    table = assemble(dataset, settings, placement, resources)
    if placement.preallocation is not None:
        table.origin = dataset  # with memory to spare, freeing a wide file's metadata is lost time
    return table


def table_from_frame(data: Any, settings: Settings, resources: Resources) -> Table:
    from featcut.readers.typed.frames import open_frame

    source: Source
    if hasattr(data, "tocsr"):
        from featcut.readers.matrices.grid import sparse_grid
        from featcut.readers.matrices.source import UnnamedSource

        source = UnnamedSource("The data", sparse_grid("The data", data), resources)
        source.format = "array"
    else:
        source = open_frame(data, settings, resources)
    if not source.rows or not len(source.names):
        raise DataError("The data has no rows or no columns.")
    no_roles: dict[str, Any] = dict.fromkeys(ROLES) | {"task": None, "targets": ()}
    table = assemble(Dataset(source), replace(settings, **no_roles), Placement(), resources)
    return with_shared_gaps(_with_named_blocks(table, settings))


def spelled_as(table: Table, settings: Settings) -> Settings:
    """The settings with the outcome and the covariates as the table names them."""
    targets = settings.targets if table.outcomes.width else ()
    target = settings.target or table.target
    return replace(settings, target=target, targets=targets, always=tuple(table.covariates))


def _with_outcomes(table: Table, settings: Settings) -> Table:
    """In the order in which they were asked for. A single one is the table's plain target."""
    names: list[str] = []
    for word in settings.targets:
        plain = (word.removeprefix(f"{block}:") for block in ("", *table.tables))
        if not (own := matching(plain, table.outcomes.columns)):
            raise DataError(f"--target: no column {quoted(word)}. {suggestion(word, table.names)}")
        names += own
    table.outcomes = table.outcomes[list(dict.fromkeys(names))]
    return table.for_outcome(names[0], aside=[]) if table.outcomes.width == 1 else table


def _with_named_blocks(table: Table, settings: Settings) -> Table:
    """What no block has is the block `other`."""
    if not settings.block:
        return table
    taken, blocks = np.zeros(len(table.names), bool), dict[str, Indices]()
    for name, _, pattern in (word.partition("=") for word in settings.block):
        own = table.names.is_in(matching([pattern], table.names)).to_numpy() & table.usable
        if not own.any():
            raise DataError(f"--block {name}: no candidate column matches {quoted(pattern)}.")
        if name in table.blocks or name in blocks or (taken & own).any():
            raise DataError(f"--block {name} shares its name or a column with another block.")
        blocks[name] = np.flatnonzero(own)
        taken |= own
    for name, own in (table.blocks or {"other": np.arange(len(taken))}).items():
        if len(rest := own[~taken[own] & table.usable[own]]):
            blocks[name] = np.r_[blocks.get(name, rest[:0]), rest]
    return replace(table, blocks=blocks)

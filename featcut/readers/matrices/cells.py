"""What the formats of single cells share."""

import polars as pl

from featcut.readers.columns.names import distinct_names
from featcut.readers.matrices.grid import Grid
from featcut.readers.matrices.source import GridSource
from featcut.resources import Resources

# These say which sample or treatment a cell is from, and so would give an outcome away.
_TAGS = ["Multiplexing Capture", "CRISPR Guide Capture"]


def cell_source(
    title: str, grid: Grid, genes: pl.Series, kinds: pl.Series | None, resources: Resources
) -> GridSource:
    """Repeated symbols are numbered as scanpy does, so a model fits the files that it writes."""
    names, notes = distinct_names(genes, "-")
    source = GridSource(title, grid, names, resources)
    source.notes += notes
    if kinds is not None:
        source.kinds = kinds.cast(pl.String).fill_null("")
        tags = kinds.is_in(_TAGS).fill_null(False)
        source.set_aside |= zip(names.filter(tags), kinds.filter(tags), strict=True)
    return source

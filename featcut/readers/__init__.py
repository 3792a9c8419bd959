"""Files and frames in, a `Table` out. docs/files.md states the rules."""

from featcut.readers.joins.new_tables import JoinedRows
from featcut.readers.new_rows import Needs, NewRows, RowSums
from featcut.readers.reading import read_table, spelled_as, table_from_frame

__all__ = [
    "JoinedRows",
    "Needs",
    "NewRows",
    "RowSums",
    "read_table",
    "spelled_as",
    "table_from_frame",
]

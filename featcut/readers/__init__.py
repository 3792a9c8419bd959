"""Files and frames in, a `Table` out. docs/files.md states the rules."""

from featcut.readers.assembly import read_table, table_from_frame
from featcut.readers.new_rows import Columns, read_columns

__all__ = ["Columns", "read_columns", "read_table", "table_from_frame"]

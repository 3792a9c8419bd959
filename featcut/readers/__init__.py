"""Files and frames in, a `Table` out. docs/files.md states the rules."""

from featcut.readers.assembly import read_table, spelled_as, table_from_frame
from featcut.readers.new_rows import NewRows, RowSums

__all__ = ["NewRows", "RowSums", "read_table", "spelled_as", "table_from_frame"]

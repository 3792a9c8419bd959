"""Binary formats that featcut does not read, each with a way to convert it."""

import re

from featcut.errors import DataError
from featcut.readers.files.content import Content

_PANDAS = "Convert it in Python: pandas.{}.to_parquet('table.parquet')"
_UNPACK = "Unpack it, and name the table's file or folder"
_IN_R = "Convert it in R: {}write.csv({}, 'table.csv')"
_RDS = rb"[XAB]\n(\0\0\0[\2\3]|[\2\3]\0\0\0|[23]\n\d{6}\n\d{6}\n)"
_HDF5 = rb"\x89HDF\r\n"
_LOOM = "a loom file", "anndata.io.read_loom(FILE).to_df()"
# What it is, how it starts, and the remedy.
_FORMATS = [
    ("an RDS file of R", _RDS, _IN_R.format("", "readRDS(FILE)")),
    ("an RData file of R", rb"RD[XAB][23]\n", _IN_R.format("load(FILE); ", "TABLE")),
    ("a MATLAB file", rb"MATLAB \d\.\d MAT-file", "In MATLAB: writetable(TABLE, 'table.csv')"),
    ("a SAS data set", rb"\0{12}\xc2\xea\x81\x60", _PANDAS.format("read_sas(FILE)")),
    ("a SAS transport file", rb"HEADER RECORD\*{7}", _PANDAS.format("read_sas(FILE)")),
    ("an SPSS file", rb"\$FL[23]", _PANDAS.format("read_spss(FILE)")),
    ("a Stata file", rb"<stata_dta>|[n-s][\x01\x02]\x01\0", _PANDAS.format("read_stata(FILE)")),
    ("a Python pickle", rb"\x80[\2-\5]", _PANDAS.format("read_pickle(FILE)") + ", if you trust it"),
    ("a Feather file of version 1", rb"FEA1\0", _PANDAS.format("read_feather(FILE)")),
    ("an ORC file", rb"ORC[\0-\x08\x11]|ORC\n[\0-\x08]", _PANDAS.format("read_orc(FILE)")),
    ("an Avro file", rb"Obj\x01", "In Python: polars.read_avro(FILE).write_csv('table.csv')"),
    ("an SQLite database", rb"SQLite format 3\0", "Export the table as CSV"),
    ("a DuckDB database", rb".{8}DUCK.\0", "In DuckDB: COPY name TO 'table.parquet'"),
    ("a BGEN file", rb".{16}bgen", "Convert it with plink2 --bgen FILE ref-first --make-pgen"),
    ("a tar archive", rb".{257}ustar[\0 ]", _UNPACK),
    ("a 7z, RAR or LZ4 archive", rb"7z\xbc\xaf|Rar!\x1a|\x04\x22\x4d\x18", _UNPACK),
    ("a PDF document", rb"%PDF-\d", "Save the table from its source as CSV"),
]  # fmt: skip


def refuse_foreign_format(content: Content) -> None:
    start, path = content[:512], content.path
    found = [(kind, remedy) for kind, mark, remedy in _FORMATS if re.match(mark, start, re.DOTALL)]
    if re.match(_HDF5, start):
        kind, frame = _LOOM if path.suffix == ".loom" else ("an HDF5 file", "pandas.read_hdf(FILE)")
        found.append((kind, f"Convert it in Python: {frame}.to_parquet('table.parquet')"))
    for kind, remedy in found:
        raise DataError(f"{path} is {kind}, which featcut does not read. {remedy}.")

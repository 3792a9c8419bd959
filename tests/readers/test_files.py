"""Compression, foreign formats, limits, and files that change."""

import bz2
import gzip
import io
import lzma
import os
import pickle
import struct
import zipfile

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import scipy.io
from reading import features, read, save
from support import shell

from featcut.errors import DataError
from featcut.resources import Resources

TEXT = b"a,b\n1.5,2\n3,4.5\n"


def zipped(members):
    with zipfile.ZipFile(packed := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return packed.getvalue()


def as_pzstd(*pieces):
    frames = [pa.compress(piece, "zstd", asbytes=True) for piece in pieces]
    return b"".join(struct.pack("<III", 0x184D2A50, 4, len(frame)) + frame for frame in frames)


PACKED = {
    "bzip2": bz2.compress(TEXT, 1),
    "bzip2 in two streams": bz2.compress(TEXT[:6]) + bz2.compress(TEXT[6:]),
    "xz": lzma.compress(TEXT),
    "zip": zipped({"t.csv": TEXT}),
    "zip of a folder, from macOS": zipped({"d/": "", "d/t.csv": TEXT, "__MACOSX/._t.csv": "x"}),
    "zip of gzip": zipped({"t.csv.gz": gzip.compress(TEXT)}),
    "zstd in parallel": as_pzstd(TEXT[:6], TEXT[6:]),
}


@pytest.mark.parametrize("form", PACKED)
def test_compression(tmp_path, form):
    assert features(read(save(tmp_path, PACKED[form]))) == {"a": [1.5, 3], "b": [2, 4.5]}
    with pytest.raises(DataError, match=f"cut-off {form.split()[0]}"):
        read(save(tmp_path, PACKED[form][:-5]))


def test_a_zip_of_several_files_names_them(tmp_path):
    with pytest.raises(DataError, match=r"'a\.csv', 'b\.csv'"):
        read(save(tmp_path, zipped({"a.csv": TEXT, "b.csv": TEXT})))


def written(write):
    write(stream := io.BytesIO())
    return stream.getvalue()


FOREIGN = {
    "RDS.*readRDS": gzip.compress(b"X\n\0\0\0\3\0\4\3\1"),
    "RData.*load": lzma.compress(b"RDX3\nX\n\0\0\0\3"),
    "MATLAB.*writetable": written(lambda file: scipy.io.savemat(file, {"x": np.eye(2)})),
    "loom.*read_loom": b"\x89HDF\r\n\x1a\n" + bytes(40),
    "SAS.*read_sas": bytes(12) + b"\xc2\xea\x81\x60" + bytes(40),
    "SPSS.*read_spss": b"$FL2@(#) SPSS DATA FILE" + bytes(40),
    "Stata.*read_stata": written(pd.DataFrame({"a": [1]}).to_stata),
    "pickle.*read_pickle": pickle.dumps({"a": [1]}),
    "BGEN.*plink2": bytes(16) + b"bgen" + bytes(40),
}


@pytest.mark.parametrize("message", FOREIGN)
def test_a_foreign_format_is_named_with_a_way_to_convert_it(tmp_path, message):
    with pytest.raises(DataError, match=message):
        read(save(tmp_path, FOREIGN[message], "data.loom"))


@pytest.mark.parametrize("form", ["csv", "parquet"])
def test_a_file_that_shrinks_while_it_is_read(tmp_path, form):
    path = tmp_path / f"t.{form}"
    getattr(pl.DataFrame(np.random.default_rng(0).random((100_000, 20))), f"write_{form}")(path)
    with pytest.raises(DataError, match=r"changed while it was being read|not a whole"):
        read(path, Resources(1, 10**7, lambda *_: os.truncate(path, 1_000)))


def test_the_limits_are_refused_in_little_memory(tmp_path):
    save(tmp_path, (b"0," * 20_000_000 + b"0\n") * 2, "wide.csv")
    save(tmp_path, b"gene,s1\n" + b"g,1\n" * 20_000_001, "long.csv")
    os.truncate(save(tmp_path, "a,b\n", "line.csv"), 1_100_000_000)
    cases = {
        "wide.csv": "20,000,001",
        "long.csv --features-in-rows": "20,000,001",
        "line.csv": "line 2",
    }
    for arguments, place in cases.items():
        done = shell(f"ulimit -d 900000; featcut inspect {arguments} --threads 1", tmp_path)
        assert (done.returncode, place in done.stderr, "limit" in done.stderr) == (1, True, True)

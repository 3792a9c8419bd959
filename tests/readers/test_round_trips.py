import contextlib
import csv
import gzip
import io
import random
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from reading import features, outcome, read, read_new, save

from featcut.errors import DataError
from featcut.readers.files.content import Content
from featcut.readers.text.cells import Cells
from featcut.readers.text.records import Delimited

NAMES = st.text('abé高 ,;"[]=', max_size=5).map(lambda middle: f"f{middle}z")
CELLS = st.none() | st.integers(-80_000, 80_000).map(lambda n: n / 16)
LEVELS = ["red", "dark, blue", 'a "green"']


@st.composite
def tables(draw):
    rows = draw(st.integers(2, 4))

    def column(cells):
        return draw(st.lists(cells, min_size=rows, max_size=rows))

    columns = {"id": [f"s{n}" for n in range(rows)], "y": column(st.sampled_from(LEVELS))}
    for name in draw(st.lists(NAMES, min_size=1, max_size=4, unique=True)):
        columns[name] = pl.Series([1 / 16, *column(CELLS)[1:]], dtype=pl.Float64)
    return pl.DataFrame(columns)


def as_text(frame, separator, mark, quoting, line_end, turned):
    def spelled(cell):
        return str(cell).replace(".", mark) if isinstance(cell, float) else cell or "NA"

    rows = [frame.columns, *frame.rows()]
    stream = io.StringIO()
    writer = csv.writer(stream, delimiter=separator, quoting=quoting, lineterminator=line_end)
    writer.writerows(map(spelled, row) for row in (zip(*rows, strict=True) if turned else rows))
    return stream.getvalue().encode()


def assert_equal(path, frame, **options):
    table, numeric = read(path, target="y", **options), frame.columns[2:]
    assert outcome(table) == frame["y"].to_list()
    assert features(table) == {
        name: [None if cell is None else round(cell, 3) for cell in frame[name]] for name in numeric
    }
    assert read_new(path, numeric).frame.equals(frame[:, 2:])


@settings(max_examples=60, deadline=None, derandomize=True, database=None)
@given(
    frame=tables(),
    separator=st.sampled_from(",;\t| "),
    mark=st.sampled_from(".,"),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    line_end=st.sampled_from(["\n", "\r\n", "\r"]),
    turned=st.booleans(),
    pack=st.sampled_from([bytes, gzip.compress]),
)
def test_any_table_as_text(
    tmp_path_factory, frame, separator, mark, quoting, line_end, turned, pack
):
    text = as_text(frame, separator, mark, quoting, line_end, turned)
    assert_equal(save(tmp_path_factory.mktemp("text"), pack(text)), frame, features_in_rows=turned)


@settings(max_examples=20, deadline=None, derandomize=True, database=None)
@given(frame=tables(), writer=st.sampled_from(["write_parquet", "write_excel"]))
def test_any_table_as_parquet_or_xlsx(tmp_path_factory, frame, writer):
    getattr(frame, writer)(stream := io.BytesIO())
    assert_equal(save(tmp_path_factory.mktemp("binary"), stream.getvalue(), "table"), frame)


def test_cells_split_as_in_the_standard_library():
    chance = random.Random(0)
    for _ in range(300):
        rows = [["".join(chance.choices('a,"\n', k=3)) + "b" for _ in range(3)] for _ in range(3)]
        csv.writer(stream := io.StringIO()).writerows(rows)
        file = Delimited(
            "file", Content(Path("file"), io.BytesIO(stream.getvalue().encode())), b","
        )
        cells = Cells(file, np.array([record for record, _ in file.records()]))
        assert [cells.record(n).to_list() for n in range(3)] == rows


SEEDS = [
    'id,y,a,b\ns1,1.5,"1,234.5",u\ns2,2.5,NA,v\ns3,0.5,17,u\n',
    "# note\ny;a\n1;1,5\n2;-3\n",
    "gene\ts1\ts2\ny\t1\t0\na\t2\t3\n",
    "FID IID y a\n1 1 -9 0\n2 2 1 2\n",
    "1 1:0.5 3:2\n-1 2:1\n",
    '!Series_a\t"b"\n!Sample_characteristics\t"y: 1"\n!series_matrix_table_begin\n'
    "ID_REF\tG\na\t1\n!series_matrix_table_end\n",
]
DAMAGE = [*(bytes([byte]) for byte in b',;\t "\n\r#.:-\0\xff1e'), b"", b"\n\n", b"1e999", b'""']


@pytest.mark.parametrize("seed", range(len(SEEDS)))
def test_damaged_text_is_read_or_refused(tmp_path, seed):
    chance = random.Random(seed)
    for _ in range(40):
        text = bytearray(SEEDS[seed].encode())
        for _ in range(chance.randint(1, 4)):
            start = chance.randrange(len(text) + 1)
            text[start : start + chance.choice([0, 1, 1, 3, 30])] = chance.choice(DAMAGE)
        path = save(tmp_path, bytes(text))
        with contextlib.suppress(DataError):
            table = read(path, target=chance.choice(["y", None]), features_in_rows=seed == 2)
            assert len(table.names) == len(table.usable) == len(table.matrix.shift)
        with contextlib.suppress(DataError):
            read_new(path, ["a"], optional=["y"])

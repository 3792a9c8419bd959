"""A MatrixMarket file, which SciPy parses a run of lines at a time."""

import io
import re
from collections.abc import Iterator

import numpy as np
from scipy.io import mmread

from featcut.errors import DataError
from featcut.readers.files.content import CHUNK_BYTES, Content
from featcut.readers.matrices.grid import Grid, Piece, as_floats

_RUN_BYTES = 1 << 25
_HEADER = re.compile(
    rb"(?i)(%%MatrixMarket +matrix +coordinate +(?:real|integer|pattern) +general\s*\n)"
    rb"(?:%.*\n|\s*\n)*\s*(\d+)[ \t]+(\d+)[ \t]+(\d+)[ \t\r]*(?:\n|$)"
)


def matrix_market(content: Content) -> Grid:
    if not (header := _HEADER.match(content[:CHUNK_BYTES])):
        raise DataError(
            f"{content.path} does not start as a general MatrixMarket file of coordinates. "
            "Write it with scipy.io.mmwrite(FILE, SPARSE_MATRIX, symmetry='general')."
        )
    rows, columns, listed = map(int, header.groups()[1:])

    def pieces() -> Iterator[Piece]:
        start, seen = header.end(), 0
        while True:
            stop = content.find(b"\n", start + _RUN_BYTES) + 1 or len(content)
            lines = content[start:stop].strip()
            count = lines.count(b"\n") + bool(lines)
            sizes = b"%d %d %d\n" % (rows, columns, count)
            try:
                cells = mmread(
                    io.BytesIO(b"".join([header[1], sizes, lines, b"\n"])), spmatrix=False
                )
            except (ValueError, OverflowError) as error:
                cause = re.sub(r"^Line \d+: ", "", str(error)).rstrip(".")
                raise DataError(f"{content.path} has a bad entry ({cause}).") from error
            cells.data = as_floats(np.asarray(cells.data))
            yield Piece(0, 0, cells.tocsr())
            start, seen = stop, seen + count
            if start == len(content):
                break
        if seen != listed:
            raise DataError(
                f"{content.path} has {seen:,} entries and declares {listed:,}. Copy it again."
            )

    return Grid((rows, columns), pieces, listed)

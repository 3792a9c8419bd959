"""The packed kind of matrix: genotypes at two bits each, read from their file for every scan.

The codes are those of a .bed file, where a byte holds four rows, the first in its lowest bits.
"""

from collections.abc import Iterator
from functools import cached_property, partial
from pathlib import Path
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from featcut.arrays import Floats, Indices, runs, zero_missing
from featcut.data.matrix.dense import COPY_CELLS, Dense, DenseBlock
from featcut.data.matrix.products import Products, Vectors
from featcut.data.matrix.protocol import Block, Excerpt, Moments, View
from featcut.data.matrix.tally import Tally

Bytes = NDArray[np.uint8]

_COPIES = np.array([2, np.nan, 1, 0], np.float32)  # of the counted allele, by code
_CODES_OF_BYTE = (np.arange(256)[:, None] >> np.arange(0, 8, 2)) & 3
_COPIES_OF_BYTE = _COPIES[_CODES_OF_BYTE]
_FILLED_OF_BYTE = np.nan_to_num(_COPIES_OF_BYTE)
_LOW_BITS = np.uint64(0x5555_5555_5555_5555)
_WORD_ROWS = 32
_PACKING = 16  # so many codes take the room of one float32
_DECODED_CELLS = 1 << 19


class Genotypes(Protocol):
    """A file of them. Threads share it, and it travels to a cluster's workers."""

    rows: int

    def codes(self, columns: Indices) -> Bytes:
        """Shaped (columns, any). What follows a column's last row has no meaning."""

    def for_workers(self, spare: Path) -> Genotypes:
        """The same from a file that workers can open: if need be, from a copy at `spare`."""


def pack(copies: NDArray[np.integer[Any]]) -> Bytes:
    """The codes of 0, 1 or 2 copies, shaped (columns, rows). A negative number is missing."""
    codes = np.zeros((len(copies), -(-copies.shape[1] // 4) * 4), np.uint8)
    codes[:, : copies.shape[1]] = copies != 2
    codes[:, : copies.shape[1]] += copies == 1
    codes[:, : copies.shape[1]] += np.uint8(2) * (copies == 0)
    fours = codes.view("<u4")
    return (fours | fours >> 6 | fours >> 12 | fours >> 18).astype(np.uint8)


def unpack(codes: Bytes, rows: int, meaning: NDArray[Any] = _COPIES_OF_BYTE) -> NDArray[Any]:
    return meaning.take(codes, axis=0, mode="wrap").reshape(len(codes), -1)[:, :rows]


def count_codes(genotypes: Genotypes, columns: Indices) -> Indices:
    """Per column, how many rows have each code."""
    parts = runs(columns, _PACKING * COPY_CELLS // genotypes.rows)
    return np.vstack([PackedBlock(genotypes.codes(own), genotypes.rows).counts() for own in parts])


class PackedMatrix(Dense):
    def __init__(self, genotypes: Genotypes, counts: Indices) -> None:
        """`counts` are those of `count_codes`."""
        self.genotypes, self.rows, self.counts = genotypes, genotypes.rows, counts
        held = _tally(_COPIES, counts).values
        low, high = np.fmin.reduce(held, axis=1), np.fmax.reduce(held, axis=1)
        self.shift = np.where(high == low, low, 0).astype(float)
        self.scale, self.missing = (high > low).astype(float), counts[:, 1]

    def take(self, columns: Indices, rows: Indices | None) -> Floats:
        taken = np.empty((len(columns), self.rows if rows is None else len(rows)), np.float32)
        for own in runs(np.arange(len(columns)), COPY_CELLS // self.rows):
            cells = unpack(self.genotypes.codes(columns[own]), self.rows)
            taken[own[0] : own[-1] + 1] = cells if rows is None else cells.take(rows, axis=1)
        shifted = np.flatnonzero(self.shift[columns])
        taken[shifted] -= self.shift[columns[shifted], None]
        return taken

    def blocks(self, columns: Indices, size: int, view: View | None = None) -> Iterator[Block]:
        if view is not None and view.reach(columns) != "cell":
            yield from super().blocks(columns, size, view)
            return
        for own in runs(columns, max(16, min(_PACKING * size, 1 << 22) // self.rows)):
            codes = self.genotypes.codes(own)
            yield PackedBlock(codes, self.rows, self._cells(own, view), self.counts[own])

    def tallies(
        self, columns: Indices, rows: Indices, view: View
    ) -> Iterator[tuple[Indices, Tally]]:
        if view.reach(columns) != "cell":
            yield from super().tallies(columns, rows, view)
            return
        counts = self.counts[columns]
        if len(rows) < self.rows:
            parts = runs(columns, _PACKING * COPY_CELLS // self.rows)
            blocks = (PackedBlock(self.genotypes.codes(own), self.rows) for own in parts)
            counts = np.vstack([block.counts(rows) for block in blocks])
        yield columns, _tally(self._cells(columns, view), counts)

    def _cells(self, columns: Indices, view: View | None) -> Floats:
        """What each code stands for."""
        cells = _COPIES - self.shift[columns, None].astype(np.float32)
        excerpt = Excerpt(cells, self.shift, self.scale)
        return cells if view is None else view.read(excerpt, columns, None)


def _tally(cells: Floats, counts: Indices) -> Tally:
    return Tally(np.where(counts > 0, cells, np.nan), counts)


class PackedBlock:
    def __init__(
        self, codes: Bytes, rows: int, cells: Floats = _COPIES[None], counts: Indices | None = None
    ) -> None:
        """`cells` says what each code stands for in each column. `counts` are of all rows."""
        self._codes, self._rows, self._cells, self._counts = codes, rows, cells, counts

    @cached_property
    def _words(self) -> NDArray[np.uint64]:
        words = np.zeros((len(self._codes), -(-self._rows // _WORD_ROWS)), "<u8")
        width = -(-self._rows // 4)
        words.view(np.uint8)[:, :width] = self._codes[:, :width]
        return words

    def _mask(self, rows: Indices | None) -> NDArray[np.uint64]:
        """The lower bit of each of these rows."""
        bits = np.zeros((self._words.shape[1] * _WORD_ROWS, 2), bool)
        bits[slice(self._rows) if rows is None else rows, 0] = True
        return np.packbits(bits, bitorder="little").view("<u8")

    def counts(self, rows: Indices | None = None) -> Indices:
        if rows is None and self._counts is not None:
            return self._counts
        mask = self._mask(rows)
        low, high = self._words & mask, self._words >> np.uint64(1) & mask
        lows, highs, both = (
            np.bitwise_count(bits).sum(axis=1, dtype=np.int32) for bits in (low, high, low & high)
        )
        total = self._rows if rows is None else len(rows)
        return np.column_stack([total - lows - highs + both, lows - both, highs - both, both])

    def moments(self, rows: Indices | None) -> Moments:
        words = self._words & self._mask(rows) * np.uint64(3)
        words ^= words >> np.uint64(32)  # or a word's last rows would hardly reach the product
        factors = np.random.default_rng(0).integers(2**63, size=words.shape[1], dtype=np.uint64)
        fingerprint = (words @ (2 * factors + 1)).astype(float)
        return Moments.of(_tally(self._cells, self.counts(rows)), fingerprint)

    def products(self, request: Products) -> tuple[Floats, Floats]:
        filled, absent = zero_missing(self._cells)
        has_missing = absent[:, [0, 2, 3]].any() or (absent.any() and self._gaps.nnz)
        return request.of(
            partial(self._times, filled),
            partial(self._times, np.square(filled)),
            partial(self._times, absent) if has_missing else None,
        )

    def _times(self, cells: Floats, vectors: Vectors) -> Floats:
        """Any function of g copies is a + b g + c g², and something else where g is missing."""
        if vectors.are_constant:
            totals = np.vecdot(cells, self.counts().astype(np.float32))
            return totals[:, None] * vectors.all[:, 0]
        two, missing, one, none = cells.T[:, :, None]
        bend = (two - 2 * one + none) / 2
        slope, gap = one - none - bend, missing - none
        found = none * vectors.totals
        if slope.any() or bend.any():
            found = found + vectors.multiplied(partial(self._curve_times, slope, bend))
        if gap.any() and self._gaps.nnz:
            found = found + gap * vectors.multiplied(self._gaps.__matmul__)
        return found

    def _curve_times(self, slope: Floats, bend: Floats, by_row: Floats) -> Floats:
        found = np.empty((len(self._codes), by_row.shape[1]), np.float32)
        step = max(16, _DECODED_CELLS // self._rows)
        straight, square = not bend.any(), not slope.any()
        meaning = _FILLED_OF_BYTE**2 if square else _FILLED_OF_BYTE
        for own in (slice(start, start + step) for start in range(0, len(found), step)):
            cells = unpack(self._codes[own], self._rows, meaning)
            if not (straight or square):
                cells *= bend[own] * cells + slope[own]
            found[own] = cells @ by_row
        return found * (slope if straight else bend if square else 1)

    @cached_property
    def _gaps(self) -> Any:
        """1 at each missing cell. Few are, so this is sparse."""
        words, width = self._words, self._words.shape[1]
        bits = (words & ~(words >> np.uint64(1)) & self._mask(None)).ravel()
        found = [np.empty(0, np.intp)]
        places = np.flatnonzero(bits != 0)
        bits = bits[places]
        while len(places):  # each round takes every word's lowest bit
            lower = bits - np.uint64(1)
            found.append(places * _WORD_ROWS + (np.bitwise_count(lower & ~bits) >> 1))
            bits &= lower
            left = np.flatnonzero(bits != 0)
            places, bits = places[left], bits[left]
        cells, length = np.sort(np.concatenate(found).astype(np.int32)), width * _WORD_ROWS
        starts = cells.searchsorted(np.arange(len(words) + 1, dtype=np.int32) * length)
        listed = np.ones(len(cells), np.float32), cells % length, starts.astype(np.int32)
        return csr_array(listed, (len(words), self._rows))

    def _decoded(self) -> DenseBlock:
        codes = unpack(self._codes, self._rows, _CODES_OF_BYTE)
        return DenseBlock(np.take_along_axis(self._cells, codes, axis=1), True)

    def row_sums(self) -> Floats:
        return self._decoded().row_sums()

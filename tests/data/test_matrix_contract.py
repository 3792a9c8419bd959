"""Every kind of matrix against a plain array. A new kind adds a line to KINDS."""

import pickle

import numpy as np
import pytest
from bed_reader import to_bed
from scipy import stats
from scipy.sparse import csc_array

from featcut.data.matrix.joined import JoinedMatrix, Part
from featcut.data.matrix.kernels import level_sums
from featcut.data.matrix.packed import PackedMatrix, count_codes
from featcut.data.matrix.products import Products
from featcut.data.matrix.sparse_store import Spool, sparse_matrix
from featcut.data.matrix.store import Placement
from featcut.readers.files.unpacking import file_content
from featcut.readers.genotypes.packed_file import PackedFile
from featcut.resources import Resources

ROWS, LEVELS = 61, np.array([28, 29])


def dense(values, placement):
    store = placement.create(values.shape[1], len(values))
    store.put(values)
    return store


def sparse(values, placement):
    """From two pieces, of which the later rows come first."""
    with Spool(values.T.shape, placement.folder) as spool:
        spool.add(csc_array(values.T[25:]), 25, 0)
        spool.add(csc_array(values.T[:25]), 0, 0)
        return sparse_matrix(spool, placement, Resources(2, 0))[0]


def packed(values, folder):
    to_bed(file := folder / "g.bed", values.T)
    genotypes = PackedFile(file_content(file, None), 3, values.shape[1])
    return PackedMatrix(genotypes, count_codes(genotypes, np.arange(len(values))))


def joined(values, folder):
    """The later parts have their rows in other orders, and two that the whole lacks."""
    parts, rng = [Part.whole(packed(values[:12], folder))], np.random.default_rng(1)
    for kind, own in (sparse, values[12:32]), (dense, values[32:]):
        order = rng.permutation(ROWS + 2)
        cells = np.hstack([own, np.nan_to_num(own[:, :2])])[:, order]
        parts.append(Part(kind(cells, Placement()), order.argsort()[:ROWS]))
    return JoinedMatrix(parts)


def sent(kind):
    return lambda values, folder: pickle.loads(pickle.dumps(KINDS[kind](values, folder)))


KINDS = {
    "dense": lambda values, _: dense(values, Placement()),
    "mapped": lambda values, folder: dense(values, Placement(0, folder / "cells")),
    "sparse": lambda values, _: sparse(values, Placement()),
    "sparse and mapped": lambda values, folder: sparse(values, Placement(0, folder / "cells")),
    "packed": packed,
    "joined": joined,
}
KINDS |= {f"{kind}, on a worker": sent(kind) for kind in ("mapped", "sparse and mapped", "joined")}


@pytest.fixture
def values():
    rng = np.random.default_rng(0)
    values = rng.integers(0, 3, (40, ROWS)).astype(float)
    values[20:][rng.random((20, ROWS)) < 0.1] = np.nan
    values[3], values[4], values[5], values[6] = 0, np.fmax(values[4], 1), 2, values[7]
    return values


@pytest.fixture(params=KINDS)
def matrix(request, values, tmp_path):
    return KINDS[request.param](values, tmp_path)


def cells_of(matrix, values):
    return (values - matrix.shift[:, None]) / np.where(matrix.scale, matrix.scale, 1)[:, None]


@pytest.mark.parametrize("rows", [np.array([9, 2]), np.arange(0, ROWS, 2)])
def test_take_and_values(matrix, values, rows):
    columns = np.array([30, 5, 1, 30])
    assert (matrix.rows, matrix.missing.tolist()) == (ROWS, np.isnan(values).sum(1).tolist())
    np.testing.assert_array_equal(matrix.values(columns), values[columns])
    np.testing.assert_array_equal(matrix.values(columns, rows), values[columns][:, rows])
    taken = matrix.take(columns, rows)
    np.testing.assert_array_equal(taken, cells_of(matrix, values)[columns][:, rows])
    taken[:] = 7
    np.testing.assert_array_equal(matrix.values(columns), values[columns])


@pytest.mark.parametrize("rows", [None, np.arange(10, 50)])
def test_moments(matrix, values, rows):
    found = np.hstack([block.moments(rows) for block in matrix.blocks(np.arange(40), 16 * ROWS)])
    seen = cells_of(matrix, values)[:, slice(None) if rows is None else rows]
    squares, missing, mean, skewness, kurtosis, fingerprint = found
    assert mean == pytest.approx(np.nanmean(seen, axis=1), abs=1e-6)
    assert skewness[6:] == pytest.approx(stats.skew(seen[6:], 1, nan_policy="omit"), abs=1e-5)
    assert kurtosis[6:] == pytest.approx(stats.kurtosis(seen[6:], 1, nan_policy="omit"), abs=1e-5)
    assert squares == pytest.approx(np.nanvar(seen, axis=1) * (~np.isnan(seen)).sum(1), rel=1e-5)
    assert missing.tolist() == np.isnan(seen).sum(axis=1).tolist()
    assert (squares[5], fingerprint[6], len(set(fingerprint[4:]))) == (0, fingerprint[7], 35)


class Mapped:
    """A view that is any function of a value and its row's number."""

    def __init__(self, reach, function):
        self.reach, self.function = lambda _: reach, function

    def read(self, cells, columns, rows):
        values = cells.take(columns, rows) * cells.scale[columns, None] + cells.shift[columns, None]
        numbers = np.arange(values.shape[1]) if rows is None else rows
        return self.function(values, numbers).astype(np.float32)


VIEWS = {
    "bent": Mapped("cell", lambda x, _: abs(x - 0.7)),
    "whether missing": Mapped("cell", lambda x, _: np.isnan(x)),
    "0 is missing": Mapped("cell", lambda x, _: np.where(x == 0, np.nan, x)),
    "times the row's factor": Mapped("row factor", lambda x, row: np.log(2 + x * (1 + row % 5))),
    "plus the row's offset": Mapped("row", lambda x, row: x + row % 3),
}


def seen_through(view, matrix, values):
    return view.function(values, np.arange(ROWS)) * 1.0 if view else cells_of(matrix, values)


def test_tallies_and_row_sums(matrix, values):
    columns, rows = np.arange(4, 40), np.arange(3, 50)
    for view in VIEWS.values():
        seen, done = seen_through(view, matrix, values), []
        for some, tally in matrix.tallies(columns, rows, view):
            counts = np.ones(tally.values.shape, int) if tally.counts is None else tally.counts
            found = np.repeat(tally.values.ravel(), counts.ravel()).reshape(len(some), -1)
            np.testing.assert_allclose(np.sort(found), np.sort(seen[some][:, rows]), 1e-6)
            done += some.tolist()
        assert sorted(done) == columns.tolist()
        sums = sum(block.row_sums() for block in matrix.blocks(columns, 2 * ROWS, view))
        expected = [np.nansum(seen[4:] ** power + 0 * seen[4:], axis=0) for power in range(3)]
        np.testing.assert_allclose(sums, expected, atol=1e-3)


@pytest.mark.parametrize("view", [None, *VIEWS])
def test_products_fill_missing_cells_with_each_training_sets_mean(matrix, values, view):
    rng, columns = np.random.default_rng(1), np.arange(5, 40, 2)
    members = (rng.random((2, ROWS)) < 0.7).astype(np.float32)
    vectors, weights = members * rng.random((2, 2, ROWS), np.float32)
    request = Products(vectors, weights, members, np.array([0, 1, 0, 1]))
    found = [block.products(request) for block in matrix.blocks(columns, 2 * ROWS, VIEWS.get(view))]
    sums, squares = (np.vstack(part) for part in zip(*found, strict=True))
    cells = seen_through(VIEWS.get(view), matrix, values)[columns]
    for own in range(2):
        means = np.nanmean(cells[:, members[own] > 0], axis=1, keepdims=True)
        filled = np.where(np.isnan(cells), means, cells)
        assert sums[:, own] == pytest.approx(filled @ vectors[own], abs=1e-4)
        assert squares[:, own] == pytest.approx(filled**2 @ weights[own], abs=1e-4)


def test_level_sums(matrix, values):
    vectors = np.random.default_rng(1).random((2, ROWS), np.float32)
    sums, starts = level_sums(matrix.take(LEVELS, None), vectors)
    expected = [vectors @ (values[column] == level) for column in LEVELS for level in range(3)]
    assert (sums, starts.tolist()) == (pytest.approx(np.array(expected), rel=1e-5), [0, 3])


def test_a_sparse_column_keeps_its_offset_its_unit_and_its_gaps():
    steps = np.arange(ROWS) % 7.0
    values = np.array([1.7e9 + steps, 1e-50 * steps, 1e60 * steps, np.where(steps, 0, np.inf)])
    matrix = sparse(values, Placement())
    np.testing.assert_allclose(matrix.values(np.arange(3)), values[:3], 1e-6)
    assert (matrix.values(np.array([0]))[0] - 1.7e9).tolist() == steps.tolist()
    assert (matrix.missing.tolist(), matrix.scale[3]) == ([0, 0, 0, 9], 0)

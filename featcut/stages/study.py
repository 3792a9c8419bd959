"""The first step of a run: the layout of the rows, and all that is learned without the outcome."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Protocol

import numpy as np

from featcut.arrays import Floats, Indices, Mask
from featcut.data.dependence.sketch import row_ranks
from featcut.data.dependence.structure import Structure, row_structure
from featcut.data.matrix.kernels import Spread
from featcut.data.matrix.protocol import Moments
from featcut.data.matrix.scanner import Scanner
from featcut.data.splits import Split, Splits, draw_holdout, split_rows
from featcut.data.table import Table
from featcut.errors import DataError
from featcut.families.encode import Target, encode_target
from featcut.learners.catalog import Catalog
from featcut.model.preprocessing.codes import numeric_codes
from featcut.model.preprocessing.learning import learn_preprocessing
from featcut.model.preprocessing.outcome import without_codes
from featcut.model.preprocessing.table import TablePreprocessing
from featcut.model.terms import Basis
from featcut.phrases import named_rows
from featcut.settings import Settings
from featcut.stages.outcome_values import outcome_codes, slips


class Keeper(Protocol):
    """Gives what `compute` gives, a `kind`; it may have kept that for the same name and `of`."""

    def __call__[Kept](
        self, name: str, kind: Any, compute: Callable[[], Kept], of: bytes = b""
    ) -> Kept: ...


def keep_nothing[Kept](name: str, kind: Any, compute: Callable[[], Kept], of: bytes = b"") -> Kept:
    return compute()


class NoCandidatesError(DataError):
    def __init__(self, table: Table) -> None:
        super().__init__(
            "The table has no column that could be a feature. `featcut inspect` shows how it was "
            "read and what was set aside."
        )
        self.table = table


@dataclass(frozen=True)
class Layout:
    """The outcome, what ties the rows together, and which rows train and test."""

    target: Target
    codes: list[float]  # the outcome's values that mean missing
    structure: Structure
    splits: Splits
    notes: list[str]


@dataclass(frozen=True)
class Study:
    table: Table
    settings: Settings
    scanner: Scanner
    cached: Keeper
    layout: Layout | None  # None without a target
    learning_rows: Indices  # those outside the holdout
    candidates: Indices
    moments: Moments  # of all the table's columns, as given
    preprocessing: TablePreprocessing
    catalog: Catalog
    prepared_rows: Indices  # behind the moments: the learning rows of any of the outcomes
    outcomes: int  # how many share the list


def candidate_columns(table: Table, settings: Settings) -> Indices:
    return np.flatnonzero(table.usable & ~table.names.is_in(list(settings.always)).to_numpy())


def prepare(
    table: Table,
    settings: Settings,
    scanner: Scanner,
    cached: Keeper = keep_nothing,
    learning: Mask | None = None,
) -> Study:
    """The `learning` rows are those with an outcome, unless other outcomes add to them."""
    settings = replace(settings, target=settings.target or table.target)
    layout, batching = None, None
    rows: Indices = np.arange(table.matrix.rows)
    if len(candidate_columns(table, settings)) and settings.target is not None:
        layout = _lay_out(table, settings, scanner, cached, learning)
        structure, rows = layout.structure, layout.splits.final.train
        table = table.without(structure.subjects, "subject").with_usable(structure.features)
        if (batching := structure.batching) is not None and batching.column is not None:
            table = table.without([batching.column], "batch")
    if not len(candidates := candidate_columns(table, settings)):
        raise NoCandidatesError(table)
    if settings.compare_blocks and len(table.blocks) < 2:
        raise DataError("--compare-blocks needs several blocks. Pass several tables, or --block.")
    columns, of = np.arange(len(table.names)), rows.tobytes() + candidates.tobytes()
    spread = partial(scanner.scan, Spread(None if len(rows) == table.matrix.rows else rows))
    moments = Moments(*cached("moments", Floats, partial(spread, columns, "variance"), of).T)
    numeric = table.usable & ~np.isin(columns, list(table.levels))
    numeric[len(columns) - len(table.gaps) :] = False
    blocks = [np.intersect1d(own, candidates) for own in table.blocks.values()] or [candidates]
    learn = partial(learn_preprocessing, scanner, rows, moments, numeric, blocks, settings)
    preprocessing = cached("preprocessing", TablePreprocessing, learn, of)
    offered = [Basis.MISSING] + [Basis.RAW, Basis.DEPTH] * (settings.preprocess == "auto")
    alternatives = {
        basis: preprocessing.has(columns, basis) & (basis in offered)
        for basis in (Basis.RAW, Basis.DEPTH, Basis.MISSING)
    }
    alternatives[Basis.MISSING][table.sharing_gaps] = False
    outputs = 1 if layout is None else layout.target.outcome.outputs
    always = np.setdiff1d(np.flatnonzero(table.usable), candidates)
    catalog = Catalog(
        table.names,
        table.levels,
        always,
        outputs,
        alternatives,
        bool(batching),
        table.blocks.values(),
    )
    return Study(
        table,
        settings,
        scanner,
        cached,
        layout,
        rows,
        candidates,
        moments,
        preprocessing,
        catalog,
        prepared_rows=rows,
        outcomes=1,
    )


def read_target(
    table: Table, settings: Settings, scanner: Scanner
) -> tuple[Target, list[float], list[str]]:
    """With the values that were read as missing, and notes on them."""
    codes = outcome_codes(table, scanner, candidate_columns(table, settings), settings)
    roles, notes = without_codes(table.roles, codes)
    target = encode_target(roles, settings)
    if set(codes) > set(numeric_codes(settings.missing)):
        notes[-1] += " If that is a real value, pass --missing none."
    return target, codes, notes


def _lay_out(
    table: Table, settings: Settings, scanner: Scanner, cached: Keeper, learning: Mask | None
) -> Layout:
    own, codes, notes = read_target(table, settings, scanner)
    target, columns = (
        own if learning is None else replace(own, known=learning),
        candidate_columns(table, settings),
    )
    by_name = columns[table.names.gather(columns).arg_sort().to_numpy()]
    infer = partial(_structure_and_holdout, table, by_name, target, own.known, settings)
    structure, holdout = cached("structure", tuple[Structure, Split], infer)
    ranks = row_ranks(table.matrix, by_name, holdout.train)
    splits = split_rows(holdout, table.roles, target, ranks, structure, settings)
    return completed(Layout(target, codes, structure, splits, notes), table, settings, scanner)


def completed(layout: Layout, table: Table, settings: Settings, scanner: Scanner) -> Layout:
    """What must wait for the splits: a note on wild outcomes, and the outcome's batches."""
    rows, outcome, notes = layout.splits.final.train, layout.target.outcome, layout.notes.copy()
    columns = candidate_columns(table, settings)
    if len(wild := rows[slips(table, scanner, columns, outcome, [rows])[0]]):
        notes.append(
            f"The outcome is far from the rest in {named_rows(wild.tolist())} "
            f"({outcome.y[0, wild[0]]:g}), and no column predicts that. The fit takes the "
            "nearest other value there. Check it."
        )
    if (batching := layout.structure.batching) is not None:
        outcome = outcome.within(batching.of_rows)
    return replace(layout, target=replace(layout.target, outcome=outcome), notes=notes)


def _structure_and_holdout(
    table: Table, columns: Indices, target: Target, known: Mask, settings: Settings
) -> tuple[Structure, Split]:
    """The holdout is drawn before any outcome is read, and its own are never evidence."""
    readable, blind = np.zeros(table.matrix.rows, bool), Structure()
    if settings.holdout:
        blind = row_structure(table, columns, target, readable, settings)
    holdout = draw_holdout(target, blind, settings)
    readable[holdout.train] = known[holdout.train]
    return row_structure(table, columns, target, readable, settings), holdout

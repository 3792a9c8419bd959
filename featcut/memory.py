"""What a job needs of the memory, so that --memory is a bound. No result depends on these sums."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass

from featcut import tuning
from featcut.errors import DataError

BASE_BYTES = 300_000_000  # the libraries and a scan's blocks, which the budget does not count
WORKER_BYTES = 500_000_000  # a process with its libraries, its copy of the table, and its task
_COLUMN_BYTES = 3_500  # a name, its scores, and the file's metadata
_ROW_BYTES, _CLASS_BYTES = 800, 150  # an ID and a place in each training set; a further class there
_BATCH_BYTES, _BATCH_ROWS = 1_500, 100_000  # per row, a scan's vectors; more rows come in batches
_TERM_BYTES = 40  # per row and term of a design, with its folds' designs and the solvers' copies
_USUAL_TERMS = 30  # beside the columns that a search is offered at once
_SMALL = 50_000_000  # so little fits within the base


class NoRoomError(DataError):
    def __init__(self, needed: int, budget: int) -> None:
        super().__init__(
            f"This table needs about {math.ceil(needed / 1e8) * 100:,} MB of memory, and the "
            f"budget is {budget / 1e6:,.0f} MB. Raise --memory, or pass fewer rows or columns."
        )


def beside_cells(rows: int, columns: int, outputs: int = 1) -> int:
    """What a run holds throughout. The cells themselves can stay in a file."""
    per_row = _ROW_BYTES + _CLASS_BYTES * (outputs - 1)
    return columns * _COLUMN_BYTES + rows * per_row + min(rows, _BATCH_ROWS) * _BATCH_BYTES


def for_run(rows: int, columns: int, outputs: int = 1) -> int:
    """The same, with room for one usual task."""
    terms = min(columns, tuning.RESCREENED) + _USUAL_TERMS
    return beside_cells(rows, columns, outputs) + rows * terms * _TERM_BYTES


def require(needed: int, budget: int) -> None:
    if needed > max(budget, _SMALL):
        raise NoRoomError(needed, budget)


@dataclass(frozen=True)
class Room:
    """The budget, as so many tasks at once share what the run does not hold."""

    budget: int
    held: int
    tasks: int = 1

    @contextmanager
    def binding(self) -> Iterator[None]:
        with _ROOM.set(self):
            yield


_ROOM: ContextVar[Room | None] = ContextVar("room", default=None)


def claim_design(rows: int, terms: int) -> None:
    """How many terms a task needs shows only as it goes on."""
    if (room := _ROOM.get()) is not None:
        require(room.held + room.tasks * rows * terms * _TERM_BYTES, room.budget)

"""All that a table's size decides: amounts of work, the same for all its training sets."""

import math
from dataclasses import dataclass

from featcut import tuning


@dataclass(frozen=True)
class Budget:
    pool: int  # columns that the solvers get, however little they promise
    tuning_rows: int  # the most that an inner fold learns from
    validation_rows: int  # a set tunes on no further inner folds once they hold so many
    neighbours: int  # a fold's inner folds validate on so many blocks to each side of it

    @classmethod
    def of(cls, rows: int, outputs: int) -> Budget:
        work = math.sqrt(outputs)  # of one cell, since classes share a part of it
        least, most = tuning.POOL_COLUMNS
        return cls(
            pool=min(max(int(tuning.POOL_CELLS / rows / work), least), most),
            tuning_rows=int(tuning.TUNING_ROWS / work),
            validation_rows=tuning.VALIDATION_ROWS,
            neighbours=min(math.ceil(tuning.NEIGHBOUR_ROWS / rows), tuning.NEIGHBOURS),
        )

"""Columns that predict too well to be innocent, such as one that was filled in afterwards."""

import numpy as np

from featcut import tuning
from featcut.arrays import Indices, linear
from featcut.learners.design import Design
from featcut.learners.training import TrainingSet
from featcut.model.terms import column_of, singles
from featcut.solvers.newton import baseline


def giving_away(training: TrainingSet, columns: Indices) -> Indices:
    """The positions of those that determine the outcome all by themselves."""
    variables = training.catalog.variables(columns)
    design = Design(training, singles(variables))
    leaks = design.outcome.gives_away(design.standardised(variables))
    return np.flatnonzero(np.isin(columns, column_of(variables[leaks])))


def could_be_chance(training: TrainingSet, candidates: int) -> bool:
    """Whether one of so many useless columns may well give the outcome away."""
    by_chance = training.outcome.log_chance_of_giving_away() / training.null.design_effect
    return bool(by_chance + np.log(candidates) >= np.log(tuning.INFERENCE_LEVEL))


def is_far_ahead(training: TrainingSet, ranked: Indices) -> bool:
    """Whether the first column alone leaves a fraction of the error of the next ones together.

    Those are fitted to these very rows, which errs in their favour.
    """

    def error(columns: Indices) -> float:
        x = Design(training, singles(training.catalog.variables(columns))).x
        return 1 - training.outcome.score(linear(baseline(x, training.outcome), x))

    if len(ranked) < 2:
        return False
    to_beat = tuning.FAR_AHEAD * error(ranked[:1])
    others = min(tuning.LEADING_TERMS, training.outcome.free_rows // tuning.ROWS_PER_KNOT)
    return error(ranked[:0]) > to_beat and error(ranked[1 : 2 + others]) > to_beat

"""Which odd values of an outcome are codes or slips, and which are real."""

from itertools import compress

from featcut.arrays import Indices, Mask
from featcut.data.matrix.scanner import Scanner
from featcut.data.predictable import Suspects, are_predictable
from featcut.data.table import Table
from featcut.families.base import Outcome
from featcut.families.encode import encode_target
from featcut.model.preprocessing.codes import numeric_codes
from featcut.model.preprocessing.outcome import (
    is_never_measured,
    possible_codes,
    wild_outcomes,
    without_codes,
)
from featcut.settings import Settings


def outcome_codes(
    table: Table, scanner: Scanner, columns: Indices, settings: Settings
) -> list[float]:
    """The values that mean missing. A censoring time is real, and so is what is predicted."""
    roles, codes = table.roles, possible_codes(table.roles, settings)
    if settings.event:
        times_only, _ = without_codes(roles, [code for code in codes if code < 0])
        time, event = encode_target(times_only, settings).outcome.y
        codes = [code for code in codes if code < 0 or event[time == code].any()]
    doubtful = [c for c in codes if not is_never_measured(c) and not (settings.event and c < 0)]
    rows = roles["target"].is_not_null().arg_true().to_numpy()
    cases = [Suspects(rows, (roles["target"].gather(rows) == c).to_numpy()) for c in doubtful]
    real = compress(doubtful, are_predictable(table, scanner, columns, cases))
    return [*numeric_codes(settings.missing), *sorted(set(codes).difference(real))]


def slips(
    table: Table, scanner: Scanner, columns: Indices, outcome: Outcome, row_sets: list[Indices]
) -> list[Mask]:
    """Per set of rows, its wild outcomes, unless other columns predict them there."""
    cases = [Suspects(rows, wild_outcomes(outcome.take(rows))) for rows in row_sets]
    doubtful = [case for case in cases if case.odd.any()]
    for case in compress(doubtful, are_predictable(table, scanner, columns, doubtful)):
        case.odd[:] = False
    return [case.odd for case in cases]

"""What every stage is given: the table, its outcome, the settings and the training sets."""

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property, partial
from hashlib import blake2b
from itertools import compress
from typing import Any, Protocol

import numpy as np

from featcut.arrays import Floats, Indices, Mask
from featcut.data.dependence.sketch import row_ranks, sample_of
from featcut.data.dependence.structure import Structure, row_structure
from featcut.data.matrix.kernels import Spread
from featcut.data.matrix.protocol import Moments
from featcut.data.matrix.scanner import Scanner
from featcut.data.predictable import Suspects, are_predictable
from featcut.data.splits import Split, Splits, draw_holdout, split_rows
from featcut.data.table import Table
from featcut.errors import NO_TARGET, DataError, UsageError
from featcut.families.base import Outcome
from featcut.families.encode import Target, encode_target
from featcut.learners.catalog import Catalog
from featcut.learners.rows import Rows
from featcut.learners.training import InnerFold, TrainingSet
from featcut.learners.trend import trend_terms
from featcut.model.preprocessing.codes import numeric_codes
from featcut.model.preprocessing.learning import learn_preprocessing
from featcut.model.preprocessing.outcome import (
    is_never_measured,
    is_skewed,
    possible_codes,
    wild_outcomes,
    winsorised,
    without_codes,
)
from featcut.model.preprocessing.standardiser import Standardiser
from featcut.model.preprocessing.table import TablePreprocessing
from featcut.model.terms import Basis, variable
from featcut.phrases import named_rows
from featcut.settings import Settings

# A fit to fewer rows is all small steps, and threads would only queue for Python's lock.
_THREADED_ROWS = 400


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


class Study:
    def __init__(
        self, table: Table, settings: Settings, scanner: Scanner, kept: Keeper = keep_nothing
    ) -> None:
        self.kept = kept
        self.table, self.scanner, self.resources = table, scanner, scanner.resources
        if table.matrix.rows < _THREADED_ROWS and not settings.interactions:
            self.resources = replace(self.resources, threads=1)
        self.settings = replace(settings, target=settings.target or table.target)
        always = table.names.is_in(list(settings.always)).to_numpy()
        self._always = np.flatnonzero(table.usable & always)
        self.structure, self._holdout = Structure(), None
        self._columns = np.flatnonzero(table.usable & ~always)
        if len(self._columns) and self.has_target:
            self.structure, self._holdout = kept("structure", tuple[Structure, Split], self._design)
            table = table.without(self.structure.subjects, "subject")
            self.table = table = table.with_usable(self.structure.features)
        self.candidates = np.flatnonzero(table.usable & ~always)
        if not len(self.candidates):
            raise NoCandidatesError(table)

    @property
    def has_target(self) -> bool:
        return self.settings.target is not None

    def _design(self) -> tuple[Structure, Split]:
        """What ties the rows together, and the holdout, whose outcomes are no evidence of that."""
        about = self.table, self._by_name, self.target
        readable = np.zeros(self.table.matrix.rows, bool)
        blind = (
            row_structure(*about, readable, self.settings) if self.settings.holdout else Structure()
        )
        holdout = draw_holdout(self.target, blind, self.settings)
        readable[holdout.train] = True
        return row_structure(*about, readable, self.settings), holdout

    @cached_property
    def _by_name(self) -> Indices:
        return self._columns[self.table.names.gather(self._columns).arg_sort().to_numpy()]

    @cached_property
    def outcome_codes(self) -> list[float]:
        """The values that mean missing. A censoring time is real, and so is what is predicted."""
        roles, settings = self.table.roles, self.settings
        codes = possible_codes(roles, settings)
        if settings.event:
            time, event = encode_target(
                without_codes(roles, [c for c in codes if c < 0])[0], settings
            ).outcome.y
            codes = [code for code in codes if code < 0 or event[time == code].any()]
        doubtful = [c for c in codes if not is_never_measured(c) and not (settings.event and c < 0)]
        rows = roles["target"].is_not_null().arg_true().to_numpy()
        cases = [Suspects(rows, (roles["target"].gather(rows) == c).to_numpy()) for c in doubtful]
        real = compress(doubtful, are_predictable(self.table, self.scanner, self._columns, cases))
        return [*numeric_codes(settings.missing), *sorted(set(codes).difference(real))]

    @cached_property
    def target(self) -> Target:
        if not self.has_target:
            raise UsageError(NO_TARGET)
        return encode_target(without_codes(self.table.roles, self.outcome_codes)[0], self.settings)

    def _outliers(self, row_sets: list[Indices]) -> list[Mask]:
        """Per set of rows, its wild outcomes, unless other columns predict them there."""
        cases = [Suspects(rows, wild_outcomes(self.outcome.take(rows))) for rows in row_sets]
        doubtful = [case for case in cases if case.odd.any()]
        for case in compress(
            doubtful, are_predictable(self.table, self.scanner, self._columns, doubtful)
        ):
            case.odd[:] = False
        return [case.odd for case in cases]

    @cached_property
    def outcome_notes(self) -> list[str]:
        if not self.has_target:
            return []
        notes = without_codes(self.table.roles, self.outcome_codes)[1]
        if len(set(self.outcome_codes)) > len(set(numeric_codes(self.settings.missing))):
            notes[-1] += " If that is a real value, pass --missing none."
        rows = self.learning_rows
        if len(wild := rows[self._outliers([rows])[0]]):
            notes.append(
                f"The outcome is far from the rest in {named_rows(wild.tolist())} "
                f"({self.outcome.y[0, wild[0]]:g}), and no column predicts that. The fit takes the "
                "nearest other value there. Check it."
            )
        return notes

    @property
    def outcome(self) -> Outcome:
        return self.target.outcome

    @cached_property
    def splits(self) -> Splits:
        assert self._holdout is not None
        ranks = row_ranks(self.table.matrix, self._by_name, self._holdout.train)
        about = self.table.roles, self.target, ranks, self.structure, self.settings
        return split_rows(self._holdout, *about)

    @cached_property
    def learning_rows(self) -> Indices:
        """Those outside the holdout, from which anything that needs no outcome may be learned."""
        return self.splits.final.train if self.has_target else np.arange(self.table.matrix.rows)

    @cached_property
    def moments(self) -> Moments:
        """Of all the table's columns, as given."""
        rows = self.learning_rows
        kernel = Spread(None if len(rows) == self.table.matrix.rows else rows)
        columns = np.arange(len(self.table.names))
        scan = partial(self.scanner.scan, kernel, columns, "variance")
        return Moments(*self.kept("moments", Floats, scan).T)

    @cached_property
    def preprocessing(self) -> TablePreprocessing:
        numeric = self.table.usable.copy()
        numeric[list(self.table.levels)] = False
        about = self.learning_rows, self.moments, numeric, self.candidates, self.settings
        learn = partial(learn_preprocessing, self.scanner, *about)
        return self.kept("preprocessing", TablePreprocessing, learn)

    @cached_property
    def catalog(self) -> Catalog:
        table, columns = self.table, np.arange(len(self.table.names))
        others = [Basis.MISSING] + [Basis.RAW, Basis.DEPTH] * (self.settings.preprocess == "auto")
        alternatives = {
            basis: self.preprocessing.has(columns, basis) & (basis in others)
            for basis in (Basis.RAW, Basis.DEPTH, Basis.MISSING)
        }
        outputs = self.outcome.outputs if self.has_target else 1
        return Catalog(table.names, table.levels, self._always, outputs, alternatives)

    def rows(self, numbers: Indices) -> Rows:
        return Rows(self.scanner, self.preprocessing, numbers)

    @cached_property
    def _by_key(self) -> dict[str, TrainingSet]:
        """Splits that train on the same rows share one training set."""
        outer = [self.splits.final, *self.splits.folds, *self.splits.subsamples]
        splits: dict[str, Split] = {}
        for split in (*outer, *(inner for fold in self.splits.folds for inner in fold.inner)):
            splits.setdefault(_key(split), split)
        outliers = self._outliers([split.train for split in splits.values()])
        built = dict(
            zip(
                splits, map(self._training_set, splits.values(), outliers, strict=True), strict=True
            )
        )
        for key, split in splits.items():
            for inner in split.inner:
                at = split.train.searchsorted(inner.test)
                fold = InnerFold(built[_key(inner)], built[key].rows.take(at), at)
                built[key].inner_folds.append(fold)
        return built

    @cached_property
    def _row_spread(self) -> Floats:
        """Of the rows outside the holdout, from a sample of the columns."""
        rows, columns = self.splits.final.train, self.catalog.by_name(self.candidates)
        z = self.rows(rows).read(variable(sample_of(columns, len(rows))), precise=False)
        Standardiser.fit_in_place(z)
        return np.square(z).mean(axis=0) + 1e-12

    def _training_set(self, split: Split, outliers: Mask) -> TrainingSet:
        rows, times = split.train, self.structure.times
        observed = self.outcome.take(rows)
        observed = winsorised(observed, outliers) if outliers.any() else observed
        training = TrainingSet(
            _key(split),
            self.catalog,
            self.rows(rows),
            observed,
            log_outcome=self.settings.preprocess != "none" and is_skewed(observed),
            units=np.unique(self.splits.units[rows], return_inverse=True)[1],
            spread=self._row_spread[self.learning_rows.searchsorted(rows)],
            chronology=None if times is None else times[rows].argsort(kind="stable"),
            trend=np.empty((0, len(rows))),
        )
        if times is None or not self.structure.dated:
            return training
        return replace(training, trend=trend_terms(training.outcome, times[rows]))

    @property
    def training_sets(self) -> list[TrainingSet]:
        """The final one first."""
        return list(self._by_key.values())

    @cached_property
    def final(self) -> TrainingSet:
        return self._by_key[_key(self.splits.final)]

    @cached_property
    def folds(self) -> list[TrainingSet]:
        """Those that select a model of their own, for the score."""
        return [self._by_key[_key(split)] for split in self.splits.folds if split.inner]

    @cached_property
    def subsamples(self) -> list[TrainingSet]:
        return [self._by_key[_key(split)] for split in self.splits.subsamples]


def _key(split: Split) -> str:
    return blake2b(split.train.tobytes(), digest_size=8).hexdigest()

"""The saved model: all that `predict` and `transform` need. docs/results.md gives the format."""

from collections import defaultdict
from collections.abc import Collection, Iterable
from pathlib import Path
from typing import Annotated, Literal, NamedTuple

import numpy as np
import polars as pl
from msgspec import Meta, Struct
from msgspec.structs import astuple

from featcut.arrays import Floats, Mask
from featcut.data.variants import Variant
from featcut.errors import DataError
from featcut.families import family
from featcut.families.batches import Batches, batch_names
from featcut.model.batches import BatchEffects, per_row, shifts_of, tally
from featcut.model.curves import Curve
from featcut.model.fingerprint import Fingerprint
from featcut.model.forest import Forest
from featcut.model.inputs import Input, Positive, Standard
from featcut.model.preprocessing.codes import blank_codes
from featcut.model.preprocessing.outcome import from_log
from featcut.model.preprocessing.row_maps import RowMap
from featcut.model.terms import multiply
from featcut.model.usual import Usual
from featcut.results.versioned import FORMAT_VERSION, decode_versioned, encode_json
from featcut.settings import Task

type Shifts = dict[str, Floats]  # per new batch and input


class Adjustments(NamedTuple):
    """What must be known of a whole file of new rows, before any part of it is predicted."""

    shifts: Shifts
    estimating: Floats | None = None  # from the inputs to the same with the absent ones estimated


class ModelTerm(Struct, frozen=True, omit_defaults=True):
    name: str
    kind: Literal["column", "curve", "product", "component"]
    inputs: Annotated[list[Annotated[int, Meta(ge=0)]], Meta(min_length=1)]
    coefficients: list[float]  # per output
    standard: Standard | None = None  # of a curve or a product
    curve: Curve | None = None
    squash: float | None = None  # of a product's factors
    loadings: list[float] | None = None  # of a component
    explained_variance: float | None = None

    def __post_init__(self) -> None:
        loadings = len(self.inputs) if self.kind == "component" else 0
        _require(len(self.loadings or []) == loadings, "a component has a loading per input")
        derived = self.kind in ("curve", "product")
        _require((self.standard is not None) == derived, "a curve or a product has a standard")
        _require((self.curve is not None) == (self.kind == "curve"), "a curve has a shape")

    def values(self, inputs: Floats) -> Floats:
        own = inputs[self.inputs]
        if self.loadings is not None:
            return np.array(self.loadings) @ own
        value = self.curve.apply(own[0]) if self.curve else multiply(own, self.squash)
        return value if self.standard is None else self.standard.apply(value)


class RowNormalisation(Struct, frozen=True):
    map: RowMap
    columns: list[str]  # all that it is computed from
    codes: list[float]  # the values among them that mean missing
    own_codes: dict[str, list[float]] = {}  # of the columns in which others do

    @property
    def alike_columns(self) -> list[str]:
        """Those that share the `codes`."""
        return [name for name in self.columns if name not in self.own_codes]

    @property
    def sums_column(self) -> str:
        """It may stand in for those columns. No file has its name."""
        return f"sums\n{self.columns[0]}"

    def sums(self, values: Floats, codes: list[float] | None = None) -> Floats:
        return self.map.sums(
            blank_codes(values, np.array([self.codes if codes is None else codes]))
        )

    def terms(self, rows: pl.DataFrame) -> Floats:
        if self.sums_column in rows:
            sums = np.nan_to_num(rows[self.sums_column].to_numpy().T)
        else:
            sums = self.sums(_numbers(rows, self.alike_columns))
        others = (self.sums(_numbers(rows, [name]), own) for name, own in self.own_codes.items())
        return self.map.terms(sum(others, sums))


class LogOutcome(Struct, frozen=True):
    """The prediction is origin + smearing * exp(the linear predictor, held below `most`)."""

    origin: float
    smearing: Positive
    most: float


class Model(Struct, frozen=True, kw_only=True):
    format_version: int = FORMAT_VERSION
    task: Task
    features: list[str]
    intercept: list[float]
    inputs: list[Input]
    terms: list[ModelTerm]
    classes: list[str]
    categories: dict[str, list[str]]
    outcome_columns: list[str]
    id_column: str | None
    row_map: RowNormalisation | None = None
    further_row_maps: list[RowNormalisation] = []  # of other blocks
    gaps: dict[str, str] = {}  # features that are 1 where the named column is missing, else 0
    tables: list[str] = []  # the blocks that were files, whose names stand before their columns'
    log_outcome: LogOutcome | None = None
    forest: Forest | None = None
    batches: BatchEffects | None = None
    layer: str | None = None  # of an .h5ad file; another one would hold other values
    variants: dict[str, Variant] = {}  # those of the needed columns that are genotypes
    # The rest is for checking and evaluating other rows.
    threshold: float | None = None  # of two classes
    outcome_codes: list[float] = []  # the values of the outcome that mean missing
    usual: list[Usual] = []
    related_rows: bool = False  # the training rows had groups or an order in time
    fingerprint: Fingerprint | None = None
    covariances: list[list[float]] = []  # of the inputs: the lower triangle, row by row
    covariates: Model | None = None  # of the --always columns alone

    def __post_init__(self) -> None:
        outputs = family(self.task).outputs_for(self.classes)
        _require(len(self.intercept) == outputs, "the intercept fits the task and the classes")
        columns = {each.column for each in self.inputs}
        _require(columns == set(self.features), "the inputs are made of the features")
        mapped = {name for whole in self.row_maps for name in whole.columns}
        lengths = list(map(len, self.covariances))
        _require(lengths == [*range(1, 1 + len(self.inputs))][: len(lengths)], "covariances fit")
        for each in self.inputs:
            levels = self.categories.get(each.column)
            if each.effects is not None:
                _require(len(each.effects) == len(levels or []), "each level has an effect")
            elif not each.indicates:
                known = each.level in levels if levels else each.level is None
                _require(known, "a level is among its column's categories")
            _require(each.column in mapped or not each.row_mapped, "a row map that is used exists")
            _require(len(each.ranks or []) % 2 == 0, "each knot has a rank")
        for term in self.terms:
            _require(max(term.inputs) < len(self.inputs), "a term's inputs exist")
            _require(len(term.coefficients) == outputs, "a term has a coefficient per output")
        for whole in self.row_maps:
            _require(whole.own_codes.keys() < set(whole.columns), "a row map has its columns")
        _require(all(0 <= u.input < len(self.inputs) for u in self.usual), "usual inputs exist")
        if (batches := self.batches) is not None:
            fits = all(len(own) == outputs for own in batches.levels.values())
            _require(fits and len(batches.levels) > 0, "each batch has a level per output")
            _require(all(n < len(self.inputs) for n in batches.shifted), "shifted inputs exist")
        if (forest := self.forest) is not None:
            fits = max(forest.input) < len(self.inputs) and len(forest.leaves) == outputs
            _require(fits, "the trees fit the inputs and the outputs")

    @property
    def row_maps(self) -> list[RowNormalisation]:
        return [*filter(None, [self.row_map]), *self.further_row_maps]

    @property
    def own_columns(self) -> list[str]:
        """Those that the inputs are made of, apart from any row's total."""
        subtracted = [each.minus for each in self.inputs if each.minus is not None]
        return list(dict.fromkeys([*(self.gaps.get(n, n) for n in self.features), *subtracted]))

    @property
    def numeric_columns(self) -> list[str]:
        """With the `categories`, all that `predict` and `transform` must read."""
        needed = [*self.own_columns, *(name for each in self.row_maps for name in each.columns)]
        return [name for name in dict.fromkeys(needed) if name not in self.categories]

    @property
    def counted_columns(self) -> set[str]:
        """Those that a table of counts could leave out for being all zero."""
        own = {self.inputs[u.input].column for u in self.usual if u.zero and not u.negative[1]}
        own.update(*(each.columns for each in self.row_maps if each.map.kind != "snv"))
        return own - self.variants.keys()

    def scales_in_words(self) -> dict[str, str]:
        """Per feature: its scales and shapes, such as "log; step" or "linear; in trees"."""
        words: dict[str, list[str]] = {name: [] for name in self.features}
        for term in self.terms:
            for each in (self.inputs[place] for place in term.inputs):
                shape = (
                    [term.curve.shape]
                    if term.curve
                    else ["in a product"] * (term.kind == "product")
                )
                scale = each.scale_in_words
                words[each.column] += [scale] * (scale != "linear" or not shape) + shape
        trees = ["in trees"] * (self.forest is not None)
        return {name: "; ".join(dict.fromkeys(own + trees)) for name, own in words.items()}

    def to_json(self) -> str:
        return encode_json(self).decode()

    @classmethod
    def load(cls, file: Path) -> Model:
        return decode_versioned(file, cls)

    def sources(self, rows: pl.DataFrame) -> Floats:
        """Per input, its values before its limits and its scale; of a category, level numbers."""
        rows, terms = self._with_gaps(rows), [(each, each.terms(rows)) for each in self.row_maps]
        sources = np.empty((len(self.inputs), len(rows)))
        for found, each in zip(sources, self.inputs, strict=True):
            if (levels := self.categories.get(each.column)) is None:
                names = [each.column] if each.minus is None else [each.column, each.minus]
                row_terms = next(
                    (t for whole, t in terms if each.row_mapped and each.column in whole.columns),
                    None,
                )
                found[:] = each.source(_numbers(rows, names), row_terms)
            else:
                text = rows[each.column].cast(pl.String)
                numbers = text.replace_strict(levels, range(len(levels)), default=None)
                found[:] = numbers.cast(pl.Float64).to_numpy()
        return sources

    def _with_gaps(self, rows: pl.DataFrame) -> pl.DataFrame:
        absent = {name: np.isnan(_numbers(rows, [own])[0]) for name, own in self.gaps.items()}
        return rows.with_columns(pl.Series(name, own, pl.Int8) for name, own in absent.items())

    def absent_inputs(self, columns: Collection[str]) -> Mask:
        """Those that cannot be made without these columns."""
        sources = ((self.gaps.get(each.column, each.column), each.minus) for each in self.inputs)
        return np.array([own in columns or minus in columns for own, minus in sources], bool)

    def _values(self, sources: Floats) -> Floats:
        """The inputs before they are standardised."""
        values = np.empty_like(sources)
        for found, source, each in zip(values, sources, self.inputs, strict=True):
            levels = self.categories.get(each.column)
            found[:] = each.of_source(source) if levels is None else each.of_levels(source, levels)
        return values

    def standardised(self, sources: Floats, shifts: Floats | float = 0.0) -> Floats:
        inputs = self._values(sources) - shifts
        for found, each in zip(inputs, self.inputs, strict=True):
            found[:] = each.standard.apply(found)
        return inputs

    def batch_of(self, rows: pl.DataFrame) -> pl.Series | None:
        """None unless both the model and the rows have batches."""
        if self.batches is None or self.batches.column not in rows:
            return None
        return batch_names(rows[self.batches.column])

    def shifts(self, parts: Iterable[pl.DataFrame]) -> Shifts:
        """Of the new batches in all these rows. No outcome has a part in them."""
        if (known := self.batches) is None or not known.shifted:
            return {}
        means = np.array([[each.standard.mean] for each in self.inputs])
        tallies: dict[str, Floats] = defaultdict(lambda: np.zeros((2, len(means))))
        for rows in parts:
            if (names := self.batch_of(rows)) is None:
                break
            is_new = ~names.is_in([*known.levels, ""])
            new, numbers = np.unique(names.filter(is_new).to_numpy(), return_inverse=True)
            deviations = self._values(self.sources(rows.filter(is_new))) - means
            for name, own in zip(new, tally(deviations, Batches(numbers)).T, strict=True):
                tallies[name] += own.T
        is_shifted = np.isin(np.arange(len(means)), known.shifted)
        return {n: shifts_of(own, known.least_rows) * is_shifted for n, own in tallies.items()}

    @np.errstate(all="ignore")  # of a damaged model, which is refused in the end
    def linear_predictor(
        self, rows: pl.DataFrame, adjustments: Adjustments | None = None
    ) -> Floats:
        """For a quantity, in its own units. Without `adjustments`, these rows are all there are."""
        shifts, estimating = adjustments or Adjustments(self.shifts([rows]))
        names = self.batch_of(rows)
        inputs = self.standardised(
            self.sources(rows), per_row(shifts, names) if shifts and names is not None else 0.0
        )
        inputs = inputs if estimating is None else estimating @ inputs
        if self.batches is None or names is None:
            return self.of_inputs(inputs)
        return self.of_inputs(inputs, per_row(self.batches.levels, names))

    def of_inputs(self, inputs: Floats, levels: Floats | float = 0.0) -> Floats:
        eta = np.outer(self.intercept, np.ones(inputs.shape[1])) + levels
        for term in self.terms:
            eta += np.outer(term.coefficients, term.values(inputs))
        if self.forest is not None:
            eta += self.forest.predict(inputs)
        eta = eta if self.log_outcome is None else from_log(eta, *astuple(self.log_outcome))
        if not np.isfinite(eta).all():
            raise DataError("The model is damaged: it predicts no number. Run featcut again.")
        return eta

    def predict(
        self,
        rows: pl.DataFrame,
        adjustments: Adjustments | None = None,
        threshold: float | None = None,
    ) -> pl.DataFrame:
        """The positive of two classes is named from the `threshold` on, or else if likelier."""
        eta = self.linear_predictor(rows, adjustments)
        found = family(self.task).predictions(eta, self.classes)
        if threshold is None or self.task != "binary":
            return found
        is_positive = (found[f"probability_{self.classes[1]}"] >= threshold).cast(pl.UInt32)
        return found.with_columns(prediction=pl.Series(self.classes).gather(is_positive))

    def transform(self, rows: pl.DataFrame, estimating: Floats | None = None) -> list[pl.Series]:
        """A column per term. A plain feature, of whatever levels or shape, stays as it was."""
        inputs, rows = self.standardised(self.sources(rows)), self._with_gaps(rows)
        if estimating is not None:
            inputs = estimating @ inputs
            for place in np.flatnonzero(estimating.diagonal() == 0)[::-1]:
                if (values := self.inputs[place].as_measured(inputs[place])) is not None:
                    rows = rows.with_columns(pl.Series(self.inputs[place].column, values))
        columns: dict[tuple[str, str], pl.Series] = {}
        for term in self.terms:
            if term.kind in ("column", "curve"):
                name = self.inputs[term.inputs[0]].column
                columns["column", name] = rows[name]
            else:
                columns[term.kind, term.name] = pl.Series(term.name, term.values(inputs))
        return list(columns.values())


def _numbers(rows: pl.DataFrame, names: list[str]) -> Floats:
    return np.array([rows[name].cast(pl.Float64).to_numpy() for name in names])


def _require(holds: bool, rule: str) -> None:
    if not holds:
        raise ValueError(f"it breaks the rule that {rule}")

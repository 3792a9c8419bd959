"""featcut as a scikit-learn selector, over the same stages and defaults as the command line."""

import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import fields, make_dataclass, replace
from typing import Any, Self

import msgspec
import numpy as np
import polars as pl
import pyarrow as pa
from sklearn.base import BaseEstimator
from sklearn.feature_selection import SelectorMixin
from sklearn.utils import Tags, check_consistent_length
from sklearn.utils.validation import check_is_fitted, column_or_1d, validate_data
from threadpoolctl import threadpool_limits

from featcut.arrays import Mask
from featcut.data.matrix.scanner import Scanner
from featcut.errors import DataError, UsageError
from featcut.model.panel import Panel, shared_list
from featcut.model.saved import Model
from featcut.readers import spelled_as, table_from_frame
from featcut.readers.columns.durations import in_days
from featcut.readers.columns.missing_codes import without_codes
from featcut.resources import Resources
from featcut.results.performance import mean_score
from featcut.run.backends import backend_for, started_workers
from featcut.run.chain import run_stages
from featcut.run.output.export import export_model
from featcut.settings import ROLES, STAGES, Settings, names_in
from featcut.stages.outcomes import prepare_each
from featcut.stages.plan import Plan, make_plan
from featcut.stages.values import Fitted
from featcut.tuning import MIN_ROWS
from featcut.validation.held_out import held_out
from featcut.validation.score import estimate

# Every setting is a parameter, except those about files and those that `fit` takes per row.
_ONLY_FLAGS = ("targets", "stability", "compare_blocks")
_PARAMETERS = {*names_in("study", *STAGES), "threads"} - {*ROLES, *_ONLY_FLAGS} | {"folds"}
_Parameters: Any = make_dataclass(
    "_Parameters",
    [(each.name, each.type, each.default) for each in fields(Settings) if each.name in _PARAMETERS],
    kw_only=True,
    repr=False,
    eq=False,
)


class _BlasLimit:
    """One BLAS thread while any fit runs. The count is global, so the last fit restores it."""

    def __init__(self) -> None:
        self._lock, self._fits, self._limit = threading.Lock(), 0, ExitStack()

    @contextmanager
    def held(self) -> Iterator[None]:
        with self._lock:
            self._limit.enter_context(threadpool_limits(1, "blas"))
            self._fits += 1
        try:
            yield
        finally:
            with self._lock:
                self._fits -= 1
                if not self._fits:
                    self._limit.close()


_ONE_BLAS_THREAD = _BlasLimit()


class FeatcutSelector(_Parameters, SelectorMixin, BaseEstimator):
    """Keeps the few columns that predict `y`. Each parameter means what its flag does.

    After `fit`: `features_` (names, best first; empty if nothing beats chance), their `q_values_`,
    `score_` (as in summary.json), `task_`, `model_`, `inferred_` and `set_aside_`.
    """

    def fit(
        self,
        X: Any,
        y: Any = None,
        *,
        event: Any = None,
        batch: Any = None,
        groups: Any = None,
        order_by: Any = None,
        folds: Any = None,
        weights: Any = None,
        sample_weight: Any = None,
    ) -> Self:
        """For survival, `y` is the time. With several columns, they share one list.

        The other arguments hold a value per row.
        """
        if hasattr(X, "columns"):  # a frame keeps its categories, and is not copied
            validate_data(self, X, y, skip_check_array=True)
        else:
            X = validate_data(
                self,
                X,
                accept_sparse=["csr", "csc"],
                ensure_all_finite=False,
                ensure_min_samples=MIN_ROWS,
            )
            validate_data(self, X, y, skip_check_array=True, reset=False)
        if weights is not None and sample_weight is not None:
            raise UsageError("weights and sample_weight are the same thing. Pass one.")
        if getattr(getattr(y, "dtype", None), "names", None):
            y, event = _time_and_event(y, event)
        outcomes = _outcomes(y)
        given = {"event": event, "batch": batch, "groups": groups, "order_by": order_by}
        given |= {"folds": folds, "weights": weights if sample_weight is None else sample_weight}
        roles = {role: _column(values) for role, values in given.items() if values is not None}
        check_consistent_length(X, *outcomes, *roles.values())
        if "weights" in roles and not roles["weights"].cast(pl.Float64, strict=False).abs().sum():
            raise DataError("Every weight is zero, so no row is left to learn from.")
        settings = self._settings(list(roles))
        settings.require_room_for_features()
        codes = settings.missing_codes
        roles = {role: without_codes(column, codes) for role, column in roles.items()}
        outcomes = [without_codes(column, codes) for column in outcomes]
        outcomes = [
            each if (days := in_days(each)) is None else days.alias(each.name) for each in outcomes
        ]
        resources = Resources.allowed(settings)
        size = 4 * len(outcomes[0]) * self.n_features_in_
        with _ONE_BLAS_THREAD.held(), started_workers(size, settings, resources) as workers:
            table = table_from_frame(X, settings, resources)
            table = replace(table, roles=pl.DataFrame(roles), outcomes=pl.DataFrame(outcomes))
            table = table if outcomes[1:] else table.for_outcome(outcomes[0].name, aside=[])
            scanner = Scanner(table.matrix, resources)
            studies = prepare_each(table, spelled_as(table, settings), scanner)
            self._run([make_plan(study, backend_for(study, workers)) for study in studies])
        return self

    def _run(self, plans: list[Plan]) -> None:
        models, scores, rates, table = {}, {}, dict[str, float](), plans[0].table
        for plan, final in zip(plans, run_stages(*plans)["merge"], strict=True):
            assert isinstance(final.value, Fitted)
            name = str(plan.settings.target)
            models[name] = export_model(plan, final.value.final.fit, final.kept)
            scores[name] = estimate(plan, held_out(plan, final.value))
            for column, rate in final.value.q_values.items():
                rates[table.names[column]] = min(rate, rates.get(table.names[column], 1))
        self.features_ = shared_list([model.features for model in models.values()])
        self.q_values_ = np.array([rates.get(name, np.nan) for name in self.features_])
        self.set_aside_, self.inferred_ = table.set_aside, plans[0].layout.structure.inferred
        needed = [table.gaps.get(name, name) for name in self.features_]
        self.support_ = table.names.is_in(needed).to_numpy()[: self.n_features_in_]
        self.model_: Model | Panel = Panel(features=self.features_, outcomes=models)
        self.score_ = msgspec.to_builtins(mean_score(list(scores.values())))
        self.score_["outcomes"] = msgspec.to_builtins(scores)
        self.task_: str | list[str] = [model.task for model in models.values()]
        if len(plans) == 1:
            self.model_, self.task_ = models[name], models[name].task
            self.score_ = self.score_["outcomes"][name]

    def transform(self, X: Any) -> Any:
        """The selected columns. A frame stays a frame, so that its columns keep their types."""
        if not hasattr(X, "columns"):
            return super().transform(X)
        chosen = self.get_support(indices=True).tolist()
        validate_data(self, X, skip_check_array=True, reset=False)
        if isinstance(X, pa.Table):
            return X.select(chosen)
        if hasattr(X, "iloc"):
            return X.iloc[:, chosen]
        return X[:, chosen] if chosen else X.drop(pl.all())

    def _settings(self, roles: list[str]) -> Settings:
        chosen = self.get_params() | {role: f"{role} of fit()" for role in roles}
        chosen |= {"batch": "batch"} if "batch" in roles else {}  # the column that `model_` reads
        for setting in fields(Settings):
            name, value = setting.name, chosen.get(setting.name)
            if value is not None and setting.type == str | None:
                chosen[name] = str(value)
            elif value is not None and isinstance(setting.default, tuple):
                chosen[name] = tuple(map(str, np.atleast_1d(value).tolist()))
        return Settings(**chosen)

    def _get_support_mask(self) -> Mask:
        check_is_fitted(self)
        return self.support_

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.target_tags.required = True
        tags.input_tags.sparse = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags


def _outcomes(y: Any) -> list[pl.Series]:
    """A column for each, named as a frame names them, or else y0, y1 and so on."""
    shape = y.shape if hasattr(y, "shape") else np.asarray(y).shape
    if len(shape) < 2 or shape[1] == 1:
        return [_column(y).alias("target of fit()")]
    if hasattr(y, "columns"):
        names = y.column_names if isinstance(y, pa.Table) else y.columns
        return [_column(y[name]).alias(str(name)) for name in names]
    return [_column(each).alias(f"y{place}") for place, each in enumerate(np.asarray(y).T)]


def _time_and_event(outcome: np.ndarray, event: Any) -> tuple[Any, Any]:
    """Of scikit-survival's outcome: a boolean field for the event, and one for the time."""
    columns = [outcome[name] for name in outcome.dtype.names or ()]
    if event is not None or sorted(column.dtype == bool for column in columns) != [False, True]:
        raise DataError("A structured y needs a boolean event field and a time, and no event=.")
    time, status = sorted(columns, key=lambda column: column.dtype == bool)
    return time, status


def _column(values: Any) -> pl.Series:
    if isinstance(values, pa.Array | pa.ChunkedArray):
        values = pl.Series(values)
    if isinstance(values, pl.Series):
        return values.cast(pl.String) if values.dtype in (pl.Categorical, pl.Enum) else values
    if hasattr(values, "isna") and values.to_numpy().dtype.kind != "m":
        # pandas has several kinds of missing value
        values = values.to_numpy(object, na_value=None)
    values = column_or_1d(np.asarray(values), warn=True)
    if values.dtype.kind == "m":
        return pl.Series(values.astype("timedelta64[us]"))
    if values.dtype.kind in "OM":
        return pl.Series([v if v == v else None for v in values.tolist()], strict=False)
    return pl.Series(values)

"""Every setting with its default, help and check: once for flags, config files and Python."""

import math
import re
from collections.abc import Callable
from dataclasses import dataclass, field, fields
from typing import Any, Literal, get_args

from featcut.errors import UsageError

# These name the modules of families/ and of readers/formats/. Formats are tried in this order.
Task = Literal["regression", "binary", "multiclass", "count", "survival"]
Format = Literal[
    "vcf", "tenx", "parquet", "arrow", "numpy", "h5ad", "biom", "pgen", "bed",
    "xlsx", "geo", "plink", "maxquant", "svmlight", "text",
]  # fmt: skip
Decimal = Literal["point", "comma"]
Preprocessing = Literal["auto", "none", "log", "rank", "logcpm", "clr", "snv", "derivative"]
Strategy = Literal["guided", "random"]
Preference = Literal["small", "accuracy"]
Merging = Literal["auto", "always", "never"]

STAGES = ("variance", "screen", "swap", "lasso", "merge")
ROLES = ("target", "event", "batch", "groups", "order_by", "folds", "weights")


Check = tuple[Callable[[Any], object], str]  # what a value must pass, and that in words
_NOT_NEGATIVE: Check = (lambda value: value >= 0, "0 or more")
_POSITIVE: Check = (lambda value: value > 0, "1 or more")
_RATE: Check = (lambda value: 0 < value <= 1, "above 0 and at most 1")
_CUT: Check = (lambda value: keep_count(value, 1), "a count or a share")


def _setting(
    default: Any, group: str, value: str, text: str, choices: Any = None, check: Check | None = None
) -> Any:
    """`group` is the stage that first uses the setting, or file, study or running."""
    if allowed := get_args(choices):
        check = (allowed.__contains__, f"one of {', '.join(allowed)}")
    metadata = {"group": group, "value": value, "help": text, "choices": allowed, "check": check}
    return field(default=default, metadata=metadata)


@dataclass(frozen=True)
class Settings:
    labels: str | None = _setting(
        None, "file", "FILE", "A second table with the outcome, joined on sample ID."
    )
    id: str | None = _setting(None, "file", "COL", "The column of sample IDs.")
    features_in_rows: bool = _setting(
        False, "file", "", "Each row of the file is a feature and each column a sample."
    )
    format: Format | None = _setting(
        None, "file", "", "The file's format, where its name and first bytes do not tell.", Format
    )
    sheet: str | None = _setting(None, "file", "NAME", "The worksheet of an .xlsx file.")
    layer: str | None = _setting(
        None, "file", "NAME", "The matrix of an .h5ad file: X (the default), raw, or a layer."
    )
    encoding: str = _setting("utf-8", "file", "NAME", "The encoding of text files.")
    decimal: Decimal | None = _setting(
        None, "file", "", "The decimal mark, where the numbers leave it open.", Decimal
    )

    target: str | None = _setting(
        None,
        "study",
        "COL",
        "The outcome; for survival, the time. Repeatable; takes patterns and @FILE.",
    )
    # Several values of --target, or a pattern. It has no flag of its own.
    targets: tuple[str, ...] = _setting((), "study", "COL", "")
    task: Task | None = _setting(None, "study", "", "Inferred when absent; count never is.", Task)
    positive: str | None = _setting(
        None, "study", "LABEL", "Of two classes, the one that signs and rates refer to."
    )
    event: str | None = _setting(None, "study", "COL", "Survival status: 1 event, 0 censored.")
    batch: str | None = _setting(
        None,
        "study",
        "COL",
        "The site, plate, cohort or matched set within which rows are compared; none infers none.",
    )
    groups: str | None = _setting(
        None, "study", "COL", "Rows that share a value stay on one side of every split."
    )
    order_by: str | None = _setting(
        None, "study", "COL", "Train on earlier rows and score on later ones."
    )
    folds: str | None = _setting(
        None,
        "study",
        "N|COL",
        "How many folds, or a column that gives each row's fold.",
        check=(lambda folds: not _is_count(folds) or int(folds) > 1, "2 or more, or a column"),
    )
    independent_rows: bool = _setting(
        False, "study", "", "Infer no batch, no groups and no time order from the table."
    )
    weights: str | None = _setting(None, "study", "COL", "Row weights.")
    exclude: tuple[str, ...] = _setting(
        (), "study", "NAME", "Never a candidate. Repeatable; @FILE reads a name a line."
    )
    always: tuple[str, ...] = _setting(
        (), "study", "NAME", "In every model and list. Repeatable; @FILE reads a name a line."
    )
    block: tuple[str, ...] = _setting(
        (),
        "study",
        "NAME=PATTERN",
        "The matching columns are a block, such as one assay's. Repeatable.",
        check=(lambda words: all(re.fullmatch("[^=]+=.+", w) for w in words), "NAME=PATTERN"),
    )
    missing: tuple[str, ...] = _setting(
        (),
        "study",
        "CODE",
        "A value that means missing, such as -999; none infers no codes. Repeatable.",
    )
    preprocess: Preprocessing = _setting(
        "auto", "study", "", "The features' scale; none takes them as they are.", Preprocessing
    )
    linear: bool = _setting(
        False, "study", "", "A weighted sum of the preprocessed columns: no curves, no trees."
    )
    holdout: float = _setting(
        0.0,
        "study",
        "F",
        "Set this share of rows aside before any stage; score on them once.",
        check=(lambda share: 0 <= share < 1, "at least 0 and below 1"),
    )
    skip_score: bool = _setting(
        False, "study", "", "The same list and model in less time, without a score."
    )
    stability: int = _setting(
        0,
        "study",
        "N",
        "Repeat the selection on N half samples and report the frequencies.",
        check=_NOT_NEGATIVE,
    )
    seed: int = _setting(
        0, "study", "N", "Seeds the splits and every random choice.", check=_NOT_NEGATIVE
    )

    variance_keep: str | None = _setting(
        None, "variance", "N|P%", "Keep only the columns of largest standard deviation.", check=_CUT
    )
    min_sd: float = _setting(
        0.0, "variance", "X", "Drop columns of lower standard deviation.", check=_NOT_NEGATIVE
    )
    screen_keep: str | None = _setting(
        None, "screen", "N|P%", "How many of the best single features to keep.", check=_CUT
    )
    min_score: float = _setting(
        0.0,
        "screen",
        "X",
        "Keep the columns whose score alone is at least this.",
        check=(lambda score: 0 <= score <= 1, "between 0 and 1"),
    )
    max_q: float | None = _setting(
        None, "screen", "Q", "Keep the columns whose q-value alone is at most this.", check=_RATE
    )
    swap_keep: str | None = _setting(
        None, "swap", "N|P%", "How many features the search keeps.", check=_CUT
    )
    strategy: Strategy = _setting(
        "guided", "swap", "", "Score all exchanges at once, or one random pair at a time.", Strategy
    )
    iterations: int = _setting(
        10_000,
        "swap",
        "N",
        "Random proposals; with guided, the most moves to accept.",
        check=_NOT_NEGATIVE,
    )
    interactions: bool = _setting(False, "swap", "", "Also propose squares and products.")
    prefer: Preference = _setting(
        "small", "lasso", "", "Few features, or the best score that can be found.", Preference
    )
    max_features: int | None = _setting(
        None, "lasso", "N", "The most input columns that the model may need.", check=_POSITIVE
    )
    within: float | None = _setting(
        None,
        "lasso",
        "X",
        "The shortest list whose score is within X of the best.",
        check=_NOT_NEGATIVE,
    )
    fdr: float | None = _setting(
        None,
        "lasso",
        "Q",
        "List only the features confirmed at this false-discovery rate.",
        check=_RATE,
    )
    merge: Merging = _setting(
        "auto", "merge", "", "Merge near-alike features; auto: where the score holds.", Merging
    )
    min_correlation: float = _setting(
        0.9,
        "merge",
        "R",
        "Every pair in a merged group correlates at least this much.",
        check=_RATE,
    )

    compare_blocks: bool = _setting(
        False, "merge", "", "Also score each block alone, and all the others without it."
    )

    threads: int | None = _setting(
        None, "running", "N", "The most cores to use; default: all.", check=_POSITIVE
    )
    memory: str | None = _setting(
        None,
        "running",
        "SIZE",
        "Memory budget, such as 4GB; default: what is available.",
        check=(lambda size: byte_count(size), "a size"),
    )
    scheduler: str | None = _setting(
        None, "running", "ADDRESS", "Run the scans and the fits on this Dask cluster."
    )

    def __post_init__(self) -> None:
        for setting in fields(self):
            check, value = setting.metadata["check"], getattr(self, setting.name)
            if check and value is not None and not check[0](value):
                raise UsageError(f"{flag(setting.name)} must be {check[1]}, not {value}.")
        self._check_combinations()

    def _check_combinations(self) -> None:
        if self.task is not None and (self.task == "survival") != (self.event is not None):
            raise UsageError("--event COL and --task survival go together.")
        if self.interactions and self.strategy == "random":
            raise UsageError("--interactions needs the default --strategy guided.")
        if self.interactions and self.linear:
            raise UsageError("--interactions and --linear rule each other out.")
        if self.compare_blocks and self.skip_score:
            raise UsageError("--compare-blocks compares scores, so leave out --skip-score.")
        if self.independent_rows and (self.groups or self.order_by):
            raise UsageError("--independent-rows goes with neither --groups nor --order-by.")
        # A covariate that also makes the folds or the groups is a batch.
        roles = self.roles
        batch = roles.get("batch") or roles.get("folds") or self.groups
        taken = [name for name in roles.values() if name != batch]
        for name in self.always:
            if name in self.exclude or name in taken:
                raise UsageError(f"'{name}' cannot be an --always covariate and have another role.")

    def require_room_for_features(self) -> None:
        """For a new run only: the settings of a saved one must still load."""
        if self.max_features is not None and self.max_features <= len(set(self.always)):
            raise UsageError(
                f"--max-features {self.max_features} counts the --always columns, and they leave "
                "no room for a feature. Raise it."
            )

    @property
    def roles(self) -> dict[str, str]:
        """The column named for each role that is in use."""
        named = {role: getattr(self, role) for role in ROLES if getattr(self, role) is not None}
        no_columns = [("batch", "none"), *([("folds", self.folds)] * _is_count(self.folds or ""))]
        return {role: name for role, name in named.items() if (role, name) not in no_columns}

    @property
    def infers_batch(self) -> bool:
        return self.batch is None and not self.independent_rows

    @property
    def infers_codes(self) -> bool:
        return "none" not in self.missing

    @property
    def missing_codes(self) -> tuple[str, ...]:
        return tuple(code for code in self.missing if code != "none")

    def of(self, *groups: str) -> dict[str, Any]:
        return {name: getattr(self, name) for name in names_in(*groups)}


def _is_count(folds: str) -> bool:
    return bool(re.fullmatch(r"-?[0-9]+", folds))


def names_in(*groups: str) -> list[str]:
    return [setting.name for setting in fields(Settings) if setting.metadata["group"] in groups]


def flag(name: str) -> str:
    return "--target" if name == "targets" else "--" + name.replace("_", "-")


def is_pattern(word: str) -> bool:
    return bool(re.search(r"[*?\[]", word))


def keep_count(keep: str, total: int) -> int:
    """How many of `total` columns a cut written as `N` or `P%` keeps."""
    if re.fullmatch(r"\d+", keep) and int(keep) > 0:
        return min(int(keep), total)
    if re.fullmatch(r"\d*\.?\d+%", keep) and 0 < float(keep[:-1]) <= 100:
        return math.ceil(round(total * float(keep[:-1]) / 100, 6))
    raise UsageError(f"A cut is a count such as 500 or a share such as 10%, not '{keep}'.")


def byte_count(size: str) -> int:
    match = re.fullmatch(r"(\d*\.?\d+) ?([KMGT])(I?)B?", size.upper())
    if not match or not float(match[1]):
        raise UsageError(f"--memory takes a size such as 500MB or 4GB, not '{size}'.")
    return int(float(match[1]) * (1024 if match[3] else 1000) ** ("KMGT".index(match[2]) + 1))

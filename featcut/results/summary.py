"""`summary.json` as types: what a run found, for the report, the terminal and other programs."""

from msgspec import Struct, field

from featcut.results.performance import Performance, Score
from featcut.results.versioned import FORMAT_VERSION
from featcut.settings import Settings, Task


class TableFacts(Struct, kw_only=True):
    """How the table was read."""

    format: str
    features_in_rows: bool
    rows: int
    rows_dropped: int
    columns: int
    categorical: int
    missing_cells: int
    id_column: str | None
    task: Task | None
    classes: dict[str, int]
    set_aside: dict[str, str]
    notes: list[str]
    inferred: str | None = None  # what ties the rows together, where no flag said so
    preprocessing: list[str] = []
    positive: str | None = None  # of two classes, the one that signs and rates refer to
    batch: str | None = None  # the column within whose values rows are compared


class StageFacts(Struct, kw_only=True, tag_field="name"):
    entered: int = field(default=0, name="in")
    kept: int = 0
    task: Task | None = None
    notes: list[str] = []
    shortened: bool = False  # only the top of its list was passed on, and no flag would do that

    @property
    def name(self) -> str:
        return str(self.__struct_config__.tag)


class Jump(Struct):
    """The widest gap between neighbouring standard deviations."""

    below: float = field(name="from")
    above: float = field(name="to")
    kept: int
    clear: bool
    may_be_units: bool = False  # then it is no place to cut


class VarianceFacts(StageFacts, kw_only=True, tag="variance"):
    dropped: dict[str, int]
    cut: float
    jump: Jump | None


class ScreenFacts(StageFacts, kw_only=True, tag="screen"):
    cut: float
    noise_level: float
    above_noise: int


class NamedMove(Struct):
    removed: str | None
    added: str | None
    gain: float
    proposal: int | None


class Stop(Struct):
    """Where the folds ended a random walk, and the held-out value at its start and there."""

    step: int
    proposal: int
    value_at_start: float
    value: float


class SwapFacts(StageFacts, kw_only=True, tag="swap"):
    strategy: str
    accepted: int
    beat_chance: int
    rescued: int
    first_moves: list[NamedMove]
    stop: Stop | None = None


class LassoFacts(StageFacts, kw_only=True, tag="lasso"):
    penalty: float
    blend: dict[str, float]
    signal: bool
    p_value: float | None
    log_outcome: bool = False
    unconfirmed: int = 0  # features that --fdr took off the list


class MergeFacts(StageFacts, kw_only=True, tag="merge"):
    groups: int
    left_apart: list[list[str]]
    terms: int


Facts = VarianceFacts | ScreenFacts | SwapFacts | LassoFacts | MergeFacts


class StandIn(Struct):
    column: str
    correlation: float


class Evidence(Struct):
    """What speaks for one selected feature: a row of features.csv."""

    feature: str
    coefficient: float | None
    standardized: float
    coefficient_of: str
    loss_without: float | None
    fold_frequency: float | None
    stability: float | None
    stand_ins: list[StandIn]
    scale: str = "linear"  # and its shape, in words
    q_value: float | None = None  # None for a covariate
    towards: str | None = None  # the class that a positive coefficient speaks for


class Marker(Struct):
    """Of one class: a row of classes.csv."""

    feature: str
    level: str | None
    auc: float
    mean_inside: float | None
    mean_outside: float | None


class BatchEffect(Struct):
    """A row of batches.csv. None where the feature or the outcome does not vary in the batch."""

    batch: str
    feature: str
    effect: float | None
    low: float | None
    high: float | None


class BlockFacts(Struct):
    """A row of blocks.csv. The figures are there with --compare-blocks."""

    block: str
    columns: int
    selected: int
    score_alone: float | None = None
    score_alone_low: float | None = None
    score_alone_high: float | None = None
    loss_without: float | None = None
    loss_without_low: float | None = None
    loss_without_high: float | None = None


class Summary(TableFacts, kw_only=True):
    format_version: int = FORMAT_VERSION
    featcut_version: str
    data: str
    target: str | None
    stages: list[Facts]
    score: Score
    validated: bool = field(name="honest")  # False after a foreign list without a holdout
    edited: bool = False  # a foreign list, scored on the holdout of an earlier stage
    finished: bool
    features: list[str] | None
    evidence: list[Evidence]
    performance: Performance | None = None  # of the held-out predictions
    markers: dict[str, list[Marker]] = {}  # the best of each class
    batch_effects: list[BatchEffect] = []  # of the leading features in the first batches
    blocks: list[BlockFacts] = []
    outcomes: dict[str, Summary] = {}  # with several, each one's own
    settings: Settings
    command: str

    @property
    def covariates(self) -> list[str]:
        """The --always columns that are in every list."""
        return [name for name in dict.fromkeys(self.settings.always) if name != self.batch]

    @property
    def foreign(self) -> bool:
        return self.edited or not self.validated

    @property
    def has_held_out_rows(self) -> bool:
        return self.validated and not self.settings.skip_score

    @property
    def unconfirmed(self) -> int:
        return sum(each.unconfirmed for each in self.stages if isinstance(each, LassoFacts))

    def __post_init__(self) -> None:
        if not self.stages or [each.feature for each in self.evidence] != (self.features or []):
            raise ValueError("it lacks its stages or the evidence for its features")

"""What a stage takes over with an incoming list: the record behind it, and its settings."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import polars as pl
from msgspec import structs

from featcut.errors import DataError, UsageError
from featcut.readers.columns.names import among, matching
from featcut.results.manifest import published
from featcut.results.saved import Saved
from featcut.results.summary import Facts, ScreenFacts, Summary, VarianceFacts
from featcut.run.cache.keys import digest, file_key
from featcut.run.cache.records import Records, StageRecord
from featcut.settings import STAGES, Settings, flag, names_in
from featcut.stages.plan import Plan
from featcut.stages.study import Study
from featcut.stages.top import top_of
from featcut.stages.values import Candidates, Value


@dataclass(frozen=True)
class Handover:
    settings: Settings
    key: str = ""  # of all that came before
    record: StageRecord | None = None
    names: list[str] | None = None  # set where the record's own value cannot serve
    top: int | None = None  # so many of the record's features, if not all
    has_holdout: bool = False  # no record, but the folder's run set rows aside

    def values(self, studies: list[Study]) -> list[Value] | None:
        """One for each outcome's study; None without a list."""
        if self.names is not None:
            return [self._candidates(studies[0])] * len(studies)
        if self.record is None:
            return None
        whole = self.record.values()
        if self.top is None:
            return whole
        assert isinstance(studies[0], Plan)
        return [top_of(studies[0], whole[0], self.top)]

    def _candidates(self, study: Study) -> Candidates:
        """A list of names as columns. Without a record behind it, no fold can vouch for it."""
        table, names = study.table, pl.Series(self.names, dtype=pl.String)
        roles = names.filter(among(names, study.settings.roles.values()))
        passed = [*table.set_aside, *roles]
        unknown = names.filter(~names.is_in(table.names.implode()) & ~names.is_in(passed))
        if len(unknown):
            raise DataError(
                f"The list names {len(unknown):,} columns that the table lacks, such as "
                f"{unknown[0]!r}. It needs one name a line, exactly as the table spells it."
            )
        listed = table.names.is_in(names.implode()).to_numpy()
        columns = study.candidates[listed[study.candidates]]
        if not len(columns):
            raise DataError("The list names no column that can be a feature. Check --features.")
        if self.record is None:
            return Candidates(columns, foreign=True, has_holdout=self.has_holdout)
        before = self.record.summary
        return Candidates(columns, before.foreign, has_holdout=before.edited)


def hand_over(
    records: Records, source: str, stage: str, incoming: bytes | None, given: dict[str, Any]
) -> Handover:
    if incoming is None:
        return Handover(Settings(**given))
    names = _names(incoming)
    record, top = records.behind(incoming, names, source, stage)
    if record is None and not names:
        raise DataError(
            "The incoming list is empty. If an earlier stage failed, see its message; to use all "
            "columns, leave out --features."
        )
    if record is None or record.labels != file_key(record.summary.settings.labels):
        return _foreign(records.folder.path, source, incoming, names, given)

    saved = record.summary.settings.of("file", "study", *STAGES[: STAGES.index(record.stage) + 1])
    given = _spelled_alike(given, record.summary)
    conflicts = _conflicts(given, saved)
    settings, key = Settings(**saved | given), record.key
    # A variance list saw no outcome, so it serves any study, unless rows were to be held out.
    serves_any = (
        record.stage == "variance"
        and not set(conflicts) & set(names_in("variance"))
        and (
            not (record.summary.task or record.summary.outcomes)
            or not (settings.holdout or saved["holdout"])
        )
    )
    if conflicts and not serves_any:
        raise _conflict(conflicts[0], given, saved, record.stage)
    if top is not None:
        record, key = _shortened(record, top), digest(key, top)
        if record.stage in ("variance", "screen"):
            keep: dict[str, Any] = {f"{record.stage}_keep": str(top)}
            settings = replace(settings, **keep)
    by_name = record.stage == "variance" and bool(conflicts or top)
    return Handover(settings, key, record, names if by_name else None, top)


def _foreign(
    folder: Path, source: str, incoming: bytes, names: list[str], given: dict[str, Any]
) -> Handover:
    """It keeps the holdout of the folder's run, if that was on the same data and outcome."""
    entry = next(iter(published(folder).values()), None)
    summary = Saved([folder]).summary if entry is not None and entry.source == source else None
    if entry is not None and summary is not None and summary.validated and summary.settings.holdout:
        saved, given = summary.settings.of("file", "study"), _spelled_alike(given, summary)
        conflicts = _conflicts(given, saved)
        if not {"target", "targets", "labels"} & set(conflicts) and entry.labels == file_key(
            saved["labels"]
        ):
            if conflicts:
                raise _conflict(conflicts[0], given, saved, f"the holdout's run in {folder}")
            key = digest(incoming, "holdout")
            return Handover(Settings(**saved | given), key, None, names, has_holdout=True)
    return Handover(Settings(**given), digest(incoming), None, names)


def _spelled_alike(given: dict[str, Any], summary: Summary) -> dict[str, Any]:
    """A flag that only repeats what the earlier stage found out is no conflict."""
    saved, given = summary.settings, given.copy()
    if "task" in given and given["task"] == summary.task:
        given["task"] = saved.task
    if _name_all(given.get("always", ()), saved.always):
        given["always"] = saved.always
    if saved.target is not None and _name_all(given.get("targets", ()), (saved.target,)):
        del given["targets"]
    if given.keys() & {"target", "targets"}:  # each takes the other's place
        given = {"target": saved.target if "targets" not in given else None, "targets": ()} | given
    return given


def _name_all(words: tuple[str, ...], names: tuple[str, ...]) -> bool:
    """Whether the words mean just these columns, with or without their blocks' names."""
    plain = [name.partition(":")[2] for name in names]
    meant = [set(matching([word], [*names, *plain])) for word in words]
    found = set().union(*meant)
    return all(meant) and all(n in found or p in found for n, p in zip(names, plain, strict=True))


def _conflicts(given: dict[str, Any], saved: dict[str, Any]) -> list[str]:
    return [name for name in saved if given.get(name, saved[name]) != saved[name]]


def _conflict(name: str, given: dict[str, Any], saved: dict[str, Any], earlier: str) -> UsageError:
    return UsageError(
        f"{flag(name)} is {given[name]} here, but {earlier} ran with {saved[name]}, and later "
        f"stages inherit its rows and settings. Pass {flag(name)} to the first stage."
    )


def _shortened(record: StageRecord, top: int) -> StageRecord:
    """The record, with a summary that tells of the cut. Its files stay as the user saw them."""
    *before, last = record.summary.stages
    scores = pl.read_parquet(record.place / f"{record.stage}.scores.parquet", glob=False)
    listed = scores.filter("kept", pl.col("rank").is_not_null())
    kept, least = last.kept - len(listed) + top, listed.head(top).min()
    facts: Facts = structs.replace(last, kept=kept, shortened=True)
    if isinstance(last, VarianceFacts):
        outside = last.dropped.get("outside --keep", 0) + len(listed) - top
        dropped = dict(sorted((last.dropped | {"outside --keep": outside}).items()))
        facts = structs.replace(last, kept=kept, cut=least["sd"][0], dropped=dropped)
    elif isinstance(last, ScreenFacts):
        facts = structs.replace(last, kept=kept, cut=least["score"][0])
    return replace(record, summary=structs.replace(record.summary, stages=[*before, facts]))


def _names(incoming: bytes) -> list[str]:
    try:
        text = incoming.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        raise DataError(f"The list is not UTF-8 text ({error}). Save it as UTF-8.") from error
    return [line for line in text.replace("\r\n", "\n").split("\n") if line.strip()]

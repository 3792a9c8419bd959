"""A finished stage, kept privately: its files, and the per-fold lists that the next one needs."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import msgspec

from featcut.results.folder import Folder
from featcut.results.manifest import Entry, published
from featcut.results.summary import Summary
from featcut.run.cache.keys import digest
from featcut.run.cache.packing import pack, unpack
from featcut.run.cache.shelf import Shelf
from featcut.settings import STAGES
from featcut.stages.values import Candidates, Fitted, Screened, Searched, Value

_ABOUT, _VALUE = "record", "value"
_VALUE_TYPES = dict(zip(STAGES, (Candidates, Screened, Searched, Fitted, Fitted), strict=True))
_MOST_KEPT = 25


@dataclass(frozen=True)
class StageRecord:
    place: Path
    stage: str
    key: str
    source: str  # the key of the data file
    labels: str  # and that of the --labels file
    listed: str  # the digest of its list
    earlier: list[str]  # the keys of the stages that led to it
    files: list[str]
    summary: Summary

    @property
    def entry(self) -> Entry:
        return Entry(self.key, self.files, self.source, self.labels)

    @property
    def list_file(self) -> Path:
        return self.place / f"{self.stage}.txt"

    def top_named(self, names: list[str]) -> int:
        """How many features the `names` hold, if they are the best ones in any order; else 0."""
        always = set(self.summary.covariates)
        features = set(names) - always
        first = self.list_file.read_bytes().split(b"\n", len(features) + len(always))[:-1]
        best = [
            name for name in (line.decode(errors="replace") for line in first) if name not in always
        ]
        return len(features) * (set(best[: len(features)]) == features)

    def values(self) -> list[Value]:
        """One for each outcome."""
        packed = unpack((self.place / _VALUE).read_bytes(), list[bytes])
        return [unpack(each, _VALUE_TYPES[self.stage]) for each in packed]


class Records:
    def __init__(self, folder: Folder) -> None:
        self.folder, self._shelf = folder, Shelf(folder, "records")

    def get(self, key: str) -> StageRecord | None:
        """None if it is absent or damaged: the stage then runs again."""
        return None if (place := self._shelf.find(key)) is None else self._described(place)

    def is_damaged(self, key: str) -> bool:
        return any(each.name == key for each in self._shelf.entries()) and not self._shelf.find(key)

    def _described(self, place: Path) -> StageRecord | None:
        try:
            about = msgspec.msgpack.decode((place / _ABOUT).read_bytes(), type=dict)
            return msgspec.convert(about | {"place": place}, StageRecord)
        except OSError, msgspec.DecodeError, UnicodeDecodeError:
            return None

    def save(self, draft: Path, values: list[Value], **about: Any) -> StageRecord:
        """Turns a folder of a stage's files into a record, in one step."""
        about["files"] = sorted(file.name for file in draft.iterdir())
        (draft / _VALUE).write_bytes(pack(list(map(pack, values))))
        (draft / _ABOUT).write_bytes(pack(about))
        record = self._described(self._shelf.keep(about["key"], draft))
        assert record is not None
        return record

    def _all(self) -> list[StageRecord]:
        """The published ones first, latest stage first; then the newest."""
        shown = self._shown()
        places = sorted(self._shelf.entries(), key=lambda place: -place.stat().st_mtime)
        records = filter(None, map(self._described, places))
        return sorted(records, key=lambda r: -STAGES.index(r.stage) if r.key in shown else 1)

    def _shown(self) -> set[str]:
        return {entry.key for entry in published(self.folder.path).values()}

    def behind(
        self, listed: bytes, names: list[str], source: str, stage: str
    ) -> tuple[StageRecord | None, int | None]:
        """The earlier stage whose list this is, and how many of its top, if not all."""
        shown, wanted = self._shown(), digest(listed)
        earlier = [
            record
            for record in self._all()
            if record.source == source and STAGES.index(record.stage) < STAGES.index(stage)
        ]
        for record in sorted(earlier, key=lambda r: (r.key not in shown, r.listed != wanted)):
            if self._shelf.find(record.place.name) is None:
                continue
            if record.listed == wanted:
                return record, None
            if not record.summary.outcomes and (top := record.top_named(names)):
                whole = record.summary.stages[-1].kept - len(record.summary.covariates)
                return record, top if top < whole else None
        return None, None

    def forget_others(self, source: str) -> None:
        kept = {record.place for record in self._all()[:_MOST_KEPT] if record.source == source}
        self._shelf.discard(set(self._shelf.entries()) - kept)

"""Publishes stages' files, so that a folder only ever shows the results of one run."""

import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import msgspec

from featcut.errors import DataError
from featcut.results.files import replacing
from featcut.results.layout import FEATURES, MANIFEST, MODEL, PREVIOUS, PRIVATE, REPORT, SUMMARY
from featcut.results.lock import holding
from featcut.results.manifest import Entry, Manifest, own_files, published
from featcut.settings import STAGES

_LAST = (SUMMARY, REPORT, MODEL, FEATURES)


class _ModelFeatures(msgspec.Struct):
    features: list[str]


class Folder:
    def __init__(self, path: Path) -> None:
        self.path, self.private = path, path / PRIVATE
        self.scratch = self.private / "scratch"

    @contextmanager
    def locked(self, say: Callable[[str], None]) -> Iterator[None]:
        """Waits for any other job on the folder."""
        self.private.mkdir(mode=0o700, parents=True, exist_ok=True)
        waiting = f"Waiting for another job that holds the lock on {self.path}."
        with holding(self.private / "lock", lambda: say(waiting)):
            shutil.rmtree(self.scratch, ignore_errors=True)
            self.scratch.mkdir()
            try:
                yield
            finally:
                shutil.rmtree(self.scratch, ignore_errors=True)

    def refuse_foreign_files(self, names: list[str]) -> None:
        """An empty file is fair game: a shell's `>` makes one before featcut starts."""
        own = own_files(self.path)
        for file in (self.path / name for name in names if name not in own):
            if file.exists() and file.stat().st_size:
                raise DataError(
                    f"{file} was not written by featcut, which will not overwrite it. "
                    "Move it, or choose another --out."
                )

    def publish(self, fresh: dict[str, tuple[Entry, Path]], after: list[str] | None) -> None:
        """Shows these stages' files, and withdraws those of other runs.

        `after` has the keys of the stages that led to them. None means a foreign list, which may
        be an earlier stage's file that the user has edited, so those files stay.
        """
        old, new = published(self.path), {stage: entry for stage, (entry, _) in fresh.items()}
        places = {name: place for entry, place in fresh.values() for name in entry.files}
        self.refuse_foreign_files(list(places))
        permissions = {name: file.stat() for name in places if (file := self.path / name).is_file()}
        if all(old.get(stage) == entry for stage, entry in new.items()):
            if FEATURES not in places and (self.path / FEATURES).exists():
                del places[SUMMARY]  # the finished run's own says more
        else:
            earlier = STAGES[: min(map(STAGES.index, new))]
            standing = {
                stage: entry
                for stage, entry in old.items()
                if stage in earlier and (after is None or entry.key in after)
            }
            staying = {name for entry in standing.values() for name in entry.files}
            self._withdraw(old, staying - places.keys())
            self._write_manifest(standing | new)
        for name in sorted(places, key=_turn):
            with replacing(self.path / name, self.scratch, permissions.get(name)) as partial:
                shutil.copyfile(places[name] / name, partial)
        if FEATURES in places and _has_features(self.path / MODEL):
            shutil.rmtree(self.path / PREVIOUS, ignore_errors=True)

    def replace_report(self, page: bytes) -> None:
        """A report that no stage wrote is entered as featcut's own, to go when the results do."""
        with replacing(self.path / REPORT, self.scratch) as partial:
            partial.write_bytes(page)
        if REPORT not in own_files(self.path):
            self._write_manifest(published(self.path) | {REPORT: Entry("", [REPORT])})

    def _withdraw(self, old: dict[str, Entry], staying: set[str]) -> None:
        """A finished run with features is set aside whole first, so that its model is not lost."""
        names = {name for entry in old.values() for name in entry.files}
        files = [self.path / name for name in sorted(names, key=_turn, reverse=True)]
        files = [file for file in files if file.exists()]
        if self.path / FEATURES in files and _has_features(self.path / MODEL):
            (copy := self.scratch / PREVIOUS).mkdir()
            for file in files:
                shutil.copy2(file, copy)
            shutil.rmtree(self.path / PREVIOUS, ignore_errors=True)
            copy.rename(self.path / PREVIOUS)
        for file in files:
            if file.name not in staying:
                file.unlink()

    def _write_manifest(self, stages: dict[str, Entry]) -> None:
        with replacing(self.path / MANIFEST, self.scratch) as partial:
            partial.write_bytes(msgspec.json.encode(Manifest(stages)))

    def clean(self, say: Callable[[str], None]) -> None:
        """Removes the copy of the data and the records; the results stay."""
        with self.locked(say):
            for place in self.private.iterdir():
                if place.is_dir():
                    shutil.rmtree(place)


def _has_features(model: Path) -> bool:
    try:
        return bool(msgspec.json.decode(model.read_bytes(), type=_ModelFeatures).features)
    except FileNotFoundError, msgspec.DecodeError:
        return False


def _turn(name: str) -> int:
    return _LAST.index(name) if name in _LAST else -1

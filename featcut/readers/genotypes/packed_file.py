"""Genotypes that lie in a file as a .bed file has them: a variant after a variant."""

import shutil
from pathlib import Path
from typing import Any

import numpy as np

from featcut.arrays import Indices
from featcut.data.matrix.packed import Bytes
from featcut.readers.files.content import Content
from featcut.readers.files.watch import Watch


class PackedFile:
    def __init__(self, content: Content, start: int, rows: int, watch: Watch | None = None) -> None:
        self._content, self._start, self.rows = content, start, rows
        self._watch = watch or (None if content.is_copy else Watch.of(content.path))

    def __reduce__(self) -> tuple[Any, ...]:
        assert self._watch is not None
        return _reopened, (self._watch, self._start, self.rows)

    def for_workers(self, spare: Path) -> PackedFile:
        if self._watch is not None:
            return self
        spare.touch(mode=0o600)
        with spare.open("wb") as copy:
            shutil.copyfileobj(self._content.stream(), copy)
        return _reopened(Watch.of(spare), self._start, self.rows)

    def codes(self, columns: Indices) -> Bytes:
        width, apart = -(-self.rows // 4), np.diff(columns) != 1
        starts = self._start + columns.astype(np.int64) * width
        spans = map(
            slice, starts[np.r_[True, apart]], starts[np.r_[apart, True]] + width, strict=True
        )
        found = b"".join(map(self._content.__getitem__, spans))
        if self._watch is not None:
            self._watch.require_unchanged()
        return np.frombuffer(found, np.uint8).reshape(len(columns), width)


def _reopened(watch: Watch, start: int, rows: int) -> PackedFile:
    return PackedFile(Content(watch.path, watch.path.open("rb"), False), start, rows, watch)

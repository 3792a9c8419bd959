"""The one cache. An entry is a folder named by its key, which is either whole or not used."""

import shutil
import zlib
from collections.abc import Collection
from pathlib import Path

from featcut.results.folder import Folder

_LISTING = "checksums"  # a power cut can leave files empty


class Shelf:
    def __init__(self, folder: Folder, name: str, by_size: tuple[str, ...] = ()) -> None:
        """Files whose names start with one of `by_size` are too large to read for a checksum."""
        self._folder, self._home, self._by_size = folder, folder.private / name, by_size

    def find(self, key: str) -> Path | None:
        """None if it is absent or damaged."""
        place = self._home / key
        try:
            return place if (place / _LISTING).read_bytes() == self._listing(place) else None
        except OSError:
            return None

    def entries(self) -> list[Path]:
        """Whole or not."""
        return list(self._home.glob("*"))

    def keep(self, key: str, draft: Path) -> Path:
        """Turns a folder of files into an entry, in one step."""
        (draft / _LISTING).write_bytes(self._listing(draft))
        self._home.mkdir(parents=True, exist_ok=True)
        self.discard([self._home / key])
        return draft.rename(self._home / key)

    def discard(self, places: Collection[Path]) -> None:
        for place in filter(Path.is_dir, places):  # renamed first, so a kill leaves no half of it
            shutil.rmtree(place.rename(self._folder.scratch / "discarded"))

    def _listing(self, place: Path) -> bytes:
        def line(file: Path) -> bytes:
            is_large = file.name.startswith(self._by_size)
            mark = file.stat().st_size if is_large else zlib.crc32(file.read_bytes())
            return f"{mark} {file.name}\n".encode()

        files = sorted(file for file in place.iterdir() if file.name != _LISTING)
        return b"".join(map(line, files)) + b"end\n"

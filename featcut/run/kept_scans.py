"""What passes over the whole table gave, kept so that cutting again needs none."""

import shutil
from collections.abc import Callable
from typing import Any

from featcut.results.folder import Folder
from featcut.run.checksums import is_intact, seal
from featcut.run.keys import digest
from featcut.run.packing import pack, unpack


class KeptScans:
    """The latest of each name. `key` stands for the data and the study's settings."""

    def __init__(self, folder: Folder, key: str) -> None:
        self._folder, self._key = folder, key

    def __call__[Kept](
        self, name: str, kind: Any, compute: Callable[[], Kept], of: bytes = b""
    ) -> Kept:
        place, key = self._folder.private / "scans" / name, digest(self._key, of)
        if (place / key).is_file() and is_intact(place):
            found: Kept = unpack((place / key).read_bytes(), kind)
            return found
        found = compute()
        shutil.rmtree(place, ignore_errors=True)
        place.mkdir(parents=True)
        (place / key).write_bytes(pack(found))
        seal(place)
        return found

"""What passes over the whole table gave, kept so that cutting again needs none."""

from collections.abc import Callable
from typing import Any

from featcut.results.folder import Folder
from featcut.run.cache.keys import digest
from featcut.run.cache.packing import pack, unpack
from featcut.run.cache.shelf import Shelf


class KeptScans:
    """The latest of each name. `key` stands for the data and the study's settings."""

    def __init__(self, folder: Folder, key: str) -> None:
        self._folder, self._key = folder, key

    def __call__[Kept](
        self, name: str, kind: Any, compute: Callable[[], Kept], of: bytes = b""
    ) -> Kept:
        shelf, key = Shelf(self._folder, f"scans/{name}"), digest(self._key, of)
        if (place := shelf.find(key)) is not None:
            found: Kept = unpack((place / name).read_bytes(), kind)
            return found
        found = compute()
        (draft := self._folder.scratch / "scan").mkdir()
        (draft / name).write_bytes(pack(found))
        shelf.discard(shelf.entries())
        shelf.keep(key, draft)
        return found

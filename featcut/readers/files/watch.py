"""A file that is read again for every scan must stay as it was."""

from pathlib import Path
from typing import NamedTuple

from featcut.errors import changed_while_read


class Watch(NamedTuple):
    path: Path
    size: int
    modified: int

    @classmethod
    def of(cls, path: Path) -> Watch:
        status = path.stat()
        return cls(path.absolute(), status.st_size, status.st_mtime_ns)

    def require_unchanged(self) -> None:
        if not self.path.exists() or Watch.of(self.path) != self:
            raise changed_while_read(self.path)

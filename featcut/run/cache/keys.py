"""Keys that change whenever the data, the settings or featcut do, so nothing stale is reused."""

import hashlib
import json
import stat
import uuid
from pathlib import Path
from typing import Any

from featcut.data_files import Data, paths_in
from featcut.errors import changed_while_read
from featcut.readers.files.companions import input_files
from featcut.version import __version__


def digest(*parts: Any) -> str:
    data = [part if isinstance(part, bytes) else json.dumps(part).encode() for part in parts]
    return hashlib.sha256(b"\0".join([__version__.encode(), *data])).hexdigest()[:24]


def file_key(path: str | Data | None) -> str:
    """The change time is there because a tool can put the modification time back."""
    if path is None:
        return ""
    if isinstance(path, dict):
        return digest({name: file_key(each) for name, each in path.items()})
    path, marks = Path(path), []
    for file in input_files(path):
        # A part's folder gives it values.
        status, name = file.stat(), str(file.relative_to(path)) if path.is_dir() else file.suffix
        marks.append([name, status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns])
        if not stat.S_ISREG(status.st_mode):
            return uuid.uuid4().hex  # a pipe never gives the same data for certain
    return digest(marks)


def require_unchanged(data: str | Data | None, key: str) -> None:
    paths = [] if data is None else paths_in(Path(data) if isinstance(data, str) else data)
    if paths and all(path.is_file() or path.is_dir() for path in paths) and file_key(data) != key:
        raise changed_while_read(" or ".join(map(str, paths)))

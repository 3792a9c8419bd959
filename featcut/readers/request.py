"""A file that is to be opened, as each format gets it."""

from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from featcut.errors import DataError
from featcut.readers.extras import optional_library
from featcut.readers.files.content import Content
from featcut.readers.files.foreign import refuse_foreign_format
from featcut.readers.files.unpacking import file_content, utf8_content
from featcut.resources import Resources
from featcut.settings import Settings


@dataclass
class Request:
    path: Path
    settings: Settings
    resources: Resources
    wanted: Collection[str]  # the names that will be looked for
    scratch: Path | None  # where a pipe or a compressed file is unpacked
    is_labels: bool = False

    @cached_property
    def content(self) -> Content:
        return file_content(self.path, self.scratch)

    @property
    def is_hdf5(self) -> bool:
        return self.content[:6] == b"\x89HDF\r\n" and self.path.suffix != ".loom"

    @cached_property
    def hdf5(self) -> Any:
        h5py = optional_library("h5py", "hdf5", self.path)
        try:
            if self.content.is_copy:
                return h5py.File(self.content.stream(), "r")
            return h5py.File(self.path, "r", locking=False)
        except OSError as error:
            raise DataError(
                f"{self.path} is not a whole, readable HDF5 file ({error}). Copy it again."
            ) from error

    @cached_property
    def text(self) -> Content:
        refuse_foreign_format(self.content)
        return utf8_content(self.content, self.settings.encoding, self.scratch)

    @cached_property
    def first_lines(self) -> bytes:
        return self.text[: 1 << 20].removeprefix(b"\xef\xbb\xbf") + b"\n"

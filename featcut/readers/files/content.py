"""A file's bytes, read where they are needed.

Nothing is mapped: a mapped file that shrinks kills the process, and its pages count as memory.
"""

import io
import os
import threading
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any

from featcut.errors import DataError, changed_while_read

CHUNK_BYTES = 1 << 20


class Content:
    """Threads may share it."""

    def __init__(self, path: Path, stream: IO[bytes], is_copy: bool = True) -> None:
        self.path, self.is_copy = path, is_copy
        self._stream, self._lock = stream, threading.Lock()
        self._size = stream.seek(0, io.SEEK_END)

    def __del__(self) -> None:
        self._stream.close()

    def __len__(self) -> int:
        return self._size

    def __getitem__(self, span: slice) -> bytes:
        start, stop, _ = span.indices(self._size)
        with self._lock:
            self._stream.seek(start)
            data = self._stream.read(max(0, stop - start))
        if len(data) < stop - start:
            raise changed_while_read(self.path)
        return data

    def chunks(self, start: int = 0, stop: int | None = None) -> Iterator[bytes]:
        stop = self._size if stop is None else min(stop, self._size)
        return (self[at : min(at + CHUNK_BYTES, stop)] for at in range(start, stop, CHUNK_BYTES))

    def count(self, byte: bytes, start: int = 0, stop: int | None = None) -> int:
        return sum(chunk.count(byte) for chunk in self.chunks(start, stop))

    def find(self, text: bytes, start: int = 0, stop: int | None = None) -> int:
        stop = self._size if stop is None else min(stop, self._size)
        for at in range(start, stop, CHUNK_BYTES):
            if (found := self[at : min(at + CHUNK_BYTES + len(text), stop)].find(text)) >= 0:
                return at + found
        return -1

    def descriptor(self) -> int:
        """For a library that reads the file by itself, from the start, and closes it."""
        self._stream.flush()
        os.lseek(self._stream.fileno(), 0, os.SEEK_SET)
        return os.dup(self._stream.fileno())

    def stream(self, start: int = 0) -> io.BufferedReader:
        """A file object with a position of its own."""
        return io.BufferedReader(Cursor(self, start), CHUNK_BYTES)


class Cursor(io.RawIOBase):
    def __init__(self, content: Any, position: int = 0) -> None:
        """`content` has a length, and gives bytes for a slice."""
        self._content, self._position = content, position

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._position = max(0, offset + (0, self._position, len(self._content))[whence])
        return self._position

    def readinto(self, buffer: Any) -> int:
        data = self._content[self._position : self._position + len(buffer)]
        buffer[: len(data)] = data
        self._position += len(data)
        return len(data)


def encoding_error(place: str, encoding: str = "UTF-8") -> DataError:
    return DataError(
        f"{place} is not {encoding} text. Name the file's encoding with --encoding, such as "
        "cp1252 or utf-16, or its format with --format."
    )

"""A file's bytes, mapped: pipes, compression and encodings end here."""

import codecs
import io
import mmap
import shutil
import tempfile
from collections.abc import Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import IO, Any

from featcut.errors import DataError, UsageError

Content = mmap.mmap | bytes

MAX_UNPACKED_BYTES = 500 * 10**9
_CHUNK_BYTES = 1 << 22
_DISK_RESERVE = 1 << 26
_COMPRESSIONS = {b"\x1f\x8b": "gzip", b"\x28\xb5\x2f\xfd": "zstd", b"BZh91AY": "bz2"}


def file_content(path: Path, scratch: Path | None) -> Content:
    """The decompressed bytes. What cannot be mapped in place is first copied to `scratch`."""
    try:
        with path.open("rb") as stream:
            content = _mapped(stream) if path.is_file() else _spool(_chunks(stream), path, scratch)
    except OSError as error:
        raise DataError(f"Cannot read {path}: {error.strerror}. Check the path.") from error
    for magic, compression in _COMPRESSIONS.items():
        if content[: len(magic)] == magic:
            content = _spool(_unpacked(content, compression, path), path, scratch)
    if not len(content):
        raise DataError(f"{path} is empty. Export the table again.")
    return content


def utf8_content(content: Content, encoding: str, path: Path, scratch: Path | None) -> Content:
    """UTF-8 whose lines end in a line feed."""
    try:
        io.TextIOWrapper(io.BytesIO(), encoding)
    except LookupError:
        raise UsageError(f"--encoding '{encoding}' is unknown. Try cp1252 or utf-16.") from None
    line_feed = content.find(b"\n", 0)
    bare_returns = content.find(b"\r", 0, max(line_feed - 2, 0) if line_feed >= 0 else -1) >= 0
    if codecs.lookup(encoding).name == "utf-8" and not bare_returns:
        return content
    return _spool(_decoded(content, encoding, path), path, scratch)


def encoding_error(place: str, encoding: str = "UTF-8") -> DataError:
    return DataError(
        f"{place} is not {encoding} text. Name the file's encoding with --encoding, such as "
        "cp1252 or utf-16, or its format with --format."
    )


def _decoded(content: Content, encoding: str, path: Path) -> Iterator[bytes]:
    decoder = io.IncrementalNewlineDecoder(codecs.getincrementaldecoder(encoding)(), True)
    try:
        for start in range(0, len(content), _CHUNK_BYTES):
            stop = start + _CHUNK_BYTES
            yield decoder.decode(content[start:stop], stop >= len(content)).encode()
    except UnicodeError as error:
        raise encoding_error(str(path), encoding) from error


def _unpacked(content: Content, compression: str, path: Path) -> Iterator[bytes]:
    import pyarrow as pa
    from isal import igzip, igzip_lib  # much faster than zlib

    damaged: tuple[Any, ...] = (OSError, EOFError, igzip_lib.IsalError, pa.ArrowException)
    packed = pa.BufferReader(content)
    try:
        gzipped = compression == "gzip"
        yield from _chunks(
            igzip.open(packed) if gzipped else pa.CompressedInputStream(packed, compression)
        )
    except damaged as error:
        raise DataError(
            f"{path} is a damaged or cut-off {compression} file ({error}). Copy it again."
        ) from error


def _chunks(stream: IO[bytes]) -> Iterator[bytes]:
    return iter(partial(stream.read, _CHUNK_BYTES), b"")


def _spool(chunks: Iterable[bytes], path: Path, scratch: Path | None) -> Content:
    """The file has no name, so not even a kill leaves it behind."""
    folder = scratch or Path(tempfile.gettempdir())
    room = min(MAX_UNPACKED_BYTES, shutil.disk_usage(folder).free - _DISK_RESERVE)
    with tempfile.TemporaryFile(dir=folder) as spool:
        for chunk in chunks:
            if spool.tell() + len(chunk) > room:
                raise DataError(
                    f"{path} unpacks to more than {max(room, 0) / 1e9:.2f} GB, which is the "
                    f"limit or all that is free in {folder}. Free some space, or use Parquet."
                )
            spool.write(chunk)
        spool.flush()
        return _mapped(spool)


def _mapped(stream: IO[bytes]) -> Content:
    empty = stream.seek(0, io.SEEK_END) == 0
    return b"" if empty else mmap.mmap(stream.fileno(), 0, access=mmap.ACCESS_READ)

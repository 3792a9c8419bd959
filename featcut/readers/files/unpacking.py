"""Pipes, compression and encodings end here, each in a temporary copy."""

import codecs
import io
import re
import shutil
import tempfile
from collections.abc import Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import IO
from zipfile import ZipFile

from featcut.errors import DataError, UsageError
from featcut.readers.columns.names import some
from featcut.readers.files.content import CHUNK_BYTES, Content, encoding_error

MAX_UNPACKED_BYTES = 500 * 10**9
_DISK_RESERVE = 1 << 26
_MOST_LAYERS = 3
_COMPRESSION = re.compile(
    rb"(?P<gz>\x1f\x8b)|(?P<bz2>BZh[1-9](1AY|\x17rE))|(?P<xz>\xfd7zXZ\0)|(?P<zip>PK\x03\x04)"
    rb"|(?P<zst>\x28\xb5\x2f\xfd|[\x50-\x5f]\x2a\x4d\x18)"  # pzstd starts with a skippable frame
)
_NAMES = {"gz": "gzip", "bz2": "bzip2", "zst": "zstd"}
_WORKBOOK_MARKS = (b"[Content_Types].xml", b"mimetypeapplication/vnd.oasis")


def file_content(path: Path, scratch: Path | None) -> Content:
    """The decompressed bytes. What cannot be read in place is first copied to `scratch`."""
    try:
        stream = path.open("rb")
    except OSError as error:
        raise DataError(f"Cannot read {path}: {error.strerror}. Check the path.") from error
    if path.is_file():
        content = Content(path, stream, is_copy=False)
    else:
        content = spooled(_chunks(stream), path, scratch)
    for _ in range(_MOST_LAYERS):
        packed = _COMPRESSION.match(content[:8])
        if not packed or (packed["zip"] and (is_workbook(content) or is_sparse_archive(content))):
            break
        content = spooled(_unpacked(content, str(packed.lastgroup)), path, scratch)
    if not len(content):
        raise DataError(f"{path} is empty. Export the table again.")
    return content


def is_workbook(content: Content) -> bool:
    """Members are named in the clear, so this holds for a damaged one too."""
    ends = content[:CHUNK_BYTES] + content[-CHUNK_BYTES:]
    marked = any(mark in ends for mark in _WORKBOOK_MARKS)
    return ends.startswith(b"PK\x03\x04") and marked


def is_sparse_archive(content: Content) -> bool:
    """SciPy's .npz, whose last bytes list its members."""
    members = content[-4096:]
    return content[:4] == b"PK\x03\x04" and b"format.npy" in members and b"shape.npy" in members


def utf8_content(content: Content, encoding: str, scratch: Path | None) -> Content:
    """UTF-8 whose lines end in a line feed."""
    try:
        io.TextIOWrapper(io.BytesIO(), encoding)
    except LookupError:
        raise UsageError(f"--encoding '{encoding}' is unknown. Try cp1252 or utf-16.") from None
    line_feed = content.find(b"\n")
    bare_returns = content.find(b"\r", 0, max(line_feed - 2, 0) if line_feed >= 0 else None) >= 0
    if codecs.lookup(encoding).name == "utf-8" and not bare_returns:
        return content
    return spooled(_decoded(content, encoding), content.path, scratch)


def _decoded(content: Content, encoding: str) -> Iterator[bytes]:
    try:
        with io.TextIOWrapper(content.stream(), encoding) as text:
            while chunk := text.read(CHUNK_BYTES):
                yield chunk.encode()
    except UnicodeError as error:
        raise encoding_error(str(content.path), encoding) from error


def _unpacked(content: Content, compression: str) -> Iterator[bytes]:
    from xopen import xopen

    try:
        if compression == "zip":
            yield from _chunks(_only_member(content))
        else:
            yield from _chunks(xopen(content.stream(), "rb", threads=0, format=compression))
    except DataError, MemoryError:
        raise
    except Exception as error:  # each codec has errors of its own
        raise DataError(
            f"{content.path} is a damaged or cut-off {_NAMES.get(compression, compression)} file "
            f"({error}). Copy it again."
        ) from error


def _only_member(content: Content) -> IO[bytes]:
    archive = ZipFile(content.stream())
    # macOS adds hidden files.
    names = [name for name in archive.namelist() if name.rpartition("/")[2][:1] not in ("", ".")]
    if len(names) != 1:
        raise DataError(
            f"{content.path} is a zip archive of {len(names)} files ({some(names)}). "
            "Unpack it, and name the table's file or folder."
        )
    return archive.open(names[0])


def _chunks(stream: IO[bytes]) -> Iterator[bytes]:
    with stream:
        yield from iter(partial(stream.read, CHUNK_BYTES), b"")


def spooled(chunks: Iterable[bytes], path: Path, scratch: Path | None) -> Content:
    """The file has no name, so not even a kill leaves it behind."""
    folder = scratch or Path(tempfile.gettempdir())
    room = min(MAX_UNPACKED_BYTES, shutil.disk_usage(folder).free - _DISK_RESERVE)
    spool = tempfile.TemporaryFile(dir=folder)  # noqa: SIM115
    for chunk in chunks:
        if spool.tell() + len(chunk) > room:
            raise DataError(
                f"{path} unpacks to more than {max(room, 0) / 1e9:.2f} GB, which is the "
                f"limit or all that is free in {folder}. Free some space, or use Parquet."
            )
        spool.write(chunk)
    return Content(path, spool)

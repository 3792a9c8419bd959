"""Where `predict` and `transform` write: a file or a stream, which gets all or nothing."""

import os
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from itertools import chain
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO

import polars as pl

from featcut.cli.streams import require_standard_output
from featcut.errors import UsageError
from featcut.readers.files.companions import input_files
from featcut.readers.files.folders import is_part_name
from featcut.results.files import as_text_cells, replacing
from featcut.results.layout import MANIFEST, MODEL, PREVIOUS, PRIVATE
from featcut.results.manifest import own_files

_STANDARD_OUTPUT, _STANDARD_ERROR = 1, 2
_DESCRIPTOR_FOLDERS = (Path("/dev/fd"), Path("/proc/self/fd"))


def refuse_overwriting(output: Path, results: Path, inputs: list[Path], flag: str = "-o") -> None:
    target, folders = output.resolve(), [path for path in inputs if path.is_dir()]
    kept = [*inputs, *(results / name for name in (MODEL, MANIFEST, *own_files(results)))]
    kept += [file for path in inputs for file in input_files(path)]
    hidden = [(results / name).resolve() for name in (PRIVATE, PREVIOUS)]
    if output.is_file() and (
        any(file.exists() and file.samefile(output) for file in kept)
        or any(map(target.is_relative_to, hidden))
    ):
        raise UsageError(
            f"{flag} {output} would overwrite an input or a result. Choose another name."
        )
    for folder in folders:
        inside = target.is_relative_to(folder.resolve())
        if is_part_name(output.name) and output.suffix and inside:
            raise UsageError(
                f"{flag} {output} would become a part of {folder}. Choose another folder."
            )


def write_chunks(chunks: Iterable[pl.DataFrame], output: Path | None, exact: bool) -> None:
    """Unless `exact`, text in a CSV file is guarded against being run as a formula."""
    rest = iter(chunks)
    first = next(rest)  # most failures come here, before anything is written
    with suppress(BrokenPipeError), _opened(output) as stream:
        if output is not None and output.suffix.lower() == ".parquet":
            _write_parquet(first, rest, stream)
            return
        for chunk in chain([first], rest):
            table = chunk if exact else as_text_cells(chunk)
            stream.write(table.write_csv(include_header=chunk is first).encode())


def _write_parquet(first: pl.DataFrame, rest: Iterator[pl.DataFrame], stream: IO[bytes]) -> None:
    import pyarrow.parquet as pq

    schema = first.to_arrow().schema
    with pq.ParquetWriter(stream, schema, compression="lz4", use_dictionary=False) as writer:
        for chunk in chain([first], rest):
            writer.write_table(chunk.to_arrow())


@contextmanager
def _opened(output: Path | None) -> Iterator[IO[bytes]]:
    """Nothing arrives unless the block ends well."""
    descriptor = _descriptor(output)
    if output is not None and descriptor is None and (output.is_file() or not output.exists()):
        with replacing(output) as partial, partial.open("wb") as stream:
            yield stream
        return
    if descriptor == _STANDARD_OUTPUT:
        require_standard_output()
    with TemporaryFile() as spool:
        yield spool
        spool.seek(0)
        # A stream that the shell opened is written where it stands, so that `>>` appends.
        with open(descriptor or str(output), "wb", closefd=descriptor is None) as stream:
            shutil.copyfileobj(spool, stream)


def _descriptor(output: Path | None) -> int | None:
    if output is None or str(output) == "-":
        return _STANDARD_OUTPUT
    if output.parent in _DESCRIPTOR_FOLDERS and output.name.isdecimal():
        return int(output.name)
    if output.is_char_device() and output != Path("/dev/stdout"):
        return None
    for descriptor in (_STANDARD_OUTPUT, _STANDARD_ERROR) if output.exists() else ():
        if os.path.samestat(output.stat(), os.fstat(descriptor)):
            return descriptor
    return None

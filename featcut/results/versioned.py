"""JSON files that carry the format's version."""

import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

import msgspec

from featcut.errors import DataError

FORMAT_VERSION = 3
_NUMBERS = re.compile(rb"\[\n[-+.,\de\s]+\]")


def damaged(file: Path, cause: object) -> DataError:
    first_line = str(cause).partition("\n")[0][:120]
    return DataError(f"{file} is damaged ({first_line}). Run featcut again.")


def encode_json(content: msgspec.Struct) -> bytes:
    """Indented, but with each list of numbers on one line."""
    text = msgspec.json.format(msgspec.json.encode(content), indent=1)
    return _NUMBERS.sub(lambda found: b"".join(found[0].split()), text) + b"\n"


def decode_versioned[Content](
    file: Path, kind: type[Content], upgrade: Callable[[dict[str, Any]], Any] | None = None
) -> Content:
    """Checks the whole file against its type. `upgrade` turns version 1 into today's."""
    try:
        content = msgspec.json.decode(file.read_bytes(), type=dict)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise damaged(file, error) from error
    version = content.get("format_version")
    if not isinstance(version, int):
        raise damaged(file, "it has no format_version")
    if version > FORMAT_VERSION:
        raise DataError(f"{file} has format version {version}. Upgrade featcut to read it.")
    if version == 1 and upgrade is not None:
        content = upgrade(content)
    try:
        return msgspec.convert(content, kind, strict=version > 1)
    except (msgspec.ValidationError, RecursionError) as error:
        raise damaged(file, error) from error

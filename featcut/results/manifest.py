"""The list of the files in a results folder that are featcut's own."""

from pathlib import Path

import msgspec

from featcut.errors import DataError
from featcut.results.layout import MANIFEST


class Entry(msgspec.Struct):
    key: str  # of the stage's record
    files: list[str]
    source: str = ""  # the key of the data file
    labels: str = ""  # and that of the --labels file


class Manifest(msgspec.Struct):
    stages: dict[str, Entry]


def published(folder: Path) -> dict[str, Entry]:
    file = folder / MANIFEST
    try:
        return msgspec.json.decode(file.read_bytes(), type=Manifest).stages if file.exists() else {}
    except msgspec.DecodeError as error:
        raise DataError(f"{file} is damaged. Choose another --out.") from error


def own_files(folder: Path) -> set[str]:
    return {name for entry in published(folder).values() for name in entry.files}

"""The files that belong to a data file, such as the .bim and .fam of a .bed."""

import re
from pathlib import Path

from featcut.errors import DataError
from featcut.readers.columns.names import some
from featcut.readers.files.folders import table_files

_COMPRESSED = ("", ".gz", ".zst", ".bz2", ".xz")
_MATRIX = re.compile(r"(?s)([^.].*|)matrix\.mtx(\.\w+)?")
# By the ending of the data file's name: each companion, with the endings that it may have instead.
_COMPANIONS: dict[str, list[tuple[str, ...]]] = {
    ".bed": [(".bim",), (".fam",)],
    ".pgen": [(".pvar", ".bim"), (".psam", ".fam")],
    "matrix.mtx": [("features.tsv", "genes.tsv"), ("barcodes.tsv",)],
}


def _stem(path: Path, ending: str) -> str | None:
    names = (path.name.removesuffix(suffix) for suffix in _COMPRESSED)
    return next((name.removesuffix(ending) for name in names if name.endswith(ending)), None)


def _first(path: Path, stem: str, endings: tuple[str, ...]) -> Path | None:
    files = (path.parent / (stem + end + suffix) for end in endings for suffix in _COMPRESSED)
    return next(filter(Path.is_file, files), None)


def companions(path: Path, ending: str) -> list[Path]:
    """All of them, for a file of the kind that has this `ending`."""
    if (stem := _stem(path, ending)) is None:
        raise DataError(
            f"The name of {path} must end in {ending}, so that the files that go with it can be "
            "found. Rename it."
        )
    found = []
    for endings in _COMPANIONS[ending]:
        if (file := _first(path, stem, endings)) is None:
            raise DataError(f"{path} needs {stem}{endings[0]} beside it. Copy that file too.")
        found.append(file)
    return found


def matrices_in(folder: Path) -> list[Path]:
    """The MatrixMarket files of a 10x folder."""
    return sorted(file for file in folder.iterdir() if _MATRIX.fullmatch(file.name))


def only_matrix(path: Path) -> Path:
    found = matrices_in(path) if path.is_dir() else [path]
    if len(found) != 1:
        names = some(file.name for file in found)
        raise DataError(f"{path} holds several matrices ({names}). Name one of them.")
    return found[0]


def input_files(path: Path) -> list[Path]:
    """The files on which the table at `path` depends."""
    if path.is_dir():
        return [f for matrix in matrices_in(path) for f in input_files(matrix)] or table_files(path)
    beside = (
        _first(path, stem, endings)
        for ending, needed in _COMPANIONS.items()
        if (stem := _stem(path, ending)) is not None
        for endings in needed
    )
    return [path, *filter(None, beside)]

"""What DATA names: one table, or several tables of the same samples, each under a name."""

from pathlib import Path

from featcut.errors import UsageError

type Data = Path | dict[str, Path]


def parse_data(words: list[str]) -> Data:
    """Each is PATH or NAME=PATH. A path that exists is never split, so `year=2024/` stays whole."""
    tables: dict[str, Path] = {}
    for word in words:
        name, _, rest = word.partition("=")
        is_named = bool(name and rest) and "/" not in name and not Path(word).exists()
        path = Path(rest if is_named else word)
        if len(words) == 1 and not is_named:
            return path
        name = name if is_named else table_name(path)
        if not name or ":" in name or name in tables:
            fault = "Two blocks are" if name in tables else "A block cannot be"
            raise UsageError(f"{fault} named '{name}'. Give {path} another name, as NAME={path}.")
        tables[name] = path
    return tables


def table_name(path: Path) -> str:
    return path.absolute().name.partition(".")[0]


def paths_in(data: Data) -> list[Path]:
    return [data] if isinstance(data, Path) else list(data.values())


def as_words(data: Data) -> list[str]:
    return [str(data)] if isinstance(data, Path) else [f"{n}={path}" for n, path in data.items()]

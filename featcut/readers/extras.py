"""The libraries that only some formats need."""

from importlib import import_module
from pathlib import Path
from typing import Any

from featcut.errors import DataError


def optional_library(module: str, extra: str, path: Path) -> Any:
    try:
        return import_module(module)
    except ImportError:
        raise DataError(
            f"To read {path}, featcut needs {module}. Run: pip install 'featcut[{extra}]'"
        ) from None

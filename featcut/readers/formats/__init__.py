"""A module per format, named in `settings.Format`.

Each has `recognises(request)` and `open_table(request)`, and imports its library only to open.
"""

from collections.abc import Collection
from importlib import import_module
from pathlib import Path
from typing import get_args

from featcut.readers.request import Request
from featcut.readers.source import Source
from featcut.resources import Resources
from featcut.settings import Format, Settings


def open_source(
    path: Path,
    settings: Settings,
    resources: Resources,
    wanted: Collection[str],
    scratch: Path | None = None,
    is_labels: bool = False,
) -> Source:
    """The format is the one asked for, or else the first that recognises the file."""
    request = Request(path, settings, resources, wanted, scratch, is_labels)
    names = [settings.format] if settings.format and not path.is_dir() else get_args(Format)
    for name in names:
        module = import_module(f"{__name__}.{name}")
        if name == names[-1] or module.recognises(request):
            break
    source: Source = module.open_table(request)
    source.format = name
    return source

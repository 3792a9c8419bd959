"""Arrow's IPC file and stream. Feather is the former."""

from featcut.errors import DataError
from featcut.readers.request import Request
from featcut.readers.source import Source


def recognises(request: Request) -> bool:
    return request.content[:8].startswith((b"ARROW1\0", b"\xff\xff\xff\xff"))


def open_table(request: Request) -> Source:
    from featcut.readers.typed.ipc import IpcSource

    source = IpcSource(request)
    if not source.rows or not len(source.names):
        raise DataError(f"{request.path} has no rows or no columns. Export the table again.")
    return source

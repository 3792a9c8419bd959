"""The command line. Nothing numeric is imported until a command runs."""

import os
import signal
import sys
from contextlib import suppress

from featcut.allocator import tune_allocator


def main() -> None:
    tune_allocator()
    _stand_in_for_closed_streams()
    for interrupt in (signal.SIGINT, signal.SIGTERM):
        signal.signal(interrupt, lambda number, _: sys.exit(128 + number))
    from featcut.cli.commands import app
    from featcut.cli.streams import reported

    try:
        with reported():
            app(prog_name="featcut")
    except SystemExit as ending:
        for stream in (sys.stdout, sys.stderr):
            with suppress(OSError):
                stream.flush()
        # Every file is closed by now, and freeing gigabytes piece by piece only takes time.
        os._exit(int(ending.code or 0))


def _stand_in_for_closed_streams() -> None:
    """Otherwise the next file that is opened would take a stream's number, and get its text."""
    for name, mode in (("stdin", "r"), ("stdout", "w"), ("stderr", "w")):
        if getattr(sys, name) is None:
            setattr(sys, name, os.fdopen(os.open(os.devnull, os.O_RDWR), mode))

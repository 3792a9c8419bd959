"""The command line. Nothing numeric is imported until a command runs."""

import ctypes
import gc
import os
import signal
import sys
from contextlib import suppress

_M_TOP_PAD, _M_MMAP_THRESHOLD = -2, -3  # glibc's numbers for these settings


def main() -> None:
    gc.disable()  # the work makes few cycles, and many small objects that it would walk over
    _reuse_freed_memory()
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


def _reuse_freed_memory() -> None:
    """glibc gives each large array back at once, and the next one pays to get its pages again."""
    with suppress(AttributeError):  # another C library
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(_M_TOP_PAD, 32 << 20)
        mallopt(_M_MMAP_THRESHOLD, 32 << 20)


def _stand_in_for_closed_streams() -> None:
    """Otherwise the next file that is opened would take a stream's number, and get its text."""
    for name, mode in (("stdin", "r"), ("stdout", "w"), ("stderr", "w")):
        if getattr(sys, name) is None:
            setattr(sys, name, os.fdopen(os.open(os.devnull, os.O_RDWR), mode))

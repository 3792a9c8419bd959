"""The command line. Nothing numeric is imported until a command runs."""

import gc
import os
import signal
import sys


def main() -> None:
    gc.disable()  # the work makes few cycles, and many small objects that it would walk over
    for interrupt in (signal.SIGINT, signal.SIGTERM):
        signal.signal(interrupt, lambda number, _: sys.exit(128 + number))
    try:
        from featcut.cli.commands import app

        app(prog_name="featcut")
    except SystemExit as ending:
        sys.stdout.flush()
        sys.stderr.flush()
        # Every file is closed by now, and freeing gigabytes piece by piece only takes time.
        os._exit(int(ending.code or 0))

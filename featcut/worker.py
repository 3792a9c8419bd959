"""What a worker process runs: python -m featcut.worker SOCKET [MODULE ...]. See `processes.py`."""

import os
import pickle
import sys
import threading
import traceback
from contextlib import suppress
from importlib import import_module
from multiprocessing.connection import Connection
from queue import SimpleQueue

from featcut.allocator import tune_allocator


def main() -> None:
    parent, messages = Connection(int(sys.argv[1])), SimpleQueue[bytes]()

    def listen() -> None:
        """Beside the work, so that the worker ends with its parent even in a long task."""
        with suppress(EOFError, OSError):
            while True:
                messages.put(parent.recv_bytes())
        os._exit(0)

    threading.Thread(target=listen, daemon=True).start()
    tune_allocator()
    for module in sys.argv[2:]:
        import_module(module)
    sets = None
    while True:
        try:
            work, given = pickle.loads(messages.get())
            sets, answer = (given, None) if work is None else (sets, work(sets, given))
        except Exception as error:
            error.add_note(traceback.format_exc())
            answer = error
        with suppress(OSError):
            parent.send(answer)


if __name__ == "__main__":
    main()

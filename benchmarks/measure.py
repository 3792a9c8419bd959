"""Times a whole process, and watches its memory."""

import os
import subprocess
import threading
import time
from contextlib import suppress
from dataclasses import dataclass
from tempfile import TemporaryFile

import psutil


@dataclass(frozen=True)
class Measured:
    seconds: float
    private_bytes: int  # at the peak; mapped files are the page cache's, and do not count
    output: list[str]
    score: float | None = None


def measure(command: str, environment: dict[str, str]) -> Measured:
    with TemporaryFile("w+") as output:
        start, peak = time.perf_counter(), 0
        arguments = ["bash", "-o", "pipefail", "-c", command]
        process = subprocess.Popen(arguments, stdout=output, env=os.environ | environment)
        watched = psutil.Process(process.pid)
        waiter = threading.Thread(target=process.wait)  # it sees the end at once; polling does not
        waiter.start()
        while waiter.is_alive():
            with suppress(psutil.Error):
                uses = [each.memory_info() for each in (watched, *watched.children(True))]
                peak = max(peak, sum(use.rss - getattr(use, "shared", 0) for use in uses))
            waiter.join(0.2)
        seconds = time.perf_counter() - start
        if process.returncode not in (0, 3):
            raise SystemExit(f"exit {process.returncode}: {command}")
        output.seek(0)
        return Measured(seconds, peak, output.read().splitlines())


def warm(file) -> None:
    with file.open("rb", buffering=0) as stream:
        os.fsync(stream.fileno())
        while stream.read(1 << 24):
            pass

"""Memory settings for a process that does nothing but featcut's work."""

import ctypes
import gc
from contextlib import suppress

_M_TOP_PAD, _M_MMAP_THRESHOLD = -2, -3  # glibc's numbers for these settings


def tune_allocator() -> None:
    """glibc gives each large array back at once, and the next one pays to get its pages again."""
    gc.disable()  # the work makes few cycles, and many small objects that it would walk over
    with suppress(AttributeError):  # another C library
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(_M_TOP_PAD, 32 << 20)
        mallopt(_M_MMAP_THRESHOLD, 32 << 20)


def release_memory() -> None:
    """Between jobs in one process, since those settings keep what each has left behind."""
    gc.collect()
    with suppress(AttributeError):
        ctypes.CDLL(None).malloc_trim(0)

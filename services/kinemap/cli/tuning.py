"""Tunes Python and malloc for a command that fills large arrays in its own process, and then ends."""

import ctypes
import gc
import os
import platform
import resource
import sys
from contextlib import suppress

M_TRIM_THRESHOLD, M_MMAP_MAX, M_ARENA_MAX = -1, -4, -8  # from glibc's malloc.h
SWITCH_SECONDS = 2e-4  # NumPy waits this long for the GIL after each call while another thread imports; Python has 5 ms
HEAP_BYTES = 1 << 30  # of addresses, which take no memory until they are used


def tune_for_one_answer() -> None:
    """Avoids garbage collections, which find next to nothing, and page faults. A server must not use this.

    glibc returns each large array to the kernel, which must then clear fresh pages for the next. Here all threads and
    Arrow share one heap that never shrinks, which saves a seventh of an audit of 200,000 cases.
    """
    gc.disable()
    sys.setswitchinterval(SWITCH_SECONDS)
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # its threads would spin, with no work to come
    os.environ.setdefault("PYDANTIC_DISABLE_PLUGINS", "1")  # it would search every installed package for them
    is_limited = resource.getrlimit(resource.RLIMIT_AS)[0] != resource.RLIM_INFINITY  # threads need addresses too
    if is_limited or platform.libc_ver()[0] != "glibc":
        return
    for option, value in (M_ARENA_MAX, 1), (M_MMAP_MAX, 0), (M_TRIM_THRESHOLD, -1):
        ctypes.CDLL(None).mallopt(option, value)
    os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")
    import numpy as np

    with suppress(MemoryError):
        np.empty(HEAP_BYTES, np.uint8)  # NumPy asks for huge pages there, and the heap keeps that setting

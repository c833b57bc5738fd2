"""Settings of the C library's allocator."""

import ctypes

M_TRIM_THRESHOLD, M_MMAP_THRESHOLD, M_MMAP_MAX, M_ARENA_MAX = -1, -3, -4, -8  # from glibc's malloc.h
LARGE = 32 << 20  # bytes: the highest threshold that glibc takes


    """For the rest of this process, has glibc reuse what is freed. With another libc it does nothing.

    glibc would hand each array back to the kernel and fault the next one in, which takes a fifth of a job's time.
    `large` blocks are not for a job that imports a file, as Arrow's own allocator cannot use what is kept.
    """
    settings = {M_TRIM_THRESHOLD: -1, M_ARENA_MAX: 1} | ({M_MMAP_MAX: 0} if large else {M_MMAP_THRESHOLD: LARGE})
    if mallopt := getattr(ctypes.CDLL(None), "mallopt", None):
        for parameter, value in settings.items():
            mallopt(parameter, value)

"""Settings for a process that is only a proxy. A library must not touch these, so only the command applies them."""

import ctypes
import gc
import sys
from contextlib import suppress

from infold.engine.worker import BRIEF

_DESCRIPTORS = 65_536
_M_MMAP_THRESHOLD, _M_TRIM_THRESHOLD, _M_ARENA_MAX = -3, -1, -8


def tune() -> None:
    _allow_many_streams()
    _give_memory_back()
    sys.setswitchinterval(BRIEF)  # How long a stream can wait for a thread that is folding.
    # Parsing a large result makes many objects and no cycles, and the modules need never be looked at again.
    gc.freeze()
    gc.set_threshold(20_000, 10, 10)


def _allow_many_streams() -> None:
    """Each takes two descriptors, and macOS starts a process with 256."""
    if sys.platform != "win32":
        import resource

        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        wanted = _DESCRIPTORS if hard == resource.RLIM_INFINITY else min(hard, _DESCRIPTORS)
        if 0 <= soft < wanted:
            with suppress(OSError, ValueError):
                resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))


def _give_memory_back() -> None:
    """glibc would keep, for each thread, as much as that thread's largest request ever needed."""
    if sys.platform == "linux" and (mallopt := getattr(ctypes.CDLL(None), "mallopt", None)):
        mallopt(_M_ARENA_MAX, 1)
        mallopt(_M_MMAP_THRESHOLD, 1 << 20)
        mallopt(_M_TRIM_THRESHOLD, 4 << 20)

"""Settings for a process that is only a proxy. A library must not touch these, so only the command applies them."""

import ctypes
import gc
import os
import sys
import threading
from contextlib import suppress

_DESCRIPTORS = 65_536
_SWITCH_INTERVAL = 0.002  # The seconds that a stream can wait for a thread that is folding.
_M_MMAP_THRESHOLD, _M_TRIM_THRESHOLD, _M_ARENA_MAX = -3, -1, -8


def tune() -> None:
    _allow_many_streams()
    _give_memory_back()
    sys.setswitchinterval(_SWITCH_INTERVAL)
    # Parsing a large result makes many objects and no cycles, and the modules need never be looked at again.
    gc.freeze()
    gc.set_threshold(20_000, 10, 10)


def end_within(seconds: float) -> None:
    """Ends the process by then, even if a thread is stuck in a fold or waiting for the store.

    Python cannot stop a thread, and waits for each as it exits. The store loses nothing that it has committed.
    """
    deadline = threading.Timer(seconds, os._exit, [0])
    deadline.daemon = True
    deadline.start()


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

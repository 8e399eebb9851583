"""Settings for a process that is only a proxy. A library must not touch these, so only the command applies them."""

import asyncio
import ctypes
import gc
import os
import sys
import threading
from contextlib import suppress

from infold.runtime.worker import BRIEF

_DESCRIPTORS = 65_536
_TOGETHER, _FREE = 1, 0.01  # Seconds.
_M_MMAP_THRESHOLD, _M_TRIM_THRESHOLD, _M_ARENA_MAX = -3, -1, -8


def tune() -> None:
    _allow_many_streams()
    _give_memory_back()
    sys.setswitchinterval(BRIEF)  # How long a stream can wait for a thread that is folding.
    # Parsing a large result makes many objects and no cycles, and the modules need never be looked at again.
    gc.freeze()
    gc.set_threshold(20_000, 10, 10)


async def share_a_core() -> None:
    """Keeps the threads that every request passes through on one core, wherever the system has put the loop.

    Python runs one of them at a time anyway. On separate cores each finds the processor's caches cold, which makes a
    request half as dear again. They are let go now and then, so that the system can move them off a busy core.
    """
    if sys.platform == "linux":
        allowed, current = os.sched_getaffinity(0), ctypes.CDLL(None).sched_getcpu
        while (core := current()) >= 0:  # A sandbox may not say.
            _confine({core}, allowed)
            try:
                await asyncio.sleep(_TOGETHER)
            finally:
                _confine(allowed, allowed)
            await asyncio.sleep(_FREE)


def _confine(cores: set[int], for_others: set[int]) -> None:
    for thread in threading.enumerate():
        is_usual = thread.name.startswith(("MainThread", "infold-fold", "infold-ledger"))
        if sys.platform == "linux" and thread.native_id:
            with suppress(OSError):  # The thread has ended, or a sandbox forbids this.
                os.sched_setaffinity(thread.native_id, cores if is_usual else for_others)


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

"""What the machine offers."""

from __future__ import annotations

import os
import signal
import sys
from contextlib import suppress
from threading import Thread
from time import sleep

_M_ARENA_MAX = -8


def cores() -> int:
    """How many processors this process may use."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def share_one_heap() -> None:
    """Have threads reuse each other's freed memory.

    glibc gives each thread a heap of its own, which keeps the room of the largest arrays that the thread has made.
    Under the interpreter's lock, that gains no speed.
    """
    if sys.platform == "linux":
        from ctypes import CDLL

        with suppress(AttributeError):  # another C library
            CDLL(None).mallopt(_M_ARENA_MAX, 1)


def work_for(parent: int) -> None:
    """Make this worker process end when its parent does, even if that is killed."""

    def end_with_parent() -> None:
        while os.getppid() == parent:
            sleep(0.2)
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C reaches the whole group, and is the parent's to handle
    Thread(target=end_with_parent, daemon=True).start()

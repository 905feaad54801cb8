"""Ends a process with all that it started. Run as a script, it outlives a killed acquire to end its subprocesses.

The script reads a process's number on each line, or its negative once that process is gone. It imports nothing of
acquire's.
"""

import contextlib
import os
import signal
import sys

HAS_GROUPS = hasattr(os, "killpg")
_SIGKILL = 9  # Windows lacks the name, and ends a process at once whatever the number.


def end_group(leader: int, *, gently: bool = False) -> None:
    """Signal a POSIX process group, which may outlive its leader."""
    with contextlib.suppress(OSError):
        os.killpg(leader, signal.SIGTERM if gently else _SIGKILL)


def end_descendants(pid: int, *, gently: bool = False) -> None:
    """End a running process and its descendants, on any system. Windows has no gentle way."""
    import psutil

    with contextlib.suppress(psutil.Error):
        parent = psutil.Process(pid)
        for process in [parent, *parent.children(recursive=True)]:
            with contextlib.suppress(OSError):
                os.kill(process.pid, signal.SIGTERM if gently else _SIGKILL)


if __name__ == "__main__":
    running: set[int] = set()
    for number in map(int, sys.stdin):
        running = running | {number} if number > 0 else running - {-number}
    for number in running:
        (end_group if sys.argv[1] == "groups" else end_descendants)(number)

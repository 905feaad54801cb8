"""A process that outlives a killed acquire just long enough to kill its trials.

It reads a process group's number on each line, or its negative once that group is gone. It is run
as a script, and imports nothing of acquire's.
"""

import contextlib
import os
import signal
import sys

if __name__ == "__main__":
    groups: set[int] = set()
    for group in map(int, sys.stdin):
        groups = groups | {group} if group > 0 else groups - {-group}
    for group in groups:
        with contextlib.suppress(OSError):
            os.killpg(group, signal.SIGKILL)

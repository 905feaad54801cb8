"""Who is working on a proposal. A lease lasts as long as its process."""

import socket

import psutil

RELEASED = ""
"""The holder of a proposal that is ours to answer, but that no process is working on."""


def this_process() -> str:
    return _identity(psutil.Process())


def is_alive(holder: str) -> bool:
    """A SQLite file serves one host, so a holder from another host came along in a copy, and is gone."""
    if holder == RELEASED:
        return False
    try:
        process = psutil.Process(int(holder.split(" ")[0]))
        return _identity(process) == holder and process.status() != psutil.STATUS_ZOMBIE
    except psutil.Error:
        return False


def _identity(process: psutil.Process) -> str:
    # The start time tells a process from a later one with the same number.
    return f"{process.pid} {process.create_time():.1f} {socket.gethostname()}"

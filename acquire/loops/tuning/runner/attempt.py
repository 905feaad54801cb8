"""Describes one run of one trial, and how it ended."""

import signal
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from acquire.loops.core.processes import Process
from acquire.loops.tuning.runner.early_stopping import StoppingMonitor
from acquire.loops.tuning.runner.parse_output import OutputParser
from acquire.spaces.parameters import Point

# These come from outside: a scheduler, the kernel's memory killer, a person. The others are crashes.
# POSIX fixes their numbers, and Windows lacks some of their names.
_KILLS = (1, 2, 9, 15)  # SIGHUP, SIGINT, SIGKILL and SIGTERM.


@dataclass(frozen=True)
class Attempt:
    """One run of a trial. `environment` is added to that of its process.

    With a fidelity, `checkpoint` is the folder that the trial shares with the earlier looks at its setting.
    """

    point: Point
    log: Path
    environment: dict[str, str]
    output: OutputParser
    monitor: StoppingMonitor
    checkpoint: str | None = None

    def is_hopeless(self) -> bool:
        """Return whether the trial should stop early. Call it after each progress report."""
        return self.monitor.is_hopeless(self.output.settled_curve)


@dataclass(frozen=True)
class Ending:
    state: Literal["done", "failed", "stopped", "killed", "interrupted"]
    remark: str | None = None


def log_tail(log: Path, most: int) -> bytes:
    """Read the end of a trial's log, up to `most` bytes."""
    with log.open("rb") as file:
        file.seek(max(log.stat().st_size - most, 0))
        return file.read()


def ending_of(process: Process, timeout: float | None, complaint: str) -> Ending | None:
    """Return how a process that has exited ended, or None if it ended well and by itself.

    `complaint` is the last thing that it said.
    """
    status = process.status or 0
    if process.cause:
        timed_out = Ending("failed", f"it timed out after {timeout or 0:g} s")
        return {"timeout": timed_out, "hopeless": Ending("stopped"), "interrupt": Ending("interrupted")}[process.cause]
    if status < 0:
        name = signal.strsignal(-status) or "unknown"
        return Ending("killed" if -status in _KILLS else "failed", f"it got signal {-status} ({name})")
    return Ending("failed", f"it exited with status {status}: {complaint}".removesuffix(": ")) if status else None

"""One run of one trial, and how it ended."""

import signal
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from acquire.data.parameters import Point
from acquire.loops.tuning.running.children import Child
from acquire.loops.tuning.running.stopping import Lookout
from acquire.loops.tuning.running.transcript import Transcript

# These come from outside: a scheduler, the kernel's memory killer, a person. The others are crashes.
_KILLS = (signal.SIGKILL, signal.SIGTERM, signal.SIGHUP, signal.SIGINT)
_TAIL_BYTES = 2000


@dataclass(frozen=True)
class Attempt:
    """`environment` is added to a child's."""

    point: Point
    log: Path
    environment: dict[str, str]
    transcript: Transcript
    lookout: Lookout

    def is_hopeless(self) -> bool:
        """To be asked after each progress report."""
        return self.lookout.is_hopeless(self.transcript.curve)


@dataclass(frozen=True)
class Ending:
    state: Literal["done", "failed", "stopped", "killed", "interrupted"]
    remark: str | None = None


def ending_of(child: Child, attempt: Attempt, timeout: float | None) -> Ending | None:
    """Of a child that has exited. None if it ended well, of its own accord."""
    status = child.status or 0
    if child.cause:
        timed_out = Ending("failed", f"it timed out after {timeout or 0:g} s")
        return {"timeout": timed_out, "hopeless": Ending("stopped"), "interrupt": Ending("interrupted")}[child.cause]
    if status < 0:
        name = signal.strsignal(-status) or "unknown"
        return Ending("killed" if -status in _KILLS else "failed", f"it got signal {-status} ({name})")
    return Ending("failed", f"it exited with status {status}{_last_words(attempt)}") if status else None


def _last_words(attempt: Attempt) -> str:
    """The log's last line, as the end of a remark. Output can overtake an error, so errors come first."""
    log = attempt.log
    with log.open("rb") as file:
        file.seek(max(log.stat().st_size - _TAIL_BYTES, 0))
        lines = file.read().decode(errors="replace").replace("\0", "").strip().splitlines()
    lines = [line for line in lines if line.strip() and line.strip() not in attempt.transcript.recent] or lines
    return f": {lines[-1].strip()[:300]}" if lines else ""

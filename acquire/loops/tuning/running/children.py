"""Child processes that are read line by line, and that end, with all that they started, when told to."""

import contextlib
import os
import select
import signal
import subprocess
import sys
import time
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import IO, Literal

Cause = Literal["timeout", "hopeless", "interrupt"]

_PATIENCE = 0.05
_SECONDS_TO_CLEAN_UP = 3.0
_LONGEST_LINE = 2**20


class Family:
    """All the children of one run. They die with it, even if it is killed."""

    def __init__(self) -> None:
        self.is_closing = False
        script = Path(__file__).with_name("guard.py")
        self._guard = subprocess.Popen(
            [sys.executable, "-I", "-S", script],
            stdin=subprocess.PIPE, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, bufsize=0,
            start_new_session=True,
        )  # fmt: skip

    def watch(self, group: int) -> None:
        """A negative number ends the watch on that group."""
        assert self._guard.stdin
        with contextlib.suppress(BrokenPipeError):
            self._guard.stdin.write(b"%d\n" % group)

    def close(self) -> None:
        self.is_closing = True
        self._guard.communicate()


class Child:
    """It has a process group of its own, so Ctrl-C reaches only us, and a signal from us reaches its children too."""

    def __init__(
        self, family: Family, arguments: Sequence[str], folder: str, environment: Mapping[str, str], log: IO[bytes],
        *, listens: bool = False,
    ) -> None:  # fmt: skip
        self.cause: Cause | None = None
        self._family, self._kill_at, self._unread = family, float("inf"), list[bytes]([b""])
        self._process = subprocess.Popen(
            arguments, cwd=folder, env={**os.environ, "PYTHONUNBUFFERED": "1", **environment}, bufsize=0,
            stdin=subprocess.PIPE if listens else subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=log,
            start_new_session=True,
        )  # fmt: skip
        family.watch(self._process.pid)

    @property
    def status(self) -> int | None:
        """The exit status, or minus a signal's number; None while it runs."""
        return self._process.poll()

    def say(self, line: str) -> None:
        assert self._process.stdin
        with contextlib.suppress(BrokenPipeError):  # `lines` will find that it is gone.
            content = f"{line}\n".encode()
            while content:
                content = content[self._process.stdin.write(content) :]

    def lines(self, timeout: float | None, copy: IO[bytes] | None = None) -> Iterator[str]:
        """Its standard output, until it exits. Reading may be broken off, and taken up by another call."""
        assert self._process.stdout
        deadline, pipes = time.monotonic() + (timeout or float("inf")), [self._process.stdout]
        while True:
            while len(self._unread) > 1:
                yield self._unread.pop(0).decode(errors="replace")
            # Looked up before the pipe is, so that its last words are never missed.
            if has_exited := self.status is not None:
                self._signal(signal.SIGKILL)
            else:
                self._enforce(deadline)
            if select.select(pipes, [], [], 0 if has_exited else _PATIENCE if pipes else 0.001)[0]:
                chunk = os.read(pipes[0].fileno(), 2**16)
                pipes = pipes if chunk else []
                if copy:
                    copy.write(chunk)
                self._unread = (self._unread[0][-_LONGEST_LINE:] + chunk).replace(b"\r", b"\n").split(b"\n")
            elif has_exited:
                yield self._unread.pop().decode(errors="replace")
                self._unread = [b""]
                return

    def end(self, cause: Cause) -> None:
        if self.cause is None and self.status is None:
            self.cause, self._kill_at = cause, time.monotonic() + _SECONDS_TO_CLEAN_UP
            self._signal(signal.SIGTERM)

    def close(self) -> None:
        self._signal(signal.SIGKILL)
        with self._process:
            self._family.watch(-self._process.pid)

    def _enforce(self, deadline: float) -> None:
        if self._family.is_closing or time.monotonic() > deadline:
            self.end("interrupt" if self._family.is_closing else "timeout")
        if time.monotonic() > self._kill_at:
            self._signal(signal.SIGKILL)

    def _signal(self, number: int) -> None:
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.killpg(self._process.pid, number)

"""Runs a user's program: a trial, a labeller or a suggester. It is read line by line, and no shell is involved."""

import contextlib
import os
import re
import shlex
import shutil
import subprocess
import sys
import threading
import uuid
from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from queue import Empty, Queue
from time import monotonic
from typing import IO, Literal, NamedTuple, Self

from acquire.errors import InputError
from acquire.loops.core import reaper

Cause = Literal["timeout", "hopeless", "interrupt"]

_IS_WINDOWS = os.name == "nt"
_OWN_CONSOLE_GROUP = 0x200 if _IS_WINDOWS else 0  # CREATE_NEW_PROCESS_GROUP, which Ctrl-C does not reach.
_POLL_SECONDS = 0.05
_SECONDS_TO_CLEAN_UP = 3.0
_LONGEST_LINE = 2**26
_MOST_CHUNKS_WAITING = 16


def command_words(command: str | Sequence[object], flag: str = "") -> list[str]:
    """Split a command as a shell would. On Windows, a backslash is part of a path."""
    if not isinstance(command, str):
        return [str(word) for word in command]
    words = shlex.shlex(command, posix=True)
    words.whitespace_split, words.commenters, words.escape = True, "", "" if _IS_WINDOWS else "\\"
    try:
        return list(words)
    except ValueError as error:
        raise InputError(f"{flag} {command!r} is not a command ({error}). Check its quotes.".lstrip()) from None


def find_program(program: str, folder: str) -> str | None:
    """Return the path of a program that is on PATH, or that is named by a path from `folder`."""
    return shutil.which(os.path.join(folder, program) if os.path.dirname(program) else program)


class Line(NamedTuple):
    text: str
    is_stderr: bool = False


class ProcessSet:
    """All the subprocesses of one run. They die with it, even if it is killed."""

    def __init__(self) -> None:
        self.is_closing = False
        self._reaper = subprocess.Popen(
            [sys.executable, "-P", reaper.__file__, "groups" if reaper.HAS_GROUPS else "descendants"],
            stdin=subprocess.PIPE, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, bufsize=0,
            start_new_session=reaper.HAS_GROUPS, creationflags=_OWN_CONSOLE_GROUP,
        )  # fmt: skip

    def watch(self, pid: int) -> None:
        """Have the reaper watch a process or, with a negative number, stop watching it."""
        assert self._reaper.stdin
        with contextlib.suppress(OSError, ValueError):  # It may be gone, or closed.
            self._reaper.stdin.write(b"%d\n" % pid)

    def close(self) -> None:
        self.is_closing = True
        self._reaper.communicate()


class Process:
    """A subprocess whose output is read as it comes. Use it in a `with` block, or else `close` it.

    One of a set of `processes` has a group of its own: Ctrl-C reaches only us, and what it leaves running ends with it.
    Any other shares our terminal. `stdin` and `stderr` are as for `subprocess.Popen`, and with PIPE, `lines` has the
    standard error too. All that is read is also copied to `log`.
    """

    def __init__(
        self, arguments: Sequence[str], folder: str, environment: Mapping[str, str], *,
        processes: ProcessSet | None = None, stdin: IO[bytes] | int = subprocess.DEVNULL,
        stderr: IO[bytes] | int | None = None, log: IO[bytes] | None = None,
    ) -> None:  # fmt: skip
        self.cause: Cause | None = None
        self._processes, self._log, self._kill_at = processes, log, float("inf")
        self._has_group = processes is not None and reaper.HAS_GROUPS
        self._chunks = Queue[tuple[bytes | None, bool]](_MOST_CHUNKS_WAITING)
        self._unread = deque[Line]()
        # What it started may keep its pipes open for ever, so we mark the end of its output ourselves.
        self._end_mark = uuid.uuid4().hex.encode() + b"\n"
        pipes = [os.pipe() for _ in range(2 if stderr == subprocess.PIPE else 1)]
        defaults = {"PYTHONUNBUFFERED": "1"} | ({"PYTHONIOENCODING": "utf-8"} if _IS_WINDOWS else {})
        try:
            self._process = subprocess.Popen(
                arguments, cwd=folder, env={**os.environ, **defaults, **environment}, bufsize=0,
                stdin=stdin, stdout=pipes[0][1], stderr=pipes[1][1] if stderr == subprocess.PIPE else stderr,
                start_new_session=self._has_group, creationflags=_OWN_CONSOLE_GROUP if processes else 0,
            )  # fmt: skip
        except BaseException:
            for reading, writing in pipes:
                os.close(reading)
                os.close(writing)
            raise
        if processes:
            processes.watch(self._process.pid)
        self._open_streams = len(pipes)
        # Threads, because Windows cannot wait on several pipes at once.
        for (reading, _), is_stderr in zip(pipes, (False, True), strict=False):
            threading.Thread(target=self._read, args=(reading, is_stderr), daemon=True).start()
        threading.Thread(target=self._await_exit, args=([writing for _, writing in pipes],), daemon=True).start()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @property
    def status(self) -> int | None:
        """The exit status, or minus a signal's number; None while it runs."""
        return self._process.returncode

    @property
    def has_unread_lines(self) -> bool:
        """Whether `lines` can give another without waiting."""
        return bool(self._unread)

    def send(self, line: str) -> None:
        assert self._process.stdin
        with contextlib.suppress(OSError):  # `lines` will find that it is gone.
            content = f"{line}\n".encode()
            while content:
                content = content[self._process.stdin.write(content) :]

    def lines(self, timeout: float | None = None) -> Iterator[Line]:
        """Yield its output until it exits. Reading may be broken off, and resumed by another call.

        Each stream's lines come in order, but nothing is promised about the order between the two.
        """
        deadline = monotonic() + (timeout or float("inf"))
        while self._unread or self._open_streams:
            if self._unread:
                yield self._unread.popleft()
                continue
            self._enforce(deadline)
            with contextlib.suppress(Empty):
                self._take(*self._chunks.get(timeout=_POLL_SECONDS))

    def end(self, cause: Cause) -> None:
        """Ask it to stop. It is killed if it has not done so within a few seconds."""
        if self.cause is None and self.status is None:
            self.cause, self._kill_at = cause, monotonic() + _SECONDS_TO_CLEAN_UP
            self._stop(gently=True)

    def close(self) -> None:
        self._stop()
        # Ctrl-C may have come just as the end of a stream was taken, so this does not wait for one for ever.
        with contextlib.suppress(Empty):
            while self._open_streams:
                self._take(*self._chunks.get(timeout=_SECONDS_TO_CLEAN_UP))
        with self._process:
            if self._processes:
                self._processes.watch(-self._process.pid)

    def _take(self, chunk: bytes | None, is_stderr: bool) -> None:
        if chunk is None:
            self._open_streams -= 1
            return
        if self._log:
            self._log.write(chunk)
        self._unread.extend(Line(line.decode(errors="replace"), is_stderr) for line in chunk.splitlines())

    def _read(self, pipe: int, is_stderr: bool) -> None:
        """Queue a pipe's content in chunks of whole lines, and then None. A progress bar's return ends a line too."""
        pending, has_ended = bytearray(), False
        with open(pipe, "rb", buffering=0) as stream:
            while not has_ended:
                pending += (chunk := stream.read(2**16))
                if chunk and len(pending) < _LONGEST_LINE and not re.search(rb"[\r\n]", chunk):
                    continue
                cut = max(pending.rfind(b"\n"), pending.rfind(b"\r")) + 1 or len(pending)
                whole, mark, _ = pending[:cut].partition(self._end_mark)
                del pending[:cut]
                has_ended = bool(mark) or not chunk
                self._chunks.put((bytes(whole), is_stderr))
        self._chunks.put((None, is_stderr))

    def _await_exit(self, pipes: Sequence[int]) -> None:
        self._process.wait()
        self._stop()
        for pipe in pipes:
            with contextlib.suppress(OSError), open(pipe, "wb") as stream:
                stream.write(self._end_mark)

    def _enforce(self, deadline: float) -> None:
        if self._processes and self._processes.is_closing:
            self.end("interrupt")
        elif monotonic() > deadline:
            self.end("timeout")
        if monotonic() > self._kill_at:
            self._stop()

    def _stop(self, *, gently: bool = False) -> None:
        if self._has_group:
            reaper.end_group(self._process.pid, gently=gently)
        elif self.status is None:
            reaper.end_descendants(self._process.pid, gently=gently)

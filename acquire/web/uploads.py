"""Keeps uploaded files while they are in use. The browser knows one by a random key, and never by a path."""

import os
import secrets
import shutil
import tempfile
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path, PureWindowsPath
from typing import Annotated

from fastapi import Depends, Request

from acquire.data.files.read import format_of
from acquire.errors import InputError, listed
from acquire.loops.core.batch_files import file_stem
from acquire.notes import gathered_notes
from acquire.web.wording import plain

# None of these can name another file, as a space or a folder of pictures can.
TABLE_FORMATS = (".csv", ".tsv", ".txt", ".xlsx", ".ris", ".parquet", ".jsonl", ".ndjson")
_MOST_KEPT = 10


class Uploads:
    """The latest uploads, each in a temporary folder of its own, under the name that it came with."""

    def __init__(self) -> None:
        self._folder, self._lock = tempfile.TemporaryDirectory(prefix="acquire-uploads-"), threading.Lock()
        self._paths: dict[str, Path] = {}

    def add(self, name: str, content: bytes, formats: tuple[str, ...] = TABLE_FORMATS) -> str:
        """Store a file, and return its key."""
        given = Path(PureWindowsPath(name).name)  # It splits at either kind of slash.
        if (suffix := format_of(given)) not in formats:
            raise InputError(f"{given.name!r} is not a kind of table that can be read. Save it as {listed(formats)}.")
        suffix += ".gz" if given.suffix.lower() == ".gz" else ""
        key = secrets.token_hex(16)
        path = Path(self._folder.name, key, file_stem(given.name[: -len(suffix)]) + suffix)
        path.parent.mkdir()
        path.write_bytes(content)
        with self._lock:
            self._paths[key] = path
            dropped = list(self._paths)[:-_MOST_KEPT]
        for old in dropped:
            self.remove(old)
        return key

    def path(self, key: str) -> Path:
        if (path := self._paths.get(key)) is None:
            raise InputError("The server no longer has that file. Choose it again.")
        return path

    def remove(self, key: str) -> None:
        if path := self._paths.pop(key, None):
            shutil.rmtree(path.parent, ignore_errors=True)

    def close(self) -> None:
        self._folder.cleanup()


@contextmanager
def messages_about(path: Path, reword: Callable[[str], str] = str) -> Iterator[list[str]]:
    """Collect the block's notes in plain words. They, and any refusal, name the file without its temporary folder."""
    folder, texts = f"{path.parent}{os.sep}", list[str]()
    try:
        with gathered_notes() as notes:
            yield texts
    except InputError as error:
        raise InputError(reword(str(error).replace(folder, ""))) from None
    texts += filter(None, (plain(reword(note.replace(folder, ""))) for note in notes))


async def _content_of(request: Request) -> bytes:
    return await request.body()


Content = Annotated[bytes, Depends(_content_of)]
"""A request's whole body, which is the file."""

"""Notes tell users what was made of their input. They go to the `acquire` logger."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

logger = logging.getLogger("acquire")
_held: ContextVar[list[tuple[int, str]] | None] = ContextVar("held_notes", default=None)


def note(text: str, level: int = logging.WARNING) -> None:
    held = _held.get()
    if held is None:
        logger.log(level, "%s", text)
    else:
        held.append((level, text))


def inform(text: str) -> None:
    """Give a note that needs no attention: the command shows it, and Python only on request."""
    note(text, logging.INFO)


@contextmanager
def _holding() -> Iterator[list[tuple[int, str]]]:
    held: list[tuple[int, str]] = []
    token = _held.set(held)
    try:
        yield held
    finally:
        _held.reset(token)


@contextmanager
def gathered_notes() -> Iterator[list[str]]:
    """Collect the block's notes instead of logging them. The list is filled when the block ends."""
    texts: list[str] = []
    with _holding() as held:
        yield texts
    texts += dict.fromkeys(text for _, text in held)


@contextmanager
def held_notes(*, drop: bool = False) -> Iterator[None]:
    """Give the block's notes only if it succeeds, so that refused input gets one message. Or `drop` them."""
    with _holding() as held:
        yield
    for level, text in dict.fromkeys([] if drop else held):
        note(text, level)

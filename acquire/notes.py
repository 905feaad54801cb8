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
    """A note that needs no attention: the command shows it, and Python only on request."""
    note(text, logging.INFO)


@contextmanager
def gathered_notes() -> Iterator[list[str]]:
    """The list has the block's notes once that has ended. They are not logged."""
    held: list[tuple[int, str]] = []
    texts: list[str] = []
    token = _held.set(held)
    try:
        yield texts
    finally:
        _held.reset(token)
    texts += dict.fromkeys(text for _, text in held)


@contextmanager
def held_notes(*, drop: bool = False) -> Iterator[None]:
    """Give the block's notes only if it succeeds, so that refused input gets one message. Or `drop` them."""
    held: list[tuple[int, str]] = []
    token = _held.set(held)
    try:
        yield
    finally:
        _held.reset(token)
    for level, text in dict.fromkeys([] if drop else held):
        note(text, level)

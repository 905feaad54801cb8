"""Defines the errors that acquire raises on purpose, and helps to word them."""

import os
import re
import shlex
import subprocess
from collections.abc import Iterable
from difflib import get_close_matches


class AcquireError(Exception):
    """Something went wrong outside acquire, such as a labeller that crashed. Stored answers are safe."""


class InputError(AcquireError, ValueError):
    """The input is wrong and nothing was changed. The message gives the cause, the place and the fix."""


def nearest(word: str, choices: Iterable[str], cutoff: float = 0.6) -> str | None:
    by_folded = {choice.casefold(): choice for choice in choices}
    matches = get_close_matches(word.casefold(), by_folded, n=1, cutoff=cutoff)
    return by_folded[matches[0]] if matches else None


def listed(names: Iterable[object], most: int = 12) -> str:
    words = [str(name) for name in names]
    rest = f" and {len(words) - most:,} more" if len(words) > most else ""
    return ", ".join(words[:most]) + rest


def suggest(word: str, choices: Iterable[str]) -> str:
    """Word the end of a message about an unknown name: the nearest choice, and all of them."""
    choices = list(choices)
    close = nearest(word, choices)
    return (f"Did you mean {close!r}? " if close else "") + f"Choose from: {listed(choices, 20)}."


def counted(count: int, noun: str, plural: str | None = None) -> str:
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"


def as_typed(words: Iterable[str]) -> str:
    """Write a command as this system's shell takes it. Windows knows no single quotes."""
    return subprocess.list2cmdline(words) if os.name == "nt" else shlex.join(words)


def without_passwords(text: str) -> str:
    """Hide the password of any database URL in the text, even a mistyped one."""
    text = re.sub(r"(?i)((?:password|secret|scram_\w+_key)=)(?:'[^']*'|[^&\s]+)", r"\1***", text)
    # A user name may hold an @ too. No password follows a drive's letter, or a port that a query comes after.
    return re.sub(r"(\w\w(?<!sqlite):/+[^:/\s]*):(?!\d+[/,][^@]*\?\w+=).*@", r"\1:***@", text)

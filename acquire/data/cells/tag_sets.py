"""Stores a set of tags as one text: its sorted tags joined by bars, or `none`. Plain Python, for `status`."""

from collections.abc import Iterable

SEPARATOR, NO_TAG = "|", "none"


def tags_in(answer: str | None) -> list[str]:
    return [] if not answer or answer.lower() == NO_TAG else answer.split(SEPARATOR)


def joined(tags: Iterable[str]) -> str:
    return SEPARATOR.join(sorted(set(tags))) or NO_TAG

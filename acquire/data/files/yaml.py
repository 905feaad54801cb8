"""Reads YAML 1.2, where 1e-5 is a number and `no` is text. JSON is YAML too."""

import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from acquire.data.files.read import decode, file_bytes
from acquire.errors import InputError

YAML_FORMATS = (".yaml", ".yml", ".json")
_LARGEST, _DEEPEST, _MOST_NODES = 2**20, 20, 500_000


def read_yaml(path: Path) -> object:
    """Parse a YAML file. Errors leave the file's name to the caller."""
    from ruamel.yaml import YAML
    from ruamel.yaml.constructor import SafeConstructor
    from ruamel.yaml.error import YAMLError

    class DatesAsText(SafeConstructor):
        pass

    DatesAsText.add_constructor("tag:yaml.org,2002:timestamp", SafeConstructor.construct_yaml_str)
    reader = YAML(typ="safe", pure=True)
    reader.Constructor = DatesAsText
    if path.stat().st_size > _LARGEST or len(text := decode(file_bytes(path))) > _LARGEST:
        raise InputError("it is over 1 MiB, the limit for YAML. Give many rows as a table.")
    try:
        _check_size(_checking_commas(YAML(typ="safe", pure=True).parse(text), text))
        return reader.load(text)
    except (YAMLError, ValueError) as error:
        if isinstance(error, InputError):
            raise
        mark, problem = getattr(error, "problem_mark", None), getattr(error, "problem", error)
        place = f"line {mark.line + 1} " if mark else "it "
        raise InputError(f"{place}is not valid YAML ({problem}). Check its brackets and indentation.") from None


def _checking_commas(events: Iterable[Any], text: str) -> Iterator[Any]:
    """Pass the events on, but refuse `[0,5, 1,5]`, four numbers to YAML, by its commas with and without a space."""
    before, tight, is_spaced = None, None, False
    for event in events:
        if not hasattr(event, "value"):
            before, tight, is_spaced = None, None, False
        else:
            gap = text[before.end_mark.index : event.start_mark.index] if before else ""
            is_spaced |= gap == ", "
            if before and gap == ",":
                tight = re.fullmatch(r"[+-]?\d+,\d+", text[before.start_mark.index : event.end_mark.index]) or tight
            if tight and is_spaced:
                raise InputError(
                    f"line {event.start_mark.line + 1} has {tight[0]}, which could be one number or two. "
                    "Write one with a decimal point and no grouping, or two with a space after the comma."
                )
            before = event
        yield event


def _check_size(events: Iterable[object]) -> None:
    """Refuse a document that is too deep or too large, counting each alias as all that it stands for."""
    from ruamel.yaml.events import AliasEvent, CollectionEndEvent, CollectionStartEvent, ScalarEvent

    sizes: dict[str | None, int] = {}
    opened: list[tuple[str | None, int]] = []
    nodes = 0
    for event in events:
        if isinstance(event, CollectionStartEvent):
            opened.append((event.anchor, nodes))
            sizes[event.anchor] = _MOST_NODES  # For an alias inside what it names.
        elif isinstance(event, CollectionEndEvent):
            anchor, before = opened.pop()
            sizes[anchor] = nodes - before
        if isinstance(event, AliasEvent):
            nodes += sizes.get(event.anchor, 1)
        elif isinstance(event, ScalarEvent | CollectionStartEvent):
            nodes += 1
        if len(opened) > _DEEPEST:
            raise InputError(f"it is nested over {_DEEPEST} deep, which is the limit. Flatten it.")
        if nodes > _MOST_NODES:
            raise InputError(f"its aliases expand to over {_MOST_NODES:,} values, which is the limit. Use fewer.")

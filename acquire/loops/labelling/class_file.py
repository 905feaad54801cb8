"""Reads --classes: names, a mapping from names to descriptions, or a file of either."""

import os
import re
from collections.abc import Iterable, Mapping
from pathlib import Path

from acquire.data.cells.text import cell_text, fold
from acquire.data.files.read import decode, existing_file, file_bytes, format_of, names_a_column, read_table
from acquire.data.files.yaml import YAML_FORMATS, read_yaml
from acquire.data.pools.labels import MOST_CLASSES
from acquire.errors import InputError, listed
from acquire.loops.core.options import Names, name_list

Classes = Names | Mapping[str, object] | os.PathLike[str]

_NAME_COLUMNS = ("name", "class", "label", "category", "class name", "class_name")
_DESCRIPTION_COLUMNS = ("description", "definition", "meaning")
_LONGEST_DESCRIPTION = 2000


def read_class_list(classes: Classes) -> dict[str, str]:
    """Return each class's description, or '' where it has none."""
    if isinstance(classes, os.PathLike) or (isinstance(classes, str) and _names_a_file(classes)):
        found = _checked(_pairs_in(path := existing_file(classes)), str(path))
    elif isinstance(classes, Mapping):
        found = _checked(classes.items(), "classes")
    else:
        found = dict.fromkeys(name_list(classes), "")
    if not 2 <= len(found) <= MOST_CLASSES:
        raise InputError(
            f"--classes names {len(found):,}. Give from 2 to {MOST_CLASSES:,}, separated by commas, or one a line "
            "in a file."
        )
    return found


def _names_a_file(text: str) -> bool:
    has_suffix = "," not in text and re.search(r"\.[A-Za-z]{2,7}$", text) is not None
    return has_suffix or os.path.isfile(os.path.expanduser(text))


def _pairs_in(path: Path) -> Iterable[tuple[object, object]]:
    if format_of(path) in YAML_FORMATS:
        return _yaml_pairs(path)
    if format_of(path) in (".txt", ""):
        text = decode(file_bytes(path))
        if not names_a_column(text, _DESCRIPTION_COLUMNS):
            lines = (re.split(r"\t|:\s|:$", line.strip(), maxsplit=1) for line in text.splitlines())
            return [(cells[0], "".join(cells[1:])) for cells in lines]
    table = read_table(path, [*_NAME_COLUMNS, *_DESCRIPTION_COLUMNS])
    descriptions = next(filter(None, map(table.find, _DESCRIPTION_COLUMNS)), None)
    others = [column for column in table.columns if column != descriptions]
    names = next(filter(None, map(table.find, _NAME_COLUMNS)), others[0] if descriptions and others else None)
    if names is None:
        raise InputError(
            f"--classes: {path} starts with {listed(map(repr, table.columns), 3)}, which may be a class or a header. "
            "Give it the header `name`, or `name,description`."
        )
    if descriptions is None and len(others) == 2:
        descriptions = next(column for column in others if column != names)
    return zip(table.text(names), table.text(descriptions) if descriptions else [""] * len(table), strict=True)


def _yaml_pairs(path: Path) -> list[tuple[object, object]]:
    try:
        document = read_yaml(path)
    except InputError as error:
        raise InputError(f"--classes {path}: {error}") from None
    pairs: list[tuple[object, object]] = []
    for entry in document if isinstance(document, list) else [document]:
        if not isinstance(entry, dict):
            pairs.append((entry, ""))
        elif isinstance(document, list) and "name" in entry:
            pairs.append((entry["name"], entry.get("description")))
        else:
            pairs += entry.items()
    return pairs


def _checked(pairs: Iterable[tuple[object, object]], source: str) -> dict[str, str]:
    found: dict[str, str] = {}
    for given in pairs:
        if any(isinstance(cell, list | tuple | dict) for cell in given):
            raise InputError(f"{source}: the entry {given[0]!r:.60} is nested. Give each class's name and one text.")
        name, description = map(cell_text, given)
        if description and not name:
            raise InputError(f"{source}: the description {description[:60]!r} has no class. Give it a name.")
        if len(description) > _LONGEST_DESCRIPTION:
            raise InputError(f"{source}: the description of {name!r} is over {_LONGEST_DESCRIPTION:,} characters.")
        if name and fold(found.setdefault(name, description)) != fold(description):
            raise InputError(f"{source} describes {name!r} twice. Keep one description.")
    return found

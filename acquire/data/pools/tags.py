"""Turns what people type into sets of tags: `a|b`, a list, or `none`."""

import json
import re
from collections.abc import Collection, Iterable, Sequence

from acquire.data.cells.tag_sets import NO_TAG, SEPARATOR, joined, tags_in
from acquire.data.cells.text import cell_text, fold
from acquire.data.pools.labels import Place, gist, read_classes
from acquire.errors import InputError

_ITEM = r"""\"[^"]*"|'[^']*'|-?[\d.]+"""
# A list, a tuple or a set as Python, NumPy or PostgreSQL writes it.
_LIST = re.compile(rf"[\[({{]\s*(?:(?:{_ITEM})(?:[\s,]+|(?=[\])}}])))*[\])}}]")


def read_tags(
    cells: Sequence[str], place: Place, existing: Iterable[str], *, closed: bool, distinct: bool
) -> list[str | None]:
    """Give each cell's tags sorted and joined by bars, or `none`; None for an empty cell. See `read_classes`."""
    known = list(dict.fromkeys(tag for name in existing for tag in tags_in(name)))
    first_rows = {cell: row for row, cell in reversed(list(enumerate(cells))) if cell}
    typed = {cell: [cell] if cell in known else typed_tags(cell) for cell in first_rows}
    certain = {gist(tag) for tags in [known, *(tags for cell, tags in typed.items() if tags != [cell])] for tag in tags}
    for cell, row in first_rows.items():
        typed[cell] = _checked(cell, typed[cell], certain, place(row))
    rows, names = [], []
    for row, cell in enumerate(cells):
        rows += [row] * len(tags := typed.get(cell, []))
        names += tags
    matched = read_classes(names, lambda at: place(rows[at]), known, closed=closed, distinct=distinct)
    spelt = {name: match or name for name, match in zip(names, matched, strict=True)}
    answers = {cell: joined(spelt[tag] for tag in tags) for cell, tags in typed.items()}
    return [answers.get(cell) for cell in cells]


def typed_tags(cell: str) -> list[str]:
    """Split a list, or tags that are joined by bars."""
    try:
        items = json.loads(cell, parse_int=str, parse_float=str) if cell.startswith("[") else None
    except (ValueError, RecursionError):
        items = None
    if not isinstance(items, list) or not all(isinstance(item, str) for item in items):
        is_list = _LIST.fullmatch(cell)
        items = [item[1:-1] if item[0] in "'\"" else item for item in re.findall(_ITEM, cell)] if is_list else [cell]
    return [tag for item in items for tag in map(cell_text, item.split(SEPARATOR)) if tag]


def _checked(cell: str, tags: list[str], certain: Collection[str], place: str) -> list[str]:
    """Refuse what could be meant in two ways. `certain` are the gists of names that are known to be one tag each."""
    if tags == [cell] and gist(cell) not in certain:
        if cell[0] + cell[-1] in ("[]", "{}"):
            raise InputError(f"{place}: {cell[:60]} is no list of tags. Write them like a|b, or as a list of texts.")
        tags = [tag for tag in map(cell_text, re.split("[,;\n]", cell)) if tag]
        if tags != [cell] and not (tags and all(gist(tag) in certain for tag in tags)):
            raise InputError(
                f"{place}: {cell[:60]!r} could be one tag or several. Join several with a bar, as in a|b, "
                "or name the tags with --classes."
            )
    named = [tag for tag in tags if fold(tag) != NO_TAG]
    if (named and len(named) < len(tags)) or (not tags and SEPARATOR in cell):
        raise InputError(
            f"{place}: {cell[:60]!r} is neither tags nor {NO_TAG}. Write tags like a|b, or {NO_TAG} alone."
        )
    return named

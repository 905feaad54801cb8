"""Recognises a batch's column whose header was retyped, so that its cells are not taken for an added column's."""

import re
from collections.abc import Collection, Mapping, Sequence

from acquire.data.cells.compare import changed_cells
from acquire.data.cells.text import fold
from acquire.errors import nearest


def by_spelling(found: Collection[str], expected: Collection[str], taken: Collection[str] = ()) -> dict[str, str]:
    """Map found names to the expected ones that they equal: exactly, but for case and spacing, or but for symbols.

    `taken` are names with a meaning of their own, which are never matched by symbols.
    """
    matches = {name: name for name in found if name in expected}
    for key, barred in ((fold, ()), (_letters, taken)):
        theirs: dict[str, list[str]] = {}
        ours: dict[str, list[str]] = {}
        for name in (name for name in found if name not in matches and name not in barred):
            theirs.setdefault(key(name), []).append(name)
        for name in set(expected) - set(matches.values()):
            ours.setdefault(key(name), []).append(name)
        pairs = ((theirs[k], ours[k]) for k in theirs if k and k in ours)
        matches |= {names[0]: meant[0] for names, meant in pairs if len(names) == len(meant) == 1}
    return matches


def by_cells(unknown: Mapping[str, Sequence[str]], missing: Mapping[str, Sequence[str]]) -> dict[str, str]:
    """Map unknown columns to the missing ones whose written cells they still hold in over half of their rows."""
    matches: dict[str, str] = {}
    for name, cells in unknown.items():
        filled = sum(map(bool, cells))
        # Most columns have another value in every row, which a few rows show.
        likely = (m for m in missing if len(changed_cells(missing[m][:20], cells[:20])) < min(filled, 20))
        changes = {m: len(changed_cells(missing[m], cells)) for m in likely if m not in matches.values()}
        fewest = [m for m in changes if changes[m] == min(changes.values())]
        if len(fewest) == 1 and 2 * changes[fewest[0]] < filled:
            matches[name] = fewest[0]
    return matches


def is_similar(first: str, second: str) -> bool:
    """Return whether two headers are nearly spelt alike, or differ only in their units."""
    stems = [_letters(re.split(r"[(\[/]", name)[0]) for name in (first, second)]
    return bool(stems[0] and stems[0] == stems[1]) or nearest(first, [second], cutoff=0.75) is not None


def _letters(name: str) -> str:
    return "".join(filter(str.isalnum, fold(name)))

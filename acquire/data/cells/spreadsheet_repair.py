"""Recognises what a spreadsheet made of ids and labels that look like numbers: 007 as 7, and 1 as 1.0."""

import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Sequence

from acquire.errors import InputError, counted, listed
from acquire.notes import note

_NUMBER = re.compile(r"\+?(-?)0*(\d+?)(?:[.,](\d*?)0*)?")


def as_number(text: str) -> str | None:
    """Return a key that is equal for every spelling of one number, or None for other text."""
    match = _NUMBER.fullmatch(text)
    return match and f"{match[1]}{match[2]}.{match[3] or ''}"


def restored_ids(
    cells: Sequence[str],
    place: Callable[[int], str],
    is_known: Callable[[str], bool],
    every_id: Callable[[], Iterable[str]],
    asked: Collection[str],
) -> list[str]:
    """Return the cells with rewritten ids restored.

    `asked` are the ids that were handed out. `every_id` is called only if a cell is none of those.
    """
    doubtful = {cell for cell in cells if cell not in asked and as_number(cell)}
    by_number = _by_number(asked) if doubtful else {}
    if any(not is_known(cell) and as_number(cell) not in by_number for cell in doubtful):
        by_number = _by_number(every_id()) | by_number
    restored: dict[str, str] = {}
    for cell in sorted(doubtful):
        others = [id for id in by_number.get(as_number(cell), []) if id not in cells]
        if len(options := [*others, cell] if is_known(cell) else others) > 1:
            raise InputError(
                f"{place(cells.index(cell))}: id {cell!r} could be {listed(map(repr, options))}, as a spreadsheet "
                "drops zeros. Get the batch again with `acquire ask --pending --out batch.xlsx`, which keeps them."
            )
        if others:
            restored[cell] = others[0]
    if restored:
        cell = next(cell for cell in cells if cell in restored)
        more = f", and so for {counted(len(restored) - 1, 'other id')}" if len(restored) > 1 else ""
        note(
            f"{place(cells.index(cell))}: took id {cell!r} as {restored[cell]!r}{more}. A spreadsheet rewrites numbers."
        )
    return [restored.get(cell, cell) for cell in cells]


def restored_labels(cells: Sequence[str], classes: Collection[str], *, closed: bool) -> list[str]:
    """Replace a new label by the class that it equals as a number, if it can hardly be meant as another."""
    by_number = _by_number(classes)
    found = {
        c: by_number[as_number(c)][0]
        for c in set(cells)
        if c not in classes and len(by_number.get(as_number(c), [])) == 1
    }
    padded = {name for name in classes if re.match(r"0\d", name)}
    lost_zeros = len(padded) > 1 and not any(re.match(r"0\d", cell) for cell in cells)
    taken = {cell: name for cell, name in found.items() if closed or (lost_zeros and name in padded)}
    for cell, name in sorted(found.items()):
        if cell in taken:
            note(f"Took the label {cell!r} as {name!r}. A spreadsheet rewrites numbers.")
        elif cell != f"{name}.0" and name != f"{cell}.0":
            note(f"{cell!r} is a new class beside {name!r}. If a spreadsheet rewrote it, tell it again; see --classes.")
    return [taken.get(cell, cell) for cell in cells]


def _by_number(texts: Iterable[str]) -> dict[str | None, list[str]]:
    found = defaultdict[str | None, list[str]](list)
    for text in texts:
        if number := as_number(text):
            found[number].append(text)
    return dict(found)

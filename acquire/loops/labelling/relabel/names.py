"""Reads the class names of files that were written before a `relabel`."""

from collections.abc import Collection, Iterable, Sequence

from acquire.data.pools.build import Source
from acquire.data.pools.labels import gist
from acquire.errors import InputError, listed
from acquire.loops.labelling.settings import LabellingSettings
from acquire.notes import note
from acquire.storage.records import Json
from acquire.tasks.base import Task


def former_names(settings: LabellingSettings, in_use: Collection[str]) -> dict[str, str]:
    """Map the gist of each name that is no longer a class to the class that it became, or to '' if it was split."""
    names: dict[str, str] = {}
    for event in settings.relabelled:
        new = event["new"][0] if len(event["new"]) == 1 else ""
        names = {old: new if now in event["old"] else now for old, now in names.items()}
        names |= dict.fromkeys(map(gist, event["old"]), new)
        names = {old: now for old, now in names.items() if old not in map(gist, event["new"])}
    current = set(map(gist, settings.classes or in_use))
    return {old: now for old, now in names.items() if old not in current}


def as_named_now(cells: Sequence[str], names: dict[str, str], task: Task, *, is_quiet: bool = False) -> Sequence[str]:
    """Replace the cells that hold one of the `former_names`."""
    if not names:
        return cells
    now = {cell: task.map_classes(cell, lambda name: names.get(gist(name), name)) for cell in set(cells)}
    if not is_quiet and (taken := sorted(f"{old!r} as {new!r}" for old, new in now.items() if new not in ("", old))):
        note(f"Took {listed(taken, 5)}, following `relabel`.")
    return [now[cell] for cell in cells]


def names_since(changes: Sequence[Json]) -> dict[str, str]:
    """Map the gist of each name from before these changes to what it means now, even if the name is in use again.

    A class that was split means nothing, '', unless one of the parts has its name, or the name that it had at first.
    """
    names: dict[str, str] = {}
    for change in changes:
        names = {gist(name): name for name in change["old"]} | names
        parts = {gist(name): name for name in change["new"]}
        for first, now in names.items():
            if now in change["old"]:
                names[first] = change["new"][0] if len(parts) == 1 else parts.get(first, parts.get(gist(now), ""))
    return names


def split_cells(cells: Iterable[str], settings: LabellingSettings, in_use: Collection[str]) -> set[str]:
    """Pick out the cells that name a class which has been split."""
    split, task = {old for old, now in former_names(settings, in_use).items() if not now}, settings.target_task
    named = set(filter(None, cells)) if split else ()
    return {cell for cell in named if not task.map_classes(cell, lambda name: name * (gist(name) not in split))}


def refuse_split_classes(test: Source, settings: LabellingSettings, in_use: Collection[str]) -> None:
    """Refuse test rows of a class that has been split. Without them, the rest would be no fair sample."""
    if settings.targets:  # Their classes are never split.
        return
    if split := split_cells(cells := test.target_cells(settings.target), settings, in_use):
        for row, cell in enumerate(cells):
            if cell in split:
                raise InputError(
                    f"{test.table.place(row)}: the class {cell!r} has been split. "
                    "Give the test rows their new classes, or leave out --test."
                )

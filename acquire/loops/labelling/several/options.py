"""Reads the flags that name several targets, or that say something of one among them."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from acquire.data.cells.text import cell_text, fold
from acquire.errors import InputError, listed, suggest
from acquire.loops.core.options import name_list

MOST_TARGETS = 20


def target_names(given: object) -> list[str]:
    """Read one name, or a list of them."""
    names = given if isinstance(given, list | tuple) else [given]
    if len(names) > MOST_TARGETS or not all(isinstance(name, str | int | None) for name in names):
        raise InputError(
            f"target names a column, or up to {MOST_TARGETS}. "
            'Pass an array with its labels as {"x": array, "y": labels}.'
        )
    found = list(filter(None, map(cell_text, names)))
    if len(set(map(fold, found))) < len(found):
        raise InputError(f"--target names a column twice, in {listed(found)}. Name each once.")
    return found


def tasks_of(given: str | Iterable[str] | Mapping[str, str] | None, targets: Sequence[str]) -> list[str | None]:
    """Give each target's task, or None. `given` is one for all, one for each in order, or `TARGET=TASK` for some."""
    if not isinstance(given, Mapping):
        items = [given] if isinstance(given, str) else list(given or ())
        words = [word.strip() for item in items for word in str(item).split(",")]
        if not any("=" in word for word in words) and len(words) in (1, len(targets)):
            return [*words] * (len(targets) // len(words))
        if not all("=" in word for word in words):
            raise InputError(f"--task {','.join(words)} does not fit {listed(targets)}. Write --task TARGET=TASK.")
        given = dict(word.rpartition("=")[::2] for word in name_list(words))
    named = spelt_as_targets("--task", given, targets)
    return [named[target].strip() if target in named else None for target in targets]


def classes_by_target(given: object, targets: Sequence[str]) -> dict[str, Any]:
    """Read --classes as `TARGET=A,B`, `TARGET=FILE`, or a mapping from targets to their classes."""
    if isinstance(given, str) and "=" in given:
        given = dict([given.split("=", 1)])
    if not isinstance(given, Mapping | None):
        raise InputError(f"With several targets, say whose classes these are, as in --classes {targets[0]}=A,B.")
    return spelt_as_targets("--classes", given or {}, targets)


def spelt_as_targets(flag: str, given: Mapping[Any, Any], targets: Sequence[str]) -> dict[str, Any]:
    """Spell the keys as the campaign spells its targets."""
    spelt = {fold(target): target for target in targets}
    for name in map(cell_text, given):
        if fold(name) not in spelt:
            raise InputError(f"{flag}: {name!r} is no target. {suggest(name, targets)}")
    return {spelt[fold(cell_text(name))]: value for name, value in given.items()}

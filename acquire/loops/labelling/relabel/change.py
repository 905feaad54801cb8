"""Reads and checks what `relabel` is asked to do."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from typing import Self

from acquire.data.cells.text import cell_text
from acquire.data.pools.labels import MOST_CLASSES, gist
from acquire.errors import InputError, suggest
from acquire.loops.core.options import Names, name_list
from acquire.loops.labelling.settings import LabellingSettings

_USAGE = "Write `relabel OLD... NEW` to rename or merge, or `relabel OLD --into A,B` to split."


@dataclass(frozen=True)
class Change:
    """The `old` classes become the one `new` class, or are split into several."""

    old: list[str]
    new: list[str]

    @classmethod
    def read(
        cls, given: Sequence[object], into: Names | None, settings: LabellingSettings, in_use: Collection[str]
    ) -> Self:
        """Each of `given` is a name or a list of names. Without `into`, the last of them is what the others become."""
        if not settings.target_task.has_classes:
            raise InputError(f"relabel changes classes, and this is {settings.target_task.title}. Use `acquire tell`.")
        groups, known = [_names(group) for group in given], list(settings.classes or in_use)
        new = name_list(into) if into is not None else groups.pop() if groups else []
        typed = [name for group in groups for name in group]
        if not typed or not new or not all([*typed, *new]):
            raise InputError(f"relabel needs an old class and a new one. {_USAGE}")
        old = list(dict.fromkeys(_existing(name, known) for name in typed))
        if into is None and "," in new[0] and new[0] not in known and not isinstance(given[-1], list | tuple):
            raise InputError(f"{new[0]!r} looks like several classes. {_USAGE}")
        # Another spelling of a class that stays is that class. Of one that goes, it is a new spelling.
        staying = {gist(name): name for name in known if name not in old}
        new = [name if name in known else staying.get(gist(name), name) for name in new]
        change = cls(old, list(dict.fromkeys(new)))
        change._check(settings, known)
        return change

    @classmethod
    def among(
        cls,
        given: Sequence[object],
        into: Names | None,
        target: str | None,
        settings: LabellingSettings,
        in_use: Collection[str],
    ) -> tuple[LabellingSettings, Self]:
        """Read a change for one of several targets, and give that target's settings with it."""
        first = gist(next((name for group in given for name in _names(group)), ""))
        each = [(one, one.own_classes(in_use)) for one in settings.each_target() if target in (None, one.target)]
        owners = [(one, own) for one, own in each if target or first in map(gist, one.classes or own)]
        if len(owners) != 1:
            raise InputError(f"{len(owners)} targets have the class {first!r}. Check it, or name one with --target.")
        if (change := cls.read(given, into, *owners[0])).is_split:
            raise InputError(
                "A split asks for whole rows again, so it is for one target. Tell the new classes instead."
            )
        return owners[0][0], change

    @property
    def is_split(self) -> bool:
        return len(self.new) > 1

    @property
    def names(self) -> dict[str, str]:
        """What each old class's answers become: '' where they must be given again."""
        return {name: "" if self.is_split else self.new[0] for name in self.old if [name] != self.new}

    def classes_after(self, classes: Iterable[str]) -> list[str]:
        """The new classes take the place of the first old one."""
        return list(dict.fromkeys(new for name in classes for new in (self.new if name in self.old else [name])))

    def _check(self, settings: LabellingSettings, known: Sequence[str]) -> None:
        for name in self.new:
            settings.target_task.check_class_name(name)
        if not self.names:
            raise InputError(f"{self.new[0]!r} has that name already. {_USAGE}")
        if settings.classes and not 2 <= len(self.classes_after(known)) <= MOST_CLASSES:
            raise InputError(f"That would not leave from 2 to {MOST_CLASSES:,} classes. Relabel fewer.")
        if self.is_split and settings.simulate:
            raise InputError("A simulation's pool cannot say which new class a row has. Split it in the file instead.")


def _names(group: object) -> list[str]:
    return [cell_text(name) for name in (group if isinstance(group, list | tuple) else [group])]


def _existing(name: str, known: Sequence[str]) -> str:
    alike = [name] if name in known else [other for other in known if gist(other) == gist(name)]
    if len(alike) != 1:
        raise InputError(f"There is no class {name!r}. {suggest(name, known) if known else 'No row has an answer.'}")
    return alike[0]

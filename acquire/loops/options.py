"""What a caller may say about a labelling campaign, and the part of it that may change at any time."""

import os
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self, cast

from acquire.data.cells import cell_text
from acquire.data.columns import Kind
from acquire.data.labels import MOST_CLASSES
from acquire.data.numbers import share_in
from acquire.errors import InputError
from acquire.loops.changes import SharedChanges
from acquire.loops.labeller import labeller_arguments
from acquire.loops.labelling_settings import LabellingSettings
from acquire.loops.quality import read_goal

Names = str | Iterable[object]
Types = str | Mapping[str, str]


@dataclass(frozen=True, kw_only=True)
class Changes(SharedChanges):
    labeller: str | None = None
    classes: Names | None = None
    audit: float | str | None = None
    until: float | str | None = None
    overlap: float | str | None = None

    def class_names(self) -> list[str] | None:
        if self.classes is None:
            return None
        names = name_list(self.classes)
        if not 2 <= len(names) <= MOST_CLASSES:
            raise InputError(f"--classes names {len(names):,}. Give from 2 to {MOST_CLASSES:,}, separated by commas.")
        return names

    def applied_to(self, settings: LabellingSettings) -> LabellingSettings:
        if self.classes is not None:
            if settings.task == "regress":
                raise InputError("--classes does not go with regression. Leave it out.")
            settings = replace(settings, classes=self.class_names())
        if self.labeller is not None:
            settings = self._with_labeller(settings, self.labeller)
        if self.audit is not None:
            settings = replace(settings, audit=share_in("--audit", self.audit))
        if self.overlap is not None:
            settings = replace(settings, overlap=share_in("--overlap", self.overlap))
        if self.until is not None:
            settings = replace(settings, until=read_goal(self.until, settings.task))
        return replace(settings, **self.shared_values(settings, settings.task))

    def _with_labeller(self, settings: LabellingSettings, command: str) -> LabellingSettings:
        if not isinstance(command, str):
            raise InputError("labeller takes a command, as text. To answer from Python, use ask and tell.")
        if not command.strip():
            return replace(settings, labeller=None)
        if settings.simulate:
            raise InputError("--labeller does not go with --simulate, which answers from the pool. Use one of them.")
        labeller_arguments(command, os.getcwd())
        return replace(settings, labeller=command, folder=os.getcwd())


@dataclass(frozen=True, kw_only=True)
class Fixed:
    """What is settled when a campaign is created. None takes the default, or the stored value."""

    target: str | None = None
    id: str | None = None
    ignore: Sequence[str] | None = None
    types: Mapping[str, Kind] | None = None
    task: str | None = None
    simulate: bool | None = None
    seed: int | None = None
    encoder: str | None = None

    @classmethod
    def given(
        cls, target: object, id: object, ignore: Names | None, text: Names | None, types: Types | None, **others: Any
    ) -> Self:
        if not isinstance(target, str | int | None):
            raise InputError('target names a column. Pass an array with its labels as {"x": array, "y": labels}.')
        texts: dict[str, Kind] = dict.fromkeys(name_list(text or []), "text")
        return cls(
            target=cell_text(target) or None,
            id=cell_text(id) or None,
            ignore=None if ignore is None else name_list(ignore),
            types=column_types(types or {}, ("number", "category", "date", "text", "image")) | texts,
            **others,
        )

    def expected_columns(self) -> list[str]:
        """The target first."""
        return [self.target or "label", self.id or "id", *(self.types or ())]


def variants(
    settings: LabellingSettings, changes: Changes, role: str, choices: Sequence[object]
) -> list[tuple[LabellingSettings, Changes]]:
    """With each choice as the surrogate or the strategy. A setting goes to those that have it, and must suit one."""
    found, refusals = [], defaultdict(list)
    if not choices:
        raise InputError(f"--{role} names nothing. Give one or more, separated by commas.")
    for choice in choices:
        change = replace(changes, **{role: choice, "set": None})  # type: ignore[arg-type]
        chosen = change.applied_to(settings)
        for key, value in (changes.set or {}).items():
            try:
                chosen = replace(change, set={key: value}).applied_to(chosen)
            except InputError as error:
                if "is no setting" not in str(error):
                    raise
                refusals[key].append(error)
        found.append((chosen, replace(change, set=changes.set)))
    if errors := next((errors for errors in refusals.values() if len(errors) == len(choices)), None):
        raise errors[0]
    return found


def name_list(names: Names) -> list[str]:
    """From `a,b` or a list, without repeats."""
    return list(dict.fromkeys(filter(None, map(cell_text, names.split(",") if isinstance(names, str) else names))))


def column_types(types: Types, known: Sequence[Kind] = ("number", "category", "date")) -> dict[str, Kind]:
    """From `a=number,b=category` or a mapping."""
    pairs = (pair.rpartition("=")[::2] for pair in name_list(types)) if isinstance(types, str) else types.items()
    stated = {cell_text(name): cell_text(kind).lower() for name, kind in pairs}
    for name, kind in stated.items():
        if not name or kind not in known:
            raise InputError(f"--types {name}={kind} is unknown. Write {' or '.join(f'COL={kind}' for kind in known)}.")
    return cast(dict[str, Kind], stated)

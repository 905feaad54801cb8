"""What a caller may say about a labelling campaign, and the part of it that may change at any time."""

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from numbers import Integral
from typing import cast

from acquire.data.cells import cell_text
from acquire.data.columns import Kind
from acquire.data.labels import MOST_CLASSES
from acquire.errors import InputError
from acquire.loops.labeller import labeller_arguments
from acquire.loops.labelling_settings import LabellingSettings
from acquire.loops.methods import ROLES, Role, load_method, stored_name, with_changes

Names = str | Iterable[object]


@dataclass(frozen=True, kw_only=True)
class Changes:
    """None keeps the stored value."""

    budget: int | None = None
    batch: int | None = None
    device: str | None = None
    strategy: object = None
    surrogate: object = None
    set: Mapping[str, object] | None = None
    labeller: str | None = None
    classes: Names | None = None

    def checked_budget(self) -> int | None:
        return None if self.budget is None else whole_number("--budget", self.budget, least=1)

    def class_names(self) -> list[str] | None:
        if self.classes is None:
            return None
        names = name_list(self.classes)
        if not 2 <= len(names) <= MOST_CLASSES:
            raise InputError(f"--classes names {len(names):,}. Give from 2 to {MOST_CLASSES:,}, separated by commas.")
        return names

    def supplied(self) -> dict[Role, object]:
        """The methods that were passed as objects."""
        return {role: choice for role in ROLES if not isinstance(choice := getattr(self, role), str | None)}

    def applied_to(self, settings: LabellingSettings) -> LabellingSettings:
        if self.batch is not None:
            settings = replace(settings, batch=whole_number("--batch", self.batch, least=1))
        if self.classes is not None:
            if settings.task == "regress":
                raise InputError("--classes does not go with regression. Leave it out.")
            settings = replace(settings, classes=self.class_names())
        if self.labeller is not None:
            settings = self._with_labeller(settings, self.labeller)
        if self.device is not None:
            from acquire.loops.devices import find_device

            find_device(str(self.device))
            settings = replace(settings, device=str(self.device))
        if self.set or self.strategy is not None or self.surrogate is not None:
            settings = self._with_methods(settings)
        return settings

    def _with_labeller(self, settings: LabellingSettings, command: str) -> LabellingSettings:
        if not isinstance(command, str):
            raise InputError("labeller takes a command, as text. To answer from Python, use ask and tell.")
        if not command.strip():
            return replace(settings, labeller=None)
        if settings.simulate:
            raise InputError("--labeller does not go with --simulate, which answers from the pool. Use one of them.")
        labeller_arguments(command, os.getcwd())
        return replace(settings, labeller=command, folder=os.getcwd())

    def _with_methods(self, settings: LabellingSettings) -> LabellingSettings:
        from acquire.surrogates.contract import draw_count

        names = {
            role: getattr(settings, role) if (choice := getattr(self, role)) is None else stored_name(role, choice)
            for role in ROLES
        }
        methods = [load_method(role, names[role], settings.folder, self.supplied().get(role)) for role in ROLES]
        overrides = with_changes(settings.overrides, methods, self.set or {})
        surrogate, strategy = (method.changed(overrides.get(method.name, {})).instance for method in methods)
        if hasattr(strategy, "check"):
            strategy.check(settings.task, draw_count(surrogate))
        return replace(settings, surrogate=names["surrogate"], strategy=names["strategy"], overrides=overrides)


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


def whole_number(flag: str, value: object, *, least: int) -> int:
    if not isinstance(value, Integral) or not least <= int(value) < 2**63:
        raise InputError(f"{flag} {value} is out of range. Give a whole number from {least} up.")
    return int(value)


def name_list(names: Names) -> list[str]:
    """From `a,b` or a list, without repeats."""
    return list(dict.fromkeys(filter(None, map(cell_text, names.split(",") if isinstance(names, str) else names))))


def column_types(types: str | Mapping[str, str]) -> dict[str, Kind]:
    """From `a=number,b=category` or a mapping."""
    pairs = (pair.rpartition("=")[::2] for pair in name_list(types)) if isinstance(types, str) else types.items()
    stated = {cell_text(name): cell_text(kind).lower() for name, kind in pairs}
    for name, kind in stated.items():
        if not name or kind not in ("number", "category", "date"):
            raise InputError(f"--types {name}={kind} is unknown. Write COL=number, COL=category or COL=date.")
    return cast(dict[str, Kind], stated)

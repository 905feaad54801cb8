"""What may change, and what may not, in a campaign of any kind."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, fields, replace
from numbers import Integral
from typing import TYPE_CHECKING, Any, Self, cast

from acquire.data.cells.marks import mark_list
from acquire.data.cells.text import cell_text, fold
from acquire.errors import InputError
from acquire.registry import ROLES, HasMethods, Role, built_in_name, changed_methods, method_of
from acquire.storage.records import CampaignRecord, Json
from acquire.tasks import task_named

if TYPE_CHECKING:
    from acquire.data.pools.column_types import Kind

Names = str | Iterable[object]
Types = str | Mapping[str, str]
Marks = str | float | Iterable[object]

_SECONDS = {"": 1, "s": 1, "m": 60, "h": 3600, "d": 86_400}
_LONGEST_TIME = 100 * 365 * 86_400


@dataclass(frozen=True, kw_only=True)
class SharedChanges:
    """The changes that any kind of campaign takes. None keeps the stored value."""

    budget: int | None = None
    batch: int | None = None
    device: str | None = None
    strategy: object = None
    surrogate: object = None
    set: Mapping[str, object] | None = None
    missing: Marks | None = None

    @classmethod
    def for_campaign(cls, record: CampaignRecord, given: Mapping[str, Any]) -> Self:
        """Take the keywords of `resume`, and refuse any that is for another kind of campaign."""
        given = {key: value for key, value in given.items() if value is not None}
        if stray := next((key for key in given if key not in {field.name for field in fields(cls)}), None):
            raise InputError(f"--{stray.replace('_', '-')} does not go with {record.name!r}, a {record.kind} campaign.")
        return cls(**given)

    def checked_budget(self) -> int | None:
        return None if self.budget is None else whole_number("--budget", self.budget, least=1)

    def marks(self, stored: Sequence[str]) -> list[str]:
        """The marks for no answer yet. New ones join those `stored`."""
        return mark_list([*stored, *mark_list(self.missing)])

    def method_objects(self) -> dict[Role, object]:
        """The methods that were passed as objects."""
        return {role: choice for role in ROLES if not isinstance(choice := getattr(self, role), str | None)}

    def shared_values(self, settings: HasMethods, task: str) -> Json:
        """The fields of `settings` that change, checked."""
        values: Json = {}
        if self.batch is not None:
            values["batch"] = whole_number("--batch", self.batch, least=1)
        if self.device is not None:
            from acquire.devices import check_device

            check_device(str(self.device))
            values["device"] = str(self.device)
        if self.set or self.strategy is not None or self.surrogate is not None:
            from acquire.strategies.base import ChecksModel
            from acquire.surrogates.base import ChecksTask, draw_count

            values |= changed_methods(settings, {role: getattr(self, role) for role in ROLES}, self.set or {})
            changed = replace(settings, **values)  # type: ignore[type-var]
            surrogate, strategy = (method_of(changed, role, self.method_objects()).instance for role in ROLES)
            for role, method in zip(ROLES, (surrogate, strategy), strict=True):
                if name := built_in_name(settings.kind, method, role):
                    task_named(task).check_method(role, name)
            if isinstance(surrogate, ChecksTask):
                surrogate.check_task(task)
            if isinstance(strategy, ChecksModel):
                strategy.check(task, draw_count(surrogate))
        return values


def refuse_other_values(campaign: str, given_and_kept: Mapping[str, tuple[object, object]]) -> None:
    """For each flag that is settled at creation: what is given now, or None, and what was given then."""
    for flag, (given, kept) in given_and_kept.items():
        if given is not None and fold(str(given)) != fold(str(kept)):
            was = f"with {flag}" if kept is True else f"without {flag}" if kept is False or kept == "" else None
            raise InputError(
                f"Campaign {campaign!r} was created {was or f'with {flag} {kept}'}, which cannot change. "
                f"Leave out {flag}, or start a new campaign with another --name."
            )


def whole_number(flag: str, value: object, *, least: int) -> int:
    if not isinstance(value, Integral) or not least <= int(value) < 2**63:
        raise InputError(f"{flag} {value} is out of range. Give a whole number from {least} up.")
    return int(value)


def seconds_in(flag: str, time: object) -> float | None:
    """None for 0, which lifts a limit."""
    match = re.fullmatch(r"((?:\d+\.?\d*|\.\d+)(?:e-?\d+)?) ?([smhd]?)", str(time).strip().lower())
    if not match or (seconds := float(match[1]) * _SECONDS[match[2]]) > _LONGEST_TIME:
        raise InputError(f"{flag} {time} is no length of time. Give seconds, or write it like 90s, 15m, 2h or 3d.")
    return seconds or None


def id_list(ids: Iterable[object] | str) -> list[str]:
    return [cell_text(id) for id in ([ids] if isinstance(ids, str | Integral) else ids)]


def name_list(names: Names) -> list[str]:
    """From `a,b` or a list, without repeats."""
    return list(dict.fromkeys(filter(None, map(cell_text, names.split(",") if isinstance(names, str) else names))))


def column_types(types: Types, known: Sequence[str] = ("number", "category", "date")) -> "dict[str, Kind]":
    """From `a=number,b=category` or a mapping."""
    pairs = (pair.rpartition("=")[::2] for pair in name_list(types)) if isinstance(types, str) else types.items()
    stated = {cell_text(name): cell_text(kind).lower() for name, kind in pairs}
    for name, kind in stated.items():
        if not name or kind not in known:
            raise InputError(f"--types {name}={kind} is unknown. Write {' or '.join(f'COL={kind}' for kind in known)}.")
    return cast("dict[str, Kind]", stated)

"""What may change, and what may not, in a campaign of any kind."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from numbers import Integral

from acquire.data.cells import cell_text, fold
from acquire.errors import InputError
from acquire.loops.methods import ROLES, HasMethods, Role, changed_methods, method_of
from acquire.storage.records import Json

_SECONDS = {"": 1, "s": 1, "m": 60, "h": 3600, "d": 86_400}
_LONGEST_TIME = 100 * 365 * 86_400


@dataclass(frozen=True, kw_only=True)
class SharedChanges:
    """None keeps the stored value."""

    budget: int | None = None
    batch: int | None = None
    device: str | None = None
    strategy: object = None
    surrogate: object = None
    set: Mapping[str, object] | None = None

    def checked_budget(self) -> int | None:
        return None if self.budget is None else whole_number("--budget", self.budget, least=1)

    def supplied(self) -> dict[Role, object]:
        """The methods that were passed as objects."""
        return {role: choice for role in ROLES if not isinstance(choice := getattr(self, role), str | None)}

    def shared_values(self, settings: HasMethods, task: str) -> Json:
        """The fields of `settings` that change, checked."""
        values: Json = {}
        if self.batch is not None:
            values["batch"] = whole_number("--batch", self.batch, least=1)
        if self.device is not None:
            from acquire.loops.devices import find_device

            find_device(str(self.device))
            values["device"] = str(self.device)
        if self.set or self.strategy is not None or self.surrogate is not None:
            from acquire.surrogates.contract import draw_count

            values |= changed_methods(settings, {role: getattr(self, role) for role in ROLES}, self.set or {})
            changed = replace(settings, **values)  # type: ignore[type-var]
            surrogate, strategy = (method_of(changed, role, self.supplied()).instance for role in ROLES)
            if hasattr(surrogate, "check_task"):
                surrogate.check_task(task)
            if hasattr(strategy, "check"):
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

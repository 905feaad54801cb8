"""Refuses rules that leave nothing to try, and names them."""

from collections.abc import Callable

from acquire.errors import InputError
from acquire.spaces.domain import Domain
from acquire.spaces.rules.definitions import AtMost, Forbidden, Rule
from acquire.spaces.space import Space

_MOST_LISTED = 200_000
_SAMPLES = (64, 4096)


def refuse_impossible(space: Space, has_room: Callable[[Space], bool] | None = None, noun: str = "point") -> None:
    """Raise `InputError` unless something obeys the rules. It names those without any one of which something would."""
    has_room = has_room or _has_point
    if not space.rules or has_room(space):
        return
    culprits = list(space.rules)
    for rule in space.rules:
        if (others := [other for other in culprits if other is not rule]) and not has_room(_only(space, others)):
            culprits = others
    named = " together with ".join(f"`{rule}`" for rule in culprits)
    within = ", within the bounds and the constraints" if space.constraints else ""
    raise InputError(f"No {noun} is left to try under {named}{within}. Loosen or drop a rule.")


def _only(space: Space, rules: list[Rule]) -> Space:
    forbid, at_most = ([rule for rule in rules if isinstance(rule, kind)] for kind in (Forbidden, AtMost))
    return Space(**space.model_dump() | {"forbid": forbid, "at_most": at_most})


def _has_point(space: Space) -> bool:
    domain = Domain(space)
    if any(len(domain.sample(count, seed=0)) for count in _SAMPLES):
        return True
    return domain.combinations <= _MOST_LISTED and len(domain.every_point()) > 0

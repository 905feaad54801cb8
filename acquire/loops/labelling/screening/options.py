"""Checks the class that a search is for."""

from collections.abc import Collection
from dataclasses import replace

from acquire.data.pools.labels import gist
from acquire.errors import InputError, listed, suggest
from acquire.loops.labelling.quality.goals import goal_of
from acquire.loops.labelling.settings import LabellingSettings
from acquire.notes import note


def checked_search(settings: LabellingSettings, in_use: Collection[str], *, is_new: bool) -> LabellingSettings:
    """Spell the class sought as the campaign does, and refuse one that no row could have."""
    if goal := goal_of(settings):
        goal.check(settings)
    if (sought := settings.find) is None or sought in (known := settings.classes or in_use):
        return settings
    if alike := [name for name in known if gist(name) == gist(sought)]:
        return replace(settings, find=alike[0])
    if settings.classes or settings.simulate:
        raise InputError(f"--find {sought} is not one of the classes. {suggest(sought, known)}")
    if is_new and len(known) > 1:
        note(f"No row is of class {sought!r} yet; the answers so far are {listed(known, 5)}. Check --find.")
    return settings

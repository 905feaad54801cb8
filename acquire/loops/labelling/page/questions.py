"""Says what each row is asked, and gives each class a digit key that it keeps for good."""

import re
from collections.abc import Mapping, Sequence
from copy import deepcopy

from acquire.loops.labelling.settings import LabellingSettings
from acquire.loops.labelling.stored import StoredLabelling
from acquire.storage.backend import retried
from acquire.storage.records import Json
from acquire.storage.store import Store

Keys = dict[str, str | None]
"""Each digit's class. A digit whose class has gone stands for None, and is never given again."""

_ROLE, _DIGITS = "keys", "123456789"
_NUMBER = re.compile(r"-?[0-9][0-9.,]*")


@retried
def questions_of(stored: StoredLabelling) -> list[Json]:
    """Return a question for each target: its `name`, its `kind`, its `classes`, and whether their list `is_closed`."""
    with stored.database.read() as store:
        table, questions = _current(store, stored)
        if table == _stored_table(store, stored.id):
            return questions
    with stored.database.write() as store:
        table, questions = _current(store, stored)
        _save(store, stored.id, table)
    return questions


def rename_unused(store: Store, stored: StoredLabelling, target: str, old: str, new: str) -> bool:
    """Rename a class that only its key keeps on the page, as its answers were taken back. Returns whether it is one."""
    table, _ = _current(store, stored)
    one = next(one for one in stored.settings(store).each_target() if one.target == target)
    if one.classes or old in stored.classes_in_use(store, one) or old not in table["keys"][target].values():
        return False
    one.target_task.check_class_name(new)
    table["keys"][target] = _relabelled(table["keys"][target], {"old": [old], "new": [new]})
    _save(store, stored.id, table)
    return True


def with_keys_for(keys: Keys, classes: Sequence[str]) -> Keys:
    """Give the free digits to the classes that have none. Where any class is a number, a digit stands for itself."""
    keys, has_numbers = dict(keys), any(map(_NUMBER.fullmatch, classes))
    for name in (name for name in classes if name not in keys.values()):
        wanted = [name] * bool(re.fullmatch("[0-9]", name)) if has_numbers else _DIGITS
        if free := next((digit for digit in wanted if digit not in keys), None):
            keys[free] = name
    return keys


def _current(store: Store, stored: StoredLabelling) -> tuple[Json, list[Json]]:
    """Return the table of keys, brought up to date, and the questions."""
    settings, table = stored.settings(store), deepcopy(_stored_table(store, stored.id))
    questions = []
    for one in settings.each_target():
        keys: Keys = table["keys"].get(one.target, {})
        for change in settings.relabelled[table["relabelled"] :]:
            if change.get("target", one.target) == one.target:
                keys = _relabelled(keys, change)
        classes = one.classes or sorted(
            {*stored.classes_in_use(store, one), *filter(None, keys.values())}, key=_by_name
        )
        table["keys"][one.target] = with_keys_for(keys, classes)
        questions.append(_question(one, classes, table["keys"][one.target]))
    return table | {"relabelled": len(settings.relabelled)}, questions


def _relabelled(keys: Keys, change: Mapping[str, Sequence[str]]) -> Keys:
    """A key follows its class to a new name. It goes with a class that is split, or merged into one with a key."""
    keys, new = dict(keys), change["new"]
    for digit, name in sorted(keys.items()):
        if name in change["old"] and name not in new:
            keys[digit] = new[0] if len(new) == 1 and new[0] not in keys.values() else None
    return keys


def _question(one: LabellingSettings, classes: Sequence[str], keys: Keys) -> Json:
    task, key_of = one.target_task, {name: digit for digit, name in keys.items()}
    listed = [{"name": n, "key": key_of.get(n), "description": (one.descriptions or {}).get(n)} for n in classes]
    return {
        "name": one.target,
        "kind": "tags" if task.is_multi_label else "class" if task.has_classes else "number",
        "classes": sorted(listed, key=lambda entry: (entry["key"] is None, entry["key"] or "")),
        "is_closed": bool(one.classes),
        "sought": one.find,
    }


def _by_name(name: str) -> tuple[list[str | int], str]:
    """Sort as a person would: topic 2 comes before Topic 10."""
    pieces = re.split("([0-9]{1,18})", name.casefold())
    return [int(piece) if place % 2 else piece for place, piece in enumerate(pieces)], name


def _stored_table(store: Store, campaign: int) -> Json:
    """`relabelled` counts the changes of classes that the `keys` of each target have followed."""
    return next((part.details for part in store.parts(campaign, _ROLE)), {"keys": {}, "relabelled": 0})


def _save(store: Store, campaign: int, table: Json) -> None:
    if parts := store.parts(campaign, _ROLE):
        store.update_part(parts[0].id, table)
    else:
        store.add_part(campaign, _ROLE, 0, table, {})

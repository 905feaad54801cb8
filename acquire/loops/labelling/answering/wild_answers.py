"""Names a labelling campaign's wild answers."""

from collections.abc import Mapping
from typing import Any

from acquire.loops.labelling.answering.answers import answers_by_row
from acquire.loops.labelling.stored import StoredLabelling

_MOVED = "The default model keeps it within the answers of its nearest rows; any other --surrogate takes it as it is."


def wild_answer_notes(stored: StoredLabelling) -> Mapping[Any, str]:
    """Word a note for each wild answer among those that stand."""
    with stored.database.read() as store:
        settings = stored.settings(store)
        if not (of_values := [one for one in settings.each_target() if not one.target_task.has_classes]):
            return {}
        pool = stored.pool(store)
        answers = answers_by_row(settings, pool, store.proposals(stored.id))
    by_id = dict(zip(pool.ids(list(answers)), map(settings.by_target, answers.values()), strict=True))
    treatment = _MOVED if settings.surrogate == "auto" else "Until then, it counts as it is."
    notes: dict[Any, str] = {}
    for one in of_values:
        own = {id: values[one.target] for id, values in by_id.items() if one.target in values}
        found = one.target_task.wild_answer_notes(one.target, own, treatment)
        notes |= {(one.target, key): text for key, text in found.items()}
    return notes
